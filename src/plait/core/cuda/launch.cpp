#include "plait/core/cuda/launch.h"

#include <atomic>

#include "plait/core/cuda/queue.h"
#include "plait/core/format.h"

namespace plait::cuda {
namespace {

// Enough to fill any card many times over. Blocks loop over what is left.
constexpr int64_t kMaxBlocks = 1 << 16;

std::atomic<int> forced_blocks = 0;
std::atomic<int> forced_threads = 0;

void require_on_device(const Tensor& x, DType dtype) {
  if (x.device() != Device::cuda || x.dtype() != dtype) {
    fail("expected {} values on cuda, got {} on {}", to_string(dtype), to_string(x.dtype()),
         to_string(x.device()));
  }
}

}  // namespace

int find_kernel(const std::type_info& type, size_t size) {
  const int kernel = queue().find_kernel(type.name(), size);
  if (kernel < 0)
    fail("the CUDA library lacks the kernel {}: it belongs to another build, or bodies.h omits it",
         type.name());
  return kernel;
}

void launch_kernel(int kernel, const void* body, size_t size, int64_t count, int64_t blocks, int threads) {
  if (forced_blocks > 0) return queue().launch(kernel, body, size, count, forced_blocks, forced_threads);
  queue().launch(kernel, body, size, count, static_cast<int>(std::min(blocks, kMaxBlocks)), threads);
}

void force_launch_size(int blocks, int threads) {
  forced_threads = threads;
  forced_blocks = blocks;
}

const void* address_of(const Tensor& x, DType dtype) {
  if (!x) return nullptr;
  require_on_device(x, dtype);
  return x.address();
}

void* mutable_address_of(const Tensor& x, DType dtype) {
  if (!x) return nullptr;
  require_on_device(x, dtype);
  return x.mutable_address();
}

}  // namespace plait::cuda
