#include "plait/kernels/cpu/update_loops.h"

#include <algorithm>
#include <numeric>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/update_loops.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

// The rule and the places come by value, so that the compiler knows that no store changes them.
template <class T, class Rule>
void apply_rule(Rule rule, double average_decay, const T* gradient, Learning<T> to, int64_t count) {
  using M = VectorMath<T>;
  constexpr bool kHasSecond = !std::is_same_v<Rule, SGDRule>;
  for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> second = kHasSecond ? at.load(to.second_moment) : M::constant(0);
    const Learned<M> next =
        updated<M>(rule, {at.load(to.parameter), at.load(to.first_moment), second}, at.load(gradient));
    at.store(next.parameter, to.parameter);
    at.store(next.first_moment, to.first_moment);
    if (kHasSecond) at.store(next.second_moment, to.second_moment);
    if (to.average != nullptr)
      at.store(moving_average<M>(average_decay, at.load(to.average), next.parameter), to.average);
  });
}

template <class T>
void apply(const ElementUpdate& job, const T* gradient, const Learning<T>& to, int64_t count) {
  std::visit([&](const auto& rule) { apply_rule(rule, job.average_decay, gradient, to, count); }, job.rule);
}

// A whole tile of a product. Between its multiply-adds it fetches as many elements of `wanted` as it has
// itself, a line at a time, since asking for all at once would stall.
template <class T>
HWY_NOINLINE void tile_fetching(const Matrix<T>& a, const T* b, T* result, int64_t stride,
                                Learning<T> wanted) {
  constexpr int64_t kLine = 64 / sizeof(T);
  constexpr int64_t kStepsPerLine = 4;
  Vector<T> sums[kTileRows][kPanelVectors];
#pragma GCC unroll 32
  for (int64_t i = 0; i < kTileRows * kPanelVectors; ++i)
    sums[i / kPanelVectors][i % kPanelVectors] = hn::Zero(kTag<T>);
  const T* column = a.data;
  const T* end = a.data + a.columns;
  const int64_t a_stride = a.row_stride;
  const int64_t fetched = std::min(kTileRows * kPanelWidth<T>, a.columns / kStepsPerLine * kLine);
#pragma GCC unroll 1
  for (int64_t i = 0; i < fetched; i += kLine) {
    __builtin_prefetch(wanted.parameter + i);
    __builtin_prefetch(wanted.first_moment + i);
    if (wanted.second_moment != nullptr) __builtin_prefetch(wanted.second_moment + i);
    if (wanted.average != nullptr) __builtin_prefetch(wanted.average + i);
#pragma GCC unroll 4
    for (int64_t k = 0; k < kStepsPerLine; ++k, ++column, b += kPanelWidth<T>)
      add_outer_product(column, a_stride, b, 0, sums);
  }
#pragma GCC unroll 2
  for (; column < end; ++column, b += kPanelWidth<T>) add_outer_product(column, a_stride, b, 0, sums);
  store_tile(sums, result, stride);
}

// A few rows of the gradient at a time, whose parameters and moments arrive while they are worked out.
template <class T>
void apply_product(const ElementUpdate& job, const Matrix<T>& left, const PackedMatrix<T>& right,
                   const Learning<T>& to) {
  const int64_t stride = round_up(right.columns, kPanelWidth<T>);
  const Buffer<T> gradient(kTileRows * stride);
  for (int64_t top = 0; top < left.rows; top += kTileRows) {
    const Matrix<T> band = left.block(top, 0, std::min(kTileRows, left.rows - top), left.columns);
    const Learning<T> rows = to + top * right.columns;
    if (band.rows == kTileRows) {
      for (int64_t column = 0; column < right.columns; column += kPanelWidth<T>)
        tile_fetching(band, &right.panels[column * right.rows], &gradient[column], stride,
                      rows + column * kTileRows);
    } else {
      multiply(band, right, Destination<T>{gradient.data(), stride}, Sweep::left_to_right);
    }
    for (int64_t row = 0; row < band.rows; ++row)
      apply(job, &gradient[row * stride], rows + row * right.columns, right.columns);
  }
}

template <class T>
void decay_average(double decay, const Learning<T>& to, int64_t count) {
  for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    at.store(moving_average<VectorMath<T>>(decay, at.load(to.average), at.load(to.parameter)), to.average);
  });
}

// In float64, where no square of a float32 overflows. The compiler makes vectors of the separate sums.
template <class T>
double sum_of_squares(const T* values, int64_t count) {
  constexpr int64_t kSums = 32;
  double sums[kSums] = {};
  for (; count >= kSums; count -= kSums, values += kSums) {
    for (int64_t i = 0; i < kSums; ++i) sums[i] += double{values[i]} * double{values[i]};
  }
  for (int64_t i = 0; i < count; ++i) sums[i] += double{values[i]} * double{values[i]};
  return std::accumulate(sums, sums + kSums, 0.0);
}

template <class T>
UpdateLoops<T> describe_loops() {
  return {apply<T>, apply_product<T>, decay_average<T>, sum_of_squares<T>};
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

template <class T>
const UpdateLoops<T>& update_loops() {
  static const UpdateLoops<T> loops = PLAIT_FOR_TARGET(describe_loops<T>)();
  return loops;
}

template const UpdateLoops<float>& update_loops();
template const UpdateLoops<double>& update_loops();

}  // namespace plait::kernels
#endif
