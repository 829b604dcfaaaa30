#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plait/data/vocabulary.h"
#include "plait/text/spelling.h"

namespace plait::text {

// Entries of the vocabulary that are not words. What is not given is empty.
struct Markers {
  std::string begin;
  std::string end;
  std::string unknown;

  friend bool operator==(const Markers&, const Markers&) = default;
};

// Maps other spellings to ids. The first to claim a spelling keeps it.
class Aliases {
 public:
  // The plain forms of those names that are not plain.
  static Aliases of_plain_forms(const data::Vocabulary& names);

  void add(std::string_view spelling, int32_t id);
  int32_t find(std::string_view spelling) const;

 private:
  data::Vocabulary spellings_;
  std::vector<int32_t> ids_;
};

// As the share of words with "ı" tells.
CapitalI capital_i_of(const data::Vocabulary& words);

// Finds a model's words in the forms that people type them.
class Lexicon {
 public:
  // `words` must outlive this, and hold the markers that are given.
  Lexicon(const data::Vocabulary& words, const Markers& markers, bool normalized = false);

  // The entry that is spelt so, or else one with the same plain form, lower case or skeleton. Never a marker,
  // and data::kNoId if there is none.
  int32_t find(std::string_view word) const;
  bool knows(std::string_view word) const { return find(word) != data::kNoId; }
  // The id to give the model. It also tries without punctuation ("a.m" for "am", "st" for "st."), and falls
  // back on the marker for unknown words.
  int32_t encode(std::string_view word) const;
  // As the model's language writes it.
  std::string in_lower_case(std::string_view word) const;

  // data::kNoId if sentences have no such marker.
  int32_t begin() const { return begin_; }
  int32_t end() const { return end_; }
  int32_t unknown() const { return unknown_; }
  bool is_normalized() const { return normalized_; }
  CapitalI capital_i() const { return capital_i_; }
  // Whether the training data writes "what s" for "what's".
  bool drops_apostrophes() const { return drops_apostrophes_; }
  // In bytes, among the entries that are not ASCII.
  size_t longest_beyond_ascii() const { return longest_beyond_ascii_; }
  // Whether it writes "do n't".
  bool splits_negation() const { return splits_negation_; }

 private:
  int32_t find_exactly(std::string_view word) const;
  std::string entry_of(std::string_view word, CapitalI capital_i) const;

  const data::Vocabulary& words_;
  int32_t begin_;
  int32_t end_;
  int32_t unknown_;
  bool normalized_;
  CapitalI capital_i_;
  bool drops_apostrophes_;
  bool splits_negation_;
  size_t longest_beyond_ascii_ = 0;
  Aliases folded_;
  Aliases skeletons_;
  Aliases unpunctuated_;
};

}  // namespace plait::text
