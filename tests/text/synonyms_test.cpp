#include "plait/text/synonyms.h"

#include <gtest/gtest.h>

namespace plait::text {
namespace {

std::string value_of(const SynonymTable& table, std::string_view label, std::string_view text) {
  const std::string* value = Synonyms(table).find(label, text);
  return value != nullptr ? *value : "(none)";
}

TEST(Synonyms, CaseSpacesAndLightPunctuationChangeNothing) {
  const SynonymTable table = {{"", {{"N.Y.C.", "New York"}, {"Saint-Étienne", "EBU"}, {"7 a.m.", "07:00"}}}};
  for (const char* text : {"nyc", "N. Y. C", "ＮＹＣ", "new  york", "NEW-YORK"})
    EXPECT_EQ(value_of(table, "city", text), "New York") << text;
  EXPECT_EQ(value_of(table, "city", "saint e\u0301tienne"), "EBU");
  EXPECT_EQ(value_of(table, "time", "7AM"), "07:00");
  EXPECT_EQ(value_of(table, "city", "York"), "(none)");
}

TEST(Synonyms, SignsAndThePunctuationOfNumbersCount) {
  const SynonymTable table = {{"", {{"C++", "cpp"}, {"15", "fifteen"}, {"$", "USD"}, {"-", "minus"}}}};
  for (const char* text : {"C", "C#", "1.5", "-15", "1 5", ".15", "$15", "€", "."})
    EXPECT_EQ(value_of(table, "x", text), "(none)") << text;
  EXPECT_EQ(value_of(table, "x", "c ++"), "cpp");
  EXPECT_EQ(value_of(table, "x", "15."), "fifteen");
  EXPECT_EQ(value_of(table, "x", "$"), "USD");
}

TEST(Synonyms, ALabelsOwnAndTheExactSpellingComeFirst) {
  const SynonymTable table = {{"", {{"MB", "megabyte"}, {"Mb", "megabit"}}},
                              {"province", {{"mb", "Manitoba"}}}};
  EXPECT_EQ(value_of(table, "unit", "MB"), "megabyte");
  EXPECT_EQ(value_of(table, "unit", "Mb"), "megabit");
  EXPECT_EQ(value_of(table, "province", "MB"), "Manitoba");
  EXPECT_EQ(value_of(table, "unit", "manitoba"), "(none)");
}

TEST(Synonyms, NewerEntriesReplaceAllSpellingsOfAText) {
  SynonymTable table = {{"", {{"NYC", "old"}, {"LA", "kept"}}}};
  overlay(table, {{"", {{"nyc", "new"}}}});
  EXPECT_EQ(value_of(table, "city", "NYC"), "new");
  EXPECT_EQ(value_of(table, "city", "LA"), "kept");
}

}  // namespace
}  // namespace plait::text
