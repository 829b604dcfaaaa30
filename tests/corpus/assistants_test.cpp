// The training data of Rasa, LUIS and Snips.

#include "corpus/reading.h"

namespace plait::corpus {
namespace {

using namespace plait::testing;
using ::testing::ElementsAre;
using Entry = data::Glossary::Entry;
using Use = data::Glossary::Use;

TEST(Rasa, ReadsEveryKindOfBlockAndAnnotation) {
  const Reading reading = read_as("nlu.yml", R"(version: "3.1"
nlu:
- intent: go
  examples: |
    - to [Zürich](city) or [NYC](city:New York)
    - from [Rome]{"entity": "city", "role": "from", "group": "1"} [soon]
    - [iPhone][{"entity": "device"}, {"entity": "brand"}]
- intent: yes
  examples:
  - text: |
      sure
    metadata: {mood: good}
- intent: faq/name
  examples: |
    - who are you?
- synonym: New York
  examples: |
    - NYC
    - the big apple
- lookup: city
  examples: |
    - Oslo
- regex: zip
  examples: |
    - [0-9]{5}
)");
  EXPECT_THAT(reading.sentences, ElementsAre("to [Zürich](city) or [NYC](city:New York) =go",
                                             "from [Rome](city@from%1) [soon] =go", "[iPhone](device) =go",
                                             "sure =yes", "who are you? =faq/name"));
  EXPECT_EQ(reading.records.at(0).sentence.text, "to Zürich or NYC");
  EXPECT_THAT(reading.lines, ElementsAre(5, 6, 7, 11, 15));
  EXPECT_THAT(reading.glossary.synonyms, ElementsAre(Entry{"New York", {"NYC", "the big apple"}}));
  EXPECT_THAT(reading.glossary.lookups, ElementsAre(Entry{"city", {"Oslo"}}));
  EXPECT_THAT(reading.glossary.patterns,
              ElementsAre(::testing::FieldsAre("zip", ElementsAre("[0-9]{5}"), Use::untold, "",
                                               ::testing::EndsWith("nlu.yml:25"))));
  EXPECT_THAT(reading.warnings, Says("nlu.yml:7: an entity within"));
  EXPECT_THAT(reading.notes, Says("1 synonym, 1 look-up and 1 pattern"));
}

TEST(Rasa, ASlipInAnEntityIsNotPassedOverInSilence) {
  const auto in_yaml = [](const std::string& example) {
    return read_as("nlu.yml", "nlu:\n- intent: go\n  examples: |\n    - [Rome](city)\n    - " + example)
        .warnings;
  };
  const auto in_table = [](const std::string& example) {
    return read_as("nlu.tsv", "text\tintent\n[Rome](city)\tgo\n" + example + "\tgo\n").warnings;
  };
  for (const char* slip : {"to [Oslo] (city)", "to [Oslo(city)", "to Oslo](city)", "to [Oslo](city",
                           "to (Oslo)[city]", "to [Oslo]()", R"(to [Oslo] {"entity": "city"})"}) {
    EXPECT_THAT(in_yaml(slip), Says("nlu.yml:5: brackets that look like an entity")) << slip;
    EXPECT_THAT(in_table(slip), Says("nlu.tsv:3: brackets that look like an entity")) << slip;
  }
  for (const char* text :
       {"to [Oslo](city) (in Norway)", "to Oslo [sic]", "see [this](https://example.com)"}) {
    EXPECT_THAT(in_yaml(text), ::testing::IsEmpty()) << text;
    EXPECT_THAT(in_table(text), ::testing::IsEmpty()) << text;
  }
}

TEST(Rasa, ErrorsNameTheLine) {
  EXPECT_THAT(
      [] { read_as("nlu.yml", "nlu:\n- intent: a\n  examples: |\n    - hi\n    - [b]{\"entity\": c}\n"); },
      FailsWith<FileError>("nlu.yml:5:", "the annotation of 'b'"));
  EXPECT_THAT([] { read_as("nlu.yml", "nlu:\n- intnet: a\n"); },
              FailsWith<FileError>("nlu.yml:2:", "'intent'"));
  EXPECT_THAT([] { read_as("nlu.yml", "nlu:\n\t- intent: a\n"); },
              FailsWith<FileError>("nlu.yml:2:", "expected YAML"));
  EXPECT_THAT([] { read_as("domain.yml", "intents:\n- a\n"); }, FailsWith<FileError>("the key 'nlu'"));
}

TEST(Rasa, AProjectGivesOnlyItsTrainingData) {
  const Scratch scratch;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((scratch / name).parent_path());
    scratch.write(name, text);
  };
  const auto nlu = [](const std::string& text) {
    return "nlu:\n- intent: a\n  examples: |\n    - " + text + "\n";
  };
  write("data/nlu.yml", nlu("two"));
  write("data/more/faq.yaml.gz", gzipped(nlu("one")));
  write("data/old.json", R"({"rasa_nlu_data": {"common_examples": [{"text": "three", "intent": "a"}]}})");
  write("data/older.md", "## intent:a\n- four\n");
  for (const char* name : {"tests/nlu.yml", "data/test_nlu.yml", ".rasa/nlu.yml", "env/lib/nlu.yml",
                           "train_test_split/training_data.yml"})
    write(name, nlu("no"));
  write("env/pyvenv.cfg", "");
  write("endpoints.yml", "nlu:\n  url: here\n");
  write("chart/values.yml", "{{ not: yaml");
  const Reading reading = read_path(scratch.path());
  EXPECT_THAT(reading.sentences, ElementsAre("one =a", "two =a", "three =a"));
  EXPECT_THAT(reading.notes, Says("left out the test data in 'data/test_nlu.yml'"));
  EXPECT_THAT(reading.warnings, Says("older.md"));
  EXPECT_THAT(read_path(scratch / "tests").sentences, ElementsAre("no =a"));
}

TEST(Luis, NamesTheLastCharacterInUtf16) {
  const std::string utterances = R"([{"text": "🎉 to new york", "intent": "go", "entities": [
      {"entity": "place", "role": "to", "startPos": 6, "endPos": 13, "children": [{"entity": "city", "startPos": 6, "endPos": 13}]}]}])";
  const Reading app =
      read_as("app.json", R"({"utterances": )" + utterances + R"(, "luis_schema_version": "7.0.0",
      "closedLists": [{"name": "city", "subLists": [{"canonicalForm": "New York", "list": ["NYC"]}]}]})");
  EXPECT_THAT(app.sentences, ElementsAre("🎉 to [new york](place@to) =go"));
  EXPECT_THAT(app.warnings, Says("an entity within"));
  EXPECT_THAT(app.glossary.synonyms,
              ElementsAre(Entry{"New York", {"New York", "NYC"}, Use::untold, "city"}));
  EXPECT_THAT(app.glossary.lookups, ElementsAre(Entry{"city", {"New York", "NYC"}, Use::entity}));
  EXPECT_EQ(read_as("batch.json", utterances).sentences, app.sentences);
}

TEST(Snips, ADatasetLabelsBySlotName) {
  const Reading reading = read_as("dataset.json", R"({"language": "en",
      "entities": {"place": {"data": [{"value": "New York", "synonyms": ["NYC"]}]}, "snips/date": {}},
      "intents": {"go": {"utterances": [{"data": [{"text": "på "}, {"text": "NYC", "entity": "place", "slot_name": "to"}]}]}}})");
  EXPECT_THAT(reading.sentences, ElementsAre("på [NYC](to) =go"));
  EXPECT_THAT(reading.glossary.synonyms,
              ElementsAre(Entry{"New York", {"New York", "NYC"}, Use::untold, "place"}));
  EXPECT_THAT(reading.glossary.slots, ElementsAre(Entry{"place", {"to"}}));
}

TEST(Luis, ItsSuccessorCluIsReadToo) {
  const Reading reading = read_as("in.json", R"({"projectFileVersion": "2022-05-01", "assets": {
    "intents": [{"category": "a"}],
    "entities": [{"category": "L", "regex": {"expressions": [{"regexPattern": "o.*"}]}}],
    "utterances": [
      {"text": "fly to oslo", "intent": "a", "entities": [{"category": "L", "offset": 7, "length": 4}]},
      {"text": "hi", "intent": "b", "entities": []}]}})");
  EXPECT_THAT(reading.sentences, ElementsAre("fly to [oslo](L) =a", "hi =b"));
  EXPECT_EQ(reading.glossary.patterns.size(), 1);
}

}  // namespace
}  // namespace plait::corpus
