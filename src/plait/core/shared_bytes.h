#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "plait/core/memory.h"
#include "plait/core/tensor.h"

namespace plait {

// A cheap handle on bytes that never change, in memory or in a mapped file.
class SharedBytes {
 public:
  SharedBytes() = default;
  SharedBytes(std::string bytes);  // NOLINT(google-explicit-constructor)
  SharedBytes(Block block, int64_t size);
  // Takes over a read-only mapping of a file.
  static SharedBytes of_mapping(void* address, int64_t size);

  const std::byte* data() const { return bytes_.data(); }
  int64_t size() const { return std::ssize(bytes_); }
  operator std::string_view() const {  // NOLINT(google-explicit-constructor)
    return {reinterpret_cast<const char*>(data()), bytes_.size()};
  }
  SharedBytes part(int64_t first, int64_t count) const;

  // Takes the pages of a mapped file out of this process's memory. The next read brings them back.
  void evict() const;

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
  std::span<const std::byte> mapping_;
};

// A tensor that is read where the bytes lie. The first write makes a copy.
Tensor in_place(const TensorSpec& spec, SharedBytes bytes);
// The bytes under a view in C order of such a tensor, until it is written to. Empty for any other.
SharedBytes bytes_in_place(const Tensor& x);

}  // namespace plait
