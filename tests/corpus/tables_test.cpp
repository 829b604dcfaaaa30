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

TEST(SentenceTables, ListsOfFlagsNameIntentsByPlace) {
  EXPECT_THAT(
      read_as("in.csv", "text,labels\nfly to oslo,\"[1, 0, 0]\"\nplay jazz,[0 1 0]\nhi,\"[0.0, 1.0, 1.0]\"\n")
          .sentences,
      ElementsAre("fly to oslo =0", "play jazz =1", "hi =1#2"));
}

TEST(SentenceTables, TheDefaultHeaderOfPandasIsNoRow) {
  for (const char* text :
       {"0,1\nfly to Oslo,book\nplay some jazz,music\n", ",0,1\n0,fly to Oslo,book\n1,play some jazz,music\n",
        "0\t1\nfly to Oslo\tbook\nplay some jazz\tmusic\n"})
    EXPECT_THAT(read_as("in.csv", text).sentences, ElementsAre("fly to Oslo =book", "play some jazz =music"))
        << text;
}

TEST(SentenceTables, AFewShortTextsHaveTheirHeader) {
  for (const std::string header : {"label\ttext_a\n", "标签\t文本\n"})
    EXPECT_THAT(
        read_as("in.tsv", header + "1\t我要去北京\n0\t播放音乐\n1\t订一张去上海的票\n0\t来首歌\n").lines,
        ElementsAre(2, 3, 4, 5))
        << header;
}

TEST(SentenceTables, TheTagsMayEndInTheIntent) {
  for (const char* text :
       {"BOS fly to oslo EOS\tO O O B-city atis_flight\nBOS fare to rome EOS\tO O O B-city atis_airfare\n",
        "fly to oslo\tO O B-city atis_flight\nfare to rome\tO O B-city atis_airfare\n",
        "BOS O\nfly O\nto O\noslo B-city\nEOS atis_flight\n\nBOS O\nfare O\nto O\nrome B-city\nEOS "
        "atis_airfare\n"})
    EXPECT_THAT(read_as("in.txt", text).sentences,
                ElementsAre("fly/O to/O oslo/B-city =atis_flight", "fare/O to/O rome/B-city =atis_airfare"))
        << text;
}

TEST(SentenceTables, AReplyIsNeverGuessedToBeTheText) {
  const std::string row = "cancel it,I understand that you want to cancel,cancel\n";
  for (const std::string header :
       {"prompt,response,intent\n", "customer,bot_reply,intent\n", "customer,answer_text,intent\n"})
    EXPECT_THAT(read_as("in.csv", header + row).sentences, ElementsAre("cancel it =cancel")) << header;
  const std::string alone = "reply,intent\nyes please,agree\n";
  EXPECT_THAT([&] { read_as("in.csv", alone); }, FailsWith<FileError>("--fields text=reply"));
  EXPECT_THAT(read_as("in.csv", alone, {.fields = {{"text", "reply"}}}).sentences,
              ElementsAre("yes please =agree"));
}

TEST(SentenceTables, QuotesInTsvSwallowNoRows) {
  for (const int64_t before : {0, 600}) {
    const Strings sentences = read_as("in.tsv", "label\ttext\n" + times(before, "a\t\"so it is\"\n") +
                                                    "a\t\"hello\nb\tfly to Lima\nc\tsize 5\"\n")
                                  .sentences;
    EXPECT_THAT(Strings(sentences.begin() + before, sentences.end()),
                ElementsAre("\"hello =a", "fly to Lima =b", "size 5\" =c"));
  }
}

}  // namespace
}  // namespace plait::corpus
