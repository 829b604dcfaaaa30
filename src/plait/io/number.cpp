#include "plait/io/number.h"

#include <fast_float/fast_float.h>

#include <charconv>
#include <cmath>

namespace plait::io {
namespace {

template <class T>
std::optional<T> parse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T number = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = fast_float::from_chars(text.data(), last, number);
  if (error == std::errc::invalid_argument || end != last) return std::nullopt;
  if (std::isinf(number) && text.find_first_of("iI") == std::string_view::npos) return std::nullopt;
  return number;
}

}  // namespace

std::optional<float> parse_float(std::string_view text) {
  const std::optional<float> number = parse<float>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<double> parse_double(std::string_view text) { return parse<double>(text); }

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t integer = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, integer);
  return error == std::errc() && end == last ? std::optional(integer) : std::nullopt;
}

}  // namespace plait::io
