#include "plait/ops/reductions.h"

#include <algorithm>
#include <cmath>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/kernels/reduce.h"
#include "plait/ops/attribute.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

using kernels::Extreme;
using kernels::Reducer;

// Results keep the reduced axes, with the extent 1.
class AxisReduction : public Operation {
 public:
  AxisReduction(std::string_view name, const Axes& axes) : name_(name), axes_(axes) {}

  std::string_view name() const override { return name_; }
  Attributes attributes() const override {
    Attributes all;
    for (const int64_t axis : axes_) all.push_back(attribute("axis", axis));
    return all;
  }

 protected:
  const Axes& axes() const { return axes_; }

  // The batching rule of each subclass.
  template <class Self>
  static Tensors within_lanes(Self self, const Lanes& lanes) {
    for (int64_t& axis : self.axes_) ++axis;
    return {dispatch_one(std::move(self), {lanes.inputs[0]})};
  }

  TensorSpec reduced(const Tensor& x) const {
    TensorSpec spec = x.spec();
    for (const int64_t axis : axes_) spec.shape[static_cast<int>(axis)] = 1;
    return spec;
  }

  void require_elements(const Tensor& x) const {
    for (const int64_t axis : axes_) {
      if (x.shape(static_cast<int>(axis)) == 0) {
        fail("{}: axis {} of the shape {} is empty", name(), axis, to_string(x.shape()));
      }
    }
  }

  // As (outer, reduced, inner) in C order, which copies only if the layout or scattered axes force it.
  Tensor folded(const Tensor& x) const {
    const int64_t last = axes_.empty() ? 0 : axes_.back();
    const auto group_of = [&](int axis) { return axes_.contains(axis) ? 1 : axis < last ? 0 : 2; };
    Shape shape;
    Strides strides;
    Shape groups{1, 1, 1};
    for (int group = 0; group < groups.size(); ++group) {
      for (int axis = 0; axis < x.rank(); ++axis) {
        if (group_of(axis) != group) continue;
        shape.push_back(x.shape()[axis]);
        strides.push_back(x.strides()[axis]);
        groups[group] *= x.shape()[axis];
      }
    }
    return x.view(shape, strides).compact(groups);
  }

 private:
  std::string_view name_;
  Axes axes_;
};

class Sum final : public AxisReduction {
 public:
  using AxisReduction::AxisReduction;

  Specs infer(Inputs inputs) const override { return {reduced(inputs[0])}; }
  void run(Inputs inputs, Results results) const override {
    kernels::reduce(Reducer::sum, folded(inputs[0]), results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    return {broadcast_to(backward.gradients[0], backward.inputs[0].shape())};
  }
  Tensors batch(const Lanes& lanes) const override { return within_lanes(*this, lanes); }
};

class ExtremeValue final : public AxisReduction {
 public:
  ExtremeValue(std::string_view name, const Axes& axes, Reducer reducer)
      : AxisReduction(name, axes), reducer_(reducer) {}

  Traits traits() const override { return {.keeps_inputs = true, .keeps_results = true}; }
  Specs infer(Inputs inputs) const override {
    require_elements(inputs[0]);
    return {reduced(inputs[0])};
  }
  void run(Inputs inputs, Results results) const override {
    kernels::reduce(reducer_, folded(inputs[0]), results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    const Tensor chosen = astype(equal(backward.inputs[0], backward.results[0]), backward.inputs[0].dtype());
    return {chosen * (backward.gradients[0] / sum(chosen, axes(), true))};
  }
  Tensors batch(const Lanes& lanes) const override { return within_lanes(*this, lanes); }

 private:
  Reducer reducer_;
};

class ExtremePosition final : public AxisReduction {
 public:
  ExtremePosition(std::string_view name, const Axes& axes, Extreme extreme)
      : AxisReduction(name, axes), extreme_(extreme) {}

  Specs infer(Inputs inputs) const override {
    require_elements(inputs[0]);
    return {reduced(inputs[0]).with(DType::int64)};
  }
  void run(Inputs inputs, Results results) const override {
    kernels::find_extremes(extreme_, folded(inputs[0]), results[0]);
    if (extreme_.skips_nan && results[0].size() > 0 && min(results[0]).item() < 0) {
      fail("{}: a slice of the shape {} along the axes {} is all NaN", name(), to_string(inputs[0].shape()),
           to_string(axes()));
    }
  }
  Tensors batch(const Lanes& lanes) const override { return within_lanes(*this, lanes); }

 private:
  Extreme extreme_;
};

class Cumsum final : public Operation {
 public:
  Cumsum(int axis, bool reverse) : axis_(axis), reverse_(reverse) {}

  std::string_view name() const override { return "cumsum"; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec()}; }
  void run(Inputs inputs, Results results) const override {
    kernels::cumsum(inputs[0].compact(folded(inputs[0].shape(), axis_, axis_ + 1)), reverse_, results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    return {cumsum(backward.gradients[0], axis_, !reverse_)};
  }
  Tensors batch(const Lanes& lanes) const override { return {cumsum(lanes.inputs[0], axis_ + 1, reverse_)}; }

 private:
  int axis_;
  bool reverse_;
};

Tensor drop_axes(const Tensor& x, const Axes& axes) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!axes.contains(axis)) shape.push_back(x.shape()[axis]);
  }
  return reshape(x, shape);
}

// There are no kernels for bools.
template <class Op, class... Options>
Tensor reduce(std::string_view name, const Tensor& x, const ReducedAxes& wanted, bool keepdims,
              Options... options) {
  const Axes axes = wanted.resolve(name, x.rank());
  const Tensor result =
      dispatch_one(Op(name, axes, options...), {astype(x, std::max(x.dtype(), DType::int32))});
  return keepdims ? result : drop_axes(result, axes);
}

int64_t count_along(const Tensor& x, const Axes& axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= x.shape(static_cast<int>(axis));
  return count;
}

Tensor widened(const Tensor& x, DType dtype) { return is_floating(x.dtype()) ? x : astype(x, dtype); }

}  // namespace

Axes ReducedAxes::resolve(std::string_view operation, int rank) const {
  Axes axes = axes_ ? resolve_axes(operation, *axes_, rank) : all_axes(rank);
  std::ranges::sort(axes);
  return axes;
}

Tensor sum(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  return reduce<Sum>("sum", widened(x, DType::int64), axes, keepdims);
}

Tensor mean(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  const Axes along = axes.resolve("mean", x.rank());
  return sum(widened(x, DType::float64), along, keepdims) / count_along(x, along);
}

Tensor var(const Tensor& x, const ReducedAxes& axes, bool keepdims, int64_t ddof) {
  const Axes along = axes.resolve("var", x.rank());
  const double divisor =
      std::max(static_cast<double>(count_along(x, along)) - static_cast<double>(ddof), 0.0);
  return sum(square(x - mean(x, along, true)), along, keepdims) / divisor;
}

Tensor logsumexp(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  const Axes along = axes.resolve("logsumexp", x.rank());
  if (x.size() == 0) return log(sum(exp(x), along, keepdims));
  const Tensor peak = max(stop_gradient(widened(x, DType::float64)), along, true);
  const Tensor shift = where(isfinite(peak), peak, 0);
  const Tensor result = log(sum(exp(x - shift), along, true)) + shift;
  return keepdims ? result : drop_axes(result, along);
}

Tensor any(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  return greater(sum(astype(x, DType::boolean), axes.resolve("any", x.rank()), keepdims), 0);
}

Tensor all(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  return equal(sum(logical_not(x), axes.resolve("all", x.rank()), keepdims), 0);
}

Tensor max(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  return astype(reduce<ExtremeValue>("max", x, axes, keepdims, Reducer::max), x.dtype());
}

Tensor min(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  return astype(reduce<ExtremeValue>("min", x, axes, keepdims, Reducer::min), x.dtype());
}

Tensor argmax(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  return reduce<ExtremePosition>("argmax", x, axes, keepdims, Extreme{Extreme::Of::largest});
}

Tensor argmin(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  return reduce<ExtremePosition>("argmin", x, axes, keepdims, Extreme{Extreme::Of::smallest});
}

Tensor iamax(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  if (is_floating(x.dtype()))
    return reduce<ExtremePosition>("iamax", x, axes, keepdims, Extreme{Extreme::Of::magnitude});
  // The lowest integer has no positive counterpart, but every magnitude has a negative one.
  return reduce<ExtremePosition>("iamax", -abs(astype(x, DType::int64)), axes, keepdims,
                                 Extreme{Extreme::Of::smallest});
}

Tensor nanargmax(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  return reduce<ExtremePosition>("nanargmax", x, axes, keepdims, Extreme{Extreme::Of::largest, true});
}

Tensor nanargmin(const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  return reduce<ExtremePosition>("nanargmin", x, axes, keepdims, Extreme{Extreme::Of::smallest, true});
}

Tensor cumsum(const Tensor& x, int axis, bool reverse) {
  return dispatch_one(Cumsum(resolve_axis("cumsum", axis, x.rank()), reverse), {widened(x, DType::int64)});
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  if (broadcast_shapes("sum_to", shape, x.shape()) != x.shape()) {
    fail("sum_to: the shape {} does not broadcast to {}", to_string(shape), to_string(x.shape()));
  }
  const int added = x.rank() - shape.size();
  Axes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < added || shape[axis - added] != x.shape()[axis]) axes.push_back(axis);
  }
  return reshape(sum(x, axes, true), shape);
}

}  // namespace plait
