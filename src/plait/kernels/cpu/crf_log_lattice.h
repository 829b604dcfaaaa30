#pragma once

#include <cstdint>
#include <vector>

#include "plait/core/memory.h"
#include "plait/kernels/crf.h"

// The CRF in float64 logarithms, which is right however far apart the scores are. The edge of a sequence is a
// tag like the others: the only one before the start and after the end.
namespace plait::kernels {

// The transitions, in the forms that a LogLattice reads. Rows are `stride` apart, and padded with forbidden
// moves.
struct LogMoves {
  explicit LogMoves(const CrfInput& input);

  int64_t edge, stride;
  Buffer<double> into;   // (to, from)
  Buffer<double> peaks;  // of the moves into each tag
  // exp(move - peak), as (from, to) and as (to, from).
  Buffer<double> onwards, back;
  // For each tag, a run of those before it that holds all its allowed moves.
  struct Sources {
    int64_t first, count;
  };
  std::vector<Sources> sources;
  bool has_nan = false;
};

// One sequence, which is not empty. Positions count from its start, and its length stands for its end.
class LogLattice {
 public:
  // `moves` must outlive this. Given the `marginals` of an earlier pass, it leaves out the nodes that had no
  // probability there, which are nearly all.
  LogLattice(const CrfInput& input, const LogMoves& moves, int64_t sequence, const Tensor& marginals = {});

  double marginal(int64_t position, int64_t tag) const { return marginals_[at(position) + tag]; }
  // The probability of `from` at the position before and `to` at this one.
  double move(int64_t position, int64_t from, int64_t to) const;
  // Adds the expected count of each move between two tokens, times `weight`, to a matrix like `moves.into`.
  void add_moves(double weight, double* counts) const;
  double loss(const int64_t* tags) const;

 private:
  // Each table has a row for the position before the start too.
  int64_t at(int64_t position) const { return (position + 1) * moves_.stride; }
  void advance(int64_t position);
  void share_out(int64_t position);
  template <class SumsFor>
  void add_faint_moves(int64_t position, double weight, const SumsFor& sums_for) const;

  const LogMoves& moves_;
  int64_t length_;
  Buffer<double> scores_;  // less the peak of their position
  // The paths that lead to a node weigh exp(peak) times total. The two stay apart, as a huge peak would round
  // the total away.
  Buffer<double> peaks_, totals_;
  // The logarithm of that weight with the node's own score, less the largest of its position; and its exp.
  Buffer<double> forward_, weights_;
  Buffer<double> marginals_;
  Buffer<double> ratios_;  // a marginal over its total; 0 for a faint node
  // Whether the paths to a node underflow beside the best of the position before, so that they have a peak of
  // their own.
  Buffer<bool> is_faint_;
  double log_total_ = 0;  // of all paths, with those scores; -inf if none gets through
};

}  // namespace plait::kernels
