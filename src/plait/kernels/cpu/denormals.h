#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace plait::kernels {

// Treats denormal numbers as zero on this thread until the end of the scope. Decaying moments and saturated
// gates produce them, and some x86 processors then run a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

#if defined(__x86_64__)
  FlushDenormals() { _mm_setcsr(before_ | kFlushToZero | kDenormalsAreZero); }
  ~FlushDenormals() { _mm_setcsr(before_); }

 private:
  static constexpr unsigned kFlushToZero = 0x8000;
  static constexpr unsigned kDenormalsAreZero = 0x40;
  unsigned before_ = _mm_getcsr();
#elif defined(__aarch64__)
  FlushDenormals() {
    asm volatile("mrs %0, fpcr" : "=r"(before_));
    if ((before_ & kFlushToZero) == 0) set_control(before_ | kFlushToZero);
  }
  ~FlushDenormals() {
    if ((before_ & kFlushToZero) == 0) set_control(before_);
  }

 private:
  // A write stalls the pipeline, so a nested scope makes none.
  static void set_control(unsigned long bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }

  static constexpr unsigned long kFlushToZero = 1UL << 24;  // operands too
  unsigned long before_ = 0;
#else
  FlushDenormals() {}
#endif
};

}  // namespace plait::kernels
