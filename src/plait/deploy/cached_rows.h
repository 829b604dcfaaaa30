#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "plait/core/storage.h"

namespace plait::deploy {

// A matrix with a row for each token, each of which lies among what is kept of its word. An LSTM reads them
// in place, and so can tell equal words by their address.
struct CachedRows final : Storage::Source {
  CachedRows(std::span<const float* const> its_words, const int64_t* its_keys, int64_t its_column,
             int64_t its_width)
      : words(its_words), keys(its_keys), column(its_column), width(its_width) {}

  const float* row(int64_t token) const { return words[token] + column; }
  void write_to(std::byte* bytes) const override {
    auto* next = reinterpret_cast<float*>(bytes);
    for (int64_t token = 0; token < std::ssize(words); ++token) next = std::copy_n(row(token), width, next);
  }

  std::span<const float* const> words;
  const int64_t* keys;  // of each token's word, or -1
  int64_t column, width;
};

}  // namespace plait::deploy
