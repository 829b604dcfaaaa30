#include "plait/text/sentences.h"

#include <utf8proc.h>

#include <algorithm>

#include "plait/io/text.h"

namespace plait::text {
namespace {

// These stand before a name or a number far more often than at the end of a sentence.
constexpr std::string_view kAbbreviations =
    " mr mrs ms dr prof sr jr st ste mt ft gen gov sen rep rev col capt lt sgt hon pres messrs vs cf approx"
    " dept ave blvd rd inc ltd co corp bros vol fig jan feb apr aug sep sept oct nov dec hr fr nr bzw ca str"
    " mme mlle sra srta dra av dott sig dhr mevr ul ул им проф ";
// After an abbreviation, these begin a sentence and do not go on with a name.
constexpr std::string_view kOpeners =
    " The This That It He She We They You There What When Where Which How Why Is Are Do Does Can Could Would "
    "If"
    " But And Also Then Please Thanks Thank ";
// So many tokens make a stop before a lower-case word likelier than an abbreviation that is not listed.
constexpr size_t kLongSentence = 6;
constexpr size_t kFewestLinesToCompare = 3;
constexpr size_t kLongestSmallWord = 4;

constexpr std::u32string_view kSpacedStops = U".!?…‼⁇⁈⁉؟۔।॥։።፧";
constexpr std::u32string_view kWideStops = U"。｡！？។။";

int32_t first_code_point(std::string_view text) { return io::take_code_point(text); }

bool consists_of(const Token& token, std::u32string_view set, bool as_plain) {
  for (std::string_view rest = token.text; !rest.empty();) {
    const int32_t code_point = io::take_code_point(rest);
    const auto sought = static_cast<char32_t>(as_plain ? plain_code_point(code_point) : code_point);
    if (set.find(sought) == std::u32string_view::npos && !is_invisible(code_point)) return false;
  }
  return true;
}

bool is_wide_stop(const Token& token) { return token.is_mark && consists_of(token, kWideStops, false); }

bool is_stop(const Token& token) {
  return is_wide_stop(token) || (token.is_mark && consists_of(token, kSpacedStops, true));
}

bool closes(const Token& token) {
  if (!token.is_mark) return false;
  const int32_t first = first_code_point(token.text);
  const utf8proc_category_t category = utf8proc_category(first);
  if (category == UTF8PROC_CATEGORY_PE || is_picture(first)) return true;
  if (!is_punctuation(first)) return false;
  return token.gap == Gap::none && category != UTF8PROC_CATEGORY_PS && category != UTF8PROC_CATEGORY_PD &&
         first != ',' && first != U'“';
}

bool is_short_number(std::string_view word) {
  return word.size() <= 2 && word.find_first_not_of("0123456789") == std::string_view::npos;
}

// `stop` and what closes it reach up to `next`, in a sentence that starts at `first`.
bool ends_sentence(std::span<const Token> tokens, size_t first, size_t stop, size_t next) {
  if (stop == first) return false;
  if (is_wide_stop(tokens[stop])) return true;
  const Token& after = tokens[next];
  const int32_t opening = first_code_point(after.text);
  if (after.gap == Gap::none || opening == ',' || opening == ';') return false;
  const bool is_lone_dot = plain(tokens[stop].text) == "." && next == stop + 1;
  const std::string_view word = tokens[stop - 1].text;
  if (is_lone_dot && is_abbreviation(word))
    return kOpeners.find(' ' + plain(after.text) + ' ') != std::string_view::npos;
  // As in "No. 5", "am 3. März" and "1. Call".
  if (is_lone_dot && ((fold(word) == "no" && is_short_number(after.text.substr(0, 1))) ||
                      (is_short_number(word) && (after.gap == Gap::space || stop == first + 1)))) {
    return false;
  }
  return !is_lower_case(opening) || stop - first >= kLongSentence;
}

// Whether a line of running text goes on with `next`, as in "fly to New" and "York", however short it is.
bool runs_on(std::span<const Token> line, const Token& next) {
  const auto is_lower = [](const Token& token) { return is_lower_case(first_code_point(token.text)); };
  if (line.size() < 2 || line.back().is_mark) return false;
  const bool after_small_word = std::ranges::any_of(line.last(2), [&](const Token& token) {
    return is_lower(token) && token.text.size() <= kLongestSmallWord;
  });
  return after_small_word || is_lower(next);
}

// Marks the tokens of a paragraph before which its writer ended a line on purpose, as after a heading or in a
// list. Wrapping ends a line only when the next word does not fit.
void mark_deliberate_lines(std::span<const Token> tokens, size_t first, size_t last,
                           std::vector<bool>& marks) {
  std::vector<size_t> starts = {first};
  for (size_t place = first + 1; place < last; ++place) {
    if (tokens[place].gap == Gap::line) starts.push_back(place);
  }
  if (starts.size() < kFewestLinesToCompare) return;
  starts.push_back(last);
  const auto width_of = [&](size_t from, size_t to) { return tokens[to - 1].end - tokens[from].start; };
  const auto word_end = [&](size_t place) {
    while (++place < last && tokens[place].gap == Gap::none) continue;
    return place;
  };
  int64_t width = 0;
  for (size_t line = 0; line + 1 < starts.size(); ++line) {
    // One long word may stick out.
    if (word_end(starts[line]) < starts[line + 1])
      width = std::max(width, width_of(starts[line], starts[line + 1]));
  }
  for (size_t line = 1; line + 1 < starts.size(); ++line) {
    marks[starts[line]] =
        5 * width_of(starts[line - 1], word_end(starts[line])) < 4 * width &&
        !runs_on(tokens.subspan(starts[line - 1], starts[line] - starts[line - 1]), tokens[starts[line]]);
  }
}

// For each token, whether a sentence starts there whatever stands before it.
std::vector<bool> starts_by_layout(std::span<const Token> tokens) {
  std::vector<bool> starts(tokens.size() + 1);
  for (size_t first = 0, place = 1; place <= tokens.size(); ++place) {
    if (place < tokens.size() && tokens[place].gap != Gap::paragraph) continue;
    mark_deliberate_lines(tokens, first, place, starts);
    starts[first = place] = true;
  }
  return starts;
}

}  // namespace

std::vector<size_t> sentence_ends(std::span<const Token> tokens) {
  std::vector<size_t> ends;
  const std::vector<bool> starts = starts_by_layout(tokens);
  size_t first = 0;
  for (size_t place = 0; place < tokens.size();) {
    size_t next = place + 1;
    const bool stops = is_stop(tokens[place]);
    while (stops && !starts[next] && (is_stop(tokens[next]) || closes(tokens[next]))) {
      ++next;
    }
    if (starts[next] || (stops && ends_sentence(tokens, first, place, next))) {
      ends.push_back(first = next);
    }
    place = next;
  }
  return ends;
}

std::vector<size_t> passage_ends(std::span<const Token> tokens, int64_t most_tokens) {
  std::vector<size_t> ends;
  size_t first = 0;
  for (const size_t end : sentence_ends(tokens)) {
    if (!ends.empty() && static_cast<int64_t>(end - first) <= most_tokens &&
        tokens[ends.back()].gap != Gap::paragraph) {
      ends.back() = end;
    } else {
      first = ends.empty() ? 0 : ends.back();
      ends.push_back(end);
    }
  }
  return ends;
}

bool is_abbreviation(std::string_view word) {
  const std::string folded = fold(word);
  // An initial, alone or as the last of several.
  std::string_view last = std::string_view(folded).substr(folded.rfind('.') + 1);
  if (!last.empty() && is_lower_case(io::take_code_point(last)) && last.empty()) return true;
  return kAbbreviations.find(' ' + folded + ' ') != std::string_view::npos;
}

}  // namespace plait::text
