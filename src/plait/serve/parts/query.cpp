#include <algorithm>
#include <charconv>

#include "plait/serve/parts/http.h"

namespace plait::http {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t place = 0; place < text.size(); ++place) {
    const char* digits = &text[place] + 1;
    if (uint8_t byte = 0; text[place] == '%' && place + 2 < text.size() &&
                          std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      place += 2;
    } else {
      decoded += text[place] == '+' ? ' ' : text[place];
    }
  }
  return decoded;
}

}  // namespace

std::optional<std::string> Request::parameter(std::string_view name) const {
  for (std::string_view rest = std::string_view(target).substr(path().size()); !rest.empty();) {
    const std::string_view pair = rest.substr(1, std::min(rest.find('&', 1), rest.size()) - 1);
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('='))
      return percent_decoded(pair.substr(name.size() + 1));
    rest.remove_prefix(1 + pair.size());
  }
  return std::nullopt;
}

}  // namespace plait::http
