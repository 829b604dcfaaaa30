#include "plait/text/pattern.h"

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <optional>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/text/pattern_syntax.h"

namespace plait::text {
namespace {

constexpr size_t kLongestExpression = size_t{64} << 10;
constexpr int32_t kReplacement = 0xFFFD;

// A mark, or a vowel or final consonant of Hangul.
bool starts_with_an_accent(std::string_view text) {
  if (text.empty() || static_cast<unsigned char>(text[0]) < 0x80) return false;
  const int32_t code_point = io::take_code_point(text);
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ||
         (code_point >= 0x1160 && code_point < 0x1200);
}

RE2::Options options_for(const FramedExpression& expression) {
  RE2::Options options(RE2::Quiet);
  options.set_case_sensitive(!expression.ignores_case);
  return options;
}

}  // namespace

SearchedText::SearchedText(std::string_view text) {
  // Python's $ also matches before a last line break.
  if (text.ends_with('\n')) text.remove_suffix(1);
  framed_.reserve(3 * text.size());
  bytes_.reserve(text.size() + 1);
  places_.reserve(text.size() + 1);
  Extent extent;
  for (; !text.empty(); extent.start = extent.end) {
    const char* first = text.data();
    do {
      io::take_code_point(text);
      ++extent.end;
    } while (starts_with_an_accent(text));
    const std::string_view letter(first, text.data());
    if (extent.end - extent.start == 1) {
      add(letter, extent);
    } else {
      add(io::composed(letter), extent);
    }
  }
  bytes_.push_back(framed_.size());
  places_.push_back(extent.end);
}

void SearchedText::add(std::string_view characters, Extent extent) {
  for (int64_t place = extent.start; !characters.empty(); ++place) {
    bytes_.push_back(framed_.size());
    places_.push_back(std::min(place, extent.end));
    const int32_t code_point = io::take_code_point(characters);
    append_framed(framed_, code_point < 0 ? kReplacement : code_point);
  }
}

struct Pattern::Automaton {
  explicit Automaton(const FramedExpression& expression) : re(expression.source, options_for(expression)) {}

  RE2 re;
};

Pattern::Pattern(std::string_view expression) {
  if (expression.empty()) fail("it is empty");
  if (expression.size() > kLongestExpression)
    fail("it is longer than the limit of {}", io::counted(kLongestExpression, "byte"));
  automaton_ = std::make_shared<const Automaton>(translate_expression(io::composed(expression)));
  const RE2::ErrorCode error = automaton_->re.error_code();
  if (error == RE2::ErrorBadCharRange) fail("it names a class of Unicode that is not known");
  if (error != RE2::NoError) fail("it is too large, once its repeats are written out");
}

// One search takes linear time, but may read far past the match that it gives, as "a*b|a" does in a long run
// of "a". Windows keep all of them together linear.
std::vector<Extent> Pattern::find_all(const SearchedText& text) const {
  const int64_t length = std::ssize(text.bytes_) - 1;
  const auto character_at = [&](const char* byte) {
    return std::ranges::lower_bound(text.bytes_, static_cast<size_t>(byte - text.framed_.data())) -
           text.bytes_.begin();
  };
  const auto search = [&](int64_t first, int64_t last) -> std::optional<Extent> {
    re2::StringPiece match;
    if (!automaton_->re.Match(text.framed_, text.bytes_[first], text.bytes_[last], RE2::UNANCHORED, &match,
                              1))
      return std::nullopt;
    return Extent{character_at(match.data()), character_at(match.data() + match.size())};
  };
  std::vector<Extent> matches;
  for (int64_t first = 0; first < length;) {
    int64_t last = std::min(first + 2 * kLongestSureMatch, length);
    std::optional<Extent> match = search(first, last);
    if (last < length && (!match || match->start > first + kLongestSureMatch)) {
      first += kLongestSureMatch;
      continue;
    }
    while (match && match->end == last && last < length) {
      last = std::min(2 * last - first, length);
      match = search(first, last);
    }
    if (!match) break;
    if (const Extent found{text.places_[match->start], text.places_[match->end]}; found.start < found.end)
      matches.push_back(found);
    first = std::max(match->end, first + 1);
  }
  return matches;
}

std::string literal_expression(std::string_view text) {
  std::string expression;
  for (const char character : text) {
    if (std::string_view("\\.^$|?*+()[]{}").find(character) != std::string_view::npos) expression += '\\';
    expression += character;
  }
  return expression;
}

}  // namespace plait::text
