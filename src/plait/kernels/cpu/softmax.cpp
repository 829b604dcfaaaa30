#include "plait/kernels/softmax.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/denormals.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/softmax.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

template <class T>
struct Scales {
  T peak;
  T total;
};

// `weights`, if not null, receives the terms of the total.
template <class T>
HWY_NOINLINE Scales<T> scales_of(const T* row, int64_t count, T* weights) {
  using M = VectorMath<T>;
  Vector<T> peaks = M::constant(-kInfinity<T>);
  for_each_vector<T>(
      count, [&](auto at) PLAIT_VECTOR_LAMBDA { peaks = hn::Max(peaks, at.load(row, -kInfinity<T>)); });
  const T peak = hn::ReduceMax(kTag<T>, peaks);
  Vector<T> totals = M::constant(0);
  for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> weight = M::exp_nonpositive(at.load(row, -kInfinity<T>) - M::constant(peak));
    totals += weight;
    if (weights != nullptr) at.store(weight, weights);
  });
  return {peak, hn::ReduceSum(kTag<T>, totals)};
}

template <class T>
void normalize(const T* row, int64_t count, T* result) {
  const Vector<T> inverse = hn::Set(kTag<T>, 1 / scales_of(row, count, result).total);
  for_each_vector<T>(count,
                     [&](auto at) PLAIT_VECTOR_LAMBDA { at.store(at.load(result) * inverse, result); });
}

template <class T>
void softmax_row(const T* row, int64_t count, bool logarithm, T* result) {
  if (!logarithm) return normalize(row, count, result);
  const Scales<T> scales = scales_of<T>(row, count, nullptr);
  const Vector<T> peak = hn::Set(kTag<T>, scales.peak);
  const Vector<T> shift = hn::Set(kTag<T>, std::log(scales.total));
  for_each_vector<T>(count,
                     [&](auto at) PLAIT_VECTOR_LAMBDA { at.store(at.load(row) - peak - shift, result); });
}

template <class T>
T candidate_row(T* row, int64_t count, const T* shifts, std::span<const int64_t> hits, T other) {
  for_each_vector<T>(count,
                     [&](auto at) PLAIT_VECTOR_LAMBDA { at.store(at.load(row) + at.load(shifts), row); });
  for (const int64_t hit : hits) {
    if (hit >= 0) row[hit] = -kInfinity<T>;
  }
  if (std::all_of(row, row + count, [](T logit) { return logit == -kInfinity<T>; })) {
    std::fill_n(row, count, T{0});
    return other;
  }
  const Scales<T> scales = scales_of<T>(row, count, row);
  const T peak = std::max(scales.peak, other);
  const T rescale = std::exp(scales.peak - peak);
  const T total = scales.total * rescale + std::exp(other - peak);
  const Vector<T> factor = hn::Set(kTag<T>, rescale / total);
  for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA { at.store(at.load(row) * factor, row); });
  return peak + std::log(total);
}

// The target is the row `soft`, or if that is null the class `target`.
template <class T>
T row_loss(const T* logits, int64_t count, int64_t target, const T* soft, T* saved) {
  using M = VectorMath<T>;
  const auto [peak, total] = scales_of<T>(logits, count, nullptr);
  saved[0] = peak;
  saved[1] = total;
  const T shift = std::log(total);
  if (soft == nullptr) return shift + (peak - logits[target]);
  const Vector<T> zero = M::constant(0);
  Vector<T> loss = zero;
  for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> surprise = M::constant(shift) + (M::constant(saved[0]) - at.load(logits));
    loss += M::select(at.load(soft) == zero, zero, at.load(soft) * surprise);
  });
  return hn::ReduceSum(kTag<T>, loss);
}

template <class T>
void row_gradient(const T* logits, int64_t count, int64_t target, const T* soft, const T* saved, T d_loss,
                  T* result) {
  using M = VectorMath<T>;
  Vector<T> masses = M::constant(0);
  if (soft != nullptr)
    for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA { masses += at.load(soft); });
  const T mass = soft != nullptr ? hn::ReduceSum(kTag<T>, masses) : 1;
  const Vector<T> peak = M::constant(saved[0]);
  const Vector<T> scale = M::constant(d_loss * mass / saved[1]);
  for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> share = M::exp_nonpositive(at.load(logits, -kInfinity<T>) - peak) * scale;
    at.store(soft != nullptr ? share - at.load(soft) * M::constant(d_loss) : share, result);
  });
  if (soft == nullptr) result[target] -= d_loss;
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {
namespace {

template <class Body>
void for_each_row(int64_t rows, int64_t width, const Body& body) {
  parallel_ranges(rows, rows_per_chunk(4 * width), [&](int64_t first, int64_t last) {
    const FlushDenormals flush;
    for (int64_t row = first; row < last; ++row) body(row);
  });
}

// Class ids or soft rows.
template <class T>
struct Targets {
  Targets(const Tensor& targets, int64_t row_width)
      : classes(is_floating(targets.dtype()) ? nullptr : targets.data<int64_t>()),
        rows(is_floating(targets.dtype()) ? targets.data<T>() : nullptr),
        width(row_width) {}

  int64_t id(int64_t row) const { return classes != nullptr ? classes[row] : 0; }
  const T* soft(int64_t row) const { return rows != nullptr ? rows + row * width : nullptr; }

  const int64_t* classes;
  const T* rows;
  int64_t width;
};

}  // namespace

void cpu::softmax(const Tensor& x, bool logarithm, const Tensor& result) {
  if (x.size() == 0) return;
  const int64_t width = x.shape(-1);
  visit_floating(x.dtype(), [&]<class T>() {
    const auto kernel = PLAIT_FOR_TARGET(softmax_row<T>);
    const T* input = x.data<T>();
    T* output = result.mutable_data<T>();
    for_each_row(x.size() / width, width,
                 [&](int64_t row) { kernel(input + row * width, width, logarithm, output + row * width); });
  });
}

void cpu::candidate_softmax(const Tensor& logits, const Tensor& shifts, const Tensor& hits,
                            const Tensor& others, const Tensor& totals) {
  const int64_t width = logits.shape(1);
  const int64_t per_row = hits.shape(1);
  visit_floating(logits.dtype(), [&]<class T>() {
    const auto one_row = PLAIT_FOR_TARGET(candidate_row<T>);
    T* rows = logits.mutable_data<T>();
    T* total = totals.mutable_data<T>();
    parallel_ranges(logits.shape(0), rows_per_chunk(width), [&](int64_t first, int64_t last) {
      const FlushDenormals flush;
      for (int64_t row = first; row < last; ++row) {
        total[row] = one_row(rows + row * width, width, shifts.data<T>(),
                             std::span(hits.data<int64_t>() + row * per_row, per_row), others.data<T>()[row]);
      }
    });
  });
}

void cpu::softmax_cross_entropy(const Tensor& logits, const Tensor& targets, const Tensor& losses,
                                const Tensor& scales) {
  const int64_t width = logits.shape(-1);
  visit_floating(logits.dtype(), [&]<class T>() {
    const auto kernel = PLAIT_FOR_TARGET(row_loss<T>);
    const Targets<T> truth(targets, width);
    const T* input = logits.data<T>();
    T* loss = losses.mutable_data<T>();
    T* saved = scales.mutable_data<T>();
    for_each_row(losses.size(), width, [&](int64_t row) {
      loss[row] = truth.id(row) < 0
                      ? 0
                      : kernel(input + row * width, width, truth.id(row), truth.soft(row), saved + 2 * row);
    });
  });
}

void cpu::softmax_cross_entropy_gradient(const Tensor& logits, const Tensor& targets, const Tensor& scales,
                                         const Tensor& d_losses, const Tensor& d_logits) {
  const int64_t width = logits.shape(-1);
  visit_floating(logits.dtype(), [&]<class T>() {
    const auto kernel = PLAIT_FOR_TARGET(row_gradient<T>);
    const Targets<T> truth(targets, width);
    const T* input = logits.data<T>();
    const T* saved = scales.data<T>();
    const T* d_loss = d_losses.data<T>();
    T* output = d_logits.mutable_data<T>();
    for_each_row(d_losses.size(), width, [&](int64_t row) {
      if (truth.id(row) < 0) return static_cast<void>(std::fill_n(output + row * width, width, T{0}));
      kernel(input + row * width, width, truth.id(row), truth.soft(row), saved + 2 * row, d_loss[row],
             output + row * width);
    });
  });
}

}  // namespace plait::kernels
#endif
