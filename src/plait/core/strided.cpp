#include "plait/core/strided.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "plait/core/cuda/copy.h"
#include "plait/core/cuda/launch.h"
#include "plait/core/cuda/queue.h"
#include "plait/core/threads.h"

namespace plait {
namespace {

int64_t offset_of(int64_t position, const Shape& shape, const Strides& strides) {
  int64_t offset = 0;
  for (int axis = shape.size() - 1; axis > 0; --axis) {
    offset += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return offset + position * strides[0];
}

// memcpy of a fixed size is a plain move, and may copy a value of any type.
template <int64_t kSize>
void copy_run(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step, int64_t count) {
  if (from_step == 1 && to_step == 1) {
    std::memcpy(to, from, count * kSize);
  } else if (from_step == 0 && to_step == 1 && count >= 32) {
    // Doubling what is already there fills at memcpy's speed.
    for (int64_t i = 0; i < 16; ++i) std::memcpy(to + i * kSize, from, kSize);
    for (int64_t done = 16; done < count; done *= 2) {
      std::memcpy(to + done * kSize, to, std::min(done, count - done) * kSize);
    }
  } else {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * to_step * kSize, from + i * from_step * kSize, kSize);
  }
}

auto copy_run_for(int64_t element_size) {
  return element_size == 1 ? copy_run<1> : element_size == 4 ? copy_run<4> : copy_run<8>;
}

// Calls `visit(position, length)` for each piece of the range that lies within one innermost run.
template <class Visit>
void for_each_run(int64_t run_length, int64_t first, int64_t count, const Visit& visit) {
  int64_t length = run_length - first % run_length;
  for (int64_t done = 0; done < count; done += length, length = run_length) {
    visit(first + done, std::min(length, count - done));
  }
}

void copy_between_devices(const Tensor& source, const Tensor& destination) {
  const Tensor from = source.compact();
  const Tensor to = destination.is_contiguous() ? destination : Tensor::empty(destination.spec());
  const int64_t bytes = from.size() * size_of(from.dtype());
  if (to.device() == Device::cuda) {
    cuda::queue().upload(to.mutable_address(), from.bytes(), bytes);
  } else {
    cuda::queue().download(to.mutable_bytes(), from.address(), bytes);
  }
  if (!destination.is_contiguous()) copy_values(to, destination);
}

template <class Word>
void copy_on_cuda(const Tensor& source, const Tensor& destination, const Shape& shape,
                  std::span<const Strides> strides) {
  cuda::Copy<Word> body{reinterpret_cast<const Word*>(source.address()),
                        reinterpret_cast<Word*>(destination.mutable_address()), shape.size()};
  std::ranges::copy(shape, body.shape);
  std::ranges::copy(strides[0], body.from_strides);
  std::ranges::copy(strides[1], body.to_strides);
  cuda::launch(body, source.size());
}

}  // namespace

void merge_axes(Shape& shape, std::span<Strides> layouts) {
  int kept = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int64_t extent = shape[axis];
    if (extent == 1) continue;
    const bool joins = kept > 0 && std::ranges::all_of(layouts, [&](const Strides& strides) {
                         return strides[kept - 1] == strides[axis] * extent;
                       });
    if (!joins) ++kept;
    shape[kept - 1] = joins ? shape[kept - 1] * extent : extent;
    for (Strides& strides : layouts) strides[kept - 1] = strides[axis];
  }
  shape = kept > 0 ? shape.sub(0, kept) : Shape{1};
  for (Strides& strides : layouts) strides = kept > 0 ? strides.sub(0, kept) : Strides{1};
}

StridedReader::StridedReader(const Tensor& tensor, const Shape& shape)
    : base_(tensor.bytes()),
      element_size_(size_of(tensor.dtype())),
      shape_(shape),
      strides_(broadcast_strides(tensor.shape(), tensor.strides(), shape)) {
  merge_axes(shape_, {&strides_, 1});
}

void StridedReader::copy(int64_t first, int64_t count, void* destination) const {
  const auto copy = copy_run_for(element_size_);
  for_each_run(shape_.back(), first, count, [&](int64_t position, int64_t length) {
    copy(base_ + offset_of(position, shape_, strides_) * element_size_, strides_.back(),
         static_cast<std::byte*>(destination) + (position - first) * element_size_, 1, length);
  });
}

const void* StridedReader::read(int64_t first, int64_t count, void* scratch) const {
  if (strides_.back() == 1 && first % shape_.back() + count <= shape_.back()) {
    return base_ + offset_of(first, shape_, strides_) * element_size_;
  }
  copy(first, count, scratch);
  return scratch;
}

void copy_values(const Tensor& source, const Tensor& destination) {
  if (source.size() == 0) return;
  if (source.device() != destination.device()) return copy_between_devices(source, destination);
  Shape shape = source.shape();
  std::array strides{source.strides(), destination.strides()};
  merge_axes(shape, strides);
  const int64_t size = size_of(source.dtype());
  if (source.device() == Device::cuda) {
    const auto copy = size == 1   ? copy_on_cuda<uint8_t>
                      : size == 4 ? copy_on_cuda<uint32_t>
                                  : copy_on_cuda<uint64_t>;
    return copy(source, destination, shape, strides);
  }
  const Strides& from_strides = strides[0];
  const Strides& to_strides = strides[1];
  const auto copy = copy_run_for(size);
  const std::byte* from = source.bytes();
  std::byte* to = destination.mutable_bytes();
  parallel_ranges(source.size(), kElementsPerChunk, [&](int64_t first, int64_t last) {
    for_each_run(shape.back(), first, last - first, [&](int64_t position, int64_t length) {
      copy(from + offset_of(position, shape, from_strides) * size, from_strides.back(),
           to + offset_of(position, shape, to_strides) * size, to_strides.back(), length);
    });
  });
}

}  // namespace plait
