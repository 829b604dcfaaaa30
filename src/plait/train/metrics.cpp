#include "plait/train/metrics.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/core/format.h"

namespace plait {

Interval interval_of(double share, double trials) {
  if (trials <= 0) return {};
  constexpr double kSquare = 1.96 * 1.96;
  const double middle = (share * trials + kSquare / 2) / (trials + kSquare);
  const double reach = std::sqrt(kSquare * (share * (1 - share) * trials + kSquare / 4)) / (trials + kSquare);
  return {std::clamp(middle - reach, 0.0, share), std::clamp(middle + reach, share, 1.0)};
}

// The spans of a sequence are not independent. The variance of a ratio tells how many trials they are worth.
Interval f1_interval(std::span<const Matches> sequences, double distinct_share) {
  Matches total;
  double with_spans = 0;
  for (const auto& [gold, predicted, correct] : sequences) {
    total = {total.gold + gold, total.predicted + predicted, total.correct + correct};
    with_spans += gold + predicted > 0 ? 1 : 0;
  }
  const double f1 = total.f1();
  double variance = 0;
  for (const auto& [gold, predicted, correct] : sequences) {
    const double residue = static_cast<double>(2 * correct) - f1 * static_cast<double>(gold + predicted);
    variance += std::pow(rate(residue, total.gold + total.predicted), 2);
  }
  const auto spans = static_cast<double>(std::max(total.gold, total.predicted));
  return interval_of(
      f1, distinct_share * (variance > 0 ? std::min(f1 * (1 - f1) / variance, spans) : with_spans));
}

TagScorer::TagScorer(TagScheme scheme) : scheme_(std::move(scheme)), matches_(scheme_.labels().size()) {}

bool TagScorer::add(std::span<const int32_t> gold, std::span<const int32_t> predicted) {
  if (gold.size() != predicted.size()) {
    fail("score: expected {} predicted tags, got {}", gold.size(), predicted.size());
  }
  positions_ += std::ssize(gold);
  for (size_t i = 0; i < gold.size(); ++i) wrong_ += gold[i] == predicted[i] ? 0 : 1;

  const std::vector<TokenSpan> gold_spans = scheme_.decode(gold);
  const std::vector<TokenSpan> predicted_spans = scheme_.decode(predicted);
  for (const TokenSpan& span : gold_spans) ++matches_[span.label].gold;
  Matches& own = by_sequence_.emplace_back(Matches{std::ssize(gold_spans), std::ssize(predicted_spans)});
  auto candidate = gold_spans.begin();
  for (const TokenSpan& span : predicted_spans) {
    ++matches_[span.label].predicted;
    while (candidate != gold_spans.end() && candidate->first < span.first) ++candidate;
    if (candidate != gold_spans.end() && *candidate == span) {
      ++matches_[span.label].correct;
      ++own.correct;
    }
  }
  if (gold_spans == predicted_spans) return true;
  count_confusions(gold_spans, predicted_spans);
  return false;
}

// A gold span is paired with the first predicted one that it overlaps.
void TagScorer::count_confusions(std::span<const TokenSpan> gold, std::span<const TokenSpan> predicted) {
  const auto first_overlap = [](std::span<const TokenSpan> spans, const TokenSpan& span) -> const TokenSpan* {
    const auto found = std::ranges::upper_bound(spans, span.first, {}, &TokenSpan::last);
    return found != spans.end() && found->first < span.last ? &*found : nullptr;
  };
  for (const TokenSpan& span : gold) {
    const TokenSpan* other = first_overlap(predicted, span);
    if (other == nullptr || *other != span)
      ++confusions_[{span.label, other != nullptr ? other->label : data::kNoId}];
  }
  for (const TokenSpan& span : predicted) {
    if (first_overlap(gold, span) == nullptr) ++confusions_[{data::kNoId, span.label}];
  }
}

TagScores TagScorer::scores() const {
  TagScores scores{.by_spans = scheme_.has_spans(), .positions = positions_, .wrong = wrong_};
  for (int32_t label = 0; label < scheme_.labels().size(); ++label) {
    const Matches& matches = matches_[label];
    if (matches.gold + matches.predicted == 0) continue;
    scores.labels.push_back({scheme_.labels()[label], matches});
    scores.total.gold += matches.gold;
    scores.total.predicted += matches.predicted;
    scores.total.correct += matches.correct;
  }
  std::ranges::sort(scores.labels, {}, &LabelMatches::label);
  const auto name = [&](int32_t label) { return label == data::kNoId ? "" : scheme_.labels()[label]; };
  for (const auto& [labels, count] : confusions_) {
    scores.confusions.push_back({name(labels.first), name(labels.second), count});
  }
  std::ranges::stable_sort(scores.confusions, std::greater(), &Confusion::count);
  return scores;
}

TagScores score_tags(const TagLists& gold, const TagLists& predicted) {
  if (gold.size() != predicted.size()) {
    fail("score: expected {} predicted sequences, got {}", gold.size(), predicted.size());
  }
  data::Field tags;
  for (size_t sequence = 0; sequence < gold.size(); ++sequence) {
    for (const TagLists* side : {&gold, &predicted}) {
      for (const std::string& tag : (*side)[sequence]) tags.append(tag);
      tags.sequences.close_sequence();
    }
  }
  TagScorer scorer{TagScheme(tags.vocabulary)};
  for (int64_t pair = 0; pair < tags.sequences.size(); pair += 2) {
    scorer.add(tags.sequences[pair], tags.sequences[pair + 1]);
  }
  return scorer.scores();
}

ConfidenceScores score_confidence(std::vector<Verdict> verdicts) {
  constexpr int64_t kBins = 10;
  constexpr int64_t kConfidentBins = 8;
  std::ranges::stable_sort(verdicts, std::greater(), &Verdict::confidence);
  const int64_t count = std::ssize(verdicts);
  ConfidenceScores scores;
  int64_t wrong = 0;
  int64_t next = 0;
  for (int64_t bin = 1; bin <= kBins; ++bin) {
    double gap = 0;
    for (; next < count * bin / kBins; ++next) {
      gap += verdicts[next].confidence - (verdicts[next].right ? 1 : 0);
      wrong += verdicts[next].right ? 0 : 1;
    }
    scores.calibration_error += rate(std::abs(gap), count);
    if (bin == kConfidentBins) scores.confident_error = rate(wrong, next);
  }
  scores.error = rate(wrong, count);
  return scores;
}

}  // namespace plait
