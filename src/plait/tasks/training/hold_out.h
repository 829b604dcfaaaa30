#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "plait/data/census.h"
#include "plait/recipe/training_recipe.h"

// Keeps the dev data apart from the training data.
namespace plait {

struct Split {
  std::vector<int64_t> train;
  std::vector<int64_t> dev;
};

// Whether a score may rest on a sequence. One that an earlier model has learned is no test of what follows
// it.
using IsFresh = std::function<bool(const data::Corpus&, int64_t sequence)>;

// Draws fresh sequences for dev, as many as the recipe asks for, or none if very few are fresh. It leaves
// the last few of each label to training. The copies of a sequence stay together, and are drawn last.
Split hold_out(const data::Corpus& corpus, const TrainingRecipe& training, const IsFresh& is_fresh,
               const Tensor& key);

// Deals the fresh sequences into folds, each of which is the dev of one split. The copies of a sequence stay
// together, and each fold gets its share of each label of the field `strata`. None if there are fewer than
// `fewest`.
std::vector<Split> make_folds(const data::Corpus& corpus, std::optional<size_t> strata, int64_t folds,
                              int64_t fewest, const IsFresh& is_fresh, const Tensor& key);

// Does the same for a corpus that streams past once. It keeps the sequences whose words have the lowest
// hashes under the key, which are a random sample, and in which any copy of one is sure to be seen.
class DevCandidates {
 public:
  struct Choice {
    std::vector<int64_t> numbers;  // of the sequences in the corpus, rising
    data::Corpus sequences;        // without vocabularies
  };

  DevCandidates(const Tensor& key, IsFresh is_fresh);

  // `first` is the number of the chunk's first sequence. All chunks have the same ids.
  void consider(const data::Corpus& chunk, int64_t first);
  void keep_fields(const std::vector<bool>& kept);
  Choice choose(const TrainingRecipe& training, int64_t sequences,
                std::span<const data::Census> census) const;

 private:
  struct Candidate {
    int64_t number = 0;
    bool has_copies = false;
    data::Corpus sequence;
  };

  uint64_t salt_;
  IsFresh is_fresh_;
  std::map<uint64_t, Candidate> lowest_;  // by hash
};

// For each sequence, the first one with the same words, whatever their case.
std::vector<int64_t> first_copies(const data::Corpus& corpus);

// The lines of the sequences of `dev` whose words also stand in `train`.
std::vector<int64_t> lines_also_in(const data::Corpus& dev, const data::Corpus& train);

}  // namespace plait
