#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "plait/tasks/corpus/dataset.h"
#include "plait/tasks/evaluation.h"
#include "plait/tasks/predict/alignment.h"

namespace plait {

// Adds up what one head makes of the sequences of some trials.
class HeadTally {
 public:
  // The trials and the options must outlive this.
  HeadTally(std::span<const Trial> trials, size_t head, const EvaluateOptions& options);

  // Turns to a trial, whose sequences come after so many others.
  void begin(const Trial& trial, int64_t sequences_before);
  // Raw text has spans and an intent, and no other labels.
  bool scores_predictions() const;
  // Leaves out the sequences for which `skips` holds, but for their loss.
  void add(std::span<const int64_t> sequences, const Guesses& guesses, FunctionRef<bool(int64_t)> skips);
  void add(int64_t sequence, const Message& message, const Prediction& prediction);

  HeadScores scores(double distinct_share) const;
  int64_t positions_with_loss() const { return positions_with_loss_; }
  // For each sequence with labels, whether it was wholly right.
  const std::vector<std::pair<int64_t, bool>>& outcomes() const { return outcomes_; }
  const std::vector<Mistake>& mistakes() const { return mistakes_; }

 private:
  using Names = std::vector<std::string>;

  const Head& reader() const { return trial_.model->network.head(head_); }
  const data::Field& field() const;
  bool is_for_tokens() const { return trial_.model->target(head_).per == Per::token; }
  // Gives the mistake, if the sequence is one and those are listed.
  Mistake* score(int64_t sequence, std::span<const int32_t> gold, std::span<const int32_t> predicted,
                 std::span<const Verdict> verdicts, FunctionRef<Names()> tokens);
  Names tokens_of(int64_t sequence) const;
  std::vector<int32_t> tags_of(std::span<const Alignment::Span> spans, size_t length) const;

  Trial trial_;
  int64_t sequences_before_ = 0;
  size_t head_;
  const EvaluateOptions& options_;
  data::Vocabulary labels_;  // the field's, and more
  TagScorer scorer_;
  std::vector<Verdict> verdicts_;
  std::vector<std::pair<int64_t, bool>> outcomes_;
  std::vector<Mistake> mistakes_;
  int64_t positions_with_loss_ = 0;
};

}  // namespace plait
