#pragma once

#include <algorithm>
#include <cstdint>

#include "plait/core/shape.h"

namespace plait::kernels {

// Brings memory into the cache a little at a time, between the multiply-adds of a loop. A product would
// otherwise wait for its weights and compute by turns, and asking for all at once only moves the wait.
class Fetch {
 public:
  static constexpr int64_t kLineBytes = 64;

  Fetch() = default;
  // Runs of `bytes` that start `stride` bytes apart, within so many steps.
  Fetch(const void* first, int64_t runs, int64_t bytes, int64_t stride, int64_t steps)
      : address_(reinterpret_cast<uintptr_t>(first)),
        run_end_(address_ + bytes),
        bytes_(bytes),
        stride_(stride),
        lines_(runs * divide_up(bytes, kLineBytes)),
        pace_(divide_up(lines_, std::max<int64_t>(steps, 1))) {}

  [[gnu::always_inline]] void step() {
    for (const int64_t until = std::max<int64_t>(lines_ - pace_, 0); lines_ > until; --lines_) {
      __builtin_prefetch(reinterpret_cast<const void*>(address_));
      address_ += kLineBytes;
      if (address_ >= run_end_) [[unlikely]] {
        run_end_ += stride_;
        address_ = run_end_ - bytes_;
      }
    }
  }

 private:
  uintptr_t address_ = 0, run_end_ = 0;
  int64_t bytes_ = 0, stride_ = 0;
  int64_t lines_ = 0, pace_ = 0;
};

}  // namespace plait::kernels
