#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "plait/tasks/corpus/dataset.h"

namespace plait {

// Varies the training sentences as a recipe's [augment] asks. What it makes depends on the key alone.
class Augmenter {
 public:
  struct Lesson {
    Examples examples;
    Batch batch;
    int64_t first = 0;           // the place of its first sequence in the minibatch
    std::vector<int64_t> lines;  // of its sequences in their file
  };

  // Both must outlive this. It adds to the dataset's forms. `word_counts` are those of the whole corpus, for
  // each word of the model.
  Augmenter(const Model& model, Dataset& dataset, std::span<const int64_t> word_counts);

  // This rank's share of a minibatch, which does not depend on how the others are shared.
  Lesson operator()(std::span<const int64_t> sequences, const Tensor& key) const;

 private:
  class Draws;
  using Pool = std::vector<int64_t>;  // of `value_forms_` and `value_tags_`

  void collect_spans();
  void collect_listed_values(Forms& forms);
  void swap_values(Examples& examples, Draws& draws) const;
  void lower_case(data::Sequences& words, Draws& draws) const;
  void hide_features(const data::Sequences& words, Lesson& lesson, Draws& draws) const;

  const Model& model_;
  const Dataset& dataset_;
  AugmentRecipe chances_;
  size_t tags_ = 0;  // the field whose spans are swapped
  data::Sequences value_forms_;
  data::Sequences value_tags_;
  std::map<std::pair<int32_t, int32_t>, Pool> spans_;  // by intent and label
  std::map<int32_t, Pool> listed_;                     // by label
  std::vector<int32_t> lower_forms_;                   // for each form
  std::vector<float> word_dropout_;                    // for each word
};

}  // namespace plait
