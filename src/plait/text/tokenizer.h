#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plait/text/characters.h"
#include "plait/text/lexicon.h"
#include "plait/text/splitting.h"

namespace plait::text {

struct Token {
  std::string_view text;  // within the whole
  int64_t start = 0;      // in code points
  int64_t end = 0;
  Gap gap = Gap::none;           // before it
  bool is_mark = false;          // punctuation, a sign or an emoji, and nothing else
  bool is_unknown_mark = false;  // and not in the vocabulary
};

// Splits text as a model's training data did. It sees the text and the model, and never any labels.
class Tokenizer {
 public:
  static constexpr int64_t kMostTokens = 1'000'000;

  // Both must outlive this. A vocabulary that is made from this tokenizer's tokens changes none of them, so
  // training needs no lexicon.
  explicit Tokenizer(const Splitting& splitting, const Lexicon* lexicon = nullptr)
      : splitting_(splitting), lexicon_(lexicon) {}

  // Splits at white space, around punctuation and where the rules say, and then takes the longest pieces that
  // are known. So "i'd" stays whole, or becomes "i" and "'d", or "i", "'" and "d". Throws if the text is not
  // UTF-8 or has too many tokens.
  std::vector<Token> operator()(std::string_view text) const;

  // The skeletons of the smallest pieces, each followed by a space: what is left of a name however it is
  // punctuated and split.
  std::string bare_words(std::string_view text) const;

 private:
  const Splitting& splitting_;
  const Lexicon* lexicon_;
};

// Splits at spaces and tabs alone, for text whose tokens are already apart.
std::vector<Token> split_at_blanks(std::string_view text);

}  // namespace plait::text
