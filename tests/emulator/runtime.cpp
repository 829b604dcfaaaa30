// Stands in for the CUDA library, and runs the same bodies on the host, so that machines without a GPU test
// all but src/cuda/runtime.cu. Memory starts as NaN and has guards, and products check what cuBLAS would.
// There are two cards, and every thread starts on neither, as if another library had chosen a third.

#include "plait/core/cuda/runtime.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>

#include "cuda/kernel_table.h"
#include "plait/core/error.h"

namespace plait::cuda {
namespace {

constexpr int kGarbage = 0xFF;

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "emulator: %s\n", otherwise);
  std::abort();
}

char foreign_card;
thread_local void* current_card = &foreign_card;

struct OnHost {
  template <class Body>
  static void launch(const void* bytes, int64_t count, int blocks, int threads) {
    if (blocks < 1 || threads < 1 || threads > kBlockThreads) throw Error("emulator: no such launch size");
    const Body& body = *static_cast<const Body*>(bytes);
    // Last first, so that work which relies on the order shows.
    if constexpr (Cooperative<Body>) {
      const auto shared = std::make_unique<typename Body::Shared>();
      for (int64_t block = std::min<int64_t>(blocks, count) - 1; block >= 0; --block) {
        std::memset(static_cast<void*>(shared.get()), kGarbage, sizeof *shared);
        run_block(body, count, block, blocks, Block{threads}, *shared);
      }
    } else {
      const int64_t all = int64_t{blocks} * threads;
      for (int64_t thread = std::min(all, count) - 1; thread >= 0; --thread)
        run_thread(body, count, thread, all);
    }
  }
};

template <class T>
void multiply_columns(const Gemm& gemm) {
  const auto element = [](const Gemm::Operand& x, int64_t batch, int64_t row, int64_t column) {
    return static_cast<const T*>(
        x.data)[batch * x.stride + (x.transposed ? row * x.leading + column : column * x.leading + row)];
  };
  auto* result = static_cast<T*>(gemm.c);
  for (int64_t batch = 0; batch < gemm.batches; ++batch) {
    for (int64_t j = 0; j < gemm.n; ++j, result += gemm.m) {
      std::fill_n(result, gemm.m, T{0});
      for (int64_t k = 0; k < gemm.k; ++k) {
        const T factor = element(gemm.b, batch, k, j);
        for (int64_t i = 0; i < gemm.m; ++i) result[i] += element(gemm.a, batch, i, k) * factor;
      }
    }
  }
}

class Emulator final : public Runtime {
 public:
  int count_cards() override { return kCards; }
  void choose_card(int card) override { require(card >= 0 && card < kCards, "there is no such card"); }
  void* select_card() noexcept override {
    require(current_card == &foreign_card, "an earlier call did not restore the thread's card");
    return std::exchange(current_card, this);
  }
  void restore_card(void* before) noexcept override { current_card = before; }
  void start() override { require_own_card(); }

  // The guard before a block holds its size.
  void* allocate(int64_t bytes) override {
    require_own_card();
    if (bytes > kCapacity) return nullptr;
    auto* memory =
        static_cast<std::byte*>(std::memset(std::malloc(bytes + 2 * kGuard), kGarbage, bytes + 2 * kGuard));
    std::memcpy(memory, &bytes, sizeof bytes);
    return memory + kGuard;
  }
  void release(void* block) override {
    require_own_card();
    std::byte* memory = static_cast<std::byte*>(block) - kGuard;
    int64_t bytes = 0;
    std::memcpy(&bytes, memory, sizeof bytes);
    const auto untouched = [](const std::byte* first, int64_t count) {
      return std::count(first, first + count, std::byte{kGarbage}) == count;
    };
    require(
        untouched(memory + sizeof bytes, kGuard - sizeof bytes) && untouched(memory + kGuard + bytes, kGuard),
        "a kernel wrote outside its memory");
    std::free(memory);
  }

  void upload(void* device, const void* host, int64_t bytes) override {
    require_own_card();
    std::memcpy(device, host, bytes);
  }
  void download(void* host, const void* device, int64_t bytes) override {
    require_own_card();
    std::memcpy(host, device, bytes);
  }
  void synchronize() override { require_own_card(); }

  int find_kernel(const char* name, size_t size) override { return kernels_.find(name, size); }
  void launch(int kernel, const void* body, int64_t count, int blocks, int threads) override {
    require_own_card();
    kernels_.launch(kernel, body, count, blocks, threads);
  }

  void multiply(const Gemm& gemm) override {
    require_own_card();
    if (std::min({gemm.m, gemm.n, gemm.k, gemm.batches}) < 1 ||
        gemm.a.leading < (gemm.a.transposed ? gemm.k : gemm.m) ||
        gemm.b.leading < (gemm.b.transposed ? gemm.n : gemm.k) || gemm.a.stride < 0 || gemm.b.stride < 0) {
      throw Error("emulator: cuBLAS would refuse this product");
    }
    visit_floating(gemm.dtype, [&]<class T>() { multiply_columns<T>(gemm); });
  }

 private:
  void require_own_card() const { require(current_card == this, "a call went to another library's card"); }

  static constexpr int kCards = 2;
  static constexpr int64_t kGuard = 256;
  static constexpr int64_t kCapacity = int64_t{4} << 30;

  KernelTable<OnHost> kernels_;
};

}  // namespace
}  // namespace plait::cuda

plait::cuda::Runtime* plait_cuda_runtime(int interface_version) {
  return interface_version == plait::cuda::Runtime::kInterface ? new plait::cuda::Emulator : nullptr;
}
