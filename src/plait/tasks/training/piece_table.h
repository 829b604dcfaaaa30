#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plait/tasks/model/model.h"

// What a student can take from the table of pieces of a teacher's encoder.
namespace plait {

// Undefined for a model without an encoder.
Tensor piece_table(const Model& model);

// The centred rows along their `width` principal axes. Columns past those of `rows` are zero.
Tensor principal_components(const Tensor& rows, int64_t width);

// The pieces of an encoder that are words of their own.
class Thesaurus {
 public:
  // It is empty for a model without an encoder, which must outlive it.
  explicit Thesaurus(const Model& model);

  const std::vector<std::string>& words() const { return words_; }
  // For each of `given`, the places among `words` of the nearest others. None for a word without a letter.
  std::vector<std::vector<int32_t>> neighbours(std::span<const std::string> given, int64_t count) const;

 private:
  const Model& model_;
  std::vector<std::string> words_;
  Tensor directions_;  // a row for each word
};

}  // namespace plait
