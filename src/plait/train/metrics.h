#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "plait/train/spans.h"

namespace plait {

// 0 where there is nothing to count.
constexpr double rate(double part, int64_t whole) {
  return whole == 0 ? 0 : part / static_cast<double>(whole);
}
constexpr double rate(int64_t part, int64_t whole) { return rate(static_cast<double>(part), whole); }

struct Matches {
  int64_t gold = 0;
  int64_t predicted = 0;
  int64_t correct = 0;

  double precision() const { return rate(correct, predicted); }
  double recall() const { return rate(correct, gold); }
  double f1() const { return rate(2 * correct, gold + predicted); }
};

// Holds the true value 95 times in 100.
struct Interval {
  double low = 0;
  double high = 1;
};

// Wilson's, for a share of so many independent trials.
Interval interval_of(double share, double trials);
// For the F1 of sequences with these matches each. Only `distinct_share` of them count as independent.
Interval f1_interval(std::span<const Matches> sequences, double distinct_share = 1);

struct LabelMatches {
  std::string label;
  Matches matches;
};

// One label taken for another. The name is empty where there was no span. If both are the same, the span's
// ends were wrong.
struct Confusion {
  std::string gold;
  std::string predicted;
  int64_t count = 0;
};

struct TagScores {
  bool by_spans = false;
  int64_t positions = 0;
  int64_t wrong = 0;
  Matches total;
  std::vector<LabelMatches> labels;   // those that occurred, by name
  std::vector<Confusion> confusions;  // the commonest first

  double error() const { return rate(wrong, positions); }
};

// Compares predicted tags with gold ones. A span is correct if its label and both its ends are.
class TagScorer {
 public:
  explicit TagScorer(TagScheme scheme);

  // Returns whether the whole sequence was right.
  bool add(std::span<const int32_t> gold, std::span<const int32_t> predicted);
  TagScores scores() const;
  // Of each sequence so far.
  const std::vector<Matches>& by_sequence() const { return by_sequence_; }

  const TagScheme& scheme() const { return scheme_; }

 private:
  void count_confusions(std::span<const TokenSpan> gold, std::span<const TokenSpan> predicted);

  TagScheme scheme_;
  std::map<std::pair<int32_t, int32_t>, int64_t> confusions_;
  std::vector<Matches> matches_;  // for each label
  std::vector<Matches> by_sequence_;
  int64_t positions_ = 0;
  int64_t wrong_ = 0;
};

// Scores tags that are given by name, with a list for each sequence.
using TagLists = std::vector<std::vector<std::string>>;
TagScores score_tags(const TagLists& gold, const TagLists& predicted);

// One prediction: how sure the model was, and whether it was right.
struct Verdict {
  double confidence = 0;
  bool right = false;
};

// How well confidence tells right from wrong.
struct ConfidenceScores {
  double error = 0;            // the share of the predictions that are wrong
  double confident_error = 0;  // the same among the most confident 80%
  // The mean gap between confidence and the share that is right, over ten bins of equal count.
  double calibration_error = 0;
};

ConfidenceScores score_confidence(std::vector<Verdict> verdicts);

}  // namespace plait
