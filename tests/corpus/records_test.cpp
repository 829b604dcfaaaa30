#include "plait/corpus/records.h"

#include <unistd.h>

#include "corpus/reading.h"
#include "plait/io/json.h"
#include "plait/io/limits.h"

namespace plait::corpus {
namespace {

using namespace plait::testing;
using ::testing::ElementsAre;
using ::testing::StartsWith;

// Each as its line, and then its text and other fields, or "!" and its error.
Strings records_of(const std::string& name, std::string_view bytes, const std::string& field = {}) {
  TextReader reader(io::File::open(Scratch().write(name, bytes)), text_format_of(name), field);
  Strings all;
  for (TextRecord record; reader.next(record);) {
    all.push_back(std::to_string(record.line) + (record.error ? "!" + *record.error : ":" + record.text) +
                  (record.others ? " " + io::to_json(*record.others) : ""));
  }
  return all;
}

TEST(TextRecords, EveryLineIsOneAndABadOneEndsNothing) {
  EXPECT_THAT(
      records_of("in.txt", "a\n\ncaf\xE9\n" + std::string(2 * io::kMaxLineBytes + 9, 'x') + "\nb"),
      ElementsAre("1:a", "2:", StartsWith("3!expected UTF-8"), StartsWith("4!the line is longer"), "5:b"));
}

TEST(TextRecords, JsonKeepsItsOtherFieldsAsTheyAreWritten) {
  const std::string others =
      R"({"id": 123456789012345678901234, "price": 1.10, "more": [1e3, null, {"a": 18446744073709551615}]})";
  EXPECT_THAT(
      records_of("in.jsonl.gz", gzipped(R"({"text": "a", )" + others.substr(1) +
                                        "\n\n{\"text\": \n{\"id\": 1}\n{\"text\": 5}\n{\"Query\": \"b\"}")),
      ElementsAre("1:a " + others, StartsWith("3!expected JSON"),
                  StartsWith("4!the record lacks the key 'text'"), StartsWith("5!'text' must be"), "6:b {}"));
  EXPECT_THAT(records_of("in.jsonl", R"({"text": "a", "body": "b"})", "body"),
              ElementsAre(R"(1:b {"text": "a"})"));
}

TEST(TextRecords, TablesKeepTheirCellsAsText) {
  EXPECT_THAT(
      records_of("in.csv", "id;Text\n007;\"a\nb\"\n1;x;y\n2\n3;\"open\n\n4;c\n"),
      ElementsAre("2:a\nb {\"id\": \"007\"}", StartsWith("4!expected 2 cells"),
                  StartsWith("5!expected 2 cells"), StartsWith("6!a cell opens"), R"(8:c {"id": "4"})"));
  EXPECT_THAT(records_of("in.csv", "text\nhi\n"), ElementsAre("2:hi {}"));
  EXPECT_THAT(records_of("in.tsv", "7\thi there\n", "2"), ElementsAre(R"(1:hi there {"1": "7"})"));
  EXPECT_THAT([] { records_of("in.csv", "a,b\n1,2\n"); },
              FailsWith<FileError>("in.csv:1:", "--fields text="));
}

TEST(TextRecords, ArriveOneByOneFromAPipe) {
  for (const auto& [format, first] :
       {std::pair("lines", "a\n"), {"jsonl", "{\"text\": \"a\"}\n\n"}, {"csv", "id,text\n1,a\n\n2,\"b\n"}}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    TextReader reader(io::File::open("/dev/fd/" + std::to_string(ends[0])), format);
    ASSERT_GT(::write(ends[1], first, std::string_view(first).size()), 0);
    TextRecord record;
    EXPECT_TRUE(reader.next(record));
    EXPECT_EQ(record.text, "a");
    EXPECT_FALSE(reader.has_ready());
    for (const int end : ends) ::close(end);
  }
}

TEST(TextRecords, QuotesInTsvSwallowNoRows) {
  EXPECT_THAT(
      records_of("in.tsv", "id\ttext\n2\t\"hello\n3\tfly to Lima\n4\tsize 5\"\n"),
      ElementsAre(StartsWith("2:\"hello {"), StartsWith("3:fly to Lima {"), StartsWith("4:size 5\" {")));
}

TEST(TextRecords, ALoneNameIsTheHeaderOfOneColumn) {
  for (const char* name : {"in.csv", "in.tsv"})
    EXPECT_THAT(records_of(name, "text\nweather in Oslo, Rome\nfly to Rome; ok\n\"a, b\"\n"),
                ElementsAre("2:weather in Oslo, Rome {}", "3:fly to Rome; ok {}", "4:a, b {}"));
}

}  // namespace
}  // namespace plait::corpus
