// The parsers that the corpus formats stand on, and their limits.

#include "corpus/reading.h"
#include "plait/io/csv.h"
#include "plait/io/json.h"
#include "plait/io/json_items.h"
#include "plait/io/limits.h"
#include "plait/io/yaml.h"

namespace plait::io {
namespace {

using namespace plait::testing;
using ::testing::ElementsAre;

Strings lines_of(std::string_view bytes) {
  LineReader reader(Scratch().write("in.gz", bytes));
  Strings lines;
  for (std::string_view line; reader.next(line);) lines.emplace_back(line);
  return lines;
}

TEST(Gzip, MembersJoinAndDamageIsAnError) {
  const std::string packed = gzipped("a\nb");
  EXPECT_THAT(lines_of(packed + gzipped("") + gzipped("c\n") + std::string(9, '\0')), ElementsAre("a", "bc"));
  EXPECT_THAT([&] { lines_of(packed.substr(0, packed.size() - 3)); },
              FailsWith<FileError>("in.gz", "cut short"));
  EXPECT_THAT([&] { lines_of(packed + "more"); }, FailsWith<FileError>("in.gz", "damaged"));
}

TEST(Gzip, ABombIsRefused) {
  const std::string megabyte = gzipped(times(1024, std::string(1023, 'a') + "\n"));
  EXPECT_EQ(lines_of(times(4, megabyte)).size(), 4 * 1024);
  EXPECT_THAT([&] { lines_of(times(10'000, megabyte)); },
              FailsWith<FileError>("limit of 100 times its size"));
}

std::string yaml_as_json(std::string_view text) {
  return to_json(read_yaml(LineReader(Input(text, "in.yml"))));
}

TEST(Yaml, ScalarsStayTextAndAliasesAreResolved) {
  EXPECT_EQ(yaml_as_json("a: &x {b: yes, c: 007}\nd: {<<: *x, b: ~}\n---\n[1]"),
            R"([{"a": {"b": "yes", "c": "007"}, "d": {"b": null, "c": "007"}}, ["1"]])");
  EXPECT_THAT([] { yaml_as_json("a: 1\na: 2"); }, FailsWith<FileError>("in.yml:2:", "twice"));
  EXPECT_THAT([] { yaml_as_json("a: &x [*x]"); }, FailsWith<FileError>("no anchor"));
}

TEST(Yaml, BombsAreRefused) {
  std::string wide = "a0: &a0 " + std::string(1000, 'x') + "\n", deep = "a0: &a0 x\n";
  for (int i = 1; i < 100; ++i) {
    const std::string key = "a" + std::to_string(i), alias = "*a" + std::to_string(i - 1) + ",";
    wide += key + ": &" + key + " [" + times(9, alias) + "]\n";
    deep += key + ": &" + key + " [" + alias + "]\n";
  }
  EXPECT_THAT([&] { yaml_as_json(wide); }, FailsWith<FileError>("aliases", "limit"));
  for (const std::string& text : {deep, times(100'000, "["), times(100'000, "- ")})
    EXPECT_THAT([&] { yaml_as_json(text); }, FailsWith<FileError>("limit of 64 levels"));
}

Strings items_of(std::string_view text) {
  JsonItems items(Input(text, "in.json"));
  Strings all;
  for (Value item; items.next(item);)
    all.push_back((items.keys().empty() ? "" : items.keys().back()) + std::to_string(items.line()) +
                  to_json(item));
  return all;
}

TEST(JsonItems, AreThoseOfTheOutermostLists) {
  EXPECT_THAT(items_of("{\"n\": -1,\n\"a\": {\"b\": [[1], \"]\\\"\",\n{}], \"c\": []}, \"d\": [null]}"),
              ElementsAre("b2[1]", "b2\"]\\\"\"", "b3{}", "d3null"));
  for (const char* broken :
       {"[1,]", "[1 2]", "[1", "{\"a\" 1}", "{\"a\": [1}}", "{a: 1}", "[1] x", "{\"a\": tru}"})
    EXPECT_THAT([&] { items_of(broken); }, FailsWith<FileError>("in.json:", "expected JSON")) << broken;
}

TEST(JsonItems, HaveLimits) {
  for (const std::string& deep : {times(1000, "["), times(1000, "{\"a\":")})
    EXPECT_THAT([&] { items_of(deep); }, FailsWith<FileError>("limit of 64 levels"));
  EXPECT_THAT([] { items_of("[\"" + std::string(kMaxLineBytes, 'x') + "\"]"); },
              FailsWith<FileError>("16 MiB"));
}

std::string first_problem(std::string_view text) {
  LineReader lines(Input(text, "in.csv"));
  CsvReader rows(lines, {});
  rows.next();
  return rows.problem();
}

TEST(Csv, HasLimits) {
  EXPECT_THAT(first_problem("\"" + times(17, std::string(1 << 20, 'x') + "\n") + "\""),
              ::testing::HasSubstr("16 MiB"));
  EXPECT_THAT(first_problem(std::string(kMaxCells, ',')), ::testing::HasSubstr("16,384 cells"));
  EXPECT_EQ(first_problem(std::string(kMaxCells - 1, ',')), "");
}

}  // namespace
}  // namespace plait::io
