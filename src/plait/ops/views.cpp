#include "plait/ops/views.h"

#include <algorithm>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/core/strided.h"
#include "plait/ops/batching.h"
#include "plait/ops/reductions.h"

namespace plait {
namespace {

class View : public Operation {
 public:
  Traits traits() const override { return {.makes_results = true}; }
};

Shape without_units(const Shape& shape) {
  Shape kept;
  for (const int64_t extent : shape) {
    if (extent != 1) kept.push_back(extent);
  }
  return kept;
}

// The extents after the first.
Attributes row_shape(const Shape& shape) {
  Attributes extents;
  for (int axis = 1; axis < shape.size(); ++axis)
    extents.push_back({"extent", static_cast<double>(shape[axis])});
  return extents;
}

class Reshape final : public View {
 public:
  explicit Reshape(const Shape& shape) : shape_(shape) {}

  std::string_view name() const override { return "reshape"; }
  Attributes attributes() const override { return row_shape(shape_); }
  Specs infer(Inputs inputs) const override {
    if (element_count(shape_) != inputs[0].size()) {
      fail("reshape: the shape {} cannot become {}", to_string(inputs[0].shape()), to_string(shape_));
    }
    return {inputs[0].spec().with(shape_)};
  }
  void run(Inputs inputs, Results results) const override {
    const Tensor& x = inputs[0];
    const Shape shape = results[0].shape();
    Strides strides = contiguous_strides(shape);
    if (x.is_contiguous() || without_units(x.shape()) != without_units(shape)) {
      results[0] = x.compact(shape);
      return;
    }
    // Only unit axes come or go, which any layout allows.
    for (int axis = 0, source = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      while (x.shape()[source] == 1) ++source;
      strides[axis] = x.strides()[source++];
    }
    results[0] = x.view(shape, strides);
  }
  Tensors gradient(const Backward& backward) const override {
    return {reshape(backward.gradients[0], backward.inputs[0].shape())};
  }
  Tensors batch(const Lanes& lanes) const override {
    return {reshape(lanes.inputs[0], Shape{lanes.count} + shape_)};
  }

 private:
  Shape shape_;
};

class Transpose final : public View {
 public:
  explicit Transpose(const Axes& order) : order_(order) {}

  std::string_view name() const override { return "transpose"; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec().with(permuted(inputs[0].shape()))}; }
  void run(Inputs inputs, Results results) const override {
    results[0] = inputs[0].view(results[0].shape(), permuted(inputs[0].strides()));
  }
  Tensors gradient(const Backward& backward) const override {
    Axes inverse = order_;
    for (int axis = 0; axis < order_.size(); ++axis) inverse[static_cast<int>(order_[axis])] = axis;
    return {transpose(backward.gradients[0], inverse)};
  }
  Tensors batch(const Lanes& lanes) const override {
    Axes order{0};
    for (const int64_t axis : order_) order.push_back(axis + 1);
    return {transpose(lanes.inputs[0], order)};
  }

 private:
  Dims permuted(const Dims& dims) const {
    Dims result;
    for (const int64_t axis : order_) result.push_back(dims[static_cast<int>(axis)]);
    return result;
  }

  Axes order_;
};

class Broadcast final : public View {
 public:
  explicit Broadcast(const Shape& shape) : shape_(shape) {}

  std::string_view name() const override { return "broadcast_to"; }
  Attributes attributes() const override { return row_shape(shape_); }
  Specs infer(Inputs inputs) const override {
    if (broadcast_shapes(name(), inputs[0].shape(), shape_) != shape_) {
      fail("broadcast_to: the shape {} cannot become {}", to_string(inputs[0].shape()), to_string(shape_));
    }
    return {inputs[0].spec().with(shape_)};
  }
  void run(Inputs inputs, Results results) const override {
    const Shape shape = results[0].shape();
    results[0] = inputs[0].view(shape, broadcast_strides(inputs[0].shape(), inputs[0].strides(), shape));
  }
  Tensors gradient(const Backward& backward) const override {
    return {sum_to(backward.gradients[0], backward.inputs[0].shape())};
  }
  Tensors batch(const Lanes& lanes) const override {
    return {broadcast_to(with_lane_rank(lanes.inputs[0], shape_.size()), Shape{lanes.count} + shape_)};
  }

 private:
  Shape shape_;
};

class StopGradient final : public Operation {
 public:
  std::string_view name() const override { return "stop_gradient"; }
  Traits traits() const override { return {.makes_results = true, .constant = true}; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec()}; }
  void run(Inputs inputs, Results results) const override { results[0] = inputs[0]; }
  Tensors batch(const Lanes& lanes) const override { return {stop_gradient(lanes.inputs[0])}; }
};

class Copy final : public Operation {
 public:
  explicit Copy(Device device) : device_(device) {}

  std::string_view name() const override { return "copy"; }
  Traits traits() const override { return {.any_device = true}; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec().with(device_)}; }
  void run(Inputs inputs, Results results) const override { copy_values(inputs[0], results[0]); }
  Tensors gradient(const Backward& backward) const override {
    return {to_device(backward.gradients[0], backward.inputs[0].device())};
  }
  Tensors batch(const Lanes& lanes) const override { return {dispatch_one(*this, {lanes.inputs[0]})}; }

 private:
  Device device_;
};

}  // namespace

Tensor reshape(const Tensor& x, Shape shape) {
  if (int64_t* free = std::ranges::find(shape, -1); free != shape.end()) {
    const Shape asked = shape;
    *free = 1;
    const int64_t known = element_count(shape);
    if (known == 0 || x.size() % known != 0) {
      fail("reshape: the shape {} cannot become {}", to_string(x.shape()), to_string(asked));
    }
    *free = x.size() / known;
  }
  return shape == x.shape() ? x : dispatch_one(Reshape(shape), {x});
}

Tensor expand_dims(const Tensor& x, int axis) {
  return reshape(x, x.shape().inserting(resolve_axis("expand_dims", axis, x.rank() + 1), 1));
}

Tensor squeeze(const Tensor& x, int axis) {
  axis = resolve_axis("squeeze", axis, x.rank());
  if (x.shape(axis) != 1) fail("squeeze: axis {} of the shape {} is not 1", axis, to_string(x.shape()));
  return reshape(x, x.shape().without(axis));
}

Tensor transpose(const Tensor& x) {
  Axes order = all_axes(x.rank());
  std::ranges::reverse(order);
  return transpose(x, order);
}

Tensor transpose(const Tensor& x, const Axes& order) {
  if (order.size() != x.rank()) {
    fail("transpose: the order {} does not name each axis of the shape {}", to_string(order),
         to_string(x.shape()));
  }
  const Axes resolved = resolve_axes("transpose", order, x.rank());
  return std::ranges::is_sorted(resolved) ? x : dispatch_one(Transpose(resolved), {x});
}

Tensor matrix_transpose(const Tensor& x) {
  if (x.rank() < 2)
    fail("matrix_transpose: expected at least two axes, got the shape {}", to_string(x.shape()));
  return moveaxis(x, -1, -2);
}

Tensor moveaxis(const Tensor& x, int from, int to) {
  from = resolve_axis("moveaxis", from, x.rank());
  return transpose(x,
                   all_axes(x.rank()).without(from).inserting(resolve_axis("moveaxis", to, x.rank()), from));
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return shape == x.shape() ? x : dispatch_one(Broadcast(shape), {x});
}

Tensor stop_gradient(const Tensor& x) { return dispatch_one(StopGradient(), {x}); }

Tensor copy(const Tensor& x) { return dispatch_one(Copy(x.device()), {x}); }

Tensor to_device(const Tensor& x, Device device) {
  return x.device() == device ? x : dispatch_one(Copy(device), {x});
}

}  // namespace plait
