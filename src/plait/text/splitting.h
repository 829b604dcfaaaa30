#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace plait::text {

enum class Cut : uint8_t {
  always,
  in_unknown_words,  // a word of the vocabulary stays whole
  at_known_words,    // in a script without spaces: what lies between known words is one token
};

// Where a model's training data cuts text that plait would otherwise leave whole. A rule is about a pattern,
// such as "0:0" for a colon between digits or "*ssa" for a suffix; docs/text.md lists them.
class Splitting {
 public:
  using Rules = std::map<std::string, Cut, std::less<>>;

  static constexpr int64_t kLongestAffix = 30;  // in characters

  const Rules& rules() const { return rules_; }
  std::optional<Cut> find(std::string_view pattern) const;
  // Of two rules for a pattern, the one that cuts more holds.
  void add(const std::string& pattern, Cut cut);
  // In code points; 0 without affixes.
  int64_t longest_affix() const { return longest_affix_; }

  // The tagger reads as many sentences at once as fit in this many tokens, and at least one.
  int64_t passage_tokens = 0;

 private:
  Rules rules_;
  int64_t longest_affix_ = 0;
};

std::string prefix_pattern(std::string_view prefix);
std::string suffix_pattern(std::string_view suffix);

}  // namespace plait::text
