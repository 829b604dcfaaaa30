#include "plait/core/shared_bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "plait/core/huge_pages.h"
#include "plait/core/storage.h"

namespace plait {
namespace {

struct InPlace final : Storage::Source {
  explicit InPlace(SharedBytes its_bytes) : bytes(std::move(its_bytes)) {}

  const std::byte* in_place() const override { return bytes.data(); }
  void write_to(std::byte* copy) const override {
    std::copy_n(bytes.data(), bytes.size(), copy);
    bytes.evict();
  }

  SharedBytes bytes;
};

}  // namespace

SharedBytes::SharedBytes(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  bytes_ = std::as_bytes(std::span(*owner));
  owner_ = owner;
}

SharedBytes::SharedBytes(Block block, int64_t size)
    : owner_(std::move(block)), bytes_(static_cast<const std::byte*>(owner_.get()), size) {}

SharedBytes SharedBytes::of_mapping(void* address, int64_t size) {
  SharedBytes mapped;
  mapped.owner_ = std::shared_ptr<void>(address, [size](void* start) { ::munmap(start, size); });
  mapped.bytes_ = mapped.mapping_ = std::span(static_cast<const std::byte*>(address), size);
  return mapped;
}

SharedBytes SharedBytes::part(int64_t first, int64_t count) const {
  SharedBytes part = *this;
  part.bytes_ = bytes_.subspan(first, count);
  return part;
}

void SharedBytes::evict() const {
  if (mapping_.empty() || bytes_.empty()) return;
  // A fault also maps the pages around it, up to a huge page.
  constexpr int64_t kAround = HugePageHeap::kPageBytes;
  const auto skew = static_cast<int64_t>(reinterpret_cast<uintptr_t>(mapping_.data()) % kAround);
  const int64_t start = skew + (data() - mapping_.data());
  const int64_t first = std::max<int64_t>(start / kAround * kAround - skew, 0);
  const int64_t last = std::min<int64_t>(round_up(start + size(), kAround) - skew, std::ssize(mapping_));
  ::madvise(const_cast<std::byte*>(mapping_.data()) + first, last - first, MADV_DONTNEED);
}

Tensor in_place(const TensorSpec& spec, SharedBytes bytes) {
  const int64_t size = bytes.size();
  return {spec, contiguous_strides(spec.shape),
          std::make_shared<Storage>(size, std::make_unique<InPlace>(std::move(bytes)))};
}

SharedBytes bytes_in_place(const Tensor& x) {
  if (!x.has_values() || !x.is_contiguous() || x.size() == 0) return {};
  const auto* source = dynamic_cast<const InPlace*>(x.storage().source());
  if (source == nullptr) return {};
  return source->bytes.part(x.bytes() - source->bytes.data(), x.size() * size_of(x.dtype()));
}

}  // namespace plait
