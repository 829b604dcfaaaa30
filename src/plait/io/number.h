#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace plait::io {

// Empty unless the whole of `text` is a number that a float holds. One that is too small reads as 0.
std::optional<float> parse_float(std::string_view text);
// The same for a double. "inf" and "nan" count as numbers here, but one that is too large does not.
std::optional<double> parse_double(std::string_view text);
// Empty unless the whole of `text` is digits, with or without a minus sign, that an int64_t holds.
std::optional<int64_t> parse_integer(std::string_view text);

}  // namespace plait::io
