#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plait/core/ragged.h"

// The conditional random field of ops/crf.h. All tensors are in C order, and tags are int64 and in range.
namespace plait::kernels {

struct CrfInput {
  Tensor scores, transitions;
  Layout layout;

  int64_t tags() const { return scores.shape(1); }
};

// What the forward-backward pass finds. The first three have the shape of the scores. CUDA keeps logarithms
// in the last three instead, as cuda/crf.h says.
struct CrfLattice {
  Tensor marginals;
  // Tag i at a token and j at the next have the probability forward[token, i] backward[token + 1, j] times
  // the transition's factor.
  Tensor forward, backward;
  // Bool, for each sequence: its scores are too far apart for that form, so its rows of the two are zero.
  Tensor needs_logs;
};

// `tags` and `losses` may both be undefined.
void crf_forward_backward(const CrfInput& input, const CrfLattice& lattice, const Tensor& tags,
                          const Tensor& losses);

void crf_gradient(const CrfInput& input, const CrfLattice& lattice, const Tensor& tags,
                  const Tensor& d_losses, const Tensor& d_scores, const Tensor& d_transitions);

// The probability that a sequence has `tags` from the position `start` on, and then none of `not_next`.
struct CrfRun {
  int64_t sequence, start;
  std::span<const int64_t> tags, not_next;
};
std::vector<double> crf_run_probabilities(const CrfInput& input, const CrfLattice& lattice,
                                          std::span<const CrfRun> runs);

// The score of the best path up to each tag of each token.
void crf_best_scores(const CrfInput& input, const Tensor& best);

// A sequence that has no best path gets the tags -1.
void crf_decode(const CrfInput& input, const Tensor& tags);
[[noreturn]] void fail_no_best_path(int64_t sequence);

struct RankedPath {
  std::vector<int64_t> tags;
  double regret = 0;  // how far its score lies below the best
};
// Throws if a sequence has no best path. The search is on the host, in the table that the device made.
std::vector<std::vector<RankedPath>> crf_best_paths(const CrfInput& input, int64_t count);

}  // namespace plait::kernels
