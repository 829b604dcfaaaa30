#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/text/tokenizer.h"

namespace plait::text {

// Names that spans with these labels are known to hold, such as cities.
struct ValueList {
  std::vector<std::string> labels;
  std::vector<std::string> values;

  friend bool operator==(const ValueList&, const ValueList&) = default;
};

// Finds listed values in sentences, whatever their case and punctuation.
class KnownValues {
 public:
  // Whether a token lies in a value, starts one and ends one. Values of all lengths share these marks, so
  // what a model learns from short ones carries over to long ones.
  static constexpr int64_t kMarksPerList = 3;

  KnownValues(std::span<const ValueList> lists, const Tokenizer& tokenizer);

  int64_t marks_per_token() const { return kMarksPerList * lists_; }
  // Sets to 1 the marks of the longest matches of each list, from left to right. `tokens` are the
  // `bare_words` of a sentence's tokens, and `marks` has a row for each.
  void mark(std::span<const std::string_view> tokens, std::span<float> marks) const;
  // For each of those tokens, whether it goes on with a match.
  std::vector<bool> continuations(const std::vector<std::string_view>& tokens) const;

 private:
  struct Entry {
    std::string words;
    int64_t list = 0;
  };

  int64_t lists_;
  std::vector<Entry> entries_;  // sorted by their words
};

}  // namespace plait::text
