// Sums of four products of bytes. Highway includes this once for each instruction set.
#if defined(PLAIT_KERNELS_CPU_BYTE_PRODUCTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_KERNELS_CPU_BYTE_PRODUCTS_INL_H_
#undef PLAIT_KERNELS_CPU_BYTE_PRODUCTS_INL_H_
#else
#define PLAIT_KERNELS_CPU_BYTE_PRODUCTS_INL_H_
#endif

#include <sys/auxv.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {

// `add_products` adds to each lane the products of its four levels, which are below 128, and its four
// weights. With `kDot` that is one instruction, which not every processor of the instruction set has. It is
// written in assembly, because Highway offers VNNI only with all else that Ice Lake added, and lacks Arm's
// dot product.

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

inline constexpr bool kMayHaveDotProducts = true;
inline bool has_dot_products() { return __builtin_cpu_supports("avx512vnni") != 0; }

template <bool kDot>
HWY_INLINE void add_products(Vector<uint8_t> levels, Vector<int8_t> weights, Vector<int32_t>& sums)
  requires kDot
{
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(levels.raw), "v"(weights.raw));
}

#elif HWY_ARCH_ARM_A64 && HWY_TARGET_IS_NEON

inline constexpr bool kMayHaveDotProducts = true;
inline bool has_dot_products() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

template <bool kDot>
HWY_INLINE void add_products(Vector<uint8_t> levels, Vector<int8_t> weights, Vector<int32_t>& sums) {
  const int8x16_t a = vreinterpretq_s8_u8(levels.raw);
  const int8x16_t b = weights.raw;
  if constexpr (kDot) {
#ifdef __ARM_FEATURE_DOTPROD
    sums.raw = vdotq_s32(sums.raw, a, b);
#else
    asm(".arch armv8.4-a\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a), "w"(b));
#endif
  } else {
    sums.raw =
        vpadalq_s16(sums.raw, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
  }
}

#else

inline constexpr bool kMayHaveDotProducts = false;
inline bool has_dot_products() { return false; }

template <bool kDot>
HWY_INLINE void add_products(Vector<uint8_t> levels, Vector<int8_t> weights, Vector<int32_t>& sums) {
  sums = hn::SumOfMulQuadAccumulate(kTag<int32_t>, levels, weights, sums);
}

#endif

}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
