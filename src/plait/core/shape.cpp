#include "plait/core/shape.h"

#include "plait/core/format.h"

namespace plait {

void Dims::fail_rank() { fail("a tensor has at most {} axes", kMaxRank); }

Dims Dims::with(int axis, int64_t value) const {
  Dims result = *this;
  result[axis] = value;
  return result;
}

Dims Dims::inserting(int axis, int64_t value) const { return sub(0, axis) + Dims{value} + sub(axis, size_); }

Dims Dims::without(int axis) const { return sub(0, axis) + sub(axis + 1, size_); }

int64_t element_count(const Shape& shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  // Zero extents are left out of the limit, so that the strides of an empty tensor cannot overflow either.
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) fail("a shape cannot have a negative extent, got {}", to_string(shape));
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) || count > kMaxElements) {
      fail("the shape {} is too large", to_string(shape));
    }
  }
  return shape.contains(0) ? 0 : count;
}

Shape folded(const Shape& shape, int first, int last) {
  return {element_count(shape.sub(0, first)), element_count(shape.sub(first, last)),
          element_count(shape.sub(last, shape.size()))};
}

Strides contiguous_strides(const Shape& shape) {
  element_count(shape);  // throws where a stride could overflow
  Strides strides = shape;
  int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target) {
  Strides result = target;
  const int added = target.size() - shape.size();
  for (int axis = 0; axis < target.size(); ++axis) {
    result[axis] = axis < added || shape[axis - added] == 1 ? 0 : strides[axis - added];
  }
  return result;
}

Shape broadcast_shapes(std::string_view operation, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const int added = result.size() - shorter.size();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    int64_t& extent = result[axis + added];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail("{}: the shapes {} and {} do not broadcast", operation, to_string(a), to_string(b));
    }
  }
  return result;
}

int resolve_axis(std::string_view operation, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<IndexError>("{}: axis {} is out of range for a tensor with {} axes", operation, axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes resolve_axes(std::string_view operation, const Axes& axes, int rank) {
  Axes resolved;
  for (const int64_t axis : axes) {
    const int index = resolve_axis(operation, axis, rank);
    if (resolved.contains(index)) fail("{}: axis {} stands twice in {}", operation, index, to_string(axes));
    resolved.push_back(index);
  }
  return resolved;
}

int64_t range_length(int64_t start, int64_t stop, int64_t step) {
  const __int128_t distance = step > 0 ? __int128_t{stop} - start : __int128_t{start} - stop;
  if (distance <= 0) return 0;
  return static_cast<int64_t>(
      std::min<__int128_t>((distance - 1) / (step > 0 ? step : -__int128_t{step}) + 1, INT64_MAX));
}

Axes all_axes(int rank) {
  Axes axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

std::string to_string(const Dims& dims) {
  std::string text = "(";
  for (int axis = 0; axis < dims.size(); ++axis) text += formatted("{}{}", axis > 0 ? ", " : "", dims[axis]);
  return text + ")";
}

}  // namespace plait
