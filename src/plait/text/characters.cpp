#include "plait/text/characters.h"

#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait::text {
namespace {

constexpr int32_t kZeroWidthSpace = 0x200B;
constexpr int32_t kZeroWidthJoiner = 0x200D;
// No word is that long, and the limit bounds the memory for a line without spaces.
constexpr size_t kLongestRun = 65'536;

constexpr bool within(int32_t code_point, int32_t first, int32_t last) {
  return code_point >= first && code_point <= last;
}

bool is_space(int32_t code_point) {
  if (code_point < 0x80) return code_point == ' ' || within(code_point, '\t', '\r');
  constexpr int32_t kBrailleBlank = 0x2800;
  return within(utf8proc_category(code_point), UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP) ||
         code_point == 0x85 || code_point == kBrailleBlank;
}

// With the vowels and finals of decomposed Hangul, the voicing of half-width kana, and the stroke that
// stretches an Arabic letter.
bool is_combining(int32_t code_point) {
  return within(utf8proc_category(code_point), UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) ||
         within(code_point, 0x1161, 0x11FF) || within(code_point, 0xFF9E, 0xFF9F) || code_point == 0x0640;
}

bool is_regional_indicator(int32_t code_point) { return within(code_point, 0x1F1E6, 0x1F1FF); }

Kind kind_of(int32_t code_point) {
  if (within(code_point | 0x20, 'a', 'z')) return Kind::letter;
  const utf8proc_category_t category = utf8proc_category(code_point);
  if (category == UTF8PROC_CATEGORY_ND || category == UTF8PROC_CATEGORY_NO) return Kind::digit;
  if (is_punctuation(code_point)) return Kind::punctuation;
  if (is_picture(code_point)) return Kind::picture;
  return category == UTF8PROC_CATEGORY_SM || category == UTF8PROC_CATEGORY_SC ? Kind::punctuation
                                                                              : Kind::letter;
}

Script script_of(int32_t letter) {
  if (letter < 0x0E00) return Script::spaced;
  if (letter <= 0x109F || within(letter, 0x1780, 0x17FF)) return Script::thai;
  if (within(letter, 0x1100, 0x11FF) || within(letter, 0x3130, 0x318F) || within(letter, 0xAC00, 0xD7AF))
    return Script::hangul;
  const bool han = within(letter, 0x3005, 0x9FFF) || within(letter, 0xF900, 0xFAFF) ||
                   within(letter, 0xFF66, 0xFF9F) || within(letter, 0x20000, 0x3FFFF);
  return han ? Script::han : Script::spaced;
}

}  // namespace

Run RunReader::next() {
  run_.clear();
  bool thin_gap = false;
  bool wraps = false;
  while (!rest_.empty() && run_.size() < kLongestRun) {
    const char* first = rest_.data();
    int32_t code_point = static_cast<unsigned char>(*first);
    if (code_point < 0x80) {
      rest_.remove_prefix(1);
    } else if (code_point = io::take_code_point(rest_); code_point < 0) {
      fail("expected UTF-8 text, but character {} is not", position_ + 1);
    }
    ++position_;
    if (is_thin_gap(code_point)) {
      thin_gap = true;
    } else if (wraps_a_word(code_point)) {
      wraps = true;
    } else if (is_space(code_point)) {
      note_space(code_point);
      previous_ = code_point;
      if (!run_.empty()) break;
    } else if (code_point >= 0x80 && continues_character(code_point)) {
      run_.back().text = {run_.back().text.data(), rest_.data()};
      run_.back().end = position_;
    } else if (!is_invisible(code_point)) {
      if (run_.empty()) gap_ = std::exchange(next_gap_, Gap::none);
      const int32_t code = plain_code_point(code_point);
      const Kind kind = kind_of(code);
      run_.push_back({{first, rest_.data()},
                      position_ - 1,
                      position_,
                      code,
                      kind,
                      kind == Kind::letter ? script_of(code) : Script::spaced,
                      std::exchange(thin_gap, false),
                      std::exchange(wraps, false)});
    }
    previous_ = code_point;
  }
  return run_;
}

// The unbreakable spaces are those of "1 000" and "- 18".
bool RunReader::is_thin_gap(int32_t code_point) const {
  if (code_point >= ' ' && code_point < 0x7F) return false;
  if (code_point == kZeroWidthSpace) return true;
  if (utf8proc_category(code_point) == UTF8PROC_CATEGORY_CC) return !is_space(code_point);
  if (run_.empty() ||
      (code_point != 0xA0 && code_point != 0x2007 && code_point != 0x2009 && code_point != 0x202F))
    return false;
  const std::string_view start = rest_.substr(0, 4);
  const size_t digits = std::min(start.find_first_not_of("0123456789"), start.size());
  return run_.back().kind == Kind::digit ? digits == 3
                                         : digits > 0 && run_.back().code == '-' &&
                                               (run_.size() == 1 || !run_[run_.size() - 2].is_alphanumeric());
}

bool RunReader::wraps_a_word(int32_t code_point) const {
  if ((code_point != '\n' && code_point != '\r') || run_.empty() || !run_.back().is_unspaced()) return false;
  std::string_view after = rest_.substr(code_point == '\r' && rest_.starts_with('\n') ? 1 : 0);
  const int32_t next = after.empty() ? -1 : io::take_code_point(after);
  return next > 0 && kind_of(next) == Kind::letter && script_of(next) == run_.back().script &&
         !is_combining(next);
}

void RunReader::note_space(int32_t code_point) {
  const bool ends_line = (code_point == '\n' && previous_ != '\r') || code_point == '\r' ||
                         code_point == '\v' || code_point == 0x85 || code_point == 0x2028;
  if (code_point == '\f' || code_point == 0x2029 || (ends_line && next_gap_ >= Gap::line)) {
    next_gap_ = Gap::paragraph;
  } else {
    next_gap_ = std::max(next_gap_, ends_line ? Gap::line : Gap::space);
  }
}

bool RunReader::continues_character(int32_t code_point) const {
  if (run_.empty()) return false;
  const Character& last = run_.back();
  if (is_combining(code_point)) return true;
  if (last.kind != Kind::picture) return false;
  const bool is_tag = within(code_point, 0xE0020, 0xE007F);
  const bool completes_flag =
      is_regional_indicator(code_point) && is_regional_indicator(last.code) && last.end - last.start == 1;
  return is_skin_tone(code_point) || is_tag || completes_flag ||
         (previous_ == kZeroWidthJoiner && is_picture(code_point));
}

int32_t plain_code_point(int32_t code_point) {
  if (code_point < 0x80) return code_point;
  if (within(code_point, 0xFF01, 0xFF5E)) return code_point - 0xFF01 + '!';
  switch (code_point) {
    case U'‘':
    case U'’':
    case U'ʼ':
    case U'´':
      return '\'';
    case U'“':
    case U'”':
      return '"';
    case U'‐':
    case U'‑':
    case U'−':
    case U'﹣':
      return '-';
    default:
      return code_point;
  }
}

bool is_invisible(int32_t code_point) {
  if (code_point < 0x80) return false;
  // utf8proc counts the variation selectors and the fillers as ignorable, but not all format characters.
  const utf8proc_property_t& property = *utf8proc_get_property(code_point);
  return property.category == UTF8PROC_CATEGORY_CF || property.ignorable != 0;
}

bool is_skin_tone(int32_t code_point) { return within(code_point, 0x1F3FB, 0x1F3FF); }

bool is_picture(int32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  // Emoji that are newer than the library's tables lie in these blocks.
  return category == UTF8PROC_CATEGORY_SO || category == UTF8PROC_CATEGORY_SK ||
         (category == UTF8PROC_CATEGORY_CN && within(code_point, 0x1F000, 0x1FAFF));
}

bool is_punctuation(int32_t code_point) {
  return within(utf8proc_category(code_point), UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

bool is_upper_case(int32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LT;
}

bool is_lower_case(int32_t code_point) { return utf8proc_category(code_point) == UTF8PROC_CATEGORY_LL; }

}  // namespace plait::text
