#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// Text as a reader sees it: characters with their accents, and the white space between them.
namespace plait::text {

// What stands before a character. A paragraph starts after a blank line.
enum class Gap : uint8_t { none, space, line, paragraph };

// The signs of mathematics and of currencies count as punctuation.
enum class Kind : uint8_t { letter, digit, punctuation, picture };

// By how words are set apart. `han` also holds kana, and `thai` the scripts of its neighbours.
enum class Script : uint8_t { spaced, han, thai, hangul };

// A code point with its combining marks, or a whole emoji.
struct Character {
  std::string_view text;
  int64_t start = 0;  // in code points
  int64_t end = 0;
  int32_t code = 0;  // its first code point, as `plain_code_point` gives it
  Kind kind = Kind::letter;
  Script script = Script::spaced;
  bool after_thin_gap =
      false;                // a zero-width space, a control character, or an unbreakable space in a number
  bool after_wrap = false;  // a line break in a script without spaces, which may fall inside a word

  bool is_alphanumeric() const { return kind == Kind::letter || kind == Kind::digit; }
  bool is_mark() const { return !is_alphanumeric(); }
  bool is_unspaced() const { return script == Script::han || script == Script::thai; }
};

// Characters with no white space between them.
using Run = std::span<const Character>;

// From the first of some characters to the last, with whatever is invisible between them.
inline std::string_view text_of(Run run) {
  return {run.front().text.data(), run.back().text.data() + run.back().text.size()};
}

class RunReader {
 public:
  explicit RunReader(std::string_view text) : rest_(text) {}

  // Empty at the end, and valid until the next call. Throws if the text is not UTF-8.
  Run next();
  // Before the last run.
  Gap gap() const { return gap_; }

 private:
  void note_space(int32_t code_point);
  bool is_thin_gap(int32_t code_point) const;
  bool wraps_a_word(int32_t code_point) const;
  bool continues_character(int32_t code_point) const;

  std::string_view rest_;
  int64_t position_ = 0;
  int32_t previous_ = 0;
  Gap gap_ = Gap::none;
  Gap next_gap_ = Gap::none;
  std::vector<Character> run_;
};

// The ASCII that a full-width character, a curly quote or a variant of the hyphen stands for, or else itself.
int32_t plain_code_point(int32_t code_point);
// Whether it only steers how others are drawn.
bool is_invisible(int32_t code_point);
bool is_skin_tone(int32_t code_point);
bool is_picture(int32_t code_point);
bool is_punctuation(int32_t code_point);
bool is_upper_case(int32_t code_point);
bool is_lower_case(int32_t code_point);

}  // namespace plait::text
