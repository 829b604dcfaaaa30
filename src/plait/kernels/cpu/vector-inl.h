// The maths policy and loop helpers for vectors. Highway includes this once for each instruction set.
#if defined(PLAIT_KERNELS_CPU_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_KERNELS_CPU_VECTOR_INL_H_
#undef PLAIT_KERNELS_CPU_VECTOR_INL_H_
#else
#define PLAIT_KERNELS_CPU_VECTOR_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cstdint>
#include <limits>
#include <numbers>

#include "plait/kernels/cpu/dispatch.h"
#include "plait/kernels/elementwise.h"
#include "plait/kernels/update.h"

#define PLAIT_INLINE HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
inline constexpr hn::ScalableTag<T> kTag;
template <class T>
inline constexpr int64_t kLanes = hn::MaxLanes(kTag<T>);
template <class T>
using Vector = hn::Vec<hn::ScalableTag<T>>;
template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <class T>
struct VectorMath {
  using Value = Vector<T>;

  template <class Number>
  static HWY_INLINE Value constant(Number x) {
    return hn::Set(kTag<T>, static_cast<T>(x));
  }
  template <class Mask>
  static HWY_INLINE Value select(Mask mask, Value yes, Value no) {
    return hn::IfThenElse(mask, yes, no);
  }
  // Not x != x: Highway's != is false for NaN on some targets.
  static HWY_INLINE auto is_nan(Value x) { return hn::Not(x == x); }
  static HWY_INLINE Value negate(Value x) { return hn::Neg(x); }
  static HWY_INLINE Value add(Value a, Value b) { return a + b; }
  static HWY_INLINE Value subtract(Value a, Value b) { return a - b; }
  static HWY_INLINE Value multiply(Value a, Value b) { return a * b; }
  static HWY_INLINE Value abs(Value x) { return hn::Abs(x); }
  static HWY_INLINE Value floor(Value x) { return hn::Floor(x); }
  static HWY_INLINE Value ceil(Value x) { return hn::Ceil(x); }
  static HWY_INLINE Value round(Value x) { return hn::Round(x); }
  static HWY_INLINE Value fma(Value a, Value b, Value c) { return hn::MulAdd(a, b, c); }
  static HWY_INLINE Value sqrt(Value x) { return hn::Sqrt(x); }

  // Highway's functions hold only for finite arguments within a range, so the rest is handled here.
  static HWY_INLINE Value exp(Value x) {
    const Value overflows = constant(sizeof(T) == 4 ? 89 : 710);
    return select(is_nan(x), x, hn::Exp(kTag<T>, hn::Min(x, overflows)));
  }
  // exp(x) for x that is NaN or at most 0, with zero for what would be denormal. In that range float32 needs
  // half the work of the general function. The polynomial is that of Cephes.
  static HWY_INLINE Value exp_nonpositive(Value x) {
    if constexpr (sizeof(T) == 8) {
      return exp(x);
    } else {
      // Adding this rounds to an integer k, and leaves the exponent field of 2^k in the lowest bits.
      const Value rounder = constant(0x1.8p23 + 127);
      const Value biased = fma(x, constant(std::numbers::log2e), rounder);
      const Value k = biased - rounder;
      const Value rest = fma(k, constant(2.12194440e-4), fma(k, constant(-0.693359375), x));
      Value series = constant(1.9875691500e-4);
#pragma GCC unroll 7
      for (const double next :
           {1.3981999507e-3, 8.3334519073e-3, 4.1665795894e-2, 1.6666665459e-1, 0.5, 1., 1.}) {
        series = fma(series, rest, constant(next));
      }
      const Value power = hn::BitCast(kTag<T>, hn::ShiftLeft<23>(hn::BitCast(kTag<uint32_t>, biased)));
      return hn::IfThenZeroElse(x < constant(-87.33), series * power);
    }
  }
  static HWY_INLINE Value log(Value x) {
    const Value zero = constant(0);
    const Value finite = select(x < constant(kInfinity<T>), hn::Log(kTag<T>, x), x);
    return select(x > zero, finite, select(x == zero, constant(-kInfinity<T>), hn::NaN(kTag<T>)));
  }
  static HWY_INLINE Value tanh(Value x) { return select(is_nan(x), x, hn::Tanh(kTag<T>, x)); }
  // The quotient makes up for what the sum rounded away.
  static HWY_INLINE Value log1p(Value x) {
    const Value sum = constant(1) + x;
    const Value near = select(sum == constant(1), x, log(sum) * (x / (sum - constant(1))));
    return select(x == constant(kInfinity<T>), x, near);
  }
  // Abramowitz and Stegun's formula 7.1.26, whose absolute error of 1.5e-7 serves float32 only.
  static HWY_INLINE Value erfc(Value x) {
    const Value t = constant(1) / fma(constant(0.3275911), abs(x), constant(1));
    Value series = constant(0);
    for (const double coefficient : {1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592}) {
      series = (series + constant(coefficient)) * t;
    }
    const Value tail = series * exp_nonpositive(negate(x * x));
    return select(x < constant(0), constant(2) - tail, tail);
  }
};

#include "plait/kernels/formulas.inc"

// One vector's worth of a row, starting `index` elements in. A partial one reads `padding` past the row's
// end.
template <class T, bool kPartial>
struct Position {
  int64_t index;
  int64_t count = kLanes<T>;

  HWY_INLINE Vector<T> load(const T* row, T padding = 0) const {
    if constexpr (kPartial) return hn::LoadNOr(hn::Set(kTag<T>, padding), kTag<T>, row + index, count);
    return hn::LoadU(kTag<T>, row + index);
  }
  HWY_INLINE void store(Vector<T> value, T* row) const {
    if constexpr (kPartial) return hn::StoreN(value, kTag<T>, row + index, count);
    hn::StoreU(value, kTag<T>, row + index);
  }
};

// Calls `body(position)` along a row. The tail runs the same code, so no result depends on where it lies.
template <class T, class Body>
HWY_INLINE void for_each_vector(int64_t length, const Body& body) {
  int64_t index = 0;
  for (; index + kLanes<T> <= length; index += kLanes<T>) body(Position<T, false>{index});
  if (index < length) body(Position<T, true>{index, length - index});
}

}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// For lambdas that work on vectors.
#undef PLAIT_VECTOR_LAMBDA
#define PLAIT_VECTOR_LAMBDA __attribute__((always_inline)) HWY_ATTR

#endif
