#pragma once

#include <cstdint>
#include <span>

#include "plait/kernels/narrow.h"

// Conversions between float32 and the narrow formats. Each runs on one thread.
namespace plait::kernels {

inline constexpr int kHighestLevel = 127;

// Writes a block in float32, as panels of so many columns that lie `panel_stride` apart. The last is padded
// with zeros.
void widen(const NarrowBlock& block, int64_t panel_width, int64_t panel_stride, float* panels);

// To these two, NaN is the largest.
float largest_magnitude(const float* values, int64_t count);
void raise_magnitudes(const float* values, std::span<float> largest);

// All rounding is to the nearest, and ties go to the even one.
void round_to_levels(const float* values, float scale, std::span<int8_t> levels);
void round_to_levels(const float* values, const float* scales, std::span<int8_t> levels);
// To float16 or bfloat16. False if a finite value became infinite.
bool round_to_halves(const float* values, NumberFormat format, std::span<uint16_t> halves);

}  // namespace plait::kernels
