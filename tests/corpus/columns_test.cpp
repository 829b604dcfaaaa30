// Files with a token on each row.

#include "corpus/reading.h"
#include "plait/io/limits.h"

namespace plait::corpus {
namespace {

using namespace plait::testing;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

Strings sentences_of(std::string_view text, const RecipeColumns::Set& columns = {}) {
  return read_as("in.txt", text, {}, {columns}).sentences;
}

TEST(ColumnFiles, AHashIsAToken) {
  EXPECT_THAT(sentences_of("#tbt O\nOslo B-LOC\n# O\n\n# O\n"), ElementsAre("#tbt/O Oslo/B-LOC #/O", "#/O"));
  EXPECT_THAT(sentences_of("# SYM\n5 NUM\n"), ElementsAre("#/SYM 5/NUM"));
  EXPECT_THAT(sentences_of("# O\n"), ElementsAre("#/O"));
}

TEST(ColumnFiles, CommentsAreNoTokens) {
  const Reading reading = read_as("in.conll",
                                  "# id 0001\tdomain=dev\nto _ _ O\noslo _ _ B-LOC\n\n# id "
                                  "0002\tdomain=dev\nada _ _ B-PER\nsings _ _ O\n");
  EXPECT_THAT(reading.sentences, ElementsAre("to/O oslo/B-LOC", "ada/B-PER sings/O"));
  EXPECT_THAT(reading.lines, ElementsAre(2, 6));
  EXPECT_THAT(sentences_of("# text = to Oslo\n# intent = go\nto O\nOslo B-city\n\n#intent: greet\nhi O\n"),
              ElementsAre("to/O Oslo/B-city =go", "hi/O =greet"));
}

TEST(ColumnFiles, AreReadAsTheyAreSaved) {
  EXPECT_THAT(
      sentences_of(
          "\xEF\xBB\xBF\n-DOCSTART- -X- O\n\nto\tP\tO \r\n Oslo  N B-LOC\r\n\t\r\n\nLa Paz\tN\tB-LOC"),
      ElementsAre("to/O Oslo/B-LOC", "La Paz/B-LOC"));
  EXPECT_THAT(sentences_of("New York\tB-city\nis\tO\nbig\tO\n"), ElementsAre("New York/B-city is/O big/O"));
  EXPECT_THAT(sentences_of("\"\tO\nhi\tO\n\"\tO\n,\tO\n"), ElementsAre("\"/O hi/O \"/O ,/O"));
  EXPECT_THAT(sentences_of("\"to\"\t\"O\"\n\"Oslo\"\t\"B-city\"\n"), ElementsAre("to/O Oslo/B-city"));
  EXPECT_THAT(sentences_of("to O\rOslo B-city\r\rhi O\r"), ElementsAre("to/O Oslo/B-city", "hi/O"));
}

TEST(ColumnFiles, PlainConllHasTheWordFirstAndTheTagLast) {
  EXPECT_THAT(sentences_of("EU NNP B-NP B-ORG\nsays VBZ B-VP O\n"), ElementsAre("EU/B-ORG says/O"));
  EXPECT_THAT(sentences_of("it PRP B-NP O\nrains VBZ B-VP O\n"), ElementsAre("it/O rains/O"));
  EXPECT_THAT(sentences_of("it PRP B-NP\nrains VBZ B-VP\n. . O\n"), ElementsAre("it/B-NP rains/B-VP ./O"));
  EXPECT_THAT(sentences_of("word word NN\nis be VBZ\n"), ElementsAre("word/NN is/VBZ"));
  EXPECT_THAT(sentences_of("1 O\n2 O\n"), ElementsAre("1/O 2/O"));
  const Reading plain = read_as("in.txt", "to O\nOslo B-city\n");
  EXPECT_THAT(plain.notes, IsEmpty());
  EXPECT_THAT(plain.warnings, IsEmpty());
}

TEST(ColumnFiles, AHeaderIsNoToken) {
  EXPECT_THAT(read_as("in.tsv", "word\ttag\nto\tO\nOslo\tB-city\n").sentences,
              ElementsAre("to/O Oslo/B-city"));
  EXPECT_THAT(sentences_of("NER Token POS\nO to P\n\nNER Token POS\nB-city Oslo N\n"),
              ElementsAre("to/O", "Oslo/B-city"));
  EXPECT_THAT(read_as("in.conllu", "# global.columns = ID FORM UPOS NER\n1\tOslo\tN\tB-city\n").sentences,
              ElementsAre("Oslo/B-city"));
}

TEST(ColumnFiles, RowNumbersAndIntentsAreFound) {
  const Reading reading = read_as("in.tsv",
                                  "1\ttrains\tsearch\tO\n2\tto\tsearch\tO\n3\tOslo\tsearch\tB-"
                                  "city\n\n1\tRome\tweather\tB-city\n2\ttoday\tweather\tB-date\n");
  EXPECT_THAT(reading.sentences,
              ElementsAre("trains/O to/O Oslo/B-city =search", "Rome/B-city today/B-date =weather"));
  EXPECT_THAT(reading.notes,
              Says("the words from column 2, the tags from column 4 and the intents from column 3"));
  EXPECT_THAT(sentences_of("0 to O\n1 Oslo B-city\n0 hi O\n"), ElementsAre("to/O Oslo/B-city", "hi/O"));
  EXPECT_THAT(sentences_of("1.0 to O\n2.0 Oslo B-city\n"), ElementsAre("to/O Oslo/B-city"));
}

TEST(ColumnFiles, OfNestedColumnsTheOuterIsTaken) {
  const Reading reading = read_as(
      "in.tsv", "1\tDie\tO\tO\n2\tUni\tB-ORG\tO\n3\tUlm\tI-ORG\tB-LOC\n\n1\tAda\tB-PER\tO\n2\tlacht\tO\tO\n");
  EXPECT_THAT(reading.sentences, ElementsAre("Die/O Uni/B-ORG Ulm/I-ORG", "Ada/B-PER lacht/O"));
  EXPECT_THAT(reading.notes, Says("the tags from column 3"));
  EXPECT_THAT(reading.warnings, Says("--fields tags=4"));
}

TEST(ColumnFiles, TheTagMayComeFirst) {
  EXPECT_THAT(read_as("in.bio", "O\tto\nB-city\toslo\n\nO\tfrom\nB-city\tnew\nI-city\tyork\n").sentences,
              ElementsAre("to/O oslo/B-city", "from/O new/B-city york/I-city"));
  EXPECT_THAT(sentences_of("PER Ada\nO sings\nO well\n"), ElementsAre("Ada/PER sings/O well/O"));
}

TEST(ColumnFiles, TwoReadingsAreRefusedUntilFieldsSettlesThem) {
  const std::string text = "1 dogs dog NNS\n2 ran run VBD\n";
  EXPECT_THAT([&] { sentences_of(text); },
              FailsWith<FileError>("in.txt:1:", "--fields tags=3", "--fields tags=4"));
  EXPECT_THAT(read_as("in.txt", text, {.fields = {{"tags", "-1"}}}).sentences,
              ElementsAre("dogs/NNS ran/VBD"));
  EXPECT_THAT(read_as("in.txt", text, {.fields = {{"text", "3"}, {"tags", "4"}}}, {{1, 2}}).sentences,
              ElementsAre("dog/NNS run/VBD"));
  std::string swapped;
  for (int i = 0; i < 300; ++i) swapped += (i % 2 == 0 ? "NN w" : "VB w") + std::to_string(i) + "\n";
  EXPECT_THAT([&] { sentences_of(swapped); }, FailsWith("--fields text=2,tags=1"));
}

TEST(ColumnFiles, ARecipeNamesColumns) {
  EXPECT_THAT(sentences_of("1 to P O", {2, -2}), ElementsAre("to/P"));
  const Reading reading = read_as("in.txt", "to go P O\nOslo go N B-city\n", {}, {{1, -1, 2, {3}}});
  EXPECT_THAT(reading.sentences, ElementsAre("to/O Oslo/B-city =go"));
  EXPECT_THAT(reading.records.at(0).more, ElementsAre(Strings{"P", "N"}));
  EXPECT_THAT([] { sentences_of("to go O\nOslo be O\n", {1, -1, 2}); },
              FailsWith<FileError>("in.txt:2:", "'go' on each of its lines"));
}

TEST(ColumnFiles, SpanTagsComeOutInOneSpelling) {
  EXPECT_THAT(sentences_of("去 O\n哈 B-LOC\n尔 M-LOC\n滨 E-LOC\n\n沪 S-LOC\n"),
              ElementsAre("去/O 哈/B-LOC 尔/I-LOC 滨/E-LOC", "沪/S-LOC"));
  for (const char* text : {"to O\nNew b-city\nYork i-city\n", "to O\nNew city-B\nYork city-I\n",
                           "to o\nNew B_city\nYork I_city\n"})
    EXPECT_THAT(sentences_of(text), ElementsAre("to/O New/B-city York/I-city")) << text;
  EXPECT_THAT(sentences_of("哈 B\n尔 M\n滨 E\n好 S\n"), ElementsAre("哈/B 尔/I 滨/E 好/S"));
  EXPECT_THAT(read_as("in.txt", "to 0\nOslo 1\n", {.tag_names = {"O", "b-city"}}).sentences,
              ElementsAre("to/O Oslo/B-city"));
}

TEST(ColumnFiles, OtherTagsAreLeftAlone) {
  EXPECT_THAT(sentences_of("dog N-S\nran V-I\nbig A-M\n"), ElementsAre("dog/N-S ran/V-I big/A-M"));
  EXPECT_THAT(sentences_of("le m-sg\nla f-sg\nles m-pl\n"), ElementsAre("le/m-sg la/f-sg les/m-pl"));
  EXPECT_THAT(sentences_of("一 m\n的 u\n啊 e\n"), ElementsAre("一/m 的/u 啊/e"));
}

TEST(ColumnFiles, WhatIsOddDrawsAWarning) {
  EXPECT_THAT(read_as("in.txt", times(500, "to O\nOslo B-city\n")).warnings,
              Says("no blank line ends a sentence"));
  const Reading reading = read_as("in.txt", "to\tO\n\tO\n\n \tO\n\nhi\tO\n");
  EXPECT_THAT(reading.sentences, ElementsAre("to/O", "hi/O"));
  EXPECT_THAT(reading.warnings, Says("in.txt:2: a row without a token is skipped (2 in all)"));
}

TEST(ColumnFiles, ErrorsNameTheFileTheLineAndTheCause) {
  EXPECT_THAT([] { sentences_of("to O\nOslo\n"); }, FailsWith<FileError>("in.txt:2:", "expected 2 columns"));
  EXPECT_THAT([] { sentences_of("to O\nLa Paz B-LOC\n"); }, FailsWith<FileError>("in.txt:2:", "found 3"));
  EXPECT_THAT([] { sentences_of("\"to\" \"O\"\n"); }, FailsWith<FileError>("in.txt:1:", "quotes"));
  EXPECT_THAT([] { sentences_of("to\nOslo\n"); }, FailsWith<FileError>("in.txt:1:", "tabs or spaces"));
  EXPECT_THAT([] { sentences_of("to O\n", {1, 3}); }, FailsWith<FileError>("no column 3"));
  EXPECT_THAT([] { sentences_of("to O\n", {2, -1}); }, FailsWith<FileError>("read twice"));
  EXPECT_THAT([] { sentences_of(times(io::kMaxSequenceLength + 1, "a O\n")); },
              FailsWith("in.txt:100001:", "limit"));
}

TEST(ConlluFiles, AnUnderscoreIsNoTag) {
  const std::string rest = "\t_\t_\t_\t_\t_\n";
  const std::string text = "# text = du _\n1-2\tdu\t_\t_\t_" + rest + "1\tde\t_\tADP\tP" + rest +
                           "2\t_\t_\t_\tD" + rest + "\n1\t1 000\t_\t_\tN" + rest;
  for (const char* name : {"in.conllu", "in.txt"}) {
    const Reading reading = read_as(name, text);
    EXPECT_EQ(reading.format, "conllu");
    EXPECT_THAT(reading.sentences, ElementsAre("de/ADP _/", "1 000"));
    EXPECT_THAT(reading.lines, ElementsAre(3, 6));
  }
  EXPECT_THAT(read_as("in.conllu", text, {.fields = {{"tags", "xpos"}}}).sentences,
              ElementsAre("de/P _/D", "1 000/N"));
}

TEST(TokenTables, IdsOrEmptyRowsEndSentences) {
  const Strings two = {"Ada/B-per ,/O", "hi/O"};
  EXPECT_EQ(read_as("in.csv",
                    "Sentence #,Word,POS,Tag\nSentence: 1,Ada,NNP,B-per\n,\",\",P,O\nSentence: 2,hi,UH,O\n")
                .sentences,
            two);
  EXPECT_EQ(read_as("in.csv", ";sentence_id;words;labels\n0;7;Ada;B-per\n1;7;,;O\n2;8;hi;O\n").sentences,
            two);
  EXPECT_EQ(read_as("in.csv", "7,Ada,B-per\n7,\",\",O\n8,hi,O\n").sentences, two);
  EXPECT_EQ(read_as("in.csv", "Ada,B-per\n\",\",O\n,\nhi,O\n").sentences, two);
}

TEST(Folders, TheirTagsAreRespelledAndTheirFilesMayBeGzipped) {
  const Scratch scratch;
  scratch.write("seq.in.gz", gzipped("to New York\n"));
  scratch.write("seq.out", "O b-city i-city\n");
  scratch.write("label.gz", gzipped("go\n"));
  EXPECT_THAT(read_path(scratch.path()).sentences, ElementsAre("to/O New/B-city York/I-city =go"));
  EXPECT_FALSE(can_seek(scratch.path(), {}));
}

TEST(ColumnFiles, ANewDocumentStartsASentence) {
  const std::string rows =
      "1,1,Fly,O\n1,1,Oslo,B-geo\n1,2,Go,O\n1,2,Rome,B-geo\n2,1,See,O\n2,1,Bern,B-geo\n3,1,See,O\n3,1,Bonn,B-"
      "geo\n";
  for (const std::string header : {"doc_id,sent_id,token,tag\n", "story,sent_id,token,tag\n", ""})
    EXPECT_THAT(read_as("in.csv", header + rows).sentences,
                ElementsAre("Fly/O Oslo/B-geo", "Go/O Rome/B-geo", "See/O Bern/B-geo", "See/O Bonn/B-geo"))
        << header;
  std::string text = "doc\tsentence_id\tword\ttag\n";
  for (const std::string name : {"a", "b", "c", "d", "e"})
    text += name + "\t1\tto\tO\n" + name + "\t1\tOslo\tB-c\n";
  EXPECT_EQ(read_as("in.tsv", text).sentences, Strings(5, "to/O Oslo/B-c"));
}

TEST(ColumnFiles, LabelStudiosLabelsMayHoldASpace) {
  EXPECT_THAT(
      sentences_of("-DOCSTART- -X- O\nNew -X- _ B-Place name\nYork -X- _ I-Place name\n\nhi -X- _ O\n"),
      ElementsAre("New/B-Place name York/I-Place name", "hi/O"));
}

TEST(ColumnFiles, TheIntentMayStandAloneOnTheLastLine) {
  const std::string text = "to O\noslo B-city\natis_flight\n\nfare O\natis_airfare#atis_flight\n\n";
  EXPECT_THAT(sentences_of(text),
              ElementsAre("to/O oslo/B-city =atis_flight", "fare/O =atis_airfare#atis_flight"));
  EXPECT_THAT([&] { sentences_of(text + "to O\nrome\nnow O\natis_flight\n"); },
              FailsWith<FileError>("in.txt:9:"));
}

TEST(ColumnFiles, ShortSentencesNeedNoSpanTags) {
  EXPECT_THAT(sentences_of("to\tO\n\nSt. Louis\tX\n"), ElementsAre("to/O", "St. Louis/X"));
  EXPECT_THAT(sentences_of("to\tADP\n\nSt. Louis\tPROPN\n"), ElementsAre("to/ADP", "St. Louis/PROPN"));
}

}  // namespace
}  // namespace plait::corpus
