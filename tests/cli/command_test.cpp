#include "plait/io/json.h"
#include "plait/io/settings.h"
#include "plait/tasks/report.h"
#include "support/cli.h"
#include "support/devices.h"

namespace plait {
namespace {

using ::testing::AllOf;
using testing::Cli;
using testing::contents_of;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using testing::Outputs;

io::Names keys_of(io::Value value) { return io::Settings(value, "", "").keys(); }

std::string member(const io::Value& value, std::string_view key) {
  return value.find(key) != nullptr ? io::to_json(*value.find(key)) : "absent";
}

TEST_F(Cli, TrainsScoresAndTagsWithNoRecipe) {
  const Outputs trained =
      run("plait train --train trips.txt --dev trips.txt --out 'my model' --epochs 20 --json");
  ASSERT_EQ(trained.status, 0) << trained.err;
  EXPECT_THAT(keys_of(trained.json()),
              IsSupersetOf({"parameters", "tokens", "loss", "error", "tokens_per_second"}));
  EXPECT_THAT(trained.err,
              AllOf(HasSubstr("minibatches 1-1"), HasSubstr("dev: "), ::testing::Not(HasSubstr("\r"))));

  const io::Value scores = run("plait eval 'my model' trips.txt --json").json();
  EXPECT_THAT(keys_of(scores),
              IsSupersetOf({"tokens", "loss", "error", "precision", "recall", "sentence_accuracy"}));
  EXPECT_EQ(member(scores, "sequences"), "48");
  EXPECT_EQ(member(scores, "f1"), "1.0");
  EXPECT_EQ(member(*scores.find("labels"), "from"),
            R"({"precision": 1.0, "recall": 1.0, "f1": 1.0, "support": 36})");

  EXPECT_EQ(run("printf 'Show flights from Boston, to Denver?\\n\\n' | plait predict 'my model'").out,
            "Show flights from [Boston](from), to [Denver](to)?\tflight\n\n");
}

TEST_F(Cli, ANewProcessGivesTheSameTagsAndScores) {
  const Tagger tagger = train_here();
  std::vector<std::string> sentences = {"", "fare to \"zürich\"\x1b"};
  while (sentences.size() < 20) sentences.push_back(sentences.back() + " from boston");
  std::string input;
  std::string expected;
  for (const Prediction& prediction : tagger.predict(sentences)) {
    input += prediction.sentence + "\r\n";
    expected += io::to_json(to_value(prediction)) + "\n";
  }
  scratch.write("sentences.txt", input);
  EXPECT_EQ(run("plait predict model sentences.txt --json").out, expected);
  EXPECT_THAT(
      expected,
      ::testing::StartsWith(
          R"({"tokens": [], "tags": [], "spans": [], "intent": null, "intent_confidence": null, "intents": []})"));
  EXPECT_THAT(run("plait predict model sentences.txt").out, ::testing::Not(HasSubstr("\x1b")));
}

// The second line is written only after the answer to the first has been read.
TEST_F(Cli, PredictAnswersEachLineOfAPipeAtOnce) {
  train_here();
  const Outputs outputs =
      run("mkfifo answers && { exec 3<answers; echo fare to boston; timeout 60 head -n 1 <&3 >first; "
          "echo fare to denver; exec >&-; cat <&3 >second; } | plait predict model - >answers; wait; cat "
          "first second");
  EXPECT_EQ(testing::read_file(scratch / "first"), "fare to [boston](to)\tfare\n");
  EXPECT_EQ(outputs.out, "fare to [boston](to)\tfare\nfare to [denver](to)\tfare\n");
}

TEST_F(Cli, PredictWritesColumnsThatEvalReads) {
  train_here();
  EXPECT_EQ(run("echo fare to st. louis | plait predict model --columns | tee tagged.txt").out,
            "fare\tfare\tO\nto\tfare\tO\nst.\tfare\tB-to\nlouis\tfare\tI-to\n\n");
  EXPECT_EQ(member(run("plait eval model tagged.txt --json").json(), "sentence_accuracy"), "1.0");
  const io::Value prediction =
      run("echo \"i'd fly\" | plait predict model --tokenized --n-best 2 --probabilities --json").json();
  EXPECT_EQ(member(prediction, "tokens"), R"(["i'd", "fly"])");
  EXPECT_THAT(keys_of(prediction), IsSupersetOf({"n_best", "tag_probabilities"}));
}

// The first checkpoint shows that the run is under way. SIGKILL is likely to strike during a save.
TEST_F(Cli, ARunThatIsSignalledOrKilledResumesToTheSameModel) {
  const std::string options = " train --train trips.txt --config trips.toml --epochs 20 --threads 1 --out ";
  ASSERT_EQ(run("plait" + options + "straight").status, 0);
  for (const auto& [signal, status] : {std::pair<std::string, int>{"INT", 130}, {"KILL", 137}}) {
    const Outputs stopped =
        run("env --default-signal=INT \"" PLAIT_COMMAND "\"" + options + signal +
            " --checkpoint-seconds 0 & while [ ! -e " + signal +
            "/checkpoint/plait-model.json ] && kill -0 $!; do :; done; kill -" + signal + " $!; wait $!");
    EXPECT_EQ(stopped.status, status) << stopped.err;
    EXPECT_EQ(stopped.err.find("--resume") != std::string::npos, signal == "INT");
    EXPECT_THAT(run("plait" + options + signal + " --resume").err, HasSubstr("resuming after"));
    EXPECT_TRUE(contents_of(scratch / signal) == contents_of(scratch / "straight"));
  }
}

double number(const io::Value& table, std::string_view key) { return *table.find(key)->as<double>(); }

// Checks that the parts add up to the whole, and gives the calls of each.
std::map<std::string, std::string> calls_of(const io::Value& whole, std::string_view key, double share) {
  std::map<std::string, std::string> calls;
  double seconds = number(whole, "seconds");
  for (const io::Value& part : *whole.find(key)->as<io::Value::List>()) {
    calls[*part.find("name")->as<std::string>()] = member(part, "calls");
    seconds -= number(part, "seconds");
    share -= number(part, "share");
  }
  EXPECT_NEAR(seconds, 0, 1e-9);
  EXPECT_NEAR(share, 0, 1e-9);
  return calls;
}

TEST_F(Cli, AProfileAddsUpAndChangesNoResult) {
  using ::testing::Pair;
  // An epoch is one step, and the first and the last are scored.
  const std::string train =
      "plait train --train trips.txt --dev trips.txt --config trips.toml --minibatch 1000 --epochs 7 --out ";
  EXPECT_EQ(member(run(train + "plain --json").json(), "profile"), "absent");
  const io::Value result = run(train + "profiled --json --profile --checkpoint-seconds 0").json();
  EXPECT_TRUE(contents_of(scratch / "profiled") == contents_of(scratch / "plain"));

  const io::Value& profile = *result.find("profile");
  EXPECT_EQ(member(profile, "steps"), "7");
  EXPECT_THAT(calls_of(profile, "stages", 1),
              ::testing::UnorderedElementsAre(::testing::Key("batching"), Pair("forward", "7"),
                                              Pair("backward", "7"), Pair("optimizer", "7"), Pair("dev", "2"),
                                              Pair("checkpoints", "7"), ::testing::Key("(the rest)")));
  const io::Value::List& stages = *profile.find("stages")->as<io::Value::List>();
  EXPECT_THAT(calls_of(stages[1], "operations", number(stages[1], "share")),
              IsSupersetOf({Pair("lstm", "7"), Pair("batch_norm", "7")}));
  EXPECT_THAT(calls_of(stages[2], "operations", number(stages[2], "share")),
              ::testing::Contains(Pair("lstm_gradient", "7")));
  EXPECT_THAT(run(train + "text --profile").out, AllOf(HasSubstr("\nbackward "), HasSubstr("100.00%")));
}

TEST_F(Cli, ThePrintedRecipeIsTheDefault) {
  const std::string train = "plait train --train trips.txt --epochs 1 --out ";
  ASSERT_EQ(run("plait recipe >r.toml && " + train + "a && " + train + "b --config r.toml").status, 0);
  EXPECT_TRUE(contents_of(scratch / "a") == contents_of(scratch / "b"));
}

TEST_F(Cli, PredictAnswersTheLinesAroundABadOne) {
  train_here();
  scratch.write("sentences.txt", "fare to boston\ncaf\xE9\nfare to denver\n");
  const Outputs outputs = run("plait predict model sentences.txt");
  EXPECT_EQ(outputs.status, 1);
  EXPECT_EQ(outputs.out, "fare to [boston](to)\tfare\n\nfare to [denver](to)\tfare\n");
  EXPECT_THAT(outputs.err, HasSubstr("sentences.txt:2: expected UTF-8"));
}

TEST_F(Cli, InspectsCorporaAndModels) {
  scratch.write("a.txt", "to O\nOslo B-LOC\n\nhi O\n");
  EXPECT_EQ(run("plait inspect a.txt --json").out,
            R"({"sequences": 2, "tokens": 3, "distinct_words": 3, "labels": {"O": 2, "B-LOC": 1}, )"
            R"("scheme": "IOB2", "spans": {"LOC": 1}, "illegal_tags": 0, "first_illegal_tags": [], )"
            R"("rare_labels": [{"label": "LOC", "count": 1}]})"
            "\n");
  scratch.write("illegal.txt", "a B-x\nb B-x\n\nto O\nOslo I-LOC\n");
  EXPECT_EQ(member(run("plait inspect illegal.txt --json").json(), "first_illegal_tags"),
            R"([{"line": 4, "token": "Oslo", "previous": "O", "tag": "I-LOC"}])");
  scratch.write("b.txt", "0 |w 3:1\n0 |w 1:1\n");
  EXPECT_EQ(run("plait inspect b.txt --format ctf --json").out,
            R"({"sequences": 1, "tokens": 2, "streams": {"w": {"kind": "sparse", "width": 4, "samples": 2}}})"
            "\n");
  train_here();
  const int words = 17 + 2;
  const int parameters = words * 8 + 2 * 8 + 2 * (8 + 8 + 1) * 32 + (16 + 1) * 2 + (32 + 1) * 5;
  EXPECT_EQ(member(run("plait inspect model --json").json(), "parameters"), std::to_string(parameters));
  EXPECT_THAT(run("plait inspect model").out, HasSubstr("encoder, sentence"));
}

TEST_F(Cli, FailuresGiveOneMessageAndHarmNoModel) {
  train_here();
  const auto before = contents_of(scratch / "model");
  scratch.write("empty.txt", "");
  scratch.write("ragged.txt", "to O\nOslo\n");
  scratch.write("typo.toml", "[trainig]\n");
  scratch.write("a.conllu", "1\tHi\t_\tINTJ\n");
  const std::string overwrite = "plait train --out model --overwrite --train ";
  expect_one_error("plait train --out model --train trips.txt", 1, "--overwrite");
  expect_one_error(overwrite + "absent.txt", 1, "cannot open absent.txt");
  expect_one_error(overwrite + "empty.txt", 1, "empty.txt: the file is empty");
  expect_one_error(overwrite + "ragged.txt", 1, "ragged.txt:2:");
  expect_one_error(overwrite + "model", 1, "expected a folder with seq.in");
  expect_one_error(overwrite + "a.conllu", 1, "a.conllu:1:");
  expect_one_error(overwrite + "trips.txt --dev ragged.txt", 1, "ragged.txt:2:");
  expect_one_error(overwrite + "trips.txt --config typo.toml", 1, "did you mean 'training'?");
  if (!testing::absence_of(Device::cuda).empty())
    expect_one_error(overwrite + "trips.txt --device cuda", 1, "cuda is not available: ");
  expect_one_error("plait train --train trips.txt --out trips.txt/model", 1, "cannot make the folder");
  expect_one_error("plait eval absent trips.txt", 1, "absent");
  expect_one_error("plait predict .", 1, "not a model folder");
  expect_one_error("plait inspect trips.txt >/dev/full", 1, "cannot write");
  EXPECT_TRUE(contents_of(scratch / "model") == before);

  EXPECT_EQ(run(overwrite + "trips.txt --epochs 1").status, 0);
  EXPECT_FALSE(contents_of(scratch / "model") == before);
}

TEST_F(Cli, QuantizeAndExportRefuseWithOneMessage) {
  train_here();
  ASSERT_EQ(
      run("plait quantize model --out small && plait export model --onnx model.onnx && cp -r model cut && "
          "truncate -s 100 cut/weights-*")
          .status,
      0);
  const auto before = written_files();
  for (const std::string command : {"plait quantize --out new ", "plait export --onnx model.onnx "}) {
    expect_one_error(command, 2, "DIR");
    expect_one_error(command + "absent", 1, "cannot open absent");
    expect_one_error(command + "trips.txt", 1, "not a model folder");
    expect_one_error(command + "cut", 1, "the model is damaged");
  }
  expect_one_error("plait quantize model", 2, "--out");
  expect_one_error("plait quantize model --out small", 1, "--overwrite");
  expect_one_error("plait quantize model --out model", 1, "--overwrite");
  expect_one_error("plait quantize model --out trips.txt", 1, "a file has that name");
  expect_one_error("plait export model", 2, "--onnx");
  expect_one_error("plait export model --onnx small", 1, "not a plain file");
  expect_one_error("plait export model --onnx absent/model.onnx", 1, "there is no folder");
  EXPECT_TRUE(written_files() == before);
}

TEST_F(Cli, WrongUsageHasStatus2) {
  const std::string train = "plait train --train trips.txt --out model ";
  expect_one_error("plait", 2, "expected a command");
  expect_one_error("plait trian", 2, "did you mean 'train'?");
  expect_one_error("plait train --train trips.txt", 2, "--out");
  expect_one_error("plait train --train trips.txt --out ''", 2, "--out");
  expect_one_error("plait eval model", 2, "FILE");
  expect_one_error(train + "--epoch 2", 2, "did you mean '--epochs'?");
  expect_one_error(train + "--epochs 0", 2, "--epochs");
  expect_one_error(train + "--seed -1", 2, "--seed");
  expect_one_error(train + "--threads two", 2, "'two'");
  expect_one_error(train + "--minibatch 99999999999999999999", 2, "--minibatch");
  expect_one_error(train + "--values cities.txt", 2, "LABEL=FILE");
  expect_one_error("plait predict model --intent-threshold 80", 2, "from 0 to 1");
  expect_one_error("plait predict model 'fly to Oslo'", 1, "pipe it in");
  expect_one_error(train + "--device gpu", 2, "'cpu' and 'cuda'");
  EXPECT_FALSE(std::filesystem::exists(scratch / "model"));
  EXPECT_THAT(run("plait --version").out, ::testing::MatchesRegex("plait [0-9.]+\n"));
  EXPECT_THAT(run("plait train --help").out, HasSubstr("--minibatch"));
}

}  // namespace
}  // namespace plait
