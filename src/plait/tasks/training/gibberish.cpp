#include "plait/tasks/training/gibberish.h"

#include <algorithm>
#include <string>
#include <vector>

#include "plait/core/strided.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linear.h"
#include "plait/ops/norms.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "plait/tasks/model/features.h"
#include "plait/tasks/training/pretrained_start.h"

namespace plait {
namespace {

constexpr int32_t kMostIntents = 40;
constexpr int64_t kStrings = 48;
constexpr int64_t kMostNonsenseWords = 6;
constexpr int64_t kFewestLetters = 2;
constexpr int64_t kMostLetters = 8;
// Only so many of the strings may be nearer to a centroid than this.
constexpr int64_t kMostNear = 2;
constexpr double kNearCosine = 0.2;
// An encoder may not tell the corpus's own sentences from the strings, as with codes or another language. So
// only this share of those may come to be farther from every centroid than this.
constexpr double kMostEstranged = 0.1;
constexpr double kOwnCosine = 0.4;
constexpr int64_t kOwnSentences = 48;
constexpr int64_t kOwnTokens = 1000;
constexpr int kMostSteps = 50;
constexpr double kStep = 0.02;

Batch gibberish(const Model& model) {
  const Tensor letters =
      random::integers(random::key(0), {kStrings * kMostNonsenseWords, kMostLetters}, 'a', 'z' + 1);
  Forms forms(model);
  data::Sequences words;
  for (int64_t word = 0; words.size() < kStrings; words.close_sequence()) {
    for (int64_t place = 0; place <= words.size() % kMostNonsenseWords; ++place, ++word) {
      const int64_t* first = letters.data<int64_t>() + word * kMostLetters;
      const int64_t length = kFewestLetters + word % (kMostLetters - kFewestLetters + 1);
      words.ids.push_back(forms.add(std::string(first, first + length)));
    }
  }
  return forms.batch(words);
}

// Of length 1, for a random sample of the sentences.
Tensor own_rows(const Model& model, size_t head, const Dataset& dataset) {
  std::vector<int64_t> sample =
      random::permutation(random::key(0), dataset.words().size()).to_vector<int64_t>();
  int64_t count = 0;
  for (int64_t tokens = 0; count < std::min(std::ssize(sample), kOwnSentences) && tokens < kOwnTokens;
       ++count)
    tokens += dataset.words().length(sample[count]);
  sample.resize(count);
  nn::Context context;
  return normalize(
      model.network.input_of(head, dataset.batch(sample, dataset.pick(sample)), context).values());
}

int64_t count_nearer(const Tensor& rows, const Tensor& centroids, double cosine) {
  const std::vector<double> best = max(linear(rows, normalize(centroids, 0)), 1).to_vector<double>();
  return std::ranges::count_if(best, [&](double each) { return each > cosine; });
}

// The direction of what is left of a column at a right angle to all differences between the centroids, by
// Gram and Schmidt.
Tensor shared_direction(const Tensor& column, const Tensor& centroids) {
  const int64_t last = centroids.shape(1) - 1;
  Tensor columns =
      concatenate({slice(centroids, 1, 0, last) - slice(centroids, 1, last, last + 1), column}, 1);
  for (int64_t done = 0; done < last; ++done) {
    const Tensor unit = normalize(slice(columns, 1, done, done + 1), 0);
    columns = columns - unit * sum(unit * columns, 0, /*keepdims=*/true);
  }
  return normalize(slice(columns, 1, last, last + 1), 0);
}

// Centroids of length 1 that all take the same such step keep equal lengths, so no row's ranking changes.
Tensor away_from(const Tensor& rows, const Tensor& own, const Tensor& centroids) {
  const Tensor step =
      shared_direction(transpose(mean(rows, 0, /*keepdims=*/true)), centroids) * Scalar(kStep);
  Tensor moved = centroids;
  const int64_t fewest_own = count_nearer(own, centroids, kOwnCosine) -
                             static_cast<int64_t>(kMostEstranged * static_cast<double>(own.shape(0)));
  for (int steps = 0; steps < kMostSteps && count_nearer(rows, moved, kNearCosine) > kMostNear; ++steps) {
    if (count_nearer(own, moved - step, kOwnCosine) < fewest_own) break;
    moved = moved - step;
  }
  return normalize(moved, 0);
}

}  // namespace

void turn_away_from_gibberish(const Setup& setup) {
  const Model& model = *setup.model;
  if (!model.vocabularies.encoder) return;
  const Selection frozen = model.network.frozen();
  for (size_t head = 0; head < model.recipe.heads.size(); ++head) {
    const HeadRecipe& own = model.recipe.heads[head];
    const Tensor* centroids = centroids_of(model, own);
    if (centroids == nullptr || model.target(head).per != Per::sequence ||
        model.labels(head).size() > kMostIntents || centroids->shape(1) >= centroids->shape(0) ||
        frozen.takes(model.recipe.layers[own.layer].name + ".centroids", Role::other))
      continue;
    nn::Context context;
    const Tensor rows = normalize(model.network.input_of(head, gibberish(model), context).values());
    const Tensor sentences =
        setup.with_sample([&](const Dataset& dataset) { return own_rows(model, head, dataset); });
    copy_values(away_from(rows, sentences, normalize(*centroids, 0)), *centroids);
  }
}

}  // namespace plait
