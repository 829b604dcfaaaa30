#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace plait {

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` takes no time on most cores
#endif
}

// The gaps within a training step are far shorter than a wake-up, so spin first, and only then sleep.
// Yielding instead would lose a whole time slice to any other busy process.
inline uint32_t wait_for_change(const std::atomic<uint32_t>& word, uint32_t old) {
  constexpr int kSpins = 256;
  constexpr std::chrono::microseconds kAwake{300};
  for (int spin = 0; spin < kSpins && word.load(std::memory_order_relaxed) == old; ++spin) relax();
  if (word.load(std::memory_order_relaxed) == old) {
    const auto deadline = std::chrono::steady_clock::now() + kAwake;
    while (word.load(std::memory_order_relaxed) == old && std::chrono::steady_clock::now() < deadline)
      relax();
    word.wait(old);
  }
  return word.load(std::memory_order_acquire);
}

// Has the threads of the pool look for work.
void wake_workers();

}  // namespace plait
