// Files with a sentence on each row.

#include "corpus/reading.h"

namespace plait::corpus {
namespace {

using namespace plait::testing;
using ::testing::ElementsAre;

TEST(SentenceTables, AreToldFromColumnsOfTokens) {
  const Strings expected = {"where is my parcel =track", "please cancel the order =cancel",
                            "has it shipped yet =track"};
  const std::string rows =
      "where is my parcel\ttrack\nplease cancel the order\tcancel\nhas it shipped yet\ttrack\n";
  const Reading reading = read_as("in.tsv", "text\tlabel\n" + rows);
  EXPECT_EQ(reading.sentences, expected);
  EXPECT_THAT(reading.notes, Says("the text from the column 'text' and the intents from the column 'label'"));
  EXPECT_EQ(read_as("in.txt", rows).sentences, expected);
  EXPECT_THAT(read_as("in.tsv", "travel\t我想去北京玩一下\nweather\t今天天气怎么样\n").sentences,
              ElementsAre("我想去北京玩一下 =travel", "今天天气怎么样 =weather"));
}

TEST(SentenceTables, ABlankLineMakesNoTokensOfThem) {
  for (const std::string row : {"我想去北京玩一下\ttravel\n", "fly me there\ttravel\n"})
    EXPECT_EQ(read_as("in.tsv", row + row + "\n" + row + "今天天气怎么样\tweather\n").sentences.size(), 4)
        << row;
}

TEST(SentenceTables, AreReadAsSpreadsheetsSaveThem) {
  for (const char* text :
       {"text,intent\n\"hi, \"\"you\"\"\",greet\n\"see\nyou\",bye\n",
        "\xEF\xBB\xBFsep=;\r\nIntent;Utterance;\r\ngreet;\"hi, "
        "\"\"you\"\"\";\r\n;;\r\nbye;\"see\r\nyou\"\r\n",
        "Our data,,\nExported,today,\n\n,Text , Label\n0, \"hi, \"\"you\"\"\",greet\n1,\"see\nyou\",bye",
        "text\tintent\r\"hi, \"\"you\"\"\"\tgreet\r\"see\nyou\"\tbye\r"})
    EXPECT_THAT(read_as("in.csv", text).sentences, ElementsAre("hi, \"you\" =greet", "see\nyou =bye"))
        << text;
}

TEST(SentenceTables, AQuoteInTsvMayBeText) {
  EXPECT_THAT(read_as("in.tsv", "\"Hi\" he said\ta\n\"bye now\tb\n5\" tall\ta\n").sentences,
              ElementsAre("\"Hi\" he said =a", "\"bye now =b", "5\" tall =a"));
}

TEST(SentenceTables, AHeaderInAnotherLanguageIsNoRow) {
  EXPECT_THAT(read_as("in.csv", "Frage;Absicht\n" + times(2, "wo ist es;suchen\nweg damit;löschen\n")).lines,
              ElementsAre(2, 3, 4, 5));
}

TEST(SentenceTables, CellsMayHoldTagsOrEntities) {
  EXPECT_THAT(read_as("in.tsv",
                      "id\tutterance\tslot_labels\tintent\n1\ttrains to oslo\tO O B-city\tsearch\n2\thow "
                      "much to rome\tO O O B-city\tfare\n")
                  .sentences,
              ElementsAre("trains/O to/O oslo/B-city =search", "how/O much/O to/O rome/B-city =fare"));
  EXPECT_THAT(read_as("in.csv", "tokens,tags\n\"['Ada', \"\"'s\"\"]\",['B-per' 'O']\n").sentences,
              ElementsAre("Ada/B-per 's/O"));
  EXPECT_THAT(read_as("in.csv", "text,entities\nto Oslo,\"[(3, 7, 'city')]\"\nhi,\n").sentences,
              ElementsAre("to [Oslo](city)", "hi"));
  const Reading inline_marks = read_as("in.csv", "text,intent\nhi,greet\nto [Oslo](city),go\n");
  EXPECT_EQ(inline_marks.records.at(1).sentence.text, "to Oslo");
  EXPECT_TRUE(inline_marks.records.at(0).sentence.entities.has_value());
}

TEST(SentenceTables, TwoColumnsOfLabelsNeedAChoice) {
  const std::string text = "text,label,category\nhi there,a,b\n";
  EXPECT_THAT([&] { read_as("in.csv", text); },
              FailsWith<FileError>("--fields intent=label", "--fields intent=category"));
  for (const char* field : {"category", "3", "-1"})
    EXPECT_THAT(read_as("in.csv", text, {.fields = {{"intent", field}}}).sentences,
                ElementsAre("hi there =b"));
  EXPECT_THAT([&] { read_as("in.csv", text, {.fields = {{"intent", "lable"}}}); },
              FailsWith("did you mean 'label'"));
}

TEST(SentenceTables, RowsWithoutTextOrLabelAreCounted) {
  const Reading reading = read_as("in.csv", "text,label\nhi,a\n,b\nTotal,\nso,\n");
  EXPECT_THAT(reading.sentences, ElementsAre("hi =a"));
  EXPECT_THAT(reading.warnings,
              ElementsAre(::testing::HasSubstr("in.csv:3: a record without text"),
                          ::testing::HasSubstr("in.csv:4: a record without labels is skipped (2 in all)")));
}

TEST(SentenceTables, BrokenRowsAreErrors) {
  EXPECT_THAT([] { read_as("in.csv", "text,label\na,b\nhi, you,c\n"); },
              FailsWith<FileError>("in.csv:3:", "expected 2 cells"));
  EXPECT_THAT([] { read_as("in.csv", "text,label\n\"hi,a\nso,b\n"); },
              FailsWith<FileError>("in.csv:2:", "nothing closes"));
}

TEST(FastText, SeveralLabelsAreOneSet) {
  const Reading reading = read_as("in.txt", "__label__a __label__b to  Oslo\n\nhi __label__c\nno label\n");
  EXPECT_THAT(reading.sentences, ElementsAre("to Oslo =a#b", "hi =c"));
  EXPECT_THAT(reading.warnings, Says("in.txt:4: a record without labels"));
}

}  // namespace
}  // namespace plait::corpus
