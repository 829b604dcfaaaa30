#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace plait::text {

// A part of a text, in code points.
struct Extent {
  int64_t start = 0;
  int64_t end = 0;

  friend bool operator==(const Extent&, const Extent&) = default;
};

// A text in the form that any number of patterns search. A letter and its accent count as in NFC.
class SearchedText {
 public:
  explicit SearchedText(std::string_view text);

 private:
  friend class Pattern;

  void add(std::string_view characters, Extent extent);

  std::string framed_;
  // For each character and for the end: its byte in the framed text, and its code point in the given one.
  std::vector<size_t> bytes_;
  std::vector<int64_t> places_;
};

// A regular expression as Python's `re` reads it, matched in time that is linear in the text. Threads may
// share one.
class Pattern {
 public:
  // A longer match may be missed.
  static constexpr int64_t kLongestSureMatch = 256;

  // Throws, and says why, if the expression is wrong or needs backtracking.
  explicit Pattern(std::string_view expression);

  // What `re.finditer` gives, but for empty matches.
  std::vector<Extent> find_all(const SearchedText& text) const;

 private:
  struct Automaton;

  std::shared_ptr<const Automaton> automaton_;
};

// An expression that matches just this text.
std::string literal_expression(std::string_view text);

}  // namespace plait::text
