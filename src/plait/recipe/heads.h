#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "plait/nn/context.h"
#include "plait/ops/crf.h"
#include "plait/train/spans.h"

namespace plait {

// What a head makes of the scores of some sequences. Without span tags, each position is a span.
struct Reading {
  data::Sequences labels;
  std::vector<std::vector<TokenSpan>> spans;  // for each sequence
};

// Turns a score for each label at each position into a loss, labels and probabilities. A `temperature`
// divides the scores.
class Head : public nn::Module {
 public:
  struct Loss {
    Tensor sum;
    int64_t positions = 0;  // those that it covers
  };

  const TagScheme& scheme() const { return scheme_; }

  // A target from the number of labels on is one that the model never saw, and has no loss.
  virtual Loss loss(const Ragged& scores, const data::Sequences& targets, nn::Context& context) const = 0;
  // The cross entropy of `probabilities(scores, temperature)` against `targets`, such as a teacher's at that
  // temperature. It is multiplied by the temperature's square, which keeps the gradient's size. A row of
  // zeros has no loss, and neither has a tag that cannot stand at its position.
  Loss soft_loss(const Ragged& scores, const Tensor& targets, double temperature, nn::Context& context) const;
  virtual Tensor decode(const Ragged& scores, nn::Context& context) const = 0;
  Reading read(const Ragged& scores) const;

  virtual Tensor probabilities(const Ragged& scores, double temperature) const = 0;
  // The probability of each span of `reading`, in their order.
  virtual std::vector<double> confidences(const Ragged& scores, const Reading& reading,
                                          double temperature) const;
  // The temperature to expect before any dev data is seen.
  virtual double usual_temperature() const { return 1; }
  virtual std::vector<std::vector<CrfPath>> best_paths(const Ragged& scores, int64_t count,
                                                       double temperature) const = 0;
  // As ops/crf.h takes them; undefined if each position is labelled on its own.
  virtual Tensor transitions() const { return {}; }

 protected:
  Head(const data::Vocabulary& labels, bool along_tokens);

  int32_t label_count() const { return label_count_; }

 private:
  // Their softmax is `probabilities`, and gradients flow through them.
  virtual Tensor logits(const Ragged& scores, double temperature, nn::Context& context) const = 0;

  TagScheme scheme_;
  int32_t label_count_;
};

// Labels each position on its own. In training, the share `smoothing` of a target is spread over all labels.
std::shared_ptr<Head> softmax_head(const data::Vocabulary& labels, bool along_tokens, double smoothing);
// Labels a sequence as a whole, and never with span tags in an illegal order.
std::shared_ptr<Head> crf_head(const data::Vocabulary& tags);

// Scores beside their targets.
struct Scored {
  Ragged scores;
  data::Sequences targets;
};

// Without the positions whose target is data::kNoId.
Scored labelled_rows(const Ragged& scores, const data::Sequences& targets);

}  // namespace plait
