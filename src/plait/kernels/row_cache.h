#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "plait/core/memory.h"

namespace plait::kernels {

// A row of numbers for each key, which the first thread to need it works out. Rows that nobody needs take
// neither time at the start nor memory.
//
// It keeps the first rows that it is offered, among which are those of all frequent keys. It drops none, so a
// row can be read in place with no lock.
class RowCache {
 public:
  // For keys below `keys`.
  RowCache(int64_t keys, int64_t width, int64_t most_bytes);

  // Null unless the row is there. Any key may be asked for or offered, a negative one too.
  const float* find(int64_t key) const;
  void offer(int64_t key, const float* row) const;

 private:
  struct alignas(int64_t) Entry {
    int32_t key = -1;
    int32_t row = 0;
  };

  bool takes(int64_t key) const { return key >= 0 && key < keys_; }
  size_t first_slot(int64_t key) const;
  size_t next_slot(size_t slot) const { return (slot + 1) & (entries_.size() - 1); }

  int64_t keys_;
  int64_t width_;
  int64_t capacity_;
  mutable std::vector<std::atomic<Entry>> entries_;  // a hash table, at most half full
  std::unique_ptr<std::atomic<int64_t>> taken_ = std::make_unique<std::atomic<int64_t>>();
  Buffer<float> rows_;
};

}  // namespace plait::kernels
