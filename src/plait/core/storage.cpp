#include "plait/core/storage.h"

#include <utility>

#include "plait/core/format.h"

namespace plait {

Storage::Storage(int64_t bytes, Device device)
    : bytes_(bytes), device_(device), block_(allocate(bytes, device)) {}

Storage::Storage(int64_t bytes, std::unique_ptr<const Source> source, Device device)
    : bytes_(bytes), device_(device), source_(std::move(source)) {}

Storage::Storage(std::byte* bytes, std::shared_ptr<const void> owner, bool writable)
    : borrowed_(bytes), owner_(std::move(owner)), writable_(writable), shared_(true) {}

void Storage::share() {
  shared_ = true;
  set_derived(nullptr);
}

std::byte* Storage::materialized() {
  if (owner_) return borrowed_;
  if (source_) {
    std::call_once(written_out_, [this] {
      block_ = allocate(bytes_, device_);
      source_->write_to(static_cast<std::byte*>(block_.get()));
    });
  }
  return static_cast<std::byte*>(block_.get());
}

const std::byte* Storage::read() {
  const Source* unchanged = source_ ? source() : nullptr;
  const std::byte* in_place = unchanged != nullptr ? unchanged->in_place() : nullptr;
  return in_place != nullptr ? in_place : materialized();
}

std::byte* Storage::write() {
  if (!writable_) fail("cannot write to a tensor that shares read-only memory; copy it first");
  version_.fetch_add(1, std::memory_order_relaxed);
  set_derived(nullptr);
  return materialized();
}

std::shared_ptr<const Storage::Derived> Storage::derived() const {
  const std::lock_guard lock(derived_mutex_);
  return shared_ ? nullptr : derived_;
}

void Storage::set_derived(std::shared_ptr<const Derived> derived) {
  const std::lock_guard lock(derived_mutex_);
  derived_.swap(derived);
}

}  // namespace plait
