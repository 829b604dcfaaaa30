#pragma once

#include <cstdint>
#include <span>

// The vector work of the CRF, a token's row at a time.
namespace plait::kernels {

// A token's probabilities are divided by exp(peak) times total, so that they add up to 1.
template <class T>
struct Rescaling {
  T peak, total;
};

template <class T>
struct ListedMove {
  int32_t from, to;
  T score;
};

// The moves into a tag that few can lead to are listed. The other tags are called open.
template <class T>
struct ViterbiMoves {
  const T* all;  // the transitions
  int64_t tags;
  const T *lowest, *highest;  // of each tag's moves into open tags
  std::span<const ListedMove<T>> listed;
};

template <class T>
struct CrfRows {
  T (*peak)(const T* values, int64_t count);
  // exp(score - shift). What underflows is 0 in `lower`, and a small number in `upper`.
  void (*factors)(const T* scores, int64_t count, T shift, T* lower, T* upper);
  // Multiplies by the lower factors. A factor of 0 gives 0, even from inf.
  void (*scale_by_factors)(const T* scores, int64_t count, T shift, T* values);

  // `reach` comes in as the weight of the paths that lead to each tag, and leaves as a copy of `forward`.
  Rescaling<T> (*forward)(const T* scores, int64_t tags, T* reach, T* emissions, T* forward);
  // `ahead` comes in as the weight of the paths that lead on from each tag, and leaves as a copy of
  // `backward`, which comes in as the emissions. Returns what the marginals added up to before rescaling.
  T (*backward)(const T* scores, int64_t tags, T total, const T* forward, T* ahead, T* backward,
                T* marginals);

  // Those of ViterbiMoves. `is_open` holds 1 or 0.
  void (*bounds)(const T* moves, int64_t tags, const T* is_open, T* lowest, T* highest);
  // best[j] = scores[j] + the largest before[i] + moves[i, j], less the peak of all that. The first token has
  // no `before`.
  void (*viterbi)(const T* before, const ViterbiMoves<T>& moves, const T* scores, T* best);
};

template <class T>
CrfRows<T> crf_rows();

}  // namespace plait::kernels
