#include "plait/core/cuda/queue.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <utility>

#include "plait/core/cuda/copy.h"
#include "plait/core/cuda/launch.h"
#include "plait/core/format.h"
#include "plait/core/mpi/launch.h"
#include "plait/core/storage.h"

namespace plait::cuda {
namespace {

// Room for the indices of a step of about 10,000 tokens. A larger step takes a few copies.
constexpr int64_t kStagingBytes = 8 << 20;
constexpr int64_t kStagingAlignment = 64;

thread_local bool holds_work = false;
std::atomic<bool> has_queue = false;

class OnOwnCard {
 public:
  explicit OnOwnCard(Runtime& runtime) : runtime_(runtime), before_(runtime.select_card()) {}
  ~OnOwnCard() { runtime_.restore_card(before_); }
  OnOwnCard(const OnOwnCard&) = delete;
  OnOwnCard& operator=(const OnOwnCard&) = delete;

 private:
  Runtime& runtime_;
  void* before_;
};

Queue* load() {
  const char* chosen = std::getenv("PLAIT_CUDA_LIBRARY");
  const char* name = chosen != nullptr ? chosen : "libplait_cuda.so";
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "plait_cuda_runtime") : nullptr;
  if (entry == nullptr) {
    fail(
        "cuda is not available: {}. It needs a build of plait with -DPLAIT_CUDA=ON, and the CUDA toolkit's "
        "cuBLAS",
        dlerror());
  }
  Runtime* runtime = reinterpret_cast<decltype(&plait_cuda_runtime)>(entry)(Runtime::kInterface);
  if (runtime == nullptr) fail("cuda is not available: {} belongs to another build of plait", name);
  // The ranks of a host take its cards in turn.
  const std::optional<mpi::Launch> launch = mpi::find_launch();
  auto* loaded = new Queue(*runtime, launch ? launch->rank_on_host % runtime->count_cards() : 0);
  has_queue = true;
  return loaded;
}

}  // namespace

Queue::Queue(Runtime& runtime, int card) : runtime_(runtime), card_(card) {
  runtime.choose_card(card);
  const OnOwnCard selected(runtime);
  runtime.start();
}

void* Queue::allocate(int64_t bytes) {
  const auto attempt = [&] {
    const OnOwnCard selected(runtime_);
    return runtime_.allocate(bytes);
  };
  if (void* memory = attempt()) return memory;
  start_held_work();  // which may release some
  return attempt();
}

// Destructors call this, so it starts no work, which could throw.
void Queue::release(void* memory) {
  {
    const std::lock_guard lock(mutex_);
    if (!held_.empty()) return held_.push_back([this, memory] { runtime_.release(memory); });
  }
  const OnOwnCard selected(runtime_);
  runtime_.release(memory);
}

void Queue::upload(void* device, const void* host, int64_t bytes) {
  // Held work may still use the destination, so the values wait in the staging area for their turn.
  if (const std::shared_ptr<std::byte> staged = stage(host, bytes)) {
    const auto* from = reinterpret_cast<const uint8_t*>(staged.get());
    return cuda::launch(Copy<uint8_t>{from, static_cast<uint8_t*>(device), 1, {bytes}, {1}, {1}}, bytes);
  }
  start_held_work();
  const OnOwnCard selected(runtime_);
  ++uploads;
  runtime_.upload(device, host, bytes);
}

void Queue::download(void* host, const void* device, int64_t bytes) {
  start_held_work();
  const OnOwnCard selected(runtime_);
  ++waits;
  runtime_.download(host, device, bytes);
}

void Queue::synchronize() {
  start_held_work();
  const OnOwnCard selected(runtime_);
  runtime_.synchronize();
}

void Queue::launch(int kernel, const void* body, size_t size, int64_t count, int blocks, int threads) {
  const auto* first = static_cast<const std::byte*>(body);
  submit([this, kernel, kept = std::vector(first, first + size), count, blocks, threads] {
    runtime_.launch(kernel, kept.data(), count, blocks, threads);
  });
}

void Queue::multiply(const Gemm& gemm) {
  submit([this, gemm] { runtime_.multiply(gemm); });
}

Tensor Queue::upload_briefly(const Tensor& x) {
  const Tensor values = x.compact();
  const std::shared_ptr<std::byte> staged = stage(values.bytes(), x.size() * size_of(x.dtype()));
  if (staged == nullptr) return values.compact_on(Device::cuda);
  return {x.spec().with(Device::cuda), contiguous_strides(x.shape()),
          std::make_shared<Storage>(staged.get(), staged, /*writable=*/false)};
}

void Queue::start_held_work() {
  const std::lock_guard lock(mutex_);
  if (held_.empty() && unsent_.empty()) return;
  const OnOwnCard selected(runtime_);
  if (!unsent_.empty()) {
    ++uploads;
    runtime_.upload(staging_.get() + bytes_sent_, unsent_.data(), std::ssize(unsent_));
    bytes_sent_ += std::ssize(unsent_);
    unsent_.clear();
  }
  for (const auto& work : std::exchange(held_, {})) work();
  // All that reads the area has started, so later copies may overwrite it.
  if (staging_.use_count() == 1) bytes_sent_ = 0;
}

void Queue::submit(std::function<void()> work) {
  {
    const std::lock_guard lock(mutex_);
    held_.push_back(std::move(work));
  }
  if (!holds_work) start_held_work();
}

std::shared_ptr<std::byte> Queue::stage(const void* host, int64_t bytes) {
  if (!holds_work) return nullptr;
  const std::lock_guard lock(mutex_);
  if (staging_.get() == nullptr) {
    const OnOwnCard selected(runtime_);
    staging_.reset(static_cast<std::byte*>(runtime_.allocate(kStagingBytes)), [](std::byte* /*kept*/) {});
  }
  const int64_t place = bytes_sent_ + std::ssize(unsent_);
  if (staging_.get() == nullptr || place + bytes > kStagingBytes) return nullptr;
  const auto* first = static_cast<const std::byte*>(host);
  unsent_.insert(unsent_.end(), first, first + bytes);
  unsent_.resize(round_up(std::ssize(unsent_), kStagingAlignment));
  return {staging_, staging_.get() + place};
}

Queue& queue() {
  // Never destroyed: tensors in static variables may be released after it would be.
  static Queue* const loaded = load();
  return *loaded;
}

JoinedUploads::JoinedUploads() : outer_(std::exchange(holds_work, true)) {}

JoinedUploads::~JoinedUploads() { holds_work = outer_; }

void JoinedUploads::start() const {
  if (has_queue) queue().start_held_work();
}

}  // namespace plait::cuda
