#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace plait {

// How float32 values are stored. They are float32 again to whoever reads them.
enum class NumberFormat : uint8_t { float32, float16, bfloat16, int8 };

inline constexpr std::array<std::string_view, 4> kNumberFormats = {"float32", "float16", "bfloat16", "int8"};

constexpr std::string_view to_string(NumberFormat format) {
  return kNumberFormats[static_cast<size_t>(format)];
}

// Throws unless it is one of those names.
NumberFormat number_format(std::string_view name);

constexpr int64_t size_of(NumberFormat format) {
  return format == NumberFormat::float32 ? 4 : format == NumberFormat::int8 ? 1 : 2;
}

}  // namespace plait
