#include <set>
#include <thread>

#include "plait/io/folder_claim.h"
#include "plait/io/partial_file.h"
#include "support/cli.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using testing::contents_of;

const std::string kTrain = "plait train --train trips.txt --epochs 1 --folds 0 ";

struct LosesNothing : testing::Cli {};

TEST_F(LosesNothing, ExportReplacesOnlyAnExport) {
  train_here();
  expect_one_error("plait export model --onnx trips.txt", 1, "not a model that plait exported");
  EXPECT_EQ(testing::read_file(scratch / "trips.txt"), testing::trip_columns());
  EXPECT_EQ(run("touch a && for i in 1 2; do plait export model --onnx a || exit; done").status, 0);
  EXPECT_EQ(run("plait export model --onnx trips.txt --overwrite && cmp a trips.txt").status, 0);
}

TEST_F(LosesNothing, ResumeSparesAModelFromElsewhere) {
  ASSERT_EQ(run(kTrain + "--out model --resume && " + kTrain + "--out model --resume").status, 0);
  ASSERT_EQ(run(kTrain + "--out other --seed 2").status, 0);
  for (const char* replace : {"plait quantize model --out model --overwrite", "cp other/*.* model"}) {
    ASSERT_EQ(run(replace).status, 0);
    const auto before = contents_of(scratch / "model");
    expect_one_error(kTrain + "--out model --resume", 1, "not from the run in its checkpoint");
    EXPECT_TRUE(contents_of(scratch / "model") == before);
    EXPECT_EQ(run(kTrain + "--out model --resume --overwrite").status, 0);
  }
}

TEST_F(LosesNothing, ResumeEndsARunThatWasToldToOverwrite) {
  train_here();
  TrainOptions options{
      .train = scratch / "trips.txt", .out = scratch / "model", .overwrite = true, .epochs = 1, .folds = 0};
  options.interrupted = [] { return true; };
  EXPECT_THROW(train(options), Interrupted);
  EXPECT_EQ(run(kTrain + "--out model --resume").status, 0);
}

TEST_F(LosesNothing, ResumeRefusesOtherValuesVectorsOrInit) {
  run("echo oslo >a; echo rome >b; echo 'to 1 2' >va; echo 'to 2 1' >vb");
  const std::string first = kTrain + "--out model --resume ";
  ASSERT_EQ(run(first + "--values to=a --vectors va && " + first + "--values to=a --vectors va").status, 0);
  expect_one_error(first + "--values to=b --vectors va", 1, "other --values");
  expect_one_error(first + "--values from=a --vectors va", 1, "other --values");
  expect_one_error(first + "--values to=a --vectors vb", 1, "other --vectors");

  const std::string further = kTrain + "--out further --resume ";
  ASSERT_EQ(run(further + "--init model && " + further + "--init model").status, 0);
  expect_one_error(further + "--init model/checkpoint", 1, "another --init");
  expect_one_error(further, 1, "had an --init");
  expect_one_error(first + "--init further", 1, "had no --init");
}

TEST_F(LosesNothing, TrainingFurtherInPlaceMayAlwaysPassResume) {
  const std::string further = kTrain + "--out model --init model --overwrite --resume";
  ASSERT_EQ(run(kTrain + "--out model && rm -r model/checkpoint && " + further).status, 0);
  const auto before = contents_of(scratch / "model");
  EXPECT_EQ(run(further).status, 0);
  EXPECT_TRUE(contents_of(scratch / "model") == before);
}

TEST_F(LosesNothing, ASecondTrainingIntoAFolderIsRefusedAtOnce) {
  {
    const io::FolderClaim first(scratch / "model");
    expect_one_error(kTrain + "--out model --overwrite", 1, "another training is writing to model");
  }
  EXPECT_FALSE(fs::exists(scratch / "model"));
  EXPECT_EQ(run(kTrain + "--out model").status, 0);
}

TEST_F(LosesNothing, OverwritingKeepsAModelPrivate) {
  train_here();
  ASSERT_EQ(run("rm -r model/checkpoint; chmod 600 model/*; umask 022; " + kTrain + "--out model --overwrite")
                .status,
            0);
  EXPECT_EQ(run("find model -type f -printf '%m\\n' | sort -u").out, "600\n");
}

// Two processes with one id are like one thread that writes twice at once.
TEST_F(LosesNothing, TwoWritersNeverShareATemporaryFile) {
  io::publish_file(scratch / "outer", [&](io::File& outer) {
    outer.write("outer");
    io::publish_file(scratch / "inner", [](io::File& inner) { inner.write("inner"); });
  });
  EXPECT_EQ(run("cat outer inner").out, "outerinner");
}

TEST_F(LosesNothing, AFolderThatCannotRenameIsRefusedBeforeTraining) {
  const testing::Outputs outputs =
      run("strace -V >/dev/null && strace -f -o /dev/null -e inject=/^rename:error=ENOSYS \"" PLAIT_COMMAND
          "\" train --train trips.txt --out model");
  if (outputs.err.find("plait: ") == std::string::npos) GTEST_SKIP() << "strace cannot run here";
  EXPECT_THAT(outputs.err, ::testing::StartsWith("plait: cannot rename a file in model"));
  EXPECT_FALSE(fs::exists(scratch / "model"));
}

// The writer takes no lock, as one on another host would seem to.
TEST_F(LosesNothing, ALoadSurvivesASwapThatNoLockHoldsUp) {
  const auto saved = [&](const std::string& bytes) {
    io::save_parts(scratch / bytes, std::vector<io::ModelPart>{{"part.txt", bytes}}, io::Overwrite::no);
    return testing::file_starting(scratch / bytes, "part").filename();
  };
  const std::array parts = {saved("a"), saved("b")};
  fs::copy(scratch / "a", scratch / "shared");
  std::jthread writer([&](const std::stop_token& stop) {
    for (size_t turn = 1; !stop.stop_requested(); turn = 1 - turn) {
      const fs::path source = scratch / (turn == 0 ? "a" : "b");
      fs::create_hard_link(source / parts[turn], scratch / "shared" / parts[turn]);
      fs::create_hard_link(source / io::kManifestName, scratch / "next");
      fs::rename(scratch / "next", scratch / "shared" / io::kManifestName);
      fs::remove(scratch / "shared" / parts[1 - turn]);
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  });
  std::set<std::string> seen;
  for (int round = 0; round < 3000 || seen.size() < 2; ++round)
    seen.emplace(io::load_parts(scratch / "shared", std::array<std::string_view, 1>{"part.txt"})[0].bytes);
  EXPECT_EQ(seen, (std::set<std::string>{"a", "b"}));
}

}  // namespace
}  // namespace plait
