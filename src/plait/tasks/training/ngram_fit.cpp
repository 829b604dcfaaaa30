#include "plait/tasks/training/ngram_fit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "plait/ops/creation.h"
#include "plait/ops/random.h"
#include "plait/tasks/model/intent_scores.h"
#include "plait/tasks/training/setup.h"

namespace plait {
namespace {

// These keep the table under 8 MB, and the fit within seconds and under 100 MB.
constexpr int64_t kMostWeights = 2'000'000;
constexpr int64_t kMostNgrams = 40'000;
constexpr int64_t kMostDuals = 10'000'000;

// Chosen on the dev splits of ATIS, BANKING77, CLINC150 and SNIPS.
constexpr double kRarityExponent = 0.7;
constexpr double kMostTimesTheMedian = 16;

// The labelled sequences. If there are too many, the commonest labels give up theirs first.
std::vector<int64_t> sample_for_ngrams(const Dataset& dataset, const data::Field& intents,
                                       const Tensor& key) {
  std::vector<int64_t> seen(intents.vocabulary.size());
  std::vector<std::pair<int64_t, int64_t>> ranked;
  for (const int64_t sequence : random::permutation(key, dataset.corpus.size()).to_vector<int64_t>()) {
    const int32_t label = intents.sequences[sequence][0];
    if (label != data::kNoId) ranked.emplace_back(seen[label]++, sequence);
  }
  std::ranges::sort(ranked);
  std::vector<int64_t> sample;
  for (int64_t tokens = 0; const auto& [rank, sequence] : ranked) {
    if (tokens > kMostTokensForNgrams || std::ssize(sample) * intents.vocabulary.size() > kMostDuals) break;
    tokens += dataset.words().length(sequence);
    sample.push_back(sequence);
  }
  return sample;
}

// Keeps the n-grams of `earlier` and the commonest of the others, and weighs each by its rarity.
NgramPath path_for(const std::unordered_map<uint32_t, float>& frequencies, double total,
                   const std::vector<float>& excess, const NgramPath* earlier) {
  const int64_t labels = std::ssize(excess);
  const auto weight_of = [&](double frequency) {
    return static_cast<float>(std::pow(1 + std::log((1 + total) / (1 + frequency)), kRarityExponent));
  };
  std::vector<std::pair<float, uint32_t>> ranked;
  for (const auto& [key, frequency] : frequencies) {
    if (earlier == nullptr || earlier->find(key) < 0) ranked.emplace_back(frequency, key);
  }
  std::ranges::sort(ranked, std::greater());
  const int64_t kept = earlier != nullptr ? earlier->keys().size() : 0;
  const int64_t most = std::clamp<int64_t>(kMostWeights / labels, 1, kMostNgrams);
  ranked.resize(std::min<size_t>(ranked.size(), std::max(most - kept, most / 4)));

  std::map<int64_t, float> chosen;
  for (const auto& [frequency, key] : ranked) chosen[key] = weight_of(frequency);
  for (int64_t row = 0; row < kept; ++row)
    chosen[earlier->keys().data<int64_t>()[row]] = earlier->weights().data<float>()[row];
  std::vector<int64_t> keys;
  std::vector<float> weights;
  std::vector<float> table(chosen.size() * labels);
  for (const auto& [key, weight] : chosen) {
    if (const int32_t row = earlier != nullptr ? earlier->find(static_cast<uint32_t>(key)) : -1; row >= 0) {
      const int64_t width = earlier->table().shape(1);
      std::copy_n(earlier->table().data<float>() + row * width, width, &table[keys.size() * labels]);
    }
    keys.push_back(key);
    weights.push_back(weight);
  }
  weights.push_back(std::max(weight_of(0), kept > 0 ? earlier->weights().data<float>()[kept] : 0));
  return {asarray(keys), asarray(weights), asarray(table, {std::ssize(keys), labels}), asarray(excess)};
}

}  // namespace

std::vector<float> example_weights(std::span<const int64_t> counts) {
  std::vector<int64_t> used;
  std::ranges::copy_if(counts, std::back_inserter(used), [](int64_t count) { return count > 0; });
  std::ranges::sort(used);
  std::vector<float> weights;
  for (const int64_t count : counts) {
    weights.push_back(count == 0 ? 1
                                 : static_cast<float>(std::min(
                                       1.0, kMostTimesTheMedian * rate(used[(used.size() - 1) / 2], count))));
  }
  return weights;
}

std::shared_ptr<const NgramPath> fit_ngrams(const Model& model, const Dataset& dataset, const Model* origin) {
  const std::optional<size_t> head = model.recipe.head_with_ngrams();
  if (!head) return nullptr;
  const data::Field& intents = dataset.corpus.fields[model.recipe.heads[*head].field];
  const Tensor key = random::key(model.recipe.training.seed, kNgramsStream);
  const std::vector<int64_t> sample = sample_for_ngrams(dataset, intents, key);
  std::vector<int64_t> counts(intents.vocabulary.size());
  for (const int64_t sequence : sample) ++counts[intents.sequences[sequence][0]];
  const std::vector<float> weights = example_weights(counts);

  // The layers have learned from all the examples, and not from the sample.
  std::vector<float> excess = example_weights(intents.counts());
  excess.resize(model.labels(*head).size());
  for (float& each : excess) each = std::log(1 / each);

  NgramReader ngrams_of(model, dataset.forms);
  std::vector<SvmExample> examples;
  std::unordered_map<uint32_t, float> frequencies;
  double total = 0;
  for (const int64_t sequence : sample) {
    const int32_t label = intents.sequences[sequence][0];
    examples.push_back({.label = label, .cost = weights[label]});
    total += weights[label];
    const text::Ngrams& ngrams = ngrams_of(dataset.words()[sequence]);
    for (size_t group = 0; group < text::Ngrams::kGroups; ++group) {
      std::vector<uint32_t> keys = ngrams[group];
      std::ranges::sort(keys);
      keys.erase(std::ranges::unique(keys).begin(), keys.end());
      for (const uint32_t each : keys) frequencies[each] += weights[label];
    }
  }
  const auto path = std::make_shared<NgramPath>(
      path_for(frequencies, total, excess, origin != nullptr ? origin->ngrams.get() : nullptr));
  for (size_t place = 0; place < sample.size(); ++place)
    examples[place].x = path->vector_of(ngrams_of(dataset.words()[sample[place]]));
  fit_linear_svm(examples, path->table(), key);
  return path;
}

}  // namespace plait
