// The limits of docs/formats.md, in a process that has 1 GB of memory and 10 seconds of CPU time.

#include "plait/io/model_folder.h"
#include "plait/tasks/model/model.h"
#include "support/cli.h"

#ifndef __has_feature
#define __has_feature(name) 0
#endif

namespace plait {
namespace {

// A sanitizer reserves terabytes, and takes its time.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) || \
    __has_feature(thread_sanitizer)
const std::string kCapped;
#else
const std::string kCapped = "ulimit -v 1000000; ulimit -t 10; ";
#endif

constexpr size_t kLineBytes = size_t{16} << 20;
const std::string kTrain = kCapped + "plait train --threads 1 --window 0 --out new --train ";
const std::string kEval = kCapped + "plait eval --threads 1 model ";
const std::string kPredict = kCapped + "plait predict --threads 1 model ";
const std::string kInspect = kCapped + "plait inspect ";

std::string repeated(const std::string& text, size_t times) {
  std::string all = text;
  while (all.size() < text.size() * times) all += all;
  all.resize(text.size() * times);
  return all;
}

class CliLimit : public testing::Cli {
 protected:
  CliLimit() { train_here(); }

  void expect_corpus_refused(const std::string& arguments, const std::string& cause) const {
    for (const std::string& command : {kTrain, kEval, kInspect})
      expect_one_error(command + arguments, 1, cause);
  }

  void expect_line_refused(const std::string& arguments, const std::string& cause) const {
    const testing::Outputs outputs = run(kPredict + arguments);
    EXPECT_EQ(outputs.status, 1) << arguments;
    EXPECT_EQ(outputs.out, "\n") << arguments;
    EXPECT_THAT(outputs.err, ::testing::HasSubstr(cause)) << arguments;
  }

  void expect_recipe_refused(const std::string& recipe, const std::string& cause) const {
    scratch.write("recipe.toml", recipe);
    expect_one_error(kTrain + "trips.txt --config recipe.toml", 1, cause);
  }

  void expect_model_refused(const std::string& cause) const {
    for (const std::string& line :
         {kEval + "trips.txt", kPredict, kInspect + "model", kTrain + "trips.txt --init model"})
      expect_one_error(line, 1, cause);
  }

  // Saves the model with another part, and a checksum that fits it.
  void replace_part(const std::string& name, const std::string& bytes) const {
    std::vector<io::ModelPart> parts = parts_of(*load_model(scratch / "model/checkpoint"));
    *std::ranges::find(parts, name, &io::ModelPart::name) = {name, bytes};
    io::save_parts(scratch / "model", parts, io::Overwrite::yes);
  }
};

TEST_F(CliLimit, ALineThatNeverEnds) {
  const std::string cause = "/dev/zero:1: the line is longer than the limit of 16 MiB";
  for (const char* format : {"columns", "conllu", "jsonl"})
    expect_corpus_refused("/dev/zero --format " + std::string(format), cause);
  expect_one_error(kInspect + "/dev/zero --format ctf", 1, cause);
  expect_line_refused("/dev/zero", cause);
  for (const char* option : {"--dev ", "--config ", "--vectors ", "--values to="})
    EXPECT_THAT(run(kTrain + "trips.txt " + option + "/dev/zero").err, ::testing::HasSubstr(cause)) << option;
}

TEST_F(CliLimit, ASequenceThatIsTooLong) {
  const std::string cause = "longer than the limit of 100,000";
  scratch.write("long.txt", repeated("a fare O\n", 100'001));
  run("seq -f '%g\ta\t_\tX\t_\t_\t_\t_\t_\t_' 100001 >long.conllu");
  scratch.write("tokens.jsonl", R"({"intent": "a", "tokens": [)" + repeated(R"("a",)", 100'000) + R"("a"]})");
  scratch.write("text.jsonl", R"({"intent": "a", "text": ")" + repeated("a ", kLineBytes / 2 - 20) + "\"}");
  std::filesystem::create_directory(scratch / "folder");
  scratch.write("folder/seq.in", repeated("a ", kLineBytes / 2));
  scratch.write("folder/seq.out", repeated("O ", kLineBytes / 2));
  for (const char* corpus : {"long.txt", "long.conllu", "tokens.jsonl", "folder"})
    expect_corpus_refused(corpus, cause);
  expect_corpus_refused("text.jsonl", "limit of 1,000,000 tokens");
  scratch.write("sentence.txt", repeated("a ", 100'001));
  for (const std::string option : {"", " --tokenized"}) {
    expect_line_refused("sentence.txt" + option, cause);
    expect_line_refused("folder/seq.in" + option, "limit of 1,000,000 tokens");
  }
  expect_one_error("yes '0 |a 1' | { " + kInspect + "/dev/stdin --format ctf; }", 1, cause);
}

TEST_F(CliLimit, ABookOnOneLineIsTagged) {
  scratch.write("book.txt", repeated("What is the fare to Denver today? ", 100'000));
  EXPECT_EQ(run(kPredict + "book.txt | grep -o '(to)' | wc -l").out, "100000\n");
}

TEST_F(CliLimit, StreamsThatAreTooWideOrTooMany) {
  scratch.write("wide.ctf", "|a 1073741824:1\n");
  expect_one_error(kInspect + "wide.ctf", 1, "expected 0 to 1073741823");
  expect_recipe_refused("layers = [{type = 'sparse_stream', stream = 'a', size = 1073741825, width = 1}]",
                        "1073741824");
  expect_recipe_refused("layers = [{type = 'dense_stream', stream = 'a', size = 65537}]", "65536");
  expect_one_error("seq -f '|s%g 1' 257 | { " + kInspect + "/dev/stdin --format ctf; }", 1, "limit of 256");
}

TEST_F(CliLimit, NestingThatIsTooDeep) {
  const std::string cause = "nested deeper than the limit of 64 levels";
  scratch.write("deep.jsonl", R"({"text": )" + repeated("[", kLineBytes / 2));
  expect_corpus_refused("deep.jsonl", cause);
  for (const std::string& recipe :
       {"a = " + repeated("[", 30'000), "a = " + repeated("{a=", 20'000), repeated("a.", 100) + "a = 1"})
    expect_recipe_refused(recipe, cause);
  replace_part("config.json", repeated("[", 1'000'000));
  expect_model_refused(cause);
}

TEST_F(CliLimit, ALineWithTooManyValues) {
  scratch.write("many.jsonl",
                R"({"text": "a", "entities": [)" + repeated(R"([0,1,"x"],)", kLineBytes / 11) + "0]}");
  expect_one_error(kInspect + "many.jsonl", 1, "many.jsonl:1: more than the limit of 2,000,000 values");
}

TEST_F(CliLimit, RecipesThatDeclareTooMuch) {
  const auto with_layers = [](const std::string& layers) {
    return "layers = [{type = 'embedding', width = 8}, " + layers + "{type = 'softmax'}]";
  };
  expect_recipe_refused(with_layers("{type = 'dense', width = 65537},"), "65536");
  expect_recipe_refused(with_layers("{type = 'bilstm', width = 65536},"),
                        "limit of 2,000,000,000 parameters");
  expect_recipe_refused(with_layers(repeated("{type = 'stabilizer'},", 1000)), "limit of 1000");
  expect_recipe_refused(repeated("# comment\n", 7000), "limit of 64 KiB");
  run("seq -f 'a B-%g\n' 100000 >tags.txt");
  EXPECT_THAT(run(kTrain + "tags.txt").err, ::testing::HasSubstr("a CRF takes at most 2,000 tags"));
}

TEST_F(CliLimit, FilesThatDeclareMoreThanTheyHold) {
  scratch.write("vectors.txt", "1 99999999999\n");
  expect_one_error(kTrain + "trips.txt --vectors vectors.txt", 1, "from 1 to 65,536 numbers");
  scratch.write("vectors.txt", "99999999999 2\nto 1 2\n");
  EXPECT_THAT(run(kTrain + "trips.txt --vectors vectors.txt --epochs 1 && rm -r new").err,
              ::testing::HasSubstr("99,999,999,998 fewer vectors than its first line says"));
  replace_part("weights.safetensors", std::string(8, '\x7f') + "{}");
  expect_model_refused("header of at most");
  const std::string header = R"({"w": {"dtype": "F32", "shape": [100000000000], "data_offsets": [0, 0]}})";
  replace_part("weights.safetensors", static_cast<char>(header.size()) + std::string(7, '\0') + header);
  expect_model_refused("does not fit its data offsets");
  run(R"(sed -i 's/"bytes": /&999999999/' model/plait-model.json)");
  expect_model_refused("damaged: expected 999999999");
  std::filesystem::resize_file(scratch / "model" / io::kManifestName, 2'000'000'000);
  expect_model_refused("larger than the limit of 16 MiB");
}

TEST_F(CliLimit, InputJustWithinTheLimitsIsTaken) {
  scratch.write("long.txt", repeated("to fare O\n", 100'000));
  EXPECT_EQ(io::to_json(*run(kEval + "long.txt --json").json().find("tokens")), "100000");
  scratch.write("long.txt", repeated("to ", 100'000));
  EXPECT_EQ(std::ranges::count(run(kPredict + "long.txt --columns").out, '\n'), 100'001);
}

// Each of these would pass the caps if its cost grew with the product of two of its sizes.
TEST_F(CliLimit, OddInputCostsInProportion) {
  // Normal form puts the second mark before the first.
  scratch.write("marks.txt", "a" + repeated("\u0301", 100'000) + repeated("\u0316", 100'000) + " O\n");
  EXPECT_EQ(run(kInspect + "marks.txt").status, 0);
  scratch.write("pieces.txt", repeated(repeated("a", 100) + "-", 25'000));
  EXPECT_EQ(run(kPredict + "pieces.txt").status, 0);
  run("{ seq -f '|s%g 1' 256; yes '|s1 1 2' | head -n 600000; echo '|s256 1 2 3'; } >streams.ctf");
  EXPECT_THAT(
      run(kInspect + "streams.ctf --json").out,
      ::testing::AllOf(::testing::StartsWith(R"({"sequences": 600257, "tokens": 600257, "streams": {"s1": )"
                                             R"({"kind": "dense", "width": 2, "samples": 600001})"),
                       ::testing::HasSubstr(R"("s256": {"kind": "dense", "width": 3, "samples": 2})")));
}

}  // namespace
}  // namespace plait
