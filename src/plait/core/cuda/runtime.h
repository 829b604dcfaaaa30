#pragma once

#include <cstddef>
#include <cstdint>

#include "plait/core/dtype.h"

namespace plait::cuda {

// C = op(A) op(B) for each of a batch, in the column-major terms of cuBLAS. No size is 0, and C has no gaps.
struct Gemm {
  struct Operand {
    const void* data;
    int64_t leading;  // the distance between columns, as stored
    int64_t stride;   // the distance between matrices
    bool transposed;
  };

  DType dtype;
  int64_t m, n, k, batches;
  Operand a, b;
  void* c;
  bool tf32;
};

// All that needs a GPU. It lives in a library of its own, so that only those who use it pay for loading it.
// Work runs in the order of the calls, and only `download` and `synchronize` wait for it.
class Runtime {
 public:
  // Raised with every change to this class.
  static constexpr int kInterface = 3;

  virtual ~Runtime() = default;

  // At least 1.
  virtual int count_cards() = 0;
  // Says once which card is plait's. It leaves the thread's card as it was.
  virtual void choose_card(int card) = 0;
  // CUDA keeps a current card for each thread, which any library may change. This makes it plait's, and
  // gives what `restore_card` needs to undo that.
  virtual void* select_card() noexcept = 0;
  virtual void restore_card(void* before) noexcept = 0;

  // The rest but `find_kernel` needs plait's card selected. This comes first, and throws if it cannot
  // compute.
  virtual void start() = 0;

  // Null if the device has no more.
  virtual void* allocate(int64_t bytes) = 0;
  virtual void release(void* memory) = 0;
  // The host's memory is free again on return.
  virtual void upload(void* device, const void* host, int64_t bytes) = 0;
  virtual void download(void* host, const void* device, int64_t bytes) = 0;
  virtual void synchronize() = 0;

  // The number of the kernel whose body has this type name and size, or -1.
  virtual int find_kernel(const char* name, size_t size) = 0;
  virtual void launch(int kernel, const void* body, int64_t count, int blocks, int threads) = 0;
  virtual void multiply(const Gemm& gemm) = 0;
};

}  // namespace plait::cuda

// The library's one entry point. It throws if there is no card, and gives null for another interface.
extern "C" [[gnu::visibility("default")]] plait::cuda::Runtime* plait_cuda_runtime(int interface_version);
