#include "plait/tasks/crossval.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/job.h"
#include "plait/io/text.h"
#include "plait/tasks/training/conclusion.h"
#include "plait/tasks/training/curriculum.h"
#include "plait/tasks/training/side_runs.h"

namespace plait {
namespace {

// A tagger that has not learned a sentence is often wrong about it, but seldom so sure.
constexpr double kLeastSpanConfidence = 0.8;

std::vector<Threshold> thresholds_of(std::span<const Verdict> verdicts) {
  std::vector<Threshold> rows;
  for (const double threshold : {0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}) {
    int64_t answered = 0;
    int64_t right = 0;
    for (const Verdict& verdict : verdicts) {
      answered += verdict.confidence >= threshold ? 1 : 0;
      right += verdict.confidence >= threshold && verdict.right ? 1 : 0;
    }
    rows.push_back({threshold, rate(answered, std::ssize(verdicts))});
    if (answered > 0) rows.back().accuracy = rate(right, answered);
  }
  return rows;
}

// By the probability that is left for the labels that the sequence has.
std::vector<Mistake> suspects_among(std::vector<Mistake> mistakes, std::span<const HeadScores> heads) {
  const auto is_of_tags = [&](const Mistake& each) { return heads[each.head].per == Per::token; };
  std::erase_if(mistakes, [&](const Mistake& each) {
    return is_of_tags(each) && each.confidence < kLeastSpanConfidence;
  });
  std::ranges::stable_sort(mistakes, {}, [&](const Mistake& each) {
    return is_of_tags(each) ? 1 - each.confidence : each.gold_confidence;
  });
  return mistakes;
}

}  // namespace

CrossValidation cross_validate(TrainOptions options) {
  options.folds = options.folds.value_or(CrossValidation::kUsualFolds);
  options.window = 0;
  options.dev.reset();
  if (options.folds < 2) fail("crossval: expected at least 2 folds, got {}", *options.folds);
  check_options(options);
  Notes notes{distributed::rank() == 0 ? options.progress : nullptr};
  Setup setup = set_up(options, {.origin = options.init ? load_model(*options.init) : nullptr}, notes,
                       /*cross_validates=*/true);
  const int64_t epochs = Curriculum::of(setup)->plan().epochs;
  notes.note(formatted("training {} for {} each", io::counted(*options.folds, "fold"),
                       io::counted(epochs, "epoch")));

  CrossValidation result{*options.folds, score_probes(setup, train_folds(setup, epochs, options, notes),
                                                      {.mistakes = true, .confusions = true})};
  Evaluation& evaluation = result.evaluation;
  evaluation.warnings = std::move(notes.warnings);
  evaluation.options.mistakes = false;
  result.suspects = suspects_among(std::exchange(evaluation.mistakes, {}), evaluation.heads);
  const auto intents = std::ranges::find(evaluation.heads, Per::sequence, &HeadScores::per);
  result.head = intents == evaluation.heads.end() ? 0 : intents - evaluation.heads.begin();
  result.thresholds = thresholds_of(evaluation.heads[result.head].verdicts);
  return result;
}

}  // namespace plait
