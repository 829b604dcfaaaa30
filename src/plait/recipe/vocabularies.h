#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "plait/core/tensor.h"
#include "plait/data/vocabulary.h"
#include "plait/nn/encoder.h"
#include "plait/text/known_values.h"
#include "plait/text/subwords/subwords.h"
#include "plait/text/synonyms.h"

namespace plait {

// The place of the words among a recipe's fields. The others are the targets of the heads.
inline constexpr size_t kWordsField = 0;

// What a model takes from a pretrained encoder, other than its weights.
struct Pretrained {
  static constexpr int64_t kFewestPositions = 3;  // one between the two special pieces

  nn::EncoderOptions options;
  text::Subwords subwords;
  // It was fine-tuned elsewhere on running text, so it gets all punctuation, and spaces as they were typed.
  bool is_imported = false;
};

// All that a model takes from its data, other than its weights. What no layer reads is empty.
struct Vocabularies {
  std::vector<data::Vocabulary> fields;
  bool has_ctf_ids = false;  // the fields start with the word lists of CTF files
  bool lower_case = false;   // the data has hardly a capital, so words are spelled in lower case
  data::Vocabulary shapes;
  data::Vocabulary characters;
  data::Vocabulary vector_words;
  Tensor vectors;  // a pretrained row for each of those
  std::vector<text::ValueList> value_lists;
  // Tables and patterns that find entities of their name by themselves. No layer reads these two.
  std::vector<text::ValueList> entity_rules;
  text::SynonymTable synonyms;
  text::Splitting splitting;
  // Folded words that began spans and never went on with one. Only a model that hides the hyphen has them.
  data::Vocabulary span_openers;
  std::optional<Pretrained> encoder;
  std::optional<text::Subwords> subwords;  // of a student, which has its teacher's

  bool knows_values_of_a_label() const {
    return std::ranges::any_of(value_lists, [](const text::ValueList& list) { return !list.labels.empty(); });
  }
};

}  // namespace plait
