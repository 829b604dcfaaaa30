// All the code that only a GPU can run. Work goes to the legacy default stream, which is also PyTorch's, so
// tensors that the two share need no waiting.

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <array>
#include <cstring>
#include <mutex>
#include <optional>
#include <string>

#include "cuda/kernel_table.h"
#include "plait/core/cuda/runtime.h"
#include "plait/core/error.h"

namespace plait::cuda {
namespace {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that an error which the device survives is not reported again
  throw Error(std::string("cuda: cannot ") + action + ": " + cudaGetErrorString(status));
}

void check(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(std::string("cuBLAS: cannot ") + action + ": " + cublasGetStatusString(status));
}

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 2) run(const __grid_constant__ Body body, int64_t count) {
  if constexpr (Cooperative<Body>) {
    __shared__ typename Body::Shared shared;
    run_block(body, count, blockIdx.x, gridDim.x, Block{static_cast<int>(blockDim.x)}, shared);
  } else {
    run_thread(body, count, int64_t{blockIdx.x} * blockDim.x + threadIdx.x, int64_t{gridDim.x} * blockDim.x);
  }
}

struct OnDevice {
  template <class Body>
  static void launch(const void* body, int64_t count, int blocks, int threads) {
    void* arguments[] = {const_cast<void*>(body), &count};
    check(cudaLaunchKernel(run<Body>, dim3(blocks), dim3(threads), arguments), "start a kernel");
  }
};

// A copy from ordinary memory may wait for all earlier work. So uploads go through pinned pages, which are
// used in turn; a page is waited for only when the device has fallen a whole ring behind.
class UploadRing {
 public:
  UploadRing() {
    check(cudaMallocHost(&memory_, kPages * kPageBytes), "pin memory");
    for (cudaEvent_t& event : emptied_)
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event");
  }

  void upload(std::byte* device, const std::byte* host, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    for (int64_t done = 0; done < bytes; done += kPageBytes) {
      const int64_t size = std::min(bytes - done, kPageBytes);
      if (used_ + size > kPageBytes) turn_page();
      std::byte* staged = memory_ + page_ * kPageBytes + used_;
      std::memcpy(staged, host + done, size);
      check(cudaMemcpyAsync(device + done, staged, size, cudaMemcpyHostToDevice), "copy to the device");
      used_ += round_up(size, 64);
    }
  }

 private:
  static constexpr int kPages = 4;
  static constexpr int64_t kPageBytes = 2 << 20;

  void turn_page() {
    check(cudaEventRecord(emptied_[page_]), "record an event");
    page_ = (page_ + 1) % kPages;
    used_ = 0;
    check(cudaEventSynchronize(emptied_[page_]), "wait for a copy");
  }

  std::mutex mutex_;
  std::byte* memory_ = nullptr;
  std::array<cudaEvent_t, kPages> emptied_{};
  int page_ = 0;
  int64_t used_ = 0;
};

// The driver's notion of a thread's current card. Going back by cudaSetDevice would not do: for a thread that
// has no card yet it would start card 0, at the cost of some hundred megabytes there for each rank.
class Contexts {
 public:
  Contexts() {
    // CUDA's runtime has loaded it. Linking it would keep a machine without a driver from a clear message.
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver == nullptr) throw Error(std::string("cuda is not available: ") + dlerror());
    get_ = reinterpret_cast<decltype(get_)>(dlsym(driver, "cuCtxGetCurrent"));
    set_ = reinterpret_cast<decltype(set_)>(dlsym(driver, "cuCtxSetCurrent"));
  }

  // These fail only once the driver has shut down, at exit.
  CUcontext current() const {
    CUcontext context = nullptr;
    get_(&context);
    return context;
  }
  void make_current(CUcontext context) const { set_(context); }

 private:
  decltype(&cuCtxGetCurrent) get_;
  decltype(&cuCtxSetCurrent) set_;
};

class DeviceRuntime final : public Runtime {
 public:
  explicit DeviceRuntime(int cards) : cards_(cards) {}

  int count_cards() override { return cards_; }
  void choose_card(int card) override {
    const CUcontext before = contexts_.current();
    const cudaError_t status = cudaSetDevice(card);
    own_ = contexts_.current();
    contexts_.make_current(before);
    check(status, "select its card");
  }
  void* select_card() noexcept override {
    const CUcontext before = contexts_.current();
    if (before != own_) contexts_.make_current(own_);
    return before;
  }
  void restore_card(void* before) noexcept override {
    if (before != own_) contexts_.make_current(static_cast<CUcontext>(before));
  }

  void start() override {
    cudaFuncAttributes attributes{};
    if (cudaFuncGetAttributes(&attributes, run<Copy<uint8_t>>) == cudaErrorNoKernelImageForDevice)
      throw Error("cuda is not available: this build has no code for the card; set CMAKE_CUDA_ARCHITECTURES");
    ring_.emplace();
    check(cublasCreate(&blas_), "start");
  }

  void* allocate(int64_t bytes) override {
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status != cudaErrorMemoryAllocation) check(status, "allocate memory");
    cudaGetLastError();
    return status == cudaSuccess ? memory : nullptr;
  }
  // This waits for earlier work. It fails only if the device already has, or at exit.
  void release(void* memory) override { cudaFree(memory); }

  void upload(void* device, const void* host, int64_t bytes) override {
    ring_->upload(static_cast<std::byte*>(device), static_cast<const std::byte*>(host), bytes);
  }
  void download(void* host, const void* device, int64_t bytes) override {
    check(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost), "copy from the device");
  }
  void synchronize() override { check(cudaStreamSynchronize(nullptr), "finish its work"); }

  int find_kernel(const char* name, size_t size) override { return kernels_.find(name, size); }
  void launch(int kernel, const void* body, int64_t count, int blocks, int threads) override {
    kernels_.launch(kernel, body, count, blocks, threads);
  }

  // The factors 1 and 0 are read from the host, in the type that the product computes in. With a factor of 0,
  // C is not read.
  void multiply(const Gemm& gemm) override {
    static constexpr float kFloats[] = {1, 0};
    static constexpr double kDoubles[] = {1, 0};
    const bool wide = gemm.dtype == DType::float64;
    const void* one = wide ? static_cast<const void*>(&kDoubles[0]) : &kFloats[0];
    const void* zero = wide ? static_cast<const void*>(&kDoubles[1]) : &kFloats[1];
    const cudaDataType type = wide ? CUDA_R_64F : CUDA_R_32F;
    const cublasComputeType_t compute = wide        ? CUBLAS_COMPUTE_64F
                                        : gemm.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                    : CUBLAS_COMPUTE_32F;
    const auto form = [](const Gemm::Operand& x) { return x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
    const auto& [a, b] = std::tie(gemm.a, gemm.b);
    const std::lock_guard lock(blas_mutex_);
    check(cublasGemmStridedBatchedEx_64(blas_, form(a), form(b), gemm.m, gemm.n, gemm.k, one, a.data, type,
                                        a.leading, a.stride, b.data, type, b.leading, b.stride, zero, gemm.c,
                                        type, gemm.m, gemm.m * gemm.n, gemm.batches, compute,
                                        CUBLAS_GEMM_DEFAULT),
          "multiply");
  }

 private:
  int cards_;
  Contexts contexts_;
  CUcontext own_ = nullptr;
  KernelTable<OnDevice> kernels_;
  std::optional<UploadRing> ring_;
  std::mutex blas_mutex_;
  cublasHandle_t blas_ = nullptr;
};

int visible_cards() {
  int cards = 0;
  const cudaError_t status = cudaGetDeviceCount(&cards);
  if (status == cudaErrorInsufficientDriver) {
    throw Error("cuda is not available: there is no NVIDIA driver, or it is too old for CUDA " +
                std::to_string(CUDART_VERSION / 1000));
  }
  if (status != cudaSuccess) throw Error(std::string("cuda is not available: ") + cudaGetErrorString(status));
  return cards;
}

}  // namespace
}  // namespace plait::cuda

plait::cuda::Runtime* plait_cuda_runtime(int interface_version) {
  if (interface_version != plait::cuda::Runtime::kInterface) return nullptr;
  return new plait::cuda::DeviceRuntime(plait::cuda::visible_cards());
}
