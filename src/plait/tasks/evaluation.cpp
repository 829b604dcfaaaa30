#include "plait/tasks/evaluation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "plait/core/format.h"
#include "plait/core/interrupt.h"
#include "plait/io/checksum.h"
#include "plait/tasks/head_tally.h"
#include "plait/tasks/predict/predictor.h"
#include "plait/tasks/role_tally.h"
#include "plait/train/trainer.h"

namespace plait {
namespace {

constexpr int64_t kTokensAtOnce = 20'000;

void tally_predictions(const Predictor& predictor, const data::Corpus& corpus, std::span<HeadTally> tallies,
                       RoleTally& roles) {
  for (int64_t sequence = 0; sequence < corpus.size();) {
    check_interrupt();
    std::vector<int64_t> sequences;
    std::vector<Message> messages;
    for (int64_t tokens = 0; sequence < corpus.size() && tokens < kTokensAtOnce; ++sequence) {
      if (corpus.text_of(sequence) == nullptr) continue;
      sequences.push_back(sequence);
      tokens += std::ssize(messages.emplace_back(predictor.prepare(corpus.text_of(sequence)->text)).tokens);
    }
    for (size_t place = 0; const Prediction& prediction : predictor.predict(messages)) {
      for (HeadTally& tally : tallies) {
        if (tally.scores_predictions()) tally.add(sequences[place], messages[place], prediction);
      }
      roles.add(*corpus.text_of(sequences[place]), messages[place].tokens, prediction.spans);
      ++place;
    }
  }
}

// Gives the summed loss.
double tally_trial(const Trial& trial, std::span<HeadTally> tallies, RoleTally& roles,
                   const EvaluateOptions& options, const inference::Engine* engine, bool predicts) {
  const data::Corpus& corpus = trial.dataset->corpus;
  predicts = predicts && !corpus.texts.empty();
  double summed_loss = 0;
  const auto tally_all = [&](std::span<const int64_t> sequences, const Guesses& guesses) {
    summed_loss += guesses.loss.item();
    if (std::isnan(summed_loss)) fail<Diverged>("the model has diverged: its loss on {} is NaN", corpus.name);
    for (HeadTally& tally : tallies) {
      const bool skips_texts = predicts && tally.scores_predictions();
      tally.add(sequences, guesses,
                [&](int64_t sequence) { return skips_texts && corpus.text_of(sequence) != nullptr; });
    }
  };
  guess_all(*trial.model, *trial.dataset, tally_all, engine);
  if (predicts)
    tally_predictions(Predictor(*trial.model, engine, {.top = options.mistakes ? 0 : 1}), corpus, tallies,
                      roles);
  return summed_loss;
}

// Copies of a sentence tell nothing new.
int64_t count_distinct(const Dataset& dataset) {
  std::vector<uint64_t> sums;
  for (int64_t sequence = 0; sequence < dataset.corpus.size(); ++sequence)
    sums.push_back(io::crc64_of(dataset.words()[sequence]));
  std::ranges::sort(sums);
  return dataset.corpus.streams.empty() ? std::ranges::unique(sums).begin() - sums.begin() : std::ssize(sums);
}

Evaluation evaluate(std::span<const Trial> trials, const EvaluateOptions& options,
                    const inference::Engine* engine, bool predicts) {
  const Recipe& recipe = trials[0].model->recipe;
  std::vector<HeadTally> tallies;
  for (size_t head = 0; head < recipe.heads.size(); ++head) {
    const auto has_labels = [&](const Trial& trial) {
      return trial.dataset->corpus.fields[recipe.heads[head].field].is_labelled();
    };
    if (std::ranges::any_of(trials, has_labels)) tallies.emplace_back(trials, head, options);
  }
  const data::Corpus& first = trials[0].dataset->corpus;
  if (tallies.empty()) fail_without_labels(first.name, recipe.fields[recipe.heads[0].field]);
  Evaluation evaluation{.options = options, .notes = first.notes, .warnings = first.warnings};
  int64_t distinct = 0;
  RoleTally roles;
  for (const Trial& trial : trials) {
    for (HeadTally& tally : tallies) tally.begin(trial, evaluation.sequences);
    evaluation.loss += tally_trial(trial, tallies, roles, options, engine, predicts);
    evaluation.sequences += trial.dataset->corpus.size();
    evaluation.tokens += trial.dataset->file_tokens;
    distinct += count_distinct(*trial.dataset);
  }
  evaluation.roles = roles.roles();
  evaluation.groups = roles.groups();
  evaluation.loss = rate(evaluation.loss, tallies[0].positions_with_loss());
  const double distinct_share = rate(distinct, evaluation.sequences);

  std::vector<std::optional<bool>> right(evaluation.sequences);
  for (const HeadTally& tally : tallies) {
    for (const auto& [sequence, is_right] : tally.outcomes())
      right[sequence] = right[sequence].value_or(true) && is_right;
    for (const Mistake& mistake : tally.mistakes())
      evaluation.mistakes.emplace_back(mistake).head = evaluation.heads.size();
    evaluation.heads.push_back(tally.scores(distinct_share));
  }
  std::ranges::stable_sort(evaluation.mistakes, {}, &Mistake::line);
  const int64_t labelled = evaluation.sequences - std::count(right.begin(), right.end(), std::nullopt);
  evaluation.sentence_accuracy = rate(std::count(right.begin(), right.end(), true), labelled);
  evaluation.sentence_interval =
      interval_of(evaluation.sentence_accuracy, distinct_share * static_cast<double>(labelled));
  return evaluation;
}

}  // namespace

Evaluation evaluate(const Model& model, const Dataset& dataset, const EvaluateOptions& options,
                    const inference::Engine* engine) {
  return evaluate(std::array{Trial{&model, &dataset}}, options, engine, /*predicts=*/true);
}

Evaluation evaluate(std::span<const Trial> trials, const EvaluateOptions& options) {
  return evaluate(trials, options, nullptr, /*predicts=*/true);
}

Evaluation evaluate_tokens(const Model& model, const Dataset& dataset) {
  return evaluate(std::array{Trial{&model, &dataset}}, {.confidence = false}, nullptr, /*predicts=*/false);
}

std::vector<Verdict> judge(const Head& head, const TagScheme& gold_scheme, const Scored& scored,
                           const Reading& reading, double temperature) {
  const std::vector<double> confidences = head.confidences(scored.scores, reading, temperature);
  std::vector<Verdict> verdicts;
  for (int64_t place = 0; place < scored.targets.size(); ++place) {
    const std::vector<TokenSpan> gold = gold_scheme.decode(scored.targets[place]);
    for (const TokenSpan& span : reading.spans[place]) {
      const auto found = std::ranges::lower_bound(gold, span.first, {}, &TokenSpan::first);
      verdicts.push_back({confidences[verdicts.size()], found != gold.end() && *found == span});
    }
  }
  return verdicts;
}

}  // namespace plait
