#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// RE2 knows only ASCII in \b, and its classes of all letters are too large to repeat. So text is searched in
// a framed form, with each character between two ASCII ones that tell its kind. Those of a word's characters
// are digits, which gives \b the meaning that it has in Python. No character that opens a frame also closes
// one, so a match cannot start inside a frame.
namespace plait::text {

void append_framed(std::string& framed, int32_t code_point);

struct FramedExpression {
  std::string source;  // for RE2
  bool ignores_case = false;
};

// From an expression of Python's `re`. Throws, and says why, if it is wrong or needs backtracking.
FramedExpression translate_expression(std::string_view expression);

}  // namespace plait::text
