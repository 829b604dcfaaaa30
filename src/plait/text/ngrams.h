#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace plait::text {

// The word and character n-grams of a sentence, as CRC-32 keys, so that a model spells out no phrase. A key
// may stand more than once.
class Ngrams {
 public:
  // Words and pairs of them, and runs of three to five characters within a word.
  enum Group : uint8_t { kWords, kCharacters, kGroups };

  void clear();
  // Of normalized words, in their order.
  void add(std::string_view word);
  void finish();

  const std::vector<uint32_t>& operator[](size_t group) const { return keys_[group]; }

 private:
  std::array<std::vector<uint32_t>, kGroups> keys_;
  uint32_t pair_ = 0;  // the checksum of a pair's first half
};

}  // namespace plait::text
