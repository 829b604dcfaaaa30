#include "plait/ops/segments.h"

#include <algorithm>

#include "plait/core/level.h"
#include "plait/core/operation.h"
#include "plait/core/strided.h"
#include "plait/kernels/cpu/segment_max.h"
#include "plait/kernels/reduce.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// From values and offsets, to each sequence's sum or to the rows of its maxima.
class SegmentReduction final : public Operation {
 public:
  explicit SegmentReduction(bool sums) : sums_(sums) {}

  std::string_view name() const override { return sums_ ? "segment_sum" : "segment_argmax"; }
  Specs infer(Inputs inputs) const override {
    const TensorSpec spec = inputs[0].spec().with(inputs[0].shape().with(0, inputs[1].size() - 1));
    return {sums_ ? spec : spec.with(DType::int64)};
  }
  void run(Inputs inputs, Results results) const override {
    const Tensor& x = inputs[0];
    (sums_ ? kernels::segment_sum : kernels::segment_argmax)(
        x.compact({x.shape(0), element_count(x.shape().without(0))}), Layout::from_offsets(inputs[1]),
        results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    return {
        repeat_rows(backward.gradients[0], Layout::unread(backward.inputs[1], backward.inputs[0].shape(0)))
            .values()};
  }
  Tensors batch(const Lanes& lanes) const override {
    return {moveaxis(dispatch_one(*this, {moveaxis(lanes.inputs[0], 0, 1), lanes.inputs[1]}), 1, 0)};
  }

 private:
  bool sums_;
};

Tensor gather_maxima(const Tensor& values, const Tensor& offsets) {
  const Tensor numbers = astype(values, std::max(values.dtype(), DType::int32));
  return gather_unchecked(values, dispatch_one(SegmentReduction(false), {numbers, offsets}), 0);
}

// The maxima alone, for a call that no gradient will ask where they were.
class SegmentMax final : public Operation {
 public:
  std::string_view name() const override { return "segment_max"; }
  Specs infer(Inputs inputs) const override {
    return {inputs[0].spec().with(inputs[0].shape().with(0, inputs[1].size() - 1))};
  }
  void run(Inputs inputs, Results results) const override {
    const Tensor& x = inputs[0];
    if (x.device() != Device::cpu || !is_floating(x.dtype()))
      return copy_values(gather_maxima(x, inputs[1]), results[0]);
    kernels::segment_max(x.compact(), Layout::from_offsets(inputs[1]), results[0]);
  }
};

}  // namespace

Tensor segment_sum(const Ragged& x) {
  const Tensor& values = x.values();
  return dispatch_one(
      SegmentReduction(true),
      {is_floating(values.dtype()) ? values : astype(values, DType::int64), x.layout().offsets()});
}

Tensor segment_mean(const Ragged& x) {
  const Tensor sums = segment_sum(x);
  Shape column{sums.shape(0)};
  while (column.size() < sums.rank()) column.push_back(1);
  return sums /
         to_device(astype(reshape(maximum(lengths(x.layout()), 1), column), sums.dtype()), sums.device());
}

Tensor segment_max(const Ragged& x) {
  if (Level::rules_needed()) return gather_maxima(x.values(), x.layout().offsets());
  return dispatch_one(SegmentMax(), {x.values(), x.layout().offsets()});
}

Ragged segment_softmax(const Ragged& x) {
  const auto each_row = [&](const Tensor& rows) { return repeat_rows(rows, x.layout()).values(); };
  const Tensor weights = exp(x.values() - each_row(segment_max(x.with(stop_gradient(x.values())))));
  return x.with(weights / each_row(segment_sum(x.with(weights))));
}

}  // namespace plait
