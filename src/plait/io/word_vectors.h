#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "plait/core/tensor.h"
#include "plait/data/vocabulary.h"

namespace plait::io {

inline constexpr int64_t kMaxVectorWidth = 65'536;

struct WordVectors {
  data::Vocabulary words;  // those kept, in the file's order and in Unicode's form NFC
  Tensor values;           // float32, a row for each of them
  int64_t listed = 0;      // the vectors in the file
  int64_t repeated = 0;    // those left out because a wanted word had one already
  int64_t skipped = 0;     // further lines, which could not be read
  int64_t missing = 0;     // vectors that the first line declares, and that the file ends before
};

// Reads GloVe's text format, a word and its numbers on each line, or that of word2vec and fastText, which
// starts with the two sizes. With `wanted` it keeps, and takes memory for, only the words that this accepts.
// It may be gzipped. A file of which half or more cannot be read is an error.
WordVectors read_word_vectors(const std::filesystem::path& path,
                              const std::function<bool(std::string_view word)>& wanted = {});

}  // namespace plait::io
