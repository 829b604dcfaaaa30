#include "plait/text/pattern.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plait/io/text.h"
#include "plait/text/known_values.h"
#include "support/errors.h"

// The expected matches are those of Python's `re`. tests/python/patterns_test.py compares many more.
namespace plait::text {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using ::testing::IsEmpty;

std::vector<std::string> matches(std::string_view expression, const std::string& text) {
  const std::vector<size_t> bytes = io::code_point_starts(text);
  std::vector<std::string> found;
  for (const auto [start, end] : Pattern(expression).find_all(SearchedText(text)))
    found.push_back(text.substr(bytes[start], bytes[end] - bytes[start]));
  return found;
}

TEST(Pattern, ClassesAndWordBoundariesKnowUnicode) {
  EXPECT_THAT(matches(R"(\w+)", "Zürich, Москва_1 東京!"), ElementsAre("Zürich", "Москва_1", "東京"));
  EXPECT_THAT(matches(R"(\d{2})", "٤٢ x ４２ ²²"), ElementsAre("٤٢", "４２"));
  EXPECT_THAT(matches(R"(\brich\b)", "Zürich rich richö"), ElementsAre("rich"));
  EXPECT_THAT(matches(R"((?i)\bда\b)", "Да, правда"), ElementsAre("Да"));
  EXPECT_THAT(matches(R"(\B\w)", "éa b"), ElementsAre("a"));
  EXPECT_THAT(matches(R"(\d\s\d)", "1\u00a02"), ElementsAre("1\u00a02"));
  EXPECT_THAT(matches(R"([^\W\d]+)", "ä1ö"), ElementsAre("ä", "ö"));
}

TEST(Pattern, TheCharactersOfFramesAreOrdinaryText) {
  EXPECT_THAT(matches(R"(...)", "012 !#2"), ElementsAre("012", " !#"));
  EXPECT_THAT(matches(R"(2)", "0 a 1 #!"), IsEmpty());
}

TEST(Pattern, ReadsPythonsSyntax) {
  EXPECT_THAT(matches(R"((?P<n>a{,2})b{2}|{x})", "aaabb {x}"), ElementsAre("aabb", "{x}"));
  EXPECT_THAT(matches("(?x) a \\  b # note\n c(?#more)+", "a bcc"), ElementsAre("a bcc"));
  EXPECT_THAT(matches(R"([]a-]+\u00e9\x41\101)", "]-aéAA"), ElementsAre("]-aéAA"));
  EXPECT_THAT(matches(R"(^\d+$)", "123\n"), ElementsAre("123"));
  EXPECT_THAT(matches(R"(a.b|(?s:c.d)|(?i:e)f)", "a\nb c\nd Ef EF"), ElementsAre("c\nd", "Ef"));
  EXPECT_THAT(matches(R"([\w.+-]{1,64}@[\w-]{1,63}(\.\w{2,24})+)", "an jörg@bücher.example."),
              ElementsAre("jörg@bücher.example"));
  EXPECT_THAT(matches(literal_expression("(c++)|$1.[\\]"), "(c++)|$1.[\\]"), ElementsAre("(c++)|$1.[\\]"));
}

TEST(Pattern, AnAccentCountsTheSameInEitherNormalForm) {
  EXPECT_THAT(matches(R"(\bcaf\w\b)", "un cafe\u0301 noir"), ElementsAre("cafe\u0301"));
  EXPECT_THAT(matches("cafe\u0301", "café"), ElementsAre("café"));
}

TEST(Pattern, WindowsLoseNoMatchOfALongText) {
  std::string text;
  for (int gap = 1; gap < 700; gap += 13) text += std::string(gap, ' ') + std::string(250, 'x') + "y";
  EXPECT_THAT(matches(R"(\bx+y\b)", text),
              ::testing::AllOf(::testing::SizeIs(54), ::testing::Each(::testing::SizeIs(251))));
  EXPECT_THAT(matches("x+", " " + std::string(5000, 'x')), ElementsAre(::testing::SizeIs(5000)));
  EXPECT_THAT(matches(R"(^a|a$|\ba\b)", std::string(2000, 'a')), ElementsAre("a", "a"));
}

// Backtracking would never finish the first, and searches without windows would take minutes for the second.
TEST(Pattern, TheWorstCasesFinish) {
  EXPECT_THAT(matches("(a+)+b", std::string(100'000, 'a')), IsEmpty());
  EXPECT_EQ(matches("a*b|a", std::string(100'000, 'a')).size(), 100'000);
}

TEST(Pattern, WhatCannotBeUsedIsRefusedByName) {
  for (const auto& [expression, reason] :
       std::vector<std::pair<std::string, std::string>>{{R"((\w)\1)", "a back-reference"},
                                                        {"(?P<a>x)(?P=a)", "a back-reference"},
                                                        {R"(\d(?!\d))", "a look-ahead"},
                                                        {"(?<=a)b", "a look-behind"},
                                                        {"a++", "a possessive repeat"},
                                                        {"(?m)^a", "the flag 'm'"},
                                                        {"(a", "'(' is never closed"},
                                                        {"a)", "closes nothing"},
                                                        {"[a", "'[' is never closed"},
                                                        {"*a", "nothing for '*'"},
                                                        {"[z-a]", "backwards"},
                                                        {R"(\q)", "the escape \\q"},
                                                        {"a\\", "ends too early"},
                                                        {R"(\p{Nowhere})", "class of Unicode"},
                                                        {"a{1001}", "1,000 times"},
                                                        {"(a{900}){900}", "too large"},
                                                        {std::string(100, '('), "64 levels"}}) {
    EXPECT_THAT([&] { named_pattern("zip", expression); }, FailsWith("the pattern 'zip'", reason))
        << expression;
  }
}

}  // namespace
}  // namespace plait::text
