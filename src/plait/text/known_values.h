#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/text/pattern.h"
#include "plait/text/tokenizer.h"

namespace plait::text {

// Names that spans with these labels are known to hold, such as cities.
struct ValueList {
  std::vector<std::string> labels;
  std::vector<std::string> values;
  // These two are for a look-up table or a pattern of the data, which need not have a label.
  std::string name;
  std::vector<std::string> patterns;

  friend bool operator==(const ValueList&, const ValueList&) = default;
};

// Finds listed values in sentences, whatever their case and punctuation, and the matches of patterns.
class KnownValues {
 public:
  // Whether a token lies in a value, starts one and ends one. Values of all lengths share these marks, so
  // what a model learns from short ones carries over to long ones.
  static constexpr int64_t kMarksPerList = 3;
  static constexpr int64_t kMostPatterns = 1000;

  // The places in its row of the marks that patterns set for a token.
  using PatternMarks = std::vector<int32_t>;

  struct Occurrence {
    Extent extent;
    int64_t list = 0;
  };

  // What `tokenizer` refers to must outlive this. Throws, and names it, if a pattern cannot be used.
  KnownValues(std::span<const ValueList> lists, const Tokenizer& tokenizer);

  int64_t marks_per_token() const { return kMarksPerList * lists_; }
  // Sets to 1 the marks of the longest matches of each list, from left to right. `tokens` are the
  // `bare_words` of a sentence's tokens, and `marks` has a row for each.
  void mark(std::span<const std::string_view> tokens, std::span<float> marks) const;
  // For each of those tokens, whether it goes on with a match.
  std::vector<bool> continuations(const std::vector<std::string_view>& tokens) const;

  bool has_patterns() const { return !patterns_.empty(); }
  // Patterns read the running text, so their marks come apart from the others. `tokens` are some of the
  // text's, in their order. Empty if nothing matches.
  std::vector<PatternMarks> pattern_marks(std::string_view text, std::span<const Extent> tokens) const;
  static bool continues_a_match(const PatternMarks& marks);

  // The values and the matches in a text, without any white space at their ends. They may overlap.
  std::vector<Occurrence> find_all(std::string_view text, std::span<const Token> tokens) const;

 private:
  struct Entry {
    std::string words;
    int64_t list = 0;
  };

  struct ListedPattern {
    Pattern pattern;
    int64_t list = 0;
  };

  void for_each_value(std::span<const std::string_view> tokens,
                      FunctionRef<void(int64_t list, int64_t first, int64_t last)> visit) const;

  Tokenizer tokenizer_;
  int64_t lists_;
  std::vector<ListedPattern> patterns_;
  std::vector<Entry> entries_;  // sorted by their words
};

// Throws with the pattern's name, its expression and the reason.
Pattern named_pattern(std::string_view name, std::string_view expression);

}  // namespace plait::text
