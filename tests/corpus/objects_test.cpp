// Sentences as JSON objects, whoever wrote them.

#include "corpus/reading.h"

namespace plait::corpus {
namespace {

using namespace plait::testing;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

Reading read_lines(std::string_view text, const ReadOptions& options = {}) {
  return read_as("in.jsonl", text, options);
}

TEST(JsonObjects, LabelsAreReadUnderOtherNames) {
  for (
      const char* line : {
          R"j({"text": "fly to [Oslo](city)", "intent": "book"})j",
          R"({"text": "fly to Oslo", "annot_utt": "fly to [city : Oslo]", "intent": "book"})",
          R"({"text": "fly to Oslo", "label": [[7, 11, "city"]], "intent": "book"})",
          R"({"text": "fly to Oslo", "entities": [[7, 11, "city"]], "cats": ["book"]})",
          R"({"text": "fly to Oslo", "entities": [[7, 11, "city"], [7, 11, "city"]], "intent": "book"})",
          R"({"Utterance": "fly to Oslo", "slots": {"city": "Oslo"}, "label": 4, "label_text": "book"})",
          R"({"query": "fly to Oslo", "marks": [{"begin": 7, "length": 4, "type": "city"}], "intent": {"name": "book"}})",
      }) {
    const Reading reading = read_lines(line);
    EXPECT_THAT(reading.sentences, ElementsAre("fly to [Oslo](city) =book")) << line;
    EXPECT_EQ(reading.records.at(0).sentence.text, "fly to Oslo") << line;
    EXPECT_THAT(reading.warnings, IsEmpty()) << line;
    EXPECT_EQ(spelled(parse_sentence(line, "here")), reading.sentences.at(0));
  }
}

TEST(JsonObjects, EachLineMayHaveItsOwnKind) {
  const Reading reading = read_lines(R"j({"text": "fly to [Oslo](city)", "intent": "book"}
      {"text": "wake me at six", "annot_utt": "wake me at [time : six]", "intent": "alarm"}
      {"tokens": ["hi"], "tags": ["O"]})j");
  EXPECT_THAT(reading.sentences,
              ElementsAre("fly to [Oslo](city) =book", "wake me at [six](time) =alarm", "hi/O"));
  EXPECT_EQ(
      read_lines(times(3000, "{\"text\": \"a\", \"entities\": []}\n") + R"({"text": "b", "intent": "late"})")
          .sentences.back(),
      "b =late");
}

TEST(JsonObjects, BracketsThatMarkNothingStay) {
  for (const std::string text : {"see [docs](https://example.org)", "a[1](2)", "[note: later] (soon)"})
    EXPECT_EQ(read_lines(R"({"intent": "a", "text": ")" + text + "\"}").records.at(0).sentence.text, text);
  EXPECT_EQ(read_lines(R"j({"text": "[a](b)", "entities": []})j").records.at(0).sentence.text, "[a](b)");
}

TEST(JsonObjects, MayStandInAListOrOneAfterAnother) {
  for (const char* text :
       {R"([{"text": "a", "intent": "x"}, {"text": "b", "intent": "y"}])",
        R"({"names": ["x"], "data": [{"text": "a", "intent": "x"}, {"text": "b", "intent": "y"}]})",
        "{\n\"text\": \"a\", \"intent\": \"x\"}{\"text\": \"b\",\n\"intent\": \"y\"}"}) {
    const Reading reading = read_as("in", text);
    EXPECT_THAT(reading.sentences, ElementsAre("a =x", "b =y")) << text;
    EXPECT_THAT(reading.lines, ElementsAre(1, 2)) << text;
  }
  const std::string splits = R"({"train": [["a", "x"]], "test": [["b", "y"]]})";
  EXPECT_THAT([&] { read_as("in.json", splits); }, FailsWith("--fields list="));
  EXPECT_THAT(read_as("in.json", splits, {.fields = {{"list", "test"}}}).sentences, ElementsAre("b =y"));
}

TEST(JsonObjects, NumbersTakeTheirNamesFromOptions) {
  const std::string line =
      R"({"id": "0", "tokens": ["to", "Oslo"], "pos_tags": [4, 5], "ner_tags": [0, 1], "label": 1})";
  EXPECT_THAT([&] { read_lines(line); }, FailsWith<FileError>("'ner_tags'", "--tag-names"));
  EXPECT_THAT([&] { read_lines(line, {.tag_names = {"O"}}); },
              FailsWith<FileError>("in.jsonl:1:", "none for 1"));
  const Reading reading = read_lines(line, {.tag_names = {"O", "B-city"}, .intent_names = {"stay", "go"}});
  EXPECT_THAT(reading.sentences, ElementsAre("to/O Oslo/B-city =go"));
  EXPECT_THAT(reading.warnings, Says("'pos_tags'"));
  EXPECT_THAT(read_lines(R"({"text": "a", "label": 1})").notes, Says("--intent-names"));
}

TEST(JsonObjects, NoLabelsAreDroppedInSilence) {
  EXPECT_THAT(read_lines(R"({"text": "a", "intent": "x", "category": "y"})").warnings,
              Says("--fields intent=category"));
  EXPECT_THAT([] { read_lines(R"({"text": "a", "absicht": "x"})"); }, FailsWith("--fields intent=absicht"));
  EXPECT_THAT([] { read_lines(R"({"examples": ["hi there", "good day"], "intent": "x"})"); },
              FailsWith("a list of sentences"));
  const Reading reading = read_lines(
      R"({"text": "NYC", "entities": [{"start": 0, "end": 3, "entity": "city", "value": "New York", "role": "to", "group": 1}]})");
  EXPECT_THAT(reading.sentences, ElementsAre("[NYC](city:New York@to%1)"));
  EXPECT_THAT(reading.notes, Says("found 1 entity value, 1 role and 1 group"));
}

TEST(Offsets, InAnotherUnitAreRefusedUntilItIsNamed) {
  const std::string units = R"({"text": "🎉🎉🎉 fly to Rio on Monday", "entities": [[14, 17, "city"]]}
      {"text": "🎉我想去北京玩", "entities": [[5, 7, "city"]]})";
  EXPECT_THAT([&] { read_lines(units); }, FailsWith<FileError>("in.jsonl:1:", "UTF-16", "--offsets utf-16"));
  EXPECT_THAT(read_lines(units, {.offsets = "utf-16"}).sentences,
              ElementsAre("🎉🎉🎉 fly to [Rio](city) on Monday", "🎉我想去[北京](city)玩"));
  EXPECT_EQ(read_lines(units, {.offsets = "code-points"}).sentences.at(1), "🎉我想去北[京玩](city)");
  const std::string bytes = R"({"text": "är på Öland", "entities": [[8, 14, "place"]]})";
  EXPECT_THAT([&] { read_lines(bytes); }, FailsWith<FileError>("--offsets utf-8"));
  EXPECT_THAT(read_lines(bytes, {.offsets = "utf-8"}).sentences, ElementsAre("är på [Öland](place)"));
}

TEST(Offsets, AreConvertedWhereTheEntitiesProveTheUnit) {
  const Reading reading = read_lines(
      R"({"text": "🎉 to Oslo", "entities": [{"start": 6, "end": 10, "label": "city", "text": "Oslo"}]})");
  EXPECT_THAT(reading.sentences, ElementsAre("🎉 to [Oslo](city)"));
  EXPECT_THAT(reading.notes, Says("UTF-16"));
  EXPECT_THAT(
      read_lines(R"({"text": "Zu\u0308rich now", "entities": [[0, 6, "a"], [7, 10, "b"]]})").sentences,
      ElementsAre("[Zu\u0308rich](a) [now](b)"));
  EXPECT_THAT(
      [] {
        read_lines(R"({"text": "a bc", "entities": [{"start": 0, "end": 1, "label": "x", "text": "bc"}]})");
      },
      FailsWith("are 'a', not 'bc'"));
}

TEST(Offsets, InsideWordsAreNoSignOfAnotherUnit) {
  EXPECT_THAT(read_lines(R"({"text": "🙂 İzmire git", "entities": [[2, 7, "city"]]}
      {"text": "서울에서 대구까지", "entities": [[0, 2, "city"], [5, 7, "city"]]})")
                  .sentences,
              ElementsAre("🙂 [İzmir](city)e git", "[서울](city)에서 [대구](city)까지"));
}

TEST(ToolExports, Spacy) {
  const std::string pair = R"(["to Oslo", {"entities": [[3, 7, "city"]], "cats": {"go": 1.0, "stay": 0.0}}])";
  for (const std::string& text : {"[" + pair + "]", pair + "\n"}) {
    const Reading reading = read_as("in.json", text);
    EXPECT_EQ(reading.format, "spacy");
    EXPECT_THAT(reading.sentences, ElementsAre("to [Oslo](city) =go"));
  }
}

TEST(ToolExports, DoccanoMayNestEntities) {
  const Reading reading = read_lines(
      R"({"id": 1, "text": "Uni Ulm", "entities": [{"id": 1, "label": "LOC", "start_offset": 4, "end_offset": 7}, {"id": 2, "label": "ORG", "start_offset": 0, "end_offset": 7}], "relations": [{"from_id": 1, "to_id": 2}]})");
  EXPECT_EQ(reading.format, "doccano");
  EXPECT_THAT(reading.sentences, ElementsAre("[Uni Ulm](ORG)"));
  EXPECT_THAT(reading.warnings, ::testing::AllOf(Says("within or across another"), Says("relations")));
  EXPECT_EQ(read_lines(R"({"text": "a b", "entities": [[0, 3, "x"], [2, 3, "y"]]})")
                .records.at(0)
                .sentence.entities->size(),
            2);
}

TEST(ToolExports, ProdigyKeepsWhatWasAccepted) {
  const Reading reading = read_lines(
      R"({"text": "to Oslo", "tokens": [{"text": "to", "start": 0, "end": 2}], "spans": [{"start": 3, "end": 7, "label": "city"}, {"start": 0, "end": 2, "label": "x", "answer": "reject"}], "accept": ["go", "far"], "answer": "accept"}
      {"text": "no", "label": "go", "answer": "reject"}
      {"text": "hm", "answer": "ignore"}
      {"text": "hi", "label": "greet", "answer": "accept"})");
  EXPECT_THAT(reading.sentences, ElementsAre("to [Oslo](city) =go#far", "hi =greet"));
  EXPECT_THAT(reading.warnings,
              Says("in.jsonl:2: a task whose answer is not 'accept' is skipped (2 in all)"));
}

TEST(ToolExports, LabelStudio) {
  const std::string span = R"({"start": 3, "end": 7, "text": "Oslo", "labels": ["city"]})";
  const Reading full = read_as(
      "in.json",
      R"([{"data": {"text": "to Oslo", "label": "stale"}, "annotations": [{"result": [{"type": "labels", "value": )" +
          span + R"(},
        {"type": "choices", "from_name": "aim", "value": {"choices": ["go"]}}]}, {"was_cancelled": true, "result": []}]},
      {"data": {"text": "later"}, "annotations": [], "predictions": []}])");
  EXPECT_THAT(full.sentences, ElementsAre("to [Oslo](city) =go"));
  EXPECT_THAT(full.warnings, Says("in.json:3: a task without an annotation"));
  const Reading flat = read_as("in.json", R"([{"text": "to Oslo", "id": 1, "ner": [)" + span +
                                              R"(], "choice": "go", "annotator": 1, "annotation_id": 1},
      {"text": "hi", "id": 2, "choice": "greet", "annotator": 1, "annotation_id": 2}, {"text": "later", "id": 3}])");
  EXPECT_THAT(flat.sentences, ElementsAre("to [Oslo](city) =go", "hi =greet"));
  EXPECT_TRUE(flat.records.at(1).sentence.entities.has_value());
}

TEST(JsonObjects, ListsOfFlagsNameIntentsByPlace) {
  const std::string text = R"({"text": "fly to oslo", "labels": [1, 0, 0]}
{"text": "play some jazz", "labels": [0, 1, 1]}
)";
  EXPECT_THAT(read_lines(text).sentences, ElementsAre("fly to oslo =0", "play some jazz =1#2"));
  EXPECT_THAT(read_lines(text, {.intent_names = {"a", "b", "c"}}).sentences,
              ElementsAre("fly to oslo =a", "play some jazz =b#c"));
  EXPECT_THAT([&] { read_lines(text, {.intent_names = {"a", "b"}}); },
              FailsWith<FileError>("lists of 3 flags"));
  EXPECT_THAT([&] { read_lines(text + R"({"text": "hi", "labels": [0, 1]})"); },
              FailsWith<FileError>("one length"));
}

TEST(JsonObjects, EntitiesMayCountTokens) {
  for (const char* text :
       {R"({"tokens": ["to", "New", "York"], "entities": [{"start": 1, "end": 3, "type": "c"}]}
{"tokens": ["Århus", "now"], "entities": [{"start": 0, "end": 1, "type": "c"}]})",
        R"({"tokenized_text": ["to", "New", "York"], "ner": [[1, 2, "c"]]}
{"tokenized_text": ["Århus", "now"], "ner": [[0, 0, "c"]]})"})
    EXPECT_THAT(read_lines(text).sentences, ElementsAre("to [New York](c)", "[Århus](c) now")) << text;
  EXPECT_THAT([] { read_lines(R"({"tokens": ["a", "b", "c"], "ner": [[0, 1, "c"]]})"); },
              FailsWith<FileError>("token offsets are not read"));
}

TEST(JsonObjects, ADataFrameMustBeWrittenAsRecords) {
  for (const char* text :
       {R"({"text": {"4": "hi"}, "label": {"4": "a"}})", R"({"0": {"text": "hi", "label": "a"}})"})
    EXPECT_THAT([&] { read_as("in.json", text); }, FailsWith<FileError>("orient='records'")) << text;
  EXPECT_THAT(read_lines(R"({"cats": {"0": 0, "1": 1}, "text": "hi"})").sentences, ElementsAre("hi =1"));
}

TEST(Doccano, OlderExportsGiveClassesAsAnnotations) {
  EXPECT_THAT(read_lines(R"({"text": "fly", "annotations": [{"label": 1, "user": 1}, {"label": 1, "user": 2}]}
{"text": "later", "annotations": []}
{"text": "play", "annotations": [{"label": 2, "user": 1}]})")
                  .sentences,
              ElementsAre("fly =1", "play =2"));
  EXPECT_THAT([] { read_lines(R"({"text": "fly", "annotation_approver": null})"); },
              FailsWith<FileError>("--fields intent=KEY"));
}

TEST(LabelStudio, TheTextIsTheKeyThatResultsName) {
  const std::string data =
      R"({"data": {"text": "a long title here", "body": "fly to Oslo"}, "annotations": [{"result": [)";
  const std::string entity = data +
                             R"({"to_name": "body", "value": {"start": 7, "end": 11, "labels": ["L"]}}]}]})"
                             "\n";
  const std::string choice = data + R"({"to_name": "body", "value": {"choices": ["book"]}}]}]})"
                                    "\n";
  const std::string empty = data + "]}]}\n";
  EXPECT_THAT(read_lines(entity + choice + empty).sentences,
              ElementsAre("fly to [Oslo](L)", "fly to Oslo =book", "fly to Oslo"));
  EXPECT_THAT([&] { read_lines(empty + entity); }, FailsWith<FileError>("--fields text='body'"));
  EXPECT_THAT(read_lines(empty + entity, {.fields = {{"text", "body"}}}).sentences,
              ElementsAre("fly to Oslo", "fly to [Oslo](L)"));
}

TEST(LabelStudio, PredictionsAreNoAnnotations) {
  EXPECT_THAT([] { read_as("in.json", R"([{"data": {"text": "hi"}, "predictions": [{"result": []}]}])"); },
              FailsWith<FileError>("no annotations"));
}

}  // namespace
}  // namespace plait::corpus
