#include "plait/kernels/cpu/crf_rows.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/crf_rows.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

// Raises all that is allowed to a number whose square does not underflow. NaN stays.
template <class T, class Mask>
HWY_INLINE Vector<T> floored(Vector<T> weight, Mask forbidden) {
  using M = VectorMath<T>;
  return hn::IfThenZeroElse(forbidden, maximum<M>(weight, M::constant(sizeof(T) == 4 ? 1e-18 : 1e-150)));
}

template <class T>
T peak_of(const T* values, int64_t count) {
  Vector<T> peaks = VectorMath<T>::constant(-kInfinity<T>);
  for_each_vector<T>(
      count, [&](auto at) PLAIT_VECTOR_LAMBDA { peaks = hn::Max(peaks, at.load(values, -kInfinity<T>)); });
  return hn::ReduceMax(kTag<T>, peaks);
}

template <class T>
void factors_of(const T* scores, int64_t count, T shift, T* lower, T* upper) {
  using M = VectorMath<T>;
  for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> score = at.load(scores);
    const Vector<T> factor = M::exp(score - M::constant(shift));
    at.store(factor, lower);
    at.store(floored<T>(factor, score == M::constant(-kInfinity<T>)), upper);
  });
}

template <class T>
void scale_by_factors(const T* scores, int64_t count, T shift, T* values) {
  using M = VectorMath<T>;
  for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> factor = M::exp(at.load(scores) - M::constant(shift));
    at.store(hn::IfThenElseZero(factor > M::constant(0), factor * at.load(values)), values);
  });
}

template <class T>
Rescaling<T> forward_row(const T* scores, int64_t tags, T* reach, T* emissions, T* forward) {
  using M = VectorMath<T>;
  const T peak = peak_of(scores, tags);
  Vector<T> totals = M::constant(0);
  for_each_vector<T>(tags, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> emission = M::exp(at.load(scores, -kInfinity<T>) - M::constant(peak));
    at.store(emission, emissions);
    totals = M::fma(emission, at.load(reach), totals);
  });
  const T total = hn::ReduceSum(kTag<T>, totals);
  const Vector<T> scale = M::constant(1 / total);
  for_each_vector<T>(tags, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> weight = at.load(emissions) * scale * at.load(reach);
    at.store(weight, forward);
    at.store(weight, reach);
  });
  return {peak, total};
}

template <class T>
T backward_row(const T* scores, int64_t tags, T total, const T* forward, T* ahead, T* backward,
               T* marginals) {
  using M = VectorMath<T>;
  Vector<T> sums = M::constant(0);
  for_each_vector<T>(
      tags, [&](auto at) PLAIT_VECTOR_LAMBDA { sums = M::fma(at.load(forward), at.load(ahead), sums); });
  const T sum = hn::ReduceSum(kTag<T>, sums);
  const Vector<T> scale = M::constant(1 / sum);
  const Vector<T> emission_scale = M::constant(1 / total);
  for_each_vector<T>(tags, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> onward = at.load(ahead) * scale;
    at.store(hn::Min(M::constant(1), at.load(forward) * onward), marginals);
    const auto dead = hn::Or(at.load(scores) == M::constant(-kInfinity<T>), onward == M::constant(0));
    const Vector<T> weight = floored<T>(floored<T>(at.load(backward), dead) * emission_scale * onward, dead);
    at.store(weight, backward);
    at.store(weight, ahead);
  });
  return sum;
}

template <class T>
void bounds_of(const T* moves, int64_t tags, const T* is_open, T* lowest, T* highest) {
  using M = VectorMath<T>;
  for (int64_t from = 0; from < tags; ++from, moves += tags + 1) {
    Vector<T> low = M::constant(kInfinity<T>);
    Vector<T> high = M::constant(-kInfinity<T>);
    for_each_vector<T>(tags, [&](auto at) PLAIT_VECTOR_LAMBDA {
      const auto counts = at.load(is_open) > M::constant(0);
      low = hn::Min(low, M::select(counts, at.load(moves), M::constant(kInfinity<T>)));
      high = hn::Max(high, M::select(counts, at.load(moves), M::constant(-kInfinity<T>)));
    });
    lowest[from] = hn::ReduceMin(kTag<T>, low);
    highest[from] = hn::ReduceMax(kTag<T>, high);
  }
}

// Four rows of moves for each load and store of `best`.
template <class T>
void raise_by_rows(const T* before, const ViterbiMoves<T>& moves, const int64_t (&rows)[4], T* best) {
  Vector<T> from[4];
  const T* onward[4];
  for (int i = 0; i < 4; ++i) {
    from[i] = VectorMath<T>::constant(before[rows[i]]);
    onward[i] = moves.all + rows[i] * (moves.tags + 1);
  }
  for_each_vector<T>(moves.tags, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> first = hn::Max(from[0] + at.load(onward[0]), from[1] + at.load(onward[1]));
    const Vector<T> second = hn::Max(from[2] + at.load(onward[2]), from[3] + at.load(onward[3]));
    at.store(hn::Max(at.load(best), hn::Max(first, second)), best);
  });
}

// Every open tag reaches at least `least`, so a row that stays below it changes nothing. A trained model is
// sure enough of its tags that few rows remain.
template <class T>
void best_ways_in(const T* before, const ViterbiMoves<T>& moves, T* best) {
  using M = VectorMath<T>;
  Vector<T> least = M::constant(-kInfinity<T>);
  for_each_vector<T>(moves.tags, [&](auto at) PLAIT_VECTOR_LAMBDA {
    least = hn::Max(least, at.load(before, -kInfinity<T>) + at.load(moves.lowest));
  });
  least = hn::MaxOfLanes(kTag<T>, least);
  std::fill_n(best, moves.tags, -kInfinity<T>);
  int64_t rows[4];
  int found = 0;
  for_each_vector<T>(moves.tags, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const auto matter =
        hn::AndNot(at.load(before) + at.load(moves.highest) < least, hn::FirstN(kTag<T>, at.count));
    uint64_t lanes = 0;
    hn::StoreMaskBits(kTag<T>, matter, reinterpret_cast<uint8_t*>(&lanes));
    for (; lanes != 0; lanes &= lanes - 1) {
      rows[found++] = at.index + std::countr_zero(lanes);
      if (found < 4) continue;
      raise_by_rows(before, moves, rows, best);
      found = 0;
    }
  });
  if (found > 0) {
    std::fill(rows + found, rows + 4, rows[0]);
    raise_by_rows(before, moves, rows, best);
  }
  for (const auto& [from, to, score] : moves.listed) best[to] = std::max(best[to], before[from] + score);
}

template <class T>
void viterbi_row(const T* before, const ViterbiMoves<T>& moves, const T* scores, T* best) {
  using M = VectorMath<T>;
  const int64_t tags = moves.tags;
  if (before == nullptr) {
    std::copy_n(moves.all + tags * (tags + 1), tags, best);
  } else {
    best_ways_in(before, moves, best);
  }
  for_each_vector<T>(tags,
                     [&](auto at) PLAIT_VECTOR_LAMBDA { at.store(at.load(best) + at.load(scores), best); });
  // Keeping the peak at 0 keeps the precision of a long sequence.
  const Vector<T> peak = M::constant(peak_of(best, tags));
  for_each_vector<T>(tags, [&](auto at) PLAIT_VECTOR_LAMBDA { at.store(at.load(best) - peak, best); });
}

template <class T>
CrfRows<T> describe_rows() {
  return {peak_of<T>,      factors_of<T>, scale_by_factors<T>, forward_row<T>,
          backward_row<T>, bounds_of<T>,  viterbi_row<T>};
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

template <class T>
CrfRows<T> crf_rows() {
  return PLAIT_FOR_TARGET(describe_rows<T>)();
}

template CrfRows<float> crf_rows();
template CrfRows<double> crf_rows();

}  // namespace plait::kernels
#endif
