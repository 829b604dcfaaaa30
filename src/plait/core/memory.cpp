#include "plait/core/memory.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "plait/core/cuda/queue.h"
#include "plait/core/format.h"
#include "plait/core/huge_pages.h"
#include "plait/core/shape.h"

namespace plait {
namespace {

constexpr int64_t kAlignment = 64;
// Each doubling has four sizes, so ragged minibatches of similar size share blocks and waste under a quarter.
constexpr int kStepsPerDoubling = 4;
constexpr int kSizeClasses = 56 * kStepsPerDoubling;
constexpr int64_t kAlwaysPooledBytes = int64_t{32} << 20;
// A large block serves requests down to a quarter of its size, and a new one replaces a free one that it can
// stand in for. Otherwise a long run with batches of all sizes would keep blocks of every class.
constexpr int64_t kLargeBytes = 64 << 10;
constexpr int kNearClasses = 2 * kStepsPerDoubling;
// Left after each block in a huge page, so that blocks which a loop sweeps together start in different cache
// sets.
constexpr int64_t kStagger = 5 * kAlignment;

constexpr int64_t bytes_of(int size_class) {
  if (size_class < kStepsPerDoubling) return kAlignment * (size_class + 1);
  const int64_t steps = kStepsPerDoubling + 1 + size_class % kStepsPerDoubling;
  return (kAlignment * steps) << (size_class / kStepsPerDoubling - 1);
}

constexpr int size_class_of(int64_t bytes) {
  const auto lines = static_cast<uint64_t>(std::max<int64_t>(bytes - 1, 0) / kAlignment);
  if (lines < kStepsPerDoubling) return static_cast<int>(lines);
  const int doublings = static_cast<int>(std::bit_width(lines / kStepsPerDoubling)) - 1;
  return doublings * kStepsPerDoubling + static_cast<int>(lines >> doublings);
}

static_assert(bytes_of(size_class_of(0)) == 64 && bytes_of(size_class_of(257)) == 320 &&
              bytes_of(size_class_of(513)) == 640 && bytes_of(size_class_of(1 << 20)) == 1 << 20);

class Pool {
 public:
  // Never destroyed: tensors in static variables may be released after they would be.
  static Pool& of(Device device) {
    static Pool* const cpu = [] {
      const auto unlock = [] { of(Device::cpu).mutex_.unlock(); };
      pthread_atfork([] { of(Device::cpu).mutex_.lock(); }, unlock, unlock);
      return new Pool(Device::cpu);
    }();
    static Pool* const cuda = new Pool(Device::cuda);
    return device == Device::cpu ? *cpu : *cuda;
  }

  // Null if the device has no more.
  Block take(int size_class, int64_t wanted) {
    const std::lock_guard lock(mutex_);
    size_class = free_class_for(size_class);
    void* memory = free_[size_class].empty() ? take_from_system(size_class, wanted) : pop(size_class);
    if (memory != nullptr) use_.live_bytes += bytes_of(size_class);
    peak_live_bytes_ = std::max(peak_live_bytes_, use_.live_bytes);
    return {memory, ReturnToPool{size_class, device_}};
  }

  void give_back(void* memory, int size_class) {
    const std::lock_guard lock(mutex_);
    free_[size_class].push_back({memory, std::this_thread::get_id()});
    use_.live_bytes -= bytes_of(size_class);
    use_.pooled_bytes += bytes_of(size_class);
    if (!reuses_) release(size_class);
  }

  void release_idle() {
    const std::lock_guard lock(mutex_);
    release_all();
  }

  MemoryUse use() {
    const std::lock_guard lock(mutex_);
    return use_;
  }

 private:
  struct Free {
    void* memory;
    std::thread::id last_user;
  };
  static constexpr int64_t kRecentBlocks = 32;

  explicit Pool(Device device) : device_(device) {}

  int free_class_for(int size_class) const {
    if (bytes_of(size_class) < kLargeBytes) return size_class;
    for (int larger = size_class; larger <= size_class + kNearClasses; ++larger) {
      if (!free_[larger].empty()) return larger;
    }
    return size_class;
  }

  void release_one_below(int size_class) {
    for (int smaller = size_class - 1;
         smaller >= size_class - kNearClasses && bytes_of(smaller) >= kLargeBytes; --smaller) {
      if (!free_[smaller].empty()) return release_one(smaller);
    }
  }

  // A block that this thread gave back is still in its core's cache.
  void* pop(int size_class) {
    use_.pooled_bytes -= bytes_of(size_class);
    std::vector<Free>& blocks = free_[size_class];
    const auto recent = blocks.rbegin() + std::min<int64_t>(std::ssize(blocks), kRecentBlocks);
    const auto own = std::ranges::find(blocks.rbegin(), recent, std::this_thread::get_id(), &Free::last_user);
    const auto chosen = std::prev((own != recent ? own : blocks.rbegin()).base());
    void* memory = chosen->memory;
    blocks.erase(chosen);
    return memory;
  }

  void* take_from_system(int size_class, int64_t wanted) {
    // Room for every block to come back, so that giving one back cannot fail.
    if (free_[size_class].capacity() <= blocks_[size_class])
      free_[size_class].reserve(2 * blocks_[size_class] + 8);
    // Sizes that the program has moved on from must not pile up.
    if (use_.pooled_bytes > kAlwaysPooledBytes + 2 * peak_live_bytes_) release_all();
    if (bytes_of(size_class) > kLargeBytes) release_one_below(size_class);
    void* memory = system_allocate(size_class, wanted);
    if (memory == nullptr) {
      release_all();
      memory = system_allocate(size_class, wanted);
    }
    if (memory == nullptr) return nullptr;
    ++blocks_[size_class];
    ++use_.system_allocations;
    return memory;
  }

  // In a huge page the unused end of a block takes memory too, which for the largest would add up.
  bool in_huge_pages(int size_class) const {
    return reuses_ && bytes_of(size_class) >= kLargeBytes && bytes_of(size_class) <= HugePageHeap::kPageBytes;
  }

  void* system_allocate(int size_class, int64_t wanted) {
    const int64_t bytes = reuses_ ? bytes_of(size_class) : std::max<int64_t>(wanted, 1);
    if (device_ != Device::cpu) return cuda::queue().allocate(bytes);
    if (in_huge_pages(size_class)) return huge_pages_.allocate(bytes + kStagger);
    // Unlike aligned_alloc, this takes any size, so a sanitizer sees the first byte past the end.
    void* memory = nullptr;
    return ::posix_memalign(&memory, kAlignment, bytes) == 0 ? memory : nullptr;
  }

  void release_one(int size_class) {
    void* memory = pop(size_class);
    --blocks_[size_class];
    if (device_ != Device::cpu) return cuda::queue().release(memory);
    if (!in_huge_pages(size_class)) return std::free(memory);
    huge_pages_.release(static_cast<std::byte*>(memory), bytes_of(size_class) + kStagger);
  }

  void release(int size_class) {
    while (!free_[size_class].empty()) release_one(size_class);
  }

  void release_all() {
    for (int size_class = 0; size_class < kSizeClasses; ++size_class) release(size_class);
  }

  Device device_;
  // A sanitizer sees the ends of a block only if each comes from the system.
  bool reuses_ = std::getenv("PLAIT_NO_POOL") == nullptr;
  std::mutex mutex_;
  HugePageHeap huge_pages_;
  std::array<std::vector<Free>, kSizeClasses> free_;
  std::array<size_t, kSizeClasses> blocks_{};  // free or not
  MemoryUse use_;
  int64_t peak_live_bytes_ = 0;
};

}  // namespace

void ReturnToPool::operator()(void* memory) const noexcept { Pool::of(device).give_back(memory, size_class); }

Block allocate(int64_t bytes, Device device) {
  const int size_class = size_class_of(bytes);
  Block block = size_class < kSizeClasses - kNearClasses ? Pool::of(device).take(size_class, bytes) : Block();
  if (block == nullptr) {
    fail<OutOfMemory>("out of memory on {}: no room for {} bytes beside the {} in use", to_string(device),
                      bytes, memory_use(device).live_bytes);
  }
  return block;
}

void release_pooled_memory() { Pool::of(Device::cpu).release_idle(); }

MemoryUse memory_use(Device device) { return Pool::of(device).use(); }

}  // namespace plait
