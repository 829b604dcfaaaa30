#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "plait/text/tokenizer.h"

namespace plait {

struct LabelledExtent {
  int64_t start = 0;  // in code points
  int64_t end = 0;
  std::string_view label;
};

// What tells the role or the group of each span of a sentence: the words in it and around it, the spans
// before it with their answers, and the intent. Stored models hold these keys, so they must never change.
class SpanFeatures {
 public:
  struct Feature {
    int64_t key = 0;  // a hash, so that a model spells out no phrase
    float value = 0;
  };

  // The spans are in their order, and apart.
  SpanFeatures(std::span<const text::Token> tokens, std::span<const LabelledExtent> spans,
               std::string_view intent);

  // Those of the first span that has no answer yet.
  std::vector<Feature> next() const;
  // Empty text for none.
  void answer(std::string_view name);

 private:
  struct Place {
    int64_t item = 0;
    uint64_t label = 0;
    std::vector<uint64_t> words;
    uint64_t opening = 0, ending = 0;  // the first and the last letters, where many languages mark a case
    uint64_t mark_before = 0;          // the last punctuation since the span before
    int64_t earlier = 0, later = 0;    // spans with the same label
  };

  uint64_t item_at(int64_t place) const;

  std::vector<uint64_t> items_;  // the words, with the label of each span in place of its own
  std::vector<Place> places_;
  uint64_t intent_;
  size_t answered_ = 0;
  uint64_t previous_answer_ = 0;
  uint64_t last_name_ = 0;                     // the last answer that was not none
  std::set<uint64_t> labels_with_that_name_;   // since it was first given
  std::map<uint64_t, uint64_t> last_answers_;  // for each label
};

}  // namespace plait
