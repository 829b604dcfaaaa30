#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "plait/io/value.h"

namespace plait::io {

// With `as_written`, a number that is no int64_t becomes a Value::Numeral, and so prints back unchanged.
enum class JsonNumbers : uint8_t { as_doubles, as_written };

// `file` names the text in errors.
Value parse_json(std::string_view text, std::string_view file, int64_t most_values = INT64_MAX,
                 JsonNumbers numbers = JsonNumbers::as_doubles);

enum class JsonStyle : uint8_t { one_line, indented };

// A number that is not finite becomes null.
std::string to_json(const Value& value, JsonStyle style = JsonStyle::one_line);

}  // namespace plait::io
