#include "plait/kernels/cpu/narrow_loops.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/narrow_loops.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

template <class Stored, bool kPartial>
HWY_INLINE Vector<float> load_wide(const std::byte* row, Position<float, kPartial> at) {
  using Bits = hwy::SignedFromSize<sizeof(Stored)>;
  const hn::Rebind<Bits, hn::ScalableTag<float>> tag;
  const Bits* first = reinterpret_cast<const Bits*>(row) + at.index;
  const auto bits = kPartial ? hn::LoadN(tag, first, at.count) : hn::LoadU(tag, first);
  if constexpr (sizeof(Stored) == 1) {
    return hn::ConvertTo(kTag<float>, hn::PromoteTo(kTag<int32_t>, bits));
  } else {
    const auto wide =
        hn::PromoteTo(kTag<float>, hn::BitCast(hn::Rebind<Stored, hn::ScalableTag<float>>(), bits));
    if constexpr (hwy::IsSame<Stored, hwy::bfloat16_t>() || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2))
      return wide;
    // Where Highway has no instruction for it, it makes large numbers of infinity and NaN.
    const auto is_special = hn::Abs(wide) >= hn::Set(kTag<float>, 0x1p16F);
    return hn::Or(wide, hn::IfThenElseZero(is_special, hn::Inf(kTag<float>)));
  }
}

template <class Stored, bool kColumnScales = false>
void widen_from(NarrowBlock block, int64_t panel_width, int64_t panel_stride, float* panels) {
  for (int64_t i = 0; i < block.rows; ++i) {
    const Vector<float> row_scale = hn::Set(kTag<float>, block.row_scales ? block.row_scales[i] : 1);
    float* to = panels + i * panel_width;
    for (int64_t column = 0; column < block.columns; column += panel_width, to += panel_stride) {
      const std::byte* from = block.values + (i * block.stride + column) * sizeof(Stored);
      const int64_t width = std::min(panel_width, block.columns - column);
      for_each_vector<float>(width, [&](auto at) PLAIT_VECTOR_LAMBDA {
        Vector<float> values = load_wide<Stored>(from, at);
        if constexpr (kColumnScales) {
          values = values * at.load(block.column_scales + column);
        } else if constexpr (sizeof(Stored) == 1) {
          values = values * row_scale;
        }
        at.store(values, to);
      });
      if (width < panel_width) std::fill(to + width, to + panel_width, 0);
    }
  }
}

void widen_block(const NarrowBlock& block, int64_t panel_width, int64_t panel_stride, float* panels) {
  const auto loop = block.format == NumberFormat::float16    ? widen_from<hwy::float16_t>
                    : block.format == NumberFormat::bfloat16 ? widen_from<hwy::bfloat16_t>
                    : block.column_scales != nullptr         ? widen_from<int8_t, true>
                                                             : widen_from<int8_t>;
  loop(block, panel_width, panel_stride, panels);
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {
namespace {

constexpr int32_t kInfinityBits = 0x7F800000;

// Magnitudes are in the order of their bits.
int32_t magnitude_bits(float value) { return std::bit_cast<int32_t>(value) & 0x7FFFFFFF; }

// The sum has no bits left for a fraction.
int8_t nearest_level(float level) { return static_cast<int8_t>((level + 0x1.8p23F) - 0x1.8p23F); }

int32_t without_low_bits(int32_t bits, int count) {
  return (bits + (1 << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

// These two take the bits of a magnitude that is not NaN.
int32_t as_bfloat16(int32_t bits) { return without_low_bits(bits, 16); }

int32_t as_float16(int32_t bits) {
  constexpr int32_t kLeastNormal = std::bit_cast<int32_t>(0x1p-14F);
  constexpr int32_t kPastLargest = std::bit_cast<int32_t>(0x1p16F);
  constexpr int32_t kExtraBias = (127 - 15) << 23;
  // The last place of 0.5 is worth as much as that of a subnormal float16.
  if (bits < kLeastNormal) return magnitude_bits(std::bit_cast<float>(bits) + 0.5F) - magnitude_bits(0.5F);
  return without_low_bits(std::min(bits, kPastLargest) - kExtraBias, 13);
}

template <int32_t (*kRound)(int32_t)>
bool round_with(const float* values, std::span<uint16_t> halves) {
  const int32_t infinity = kRound(kInfinityBits);
  const int32_t quiet_nan = infinity | infinity >> 1;
  bool fits = true;
  for (size_t i = 0; i < halves.size(); ++i) {
    const int32_t bits = magnitude_bits(values[i]);
    const int32_t rounded = bits > kInfinityBits ? quiet_nan : kRound(bits);
    fits &= rounded != infinity || bits == kInfinityBits;
    halves[i] = static_cast<uint16_t>(rounded | (std::bit_cast<int32_t>(values[i]) >> 16 & 0x8000));
  }
  return fits;
}

}  // namespace

void widen(const NarrowBlock& block, int64_t panel_width, int64_t panel_stride, float* panels) {
  static const auto loop = PLAIT_FOR_TARGET(widen_block);
  loop(block, panel_width, panel_stride, panels);
}

float largest_magnitude(const float* values, int64_t count) {
  int32_t largest = 0;
  for (int64_t i = 0; i < count; ++i) largest = std::max(largest, magnitude_bits(values[i]));
  return std::bit_cast<float>(largest);
}

void raise_magnitudes(const float* values, std::span<float> largest) {
  for (size_t i = 0; i < largest.size(); ++i)
    largest[i] = std::bit_cast<float>(std::max(magnitude_bits(largest[i]), magnitude_bits(values[i])));
}

void round_to_levels(const float* values, float scale, std::span<int8_t> levels) {
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = nearest_level(values[i] / scale);
}

void round_to_levels(const float* values, const float* scales, std::span<int8_t> levels) {
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = nearest_level(values[i] / scales[i]);
}

bool round_to_halves(const float* values, NumberFormat format, std::span<uint16_t> halves) {
  return format == NumberFormat::float16 ? round_with<as_float16>(values, halves)
                                         : round_with<as_bfloat16>(values, halves);
}

}  // namespace plait::kernels
#endif
