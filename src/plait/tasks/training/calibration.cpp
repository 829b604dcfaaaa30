#include "plait/tasks/training/calibration.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "plait/data/minibatches.h"
#include "plait/tasks/evaluation.h"
#include "plait/tasks/model/intent_scores.h"
#include "plait/tasks/training/ngram_fit.h"

namespace plait {
namespace {

// These are about the logarithm of a temperature, or of a weight in the mix.
constexpr double kFurthest = 2;
constexpr double kTolerance = 0.02;
constexpr double kPriorDeviation = 0.5;
constexpr int kRounds = 4;

constexpr double kLeastProbability = 1e-6;
constexpr int64_t kMostPositions = 50'000;  // plenty for one number
constexpr int64_t kMostScores = 400'000;
// Above 1, a power only follows the noise of a few sequences.
constexpr double kLeastPower = 0.5;
constexpr double kMostPower = 1;
// A power magnifies the differences between seeds in close calls, so it takes more evidence than the rest.
constexpr double kPowerDeviation = 0.1;
constexpr int kPowerRounds = 2;
constexpr double kShareMislabelled = 0.01;

struct Sample {
  const Head* head = nullptr;
  Scored scored;
  Reading reading;
};

// The log loss of a confidence as a forecast that its prediction is right.
double surprise(const Verdict& verdict) {
  return -std::log(std::max(verdict.right ? verdict.confidence : 1 - verdict.confidence, kLeastProbability));
}

double surprise(const TagScheme& gold_scheme, const std::vector<Sample>& samples, double temperature) {
  double total = 0;
  for (const auto& [head, scored, reading] : samples) {
    for (const Verdict& verdict : judge(*head, gold_scheme, scored, reading, temperature))
      total += surprise(verdict);
  }
  return total;
}

// By golden-section search.
double minimize(FunctionRef<double(double)> cost, double low, double high) {
  constexpr double kShrink = 1 / std::numbers::phi;
  double left = high - kShrink * (high - low);
  double right = low + kShrink * (high - low);
  double left_cost = cost(left);
  double right_cost = cost(right);
  while (high - low > kTolerance) {
    if (left_cost < right_cost) {
      high = std::exchange(right, left);
      left = high - kShrink * (high - low);
      right_cost = std::exchange(left_cost, cost(left));
    } else {
      low = std::exchange(left, right);
      right = low + kShrink * (high - low);
      left_cost = std::exchange(right_cost, cost(right));
    }
  }
  return (low + high) / 2;
}

// The likeliest value of a positive number, given what to expect and the log loss of the data.
double most_likely(double expected, FunctionRef<double(double)> loss, double deviation = kPriorDeviation) {
  const auto cost = [&](double shift) {
    return loss(expected * std::exp(shift)) + std::pow(shift / deviation, 2) / 2;
  };
  return expected * std::exp(minimize(cost, -kFurthest, kFurthest));
}

// The parts of the scores of labelled sequences.
struct MixSample {
  ScoreParts parts;
  std::vector<int32_t> gold;

  void add(const Model& model, const Dataset& dataset) {
    constexpr int64_t kMinibatchTokens = 1000;
    const size_t head = model.recipe.head_with_ngrams().value();
    const int64_t width = model.labels(head).size();
    data::Minibatches minibatches(dataset.words(), {.size = kMinibatchTokens});
    for (data::Minibatch minibatch; std::ssize(parts.layers) < kMostScores && minibatches.next(minibatch);) {
      nn::Context context;
      const Examples examples = dataset.pick(minibatch.sequences);
      const auto [layers, ngrams, excess, factors] =
          score_parts(model, dataset.forms, examples[kWordsField],
                      model.network(dataset.batch(minibatch.sequences, examples), context));
      for (int64_t first = 0; const int32_t label : examples[model.recipe.heads[head].field].ids) {
        if (label != data::kNoId && label < width) {
          gold.push_back(label);
          parts.factors.push_back(factors[first / width]);
          parts.layers.insert(parts.layers.end(), layers.begin() + first, layers.begin() + first + width);
          parts.ngrams.insert(parts.ngrams.end(), ngrams.begin() + first, ngrams.begin() + first + width);
          parts.excess.insert(parts.excess.end(), excess.begin() + first, excess.begin() + first + width);
        }
        first += width;
      }
    }
  }

  double log_loss(const Mix& mix, std::span<const float> weights) const {
    double total = 0;
    std::vector<float> scores(weights.size());
    for (size_t place = 0; const int32_t label : gold) {
      for (float& score : scores) score = parts.mixed(mix, place++);
      const float best = std::ranges::max(scores);
      double sum = 0;
      for (const float score : scores) sum += std::exp(score - best);
      // A wrong label must not weigh without bound.
      total -= weights[label] * std::log(std::exp(scores[label] - best) / sum +
                                         kShareMislabelled / static_cast<double>(scores.size()));
    }
    return total;
  }

  // That of each sequence's best label.
  double surprise_at(const Mix& mix, double temperature) const {
    double total = 0;
    std::vector<float> scores(parts.layers.size() / gold.size());
    const auto sharpness = static_cast<float>(1 / temperature);
    for (size_t row = 0, place = 0; row < gold.size(); ++row) {
      for (float& score : scores) score = parts.mixed(mix, place++);
      raise_gaps(scores, mix.power, parts.factors[row]);
      const auto best = std::ranges::max_element(scores);
      double sum = 0;
      for (const float score : scores) sum += std::exp((score - *best) * sharpness);
      total += surprise({1 / sum, best - scores.begin() == gold[row]});
    }
    return total;
  }
};

// By turns with a temperature, for which it would otherwise stand in.
double fit_power(const MixSample& sample, const Mix& mix, double expected_temperature) {
  const auto allowed = [](double power) { return std::clamp(power, kLeastPower, kMostPower); };
  Mix tried = mix;
  for (int round = 0; round < kPowerRounds; ++round) {
    const double temperature =
        most_likely(expected_temperature, [&](double each) { return sample.surprise_at(tried, each); });
    const auto loss = [&](double each) {
      tried.power = allowed(each);
      return sample.surprise_at(tried, temperature);
    };
    tried.power = allowed(most_likely(mix.power, loss, kPowerDeviation));
  }
  return tried.power;
}

// The weights, which decide the answers, are fitted without the power, which only shapes their confidence.
Mix fit_mix(std::span<const Probe> probes, const Mix& expected, double expected_temperature) {
  MixSample sample;
  for (const auto& [model, dataset] : probes) sample.add(*model, dataset);
  if (sample.gold.empty()) return expected;
  std::vector<int64_t> counts(probes[0].model->ngrams->table().shape(1));
  for (const int32_t label : sample.gold) ++counts[label];
  const std::vector<float> weights = example_weights(counts);
  Mix mix = expected;
  for (int round = 0; round < kRounds; ++round) {
    for (double Mix::* part : {&Mix::ngrams, &Mix::layers, &Mix::excess}) {
      mix.*part = most_likely(expected.*part, [&](double each) {
        Mix tried = mix;
        tried.*part = each;
        return sample.log_loss(tried, weights);
      });
    }
  }
  mix.power = fit_power(sample, mix, expected_temperature);
  return mix;
}

std::vector<double> fit_temperatures(std::span<const Probe> probes, std::vector<double> temperatures) {
  std::vector<std::vector<Sample>> samples(temperatures.size());
  std::vector<int64_t> positions(samples.size());
  for (const Probe& probe : probes) {
    guess_all(*probe.model, probe.dataset,
              [&](std::span<const int64_t> /*sequences*/, const Guesses& guesses) {
                for (size_t head = 0; head < samples.size(); ++head) {
                  const Scored& scored = guesses.heads[head];
                  if (scored.targets.tokens() == 0 || positions[head] >= kMostPositions) continue;
                  positions[head] += scored.targets.tokens();
                  const Head& reader = probe.model->network.head(head);
                  samples[head].push_back({&reader, scored, reader.read(scored.scores)});
                }
              });
  }
  const auto& [model, dataset] = probes[0];
  for (size_t head = 0; head < samples.size(); ++head) {
    if (samples[head].empty()) continue;
    const TagScheme gold_scheme(dataset.corpus.fields[model->recipe.heads[head].field].vocabulary,
                                model->network.head(head).scheme().has_spans());
    temperatures[head] = most_likely(temperatures[head],
                                     [&](double each) { return surprise(gold_scheme, samples[head], each); });
  }
  return temperatures;
}

}  // namespace

Calibration Calibration::usual(const Model& model) {
  Calibration usual;
  for (size_t head = 0; head < model.recipe.heads.size(); ++head)
    usual.temperatures.push_back(
        model.recipe.heads[head].has_ngrams ? 1 : model.network.head(head).usual_temperature());
  return usual;
}

void Calibration::apply_to(Model& model) const {
  model.mix = mix;
  model.temperatures = temperatures;
}

Calibration calibrate(std::span<const Probe> probes, const Calibration& expected) {
  Calibration found = expected;
  if (const Model& model = *probes[0].model; model.ngrams)
    found.mix = fit_mix(probes, expected.mix, expected.temperatures[model.recipe.head_with_ngrams().value()]);
  for (const Probe& probe : probes) found.apply_to(*probe.model);
  found.temperatures = fit_temperatures(probes, expected.temperatures);
  for (const Probe& probe : probes) found.apply_to(*probe.model);
  return found;
}

}  // namespace plait
