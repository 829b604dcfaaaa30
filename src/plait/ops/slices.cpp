// Cutting tensors along an axis, and joining them.

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/strided.h"
#include "plait/ops/attribute.h"
#include "plait/ops/batching.h"
#include "plait/ops/elementwise.h"

namespace plait {
namespace {

// Evenly spaced positions along an axis.
struct Positions {
  int axis;
  int64_t start, step, count;

  Tensor view_of(const Tensor& x) const {
    const int64_t stride = x.strides()[axis];
    return x.view(x.shape().with(axis, count), x.strides().with(axis, stride * step), start * stride);
  }
  Positions within_lanes() const { return {axis + 1, start, step, count}; }
};

Tensor cut(const Tensor& x, const Positions& positions);

// Zeros, with the input at some positions: the gradient of a slice.
class Unslice final : public Operation {
 public:
  Unslice(const Positions& positions, int64_t extent) : positions_(positions), extent_(extent) {}

  std::string_view name() const override { return "unslice"; }
  Traits traits() const override { return {.makes_results = true}; }
  Specs infer(Inputs inputs) const override {
    return {inputs[0].spec().with(inputs[0].shape().with(positions_.axis, extent_))};
  }
  void run(Inputs inputs, Results results) const override {
    results[0] = zeros_like(results[0]);
    copy_values(inputs[0], positions_.view_of(results[0]));
  }
  Tensors gradient(const Backward& backward) const override {
    return {cut(backward.gradients[0], positions_)};
  }
  Tensors batch(const Lanes& lanes) const override {
    return {dispatch_one(Unslice(positions_.within_lanes(), extent_), {lanes.inputs[0]})};
  }

 private:
  Positions positions_;
  int64_t extent_;
};

class Slicing final : public Operation {
 public:
  explicit Slicing(const Positions& positions) : positions_(positions) {}

  std::string_view name() const override { return "slice"; }
  Attributes attributes() const override {
    return {attribute("axis", positions_.axis), attribute("start", positions_.start),
            attribute("step", positions_.step), attribute("count", positions_.count)};
  }
  Traits traits() const override { return {.makes_results = true}; }
  Specs infer(Inputs inputs) const override {
    return {inputs[0].spec().with(inputs[0].shape().with(positions_.axis, positions_.count))};
  }
  void run(Inputs inputs, Results results) const override { results[0] = positions_.view_of(inputs[0]); }
  Tensors gradient(const Backward& backward) const override {
    const auto& [axis, start, step, count] = positions_;
    const int64_t extent = backward.inputs[0].shape(axis);
    if (axis != 0 || count * 8 > extent)
      return {dispatch_one(Unslice(positions_, extent), {backward.gradients[0]})};
    // A loop over the rows of a tensor would otherwise cost the whole of it at each turn.
    backward.add(0, {Term::Form::rows, backward.gradients[0], arange(start, start + count * step, step)});
    return {};
  }
  Tensors batch(const Lanes& lanes) const override {
    return {cut(lanes.inputs[0], positions_.within_lanes())};
  }

 private:
  Positions positions_;
};

Tensor cut(const Tensor& x, const Positions& positions) { return dispatch_one(Slicing(positions), {x}); }

class Split final : public Operation {
 public:
  Split(std::vector<int64_t> sizes, int axis) : sizes_(std::move(sizes)), axis_(axis) {}

  std::string_view name() const override { return "split"; }
  Attributes attributes() const override {
    Attributes all = {attribute("axis", axis_)};
    for (const int64_t size : sizes_) all.push_back(attribute("size", size));
    return all;
  }
  Traits traits() const override { return {.makes_results = true}; }
  Specs infer(Inputs inputs) const override {
    const Shape& shape = inputs[0].shape();
    Specs specs;
    int64_t left = shape[axis_];
    for (const int64_t size : sizes_) {
      left = size < 0 || left < 0 ? -1 : left - size;
      specs.push_back(inputs[0].spec().with(shape.with(axis_, size)));
    }
    if (left != 0) fail("split: the sizes do not add up to axis {} of the shape {}", axis_, to_string(shape));
    return specs;
  }
  void run(Inputs inputs, Results results) const override {
    int64_t start = 0;
    for (Tensor& part : results) {
      part = inputs[0].view(part.shape(), inputs[0].strides(), start * inputs[0].strides()[axis_]);
      start += part.shape(axis_);
    }
  }
  Tensors gradient(const Backward& backward) const override {
    Tensors parts(backward.gradients.begin(), backward.gradients.end());
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i])
        parts[i] = broadcast_to(zeros({}, backward.inputs[0].dtype(), backward.inputs[0].device()),
                                backward.results[i].shape());
    }
    return {concatenate(parts, axis_)};
  }
  Tensors batch(const Lanes& lanes) const override { return split(lanes.inputs[0], sizes_, axis_ + 1); }

 private:
  std::vector<int64_t> sizes_;
  int axis_;
};

class Concatenate final : public Operation {
 public:
  explicit Concatenate(int axis) : axis_(axis) {}

  std::string_view name() const override { return "concatenate"; }
  Attributes attributes() const override { return {attribute("axis", axis_)}; }
  Specs infer(Inputs inputs) const override {
    const Shape& first = inputs[0].shape();
    int64_t total = 0;
    for (const Tensor& part : inputs) {
      require_device(name(), part, inputs[0].device());
      if (part.rank() != first.size() || part.shape().without(axis_) != first.without(axis_)) {
        fail("concatenate: the shapes {} and {} differ in more than axis {}", to_string(first),
             to_string(part.shape()), axis_);
      }
      total = element_count({total + part.shape(axis_)});
    }
    return {inputs[0].spec().with(first.with(axis_, total))};
  }
  void run(Inputs inputs, Results results) const override {
    const Tensor& whole = results[0];
    int64_t start = 0;
    for (const Tensor& part : inputs) {
      copy_values(part, whole.view(part.shape(), whole.strides(), start * whole.strides()[axis_]));
      start += part.shape(axis_);
    }
  }
  Tensors gradient(const Backward& backward) const override {
    std::vector<int64_t> sizes;
    for (const Tensor& part : backward.inputs) sizes.push_back(part.shape(axis_));
    return split(backward.gradients[0], sizes, axis_);
  }
  Tensors batch(const Lanes& lanes) const override { return {concatenate(all_with_lanes(lanes), axis_ + 1)}; }

 private:
  int axis_;
};

// An empty or broadcast tensor can have an axis of any extent, but each part takes memory.
void require_few_parts(std::string_view operation, int64_t parts) {
  constexpr int64_t kMaxParts = 1 << 22;
  if (parts > kMaxParts) fail("{}: expected at most {} parts, got {}", operation, kMaxParts, parts);
}

}  // namespace

Tensor slice(const Tensor& x, int axis, int64_t start, int64_t stop, int64_t step) {
  axis = resolve_axis("slice", axis, x.rank());
  if (step == 0) fail("slice: the step cannot be 0");
  const int64_t extent = x.shape(axis);
  if (step > 0 ? start < 0 || start > stop || stop > extent : stop < -1 || stop > start || start >= extent) {
    fail<IndexError>("slice: from {} to {} is out of range for axis {} of the shape {}", start, stop, axis,
                     to_string(x.shape()));
  }
  const int64_t count = range_length(start, stop, step);
  if (count == extent && step == 1) return x;
  return cut(x, {axis, count > 0 ? start : 0, count > 1 ? step : 1, count});
}

Tensor flip(const Tensor& x, int axis) {
  axis = resolve_axis("flip", axis, x.rank());
  return slice(x, axis, x.shape(axis) - 1, -1, -1);
}

Tensors split(const Tensor& x, const std::vector<int64_t>& sizes, int axis) {
  return dispatch(std::make_shared<Split>(sizes, resolve_axis("split", axis, x.rank())), {&x, 1});
}

Tensors split(const Tensor& x, int64_t parts, int axis) {
  const int64_t extent = x.shape()[resolve_axis("split", axis, x.rank())];
  if (parts <= 0 || extent % parts != 0) {
    fail("split: axis {} of the shape {} has no {} equal parts", axis, to_string(x.shape()), parts);
  }
  require_few_parts("split", parts);
  return split(x, std::vector<int64_t>(parts, extent / parts), axis);
}

Tensors unstack(const Tensor& x, int axis) {
  axis = resolve_axis("unstack", axis, x.rank());
  require_few_parts("unstack", x.shape(axis));
  Tensors parts = split(x, std::vector<int64_t>(x.shape(axis), 1), axis);
  for (Tensor& part : parts) part = squeeze(part, axis);
  return parts;
}

Tensor concatenate(const Tensors& parts, int axis) {
  if (parts.empty()) fail("concatenate: expected at least one tensor");
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) dtype = promote(dtype, part.dtype());
  Tensors converted;
  for (const Tensor& part : parts) converted.push_back(astype(part, dtype));
  return dispatch(std::make_shared<Concatenate>(resolve_axis("concatenate", axis, parts[0].rank())),
                  converted)[0];
}

Tensor stack(const Tensors& parts, int axis) {
  if (parts.empty()) fail("stack: expected at least one tensor");
  axis = resolve_axis("stack", axis, parts[0].rank() + 1);
  Tensors slices;
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape()) {
      fail("stack: the shapes {} and {} differ", to_string(parts[0].shape()), to_string(part.shape()));
    }
    slices.push_back(expand_dims(part, axis));
  }
  return concatenate(slices, axis);
}

}  // namespace plait
