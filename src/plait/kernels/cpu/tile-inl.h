// The register tile of the matrix product. Highway includes this once for each instruction set.
#if defined(PLAIT_KERNELS_CPU_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_KERNELS_CPU_TILE_INL_H_
#undef PLAIT_KERNELS_CPU_TILE_INL_H_
#else
#define PLAIT_KERNELS_CPU_TILE_INL_H_
#endif

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {

// Six rows of accumulators, one row of B and a broadcast fill the register file: 16 registers, or 32.
inline constexpr int64_t kPanelVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

template <class T>
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes<T>;

// Adds a column of A times a row of packed B.
template <class T, int64_t kRows, int64_t kVectors>
HWY_INLINE void add_outer_product(const T* a, int64_t a_stride, const T* b, int64_t panel_stride,
                                  Vector<T> (&sums)[kRows][kVectors]) {
  const auto column = [&](int64_t j) PLAIT_VECTOR_LAMBDA {
    return hn::Load(kTag<T>, b + j / kPanelVectors * panel_stride + j % kPanelVectors * kLanes<T>);
  };
  // Whichever operand needs fewer registers is held, and the other passes through one.
  if constexpr (kRows < kVectors) {
    Vector<T> held[kRows];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kRows; ++i) held[i] = hn::Set(kTag<T>, a[i * a_stride]);
#pragma GCC unroll 8
    for (int64_t j = 0; j < kVectors; ++j) {
      const Vector<T> passing = column(j);
#pragma GCC unroll 8
      for (int64_t i = 0; i < kRows; ++i) sums[i][j] = hn::MulAdd(held[i], passing, sums[i][j]);
    }
  } else {
    Vector<T> held[kVectors];
#pragma GCC unroll 8
    for (int64_t j = 0; j < kVectors; ++j) held[j] = column(j);
#pragma GCC unroll 8
    for (int64_t i = 0; i < kRows; ++i) {
      const Vector<T> passing = hn::Set(kTag<T>, a[i * a_stride]);
#pragma GCC unroll 8
      for (int64_t j = 0; j < kVectors; ++j) sums[i][j] = hn::MulAdd(passing, held[j], sums[i][j]);
    }
  }
}

template <class T, int64_t kRows, int64_t kVectors>
HWY_INLINE void store_tile(const Vector<T> (&sums)[kRows][kVectors], T* result, int64_t stride) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < kVectors; ++j)
      hn::StoreU(sums[i][j], kTag<T>, result + i * stride + j * kLanes<T>);
  }
}

}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
