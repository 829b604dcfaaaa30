// The fuzzer of users' regular expressions. Its input is one of them, a line break, and a text.

#include <optional>

#include "harness.h"
#include "plait/io/text.h"
#include "plait/text/known_values.h"

namespace plait::fuzz {

void try_pattern(std::string_view input) {
  const std::string_view expression = take_until(input, "\n");
  std::optional<text::Pattern> pattern;
  if (!accepts([&] { pattern = text::named_pattern("any", expression); })) return;
  if (io::find_invalid_utf8(input) != std::string_view::npos) return;
  const int64_t length = std::ssize(io::code_point_starts(input)) - 1;
  for (int64_t last_end = 0; const auto [start, end] : pattern->find_all(text::SearchedText(input))) {
    require(last_end <= start && start < end && end <= length);
    last_end = end;
  }
  if (!io::is_ascii(expression) || std::ssize(expression) > text::Pattern::kLongestSureMatch) return;
  const text::Pattern literal(text::literal_expression(expression));
  require(literal.find_all(text::SearchedText(expression)) ==
          std::vector<text::Extent>{{0, std::ssize(expression)}});
}

}  // namespace plait::fuzz
