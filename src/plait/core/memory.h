#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>

#include "plait/core/device.h"

namespace plait {

// A std::bad_alloc that says which device had no room for how much. Nothing else is lost by it.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}  // NOLINT(*-keyword-missing)
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // unlike a string, it copies without throwing
};

struct ReturnToPool {
  int size_class = 0;
  Device device = Device::cpu;
  void operator()(void* memory) const noexcept;
};

// Uninitialized memory, aligned to a cache line, that goes back to the pool for reuse.
using Block = std::unique_ptr<void, ReturnToPool>;

// Work on a device runs in order, so its blocks can be reused while earlier work on them is still waiting.
Block allocate(int64_t bytes, Device device = Device::cpu);

// A pooled array of scratch values.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t count) : block_(allocate(count * int64_t{sizeof(T)})) {}

  T* data() const { return static_cast<T*>(block_.get()); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  Block block_;
};

// Hands the CPU's idle blocks back to the system, before a job that needs much memory of another kind.
void release_pooled_memory();

struct MemoryUse {
  int64_t live_bytes = 0;
  int64_t pooled_bytes = 0;
  int64_t system_allocations = 0;  // since the process started
};

MemoryUse memory_use(Device device = Device::cpu);

}  // namespace plait
