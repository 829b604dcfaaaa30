#pragma once

#include <cstdint>

namespace plait::kernels {

// Brings memory into the L2 cache a little at a time, between the multiply-adds of a loop. A product of few
// rows would otherwise wait for its weights and compute by turns.
class Fetch {
 public:
  // Starts `distance` bytes from `base`, where there need be no memory, and moves `pace` bytes at each step.
  Fetch(const void* base, int64_t distance, int64_t pace)
      : address_(reinterpret_cast<uintptr_t>(base) + distance), pace_(pace) {}

  // `kLines` cache lines must cover the pace.
  template <int64_t kLines>
  [[gnu::always_inline]] void step() {
#pragma GCC unroll 4
    for (int64_t line = 0; line < kLines; ++line)
      __builtin_prefetch(reinterpret_cast<const void*>(address_ + 64 * line), 0, 2);
    address_ += pace_;
  }
  void skip(int64_t steps) { address_ += steps * pace_; }

 private:
  uintptr_t address_;
  int64_t pace_;
};

}  // namespace plait::kernels
