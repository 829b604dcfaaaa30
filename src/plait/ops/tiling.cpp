#include "plait/ops/tiling.h"

#include <algorithm>

#include "plait/core/format.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

void require_count(std::string_view operation, int64_t count) {
  if (count < 0) fail("{}: expected counts of at least 0, got {}", operation, count);
}

// Lengthens `axis` by `count` copies of each block, which is all the axes from `first` on.
Tensor with_copies(const Tensor& x, int axis, int first, int64_t count) {
  if (count == 1) return x;
  const Shape blocks = folded(x.shape(), first, first);
  return reshape(broadcast_to(reshape(x, blocks), blocks.with(1, count)),
                 x.shape().with(axis, element_count({x.shape(axis), count})));
}

// The positions inside an axis whose values stand at some `places` outside it.
Tensor sources_of(const Tensor& places, int64_t extent, PadMode mode) {
  if (mode == PadMode::edge || extent == 1) return clip(places, 0, extent - 1);
  if (mode == PadMode::wrap) return remainder(places, extent);
  const int64_t period = mode == PadMode::reflect ? 2 * extent - 2 : 2 * extent;
  const Tensor phases = remainder(places, period);
  return minimum(phases, (mode == PadMode::reflect ? period : period - 1) - phases);
}

Tensor pad_axis(const Tensor& x, int axis, const Margins& margins, PadMode mode, const Scalar& value) {
  require_count("pad", margins.before);
  require_count("pad", margins.after);
  if (margins.before == 0 && margins.after == 0) return x;
  const int64_t extent = x.shape(axis);
  if (extent == 0 && mode != PadMode::constant)
    fail("pad: axis {} of the shape {} is empty, so only a constant can pad it", axis, to_string(x.shape()));
  const auto margin = [&](int64_t start, int64_t width) {
    const Shape shape = x.shape().with(axis, width);
    if (mode == PadMode::constant || element_count(shape) == 0)
      return broadcast_to(full({}, value, x.dtype(), x.device()), shape);
    return take(x, sources_of(arange(width) + start, extent, mode), axis);
  };
  return concatenate({margin(-margins.before, margins.before), x, margin(extent, margins.after)}, axis);
}

}  // namespace

Tensor tile(const Tensor& x, const Dims& counts) {
  Shape shape = x.shape();
  while (shape.size() < counts.size()) shape = shape.inserting(0, 1);
  Tensor tiled = reshape(x, shape);
  // From the last axis to the first, so that the largest copy moves the longest blocks.
  for (int back = 1; back <= counts.size(); ++back) {
    const int64_t count = counts[counts.size() - back];
    require_count("tile", count);
    tiled = with_copies(tiled, shape.size() - back, shape.size() - back, count);
  }
  return tiled;
}

Tensor repeat(const Tensor& x, int64_t count, int axis) {
  axis = resolve_axis("repeat", axis, x.rank());
  require_count("repeat", count);
  return with_copies(x, axis, axis + 1, count);
}

Tensor repeat(const Tensor& x, const std::vector<int64_t>& counts, int axis) {
  axis = resolve_axis("repeat", axis, x.rank());
  if (std::ssize(counts) != x.shape(axis)) {
    fail("repeat: expected a count for each position along axis {} of the shape {}, got {}", axis,
         to_string(x.shape()), counts.size());
  }
  int64_t total = 0;
  for (const int64_t count : counts) {
    require_count("repeat", count);
    total = element_count({total + element_count({count})});  // throws before it can overflow
  }
  const Tensor sources = Tensor::empty({{total}, DType::int64});
  auto* next = sources.mutable_data<int64_t>();
  for (int64_t position = 0; position < std::ssize(counts); ++position)
    next = std::fill_n(next, counts[position], position);
  return take(x, sources, axis);
}

Tensor pad(const Tensor& x, const std::vector<Margins>& margins, PadMode mode, Scalar value) {
  if (std::ssize(margins) != x.rank())
    fail("pad: expected margins for each axis of the shape {}, got {}", to_string(x.shape()), margins.size());
  Tensor padded = x;
  for (int axis = 0; axis < x.rank(); ++axis) padded = pad_axis(padded, axis, margins[axis], mode, value);
  return padded;
}

}  // namespace plait
