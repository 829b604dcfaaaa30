#include "plait/kernels/row_cache.h"

#include <algorithm>
#include <bit>

namespace plait::kernels {

RowCache::RowCache(int64_t keys, int64_t width, int64_t most_bytes)
    : keys_(std::min<int64_t>(keys, INT32_MAX)),
      width_(width),
      capacity_(width == 0 ? 0 : std::min(keys_, most_bytes / int64_t{sizeof(float)} / width)),
      entries_(std::bit_ceil(static_cast<size_t>(2 * capacity_ + 1))),
      rows_(capacity_ * width) {}

// Neighbouring keys must not make one long run of slots.
size_t RowCache::first_slot(int64_t key) const {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return (static_cast<uint64_t>(key) * kGoldenRatio >> 32) & (entries_.size() - 1);
}

const float* RowCache::find(int64_t key) const {
  if (!takes(key)) return nullptr;
  for (size_t slot = first_slot(key);; slot = next_slot(slot)) {
    const Entry entry = entries_[slot].load(std::memory_order_acquire);
    if (entry.key == key) return &rows_[entry.row * width_];
    if (entry.key < 0) return nullptr;
  }
}

void RowCache::offer(int64_t key, const float* row) const {
  if (!takes(key) || *taken_ >= capacity_ || find(key) != nullptr) return;
  const int64_t place = (*taken_)++;
  if (place >= capacity_) return;
  std::copy_n(row, width_, &rows_[place * width_]);
  const Entry entry{static_cast<int32_t>(key), static_cast<int32_t>(place)};
  // If another thread has entered the key meanwhile, this row goes unused.
  for (size_t slot = first_slot(key);; slot = next_slot(slot)) {
    if (Entry there; entries_[slot].compare_exchange_strong(there, entry) || there.key == key) return;
  }
}

}  // namespace plait::kernels
