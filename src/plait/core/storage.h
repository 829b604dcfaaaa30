#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "plait/core/device.h"
#include "plait/core/memory.h"

namespace plait {

// The bytes that tensors share.
class Storage {
 public:
  // A compact form of the contents, such as the few rows of a table that are not zero. Code that knows the
  // form uses it directly; the bytes are only written out if someone else asks for them.
  class Source {
   public:
    virtual ~Source() = default;
    // `bytes` lies on the storage's device.
    virtual void write_to(std::byte* bytes) const = 0;
    // Where the contents lie as they are, if they do. They are then written out only to be changed or shared.
    virtual const std::byte* in_place() const { return nullptr; }
  };

  // Something that a kernel derived from the contents, such as a packed copy of a weight.
  struct Derived {
    virtual ~Derived() = default;
  };

  Storage(int64_t bytes, Device device);
  Storage(int64_t bytes, std::unique_ptr<const Source> source, Device device = Device::cpu);
  // Memory of another library, which `owner` keeps alive.
  Storage(std::byte* bytes, std::shared_ptr<const void> owner, bool writable);

  const std::byte* read();
  std::byte* write();

  // Raised by every write, so that whoever kept the values for later can tell that they changed.
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }

  bool writable() const { return writable_; }
  // Says that another library holds the bytes too, and so may change them unseen. It may move them.
  void share();

  // Both are null after a write, and once the bytes are shared.
  const Source* source() const { return version() == 0 && !shared_ ? source_.get() : nullptr; }
  std::shared_ptr<const Derived> derived() const;
  void set_derived(std::shared_ptr<const Derived> derived);

 private:
  std::byte* materialized();

  int64_t bytes_ = 0;
  Device device_ = Device::cpu;
  Block block_;
  std::byte* borrowed_ = nullptr;
  std::shared_ptr<const void> owner_;
  bool writable_ = true;
  std::atomic<bool> shared_ = false;
  std::unique_ptr<const Source> source_;
  std::once_flag written_out_;
  std::atomic<uint64_t> version_ = 0;
  mutable std::mutex derived_mutex_;
  std::shared_ptr<const Derived> derived_;
};

}  // namespace plait
