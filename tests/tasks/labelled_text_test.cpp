#include "plait/recipe/recipe_changes.h"
#include "plait/tasks/corpus/source.h"
#include "support/errors.h"
#include "support/files.h"

namespace plait {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using ::testing::HasSubstr;
using Strings = std::vector<std::string>;

struct LabelledText : ::testing::Test {
  data::Corpus corpus_of(const CorpusContent& content) const {
    return read_corpus(default_recipe(), {}, {content});
  }

  // Each sentence as "word/tag word/tag =intent", with "?" for a label that is not given.
  Strings read(const CorpusContent& content) const {
    const data::Corpus corpus = corpus_of(content);
    const auto name = [&](size_t field, int64_t sequence, size_t position) {
      const int32_t id = corpus.fields[field].sequences[sequence][position];
      return id == data::kNoId ? "?" : corpus.fields[field].vocabulary[id];
    };
    Strings sentences(corpus.size());
    for (int64_t i = 0; i < corpus.size(); ++i) {
      for (int64_t t = 0; t < corpus.fields[0].sequences.length(i); ++t) {
        sentences[i] += name(0, i, t) + "/" + name(1, i, t) + " ";
      }
      sentences[i] += "=" + name(2, i, 0);
    }
    return sentences;
  }

  Strings read_json(const std::string& lines) const { return read(scratch.write("in.jsonl", lines)); }

  testing::Scratch scratch;
};

TEST_F(LabelledText, EveryFormatGivesTheSameSentence) {
  const Strings with_intent = {"to/O New/B-city York/I-city =go"};
  EXPECT_EQ(
      read_json(R"({"tokens": ["to", "New", "York"], "tags": ["O", "B-city", "I-city"], "intent": "go"})"),
      with_intent);
  EXPECT_EQ(
      read_json(
          "\xEF\xBB\xBF\r\n"
          R"({"id": 1, "text": "to New York", "entities": [{"start": 3, "end": 11, "label": "city"}], "intent": "go"} )"
          "\r\n\r\n"),
      with_intent);
  EXPECT_EQ(read_json(R"({"text": "to New York", "entities": [[2, 11.0, "city"]], "intent": "go"})"),
            with_intent);
  EXPECT_EQ(read(std::vector<LabelledSentence>{
                {.text = "to New York", .entities = {{{3, 11, "city"}}}, .intent = "go"}}),
            with_intent);
  scratch.write("seq.in", "\nto  New York \r\n\n");
  scratch.write("seq.out", "O B-city I-city");
  scratch.write("label", "\xEF\xBB\xBFgo\r\n");
  EXPECT_EQ(read(scratch.path()), with_intent);
  EXPECT_THAT(read(scratch.write("in.txt", "to O\nNew B-city\nYork I-city\n")),
              ElementsAre("to/O New/B-city York/I-city =?"));
}

TEST_F(LabelledText, OffsetsCountCodePointsAndNeverSplitTheText) {
  EXPECT_THAT(read_json(R"({"text": "🙂 Zürich's 北京!", "entities": [[11, 13, "b"], [2, 8, "a"]]})"),
              ElementsAre("🙂/O Zürich's/B-a 北/B-b 京/I-b !/O =?"));
}

TEST_F(LabelledText, LabelsThatSomeLinesLackAreReported) {
  const auto file = scratch.write("in.jsonl", R"({"text": "hi", "intent": "greet"}
      {"text": "to oslo", "entities": [[3, 6, "city"]], "intent": null})");
  EXPECT_THAT(read(file), ElementsAre("hi/? =greet", "to/O oslo/B-city =?"));
  EXPECT_THAT(corpus_of(file).warnings, ElementsAre(HasSubstr("in.jsonl:1: this sentence has no tags"),
                                                    HasSubstr("in.jsonl:2: this sentence has no intent")));
}

TEST_F(LabelledText, JsonLinesErrorsNameTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"tokens": ["a", "b"], "tags": ["O"]})", "expected 2 tags"},
      {R"({"tokens": ["a"], "tags": [0]})", "--tag-names"},
      {R"({"tokens": [""], "tags": ["O"]})", "expected a token"},
      {R"({"tokens": [], "tags": []})", "no words"},
      {R"({"text": "a"})", "no 'tags', 'entities' or 'intent'"},
      {R"({"text": "no", "entities": [[0, 3, "x"]]})", "end <= 2"},
      {R"({"text": "a b", "entities": [[0, 3, "x"], [2, 3, "y"]]})", "'b' overlaps"},
      {R"({"text": "a b", "entities": [[1, 2, "x"]]})", "holds no word"},
      {R"({"text": "e ab c", "entities": [{"start": 3, "end": 5, "label": "x", "text": "ab"}]})", "not 'ab'"},
      {R"({"text": "a", "intent": "x"},)", "expected JSON"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { read_json("\n" + bad.first); }, FailsWith<FileError>("in.jsonl:2: ", bad.second));
  }
  EXPECT_THAT([&] { read(std::vector<LabelledSentence>{{.text = "a"}}); }, FailsWith("sentence 1: "));
}

TEST_F(LabelledText, TheFilesOfAFolderMustLineUp) {
  scratch.write("seq.in", "a b\nc\n");
  EXPECT_THAT([&] { read(scratch.path()); }, FailsWith<FileError>("seq.out or label"));
  EXPECT_THAT([&] { read(scratch / "seq.in"); }, FailsWith<FileError>("name the folder"));
  scratch.write("label", "x\ny\n");
  EXPECT_THAT(read(scratch.path()), ElementsAre("a/? b/? =x", "c/? =y"));
  scratch.write("seq.out", "O O\n");
  EXPECT_THAT([&] { read(scratch.path()); }, FailsWith<FileError>("seq.out: expected 2 lines", "found 1"));
  scratch.write("seq.out", "O O\nO O\n");
  EXPECT_THAT([&] { read(scratch.path()); }, FailsWith<FileError>("seq.in:2: expected 1 tag"));
}

TEST_F(LabelledText, ConlluSkipsWhatIsNoWord) {
  const std::string rest = "\t_\t_\t_\t_\t_\n";
  const auto file =
      scratch.write("in.conllu", "# text = du 1 000\n1-2\tdu\t_\t_\t_" + rest + "1\tde\t_\tADP\tP" + rest +
                                     "2\tle\t_\tDET\tD" + rest + "2.1\tx\t_\tX\tX" + rest +
                                     "3\t1 000\t_\tNUM\tN" + rest + "\n1\t#\t_\tSYM\tS" + rest);
  EXPECT_THAT(read(file), ElementsAre("de/ADP le/DET 1 000/NUM =?", "#/SYM =?"));
  const Recipe xpos =
      read_recipe_over(default_recipe(), scratch.write("r.toml", "data.tags.conllu = 'xpos'"));
  EXPECT_THAT(read_corpus(xpos, {}, {file}).fields[1].vocabulary.names(), ElementsAre("P", "D", "N", "S"));

  EXPECT_THAT([&] { read(scratch.write("in.conllu", "1\tHi\t_\tINTJ\n")); },
              FailsWith<FileError>("in.conllu:1:", "10 columns"));
  const std::string word = "1\ta\t_\tX\t_" + rest;
  EXPECT_THAT([&] { read(scratch.write("in.conllu", word + word)); },
              FailsWith<FileError>("in.conllu:2:", "the id 2"));
}

}  // namespace
}  // namespace plait
