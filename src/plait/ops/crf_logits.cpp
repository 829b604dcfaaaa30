#include "plait/ops/crf_logits.h"

#include <limits>
#include <vector>

#include "plait/kernels/time_major.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/softmax.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// Stands in for a probability of 0, whose logarithm has no gradient. What comes of it stays below kHopeless.
constexpr double kFloor = 1e-200;
constexpr double kHopeless = -300;

// For each token, the log weight of all ways into each tag from one end of its sequence, up to a constant. A
// step of all sequences is one product of probabilities, so no table of pairs of tags is made for a token.
Tensor arrivals(const Tensor& scores, const Tensor& transitions, const Layout& layout, bool backwards) {
  const int64_t tags = scores.shape(1);
  const kernels::TimeMajor order(layout, backwards);
  std::vector<int64_t> live;
  for (int64_t step = 0; step < order.steps(); ++step) live.push_back(order.live(step));
  const Tensor into = slice(backwards ? transpose(transitions) : transitions, 1, 0, tags);
  const Tensors from = split(exp(into - stop_gradient(max(into))), {tags, 1}, 0);
  const Tensors steps = split(take_rows(scores, asarray(order.tokens())), live);
  Tensors found = {broadcast_to(log(from[1] + kFloor), {live[0], tags})};
  for (size_t step = 1; step < steps.size(); ++step) {
    const Tensor before = slice(found.back() + steps[step - 1], 0, 0, live[step]);
    found.push_back(log(matmul(softmax(before), from[0]) + kFloor));
  }
  const Tensor all = take_rows(concatenate(found), asarray(order.rows()));
  return where(less(all, kHopeless), -std::numeric_limits<double>::infinity(), all);
}

}  // namespace

Ragged crf_logits(const Ragged& scores, const Tensor& transitions) {
  const Layout& layout = scores.layout();
  if (layout.rows() == 0) return scores;
  const Tensor own = astype(scores.values(), DType::float64);
  const Tensor moves = astype(transitions, DType::float64);
  const Tensor logits = arrivals(own, moves, layout, /*backwards=*/false) + own +
                        arrivals(own, moves, layout, /*backwards=*/true);
  return scores.with(astype(logits, scores.values().dtype()));
}

}  // namespace plait
