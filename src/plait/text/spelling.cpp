#include "plait/text/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "plait/io/text.h"
#include "plait/text/characters.h"

namespace plait::text {
namespace {

using CodePoints = std::array<int32_t, 20>;  // no character expands to more than 18

std::span<const int32_t> decomposed(int32_t code_point, int options, CodePoints& room) {
  const utf8proc_ssize_t count =
      utf8proc_decompose_char(code_point, room.data(), std::ssize(room),
                              static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | options), nullptr);
  return std::span(room).first(std::clamp<utf8proc_ssize_t>(count, 0, std::ssize(room)));
}

// Unlike "²" and "½", these mean just what their ordinary forms do.
bool is_typographic_variant(int32_t code_point) {
  const int type = utf8proc_get_property(code_point)->decomp_type;
  const bool presentation_form = code_point >= 0xFB00 && code_point <= 0xFEFC && type != 0;
  return type == UTF8PROC_DECOMP_TYPE_WIDE || type == UTF8PROC_DECOMP_TYPE_NARROW ||
         type == UTF8PROC_DECOMP_TYPE_FONT || presentation_form;
}

// A skin tone, a gender or a repeat, after the emoji `previous`.
bool varies_emoji(int32_t previous, int32_t code_point) {
  if (previous < 0x2000 || !is_picture(previous)) return false;
  const bool is_flag = code_point >= 0x1F1E6 && code_point <= 0x1F1FF;
  return is_skin_tone(code_point) || code_point == U'♀' || code_point == U'♂' ||
         (code_point == previous && !is_flag);
}

template <class Change>
std::string respell(std::string_view word, const Change& change) {
  std::string respelt;
  if (is_ascii(word)) {
    for (const char letter : word) io::append_code_point(respelt, change(letter));
    return respelt;
  }
  constexpr int32_t kKeycap = 0x20E3;
  constexpr int32_t kTatweel = 0x0640;
  int32_t previous = 0;
  CodePoints room;
  for (std::string_view rest = word; !rest.empty();) {
    const int32_t code_point = plain_code_point(io::take_code_point(rest));
    if (code_point < ' ' || is_invisible(code_point) || code_point == kKeycap || code_point == kTatweel ||
        varies_emoji(previous, code_point)) {
      continue;
    }
    previous = code_point;
    for (const int32_t part : is_typographic_variant(code_point)
                                  ? decomposed(code_point, UTF8PROC_COMPAT, room)
                                  : std::span(&code_point, 1)) {
      io::append_code_point(respelt, part);
    }
  }
  if (respelt.empty()) return std::string(word);
  // The case changes last, since "İ" may have come as "I" and a dot.
  const std::string whole = io::composed(respelt);
  respelt.clear();
  for (std::string_view rest = whole; !rest.empty();)
    io::append_code_point(respelt, change(io::take_code_point(rest)));
  return respelt == whole ? respelt : io::composed(respelt);
}

int32_t lower(int32_t code_point, CapitalI capital_i) {
  if (code_point >= 0x80) return utf8proc_tolower(code_point);
  if (code_point == 'I' && capital_i == CapitalI::dotless) return U'ı';
  return code_point >= 'A' && code_point <= 'Z' ? code_point | 0x20 : code_point;
}

bool is_digit(int32_t code_point) {
  return code_point < 0x80 ? code_point >= '0' && code_point <= '9'
                           : utf8proc_category(code_point) == UTF8PROC_CATEGORY_ND;
}

bool drops_its_accents(int32_t letter) {
  const bool greek = letter >= 0x0370 && letter <= 0x03FF;
  const bool hebrew_or_arabic = letter >= 0x05D0 && letter <= 0x06FF;
  return greek || hebrew_or_arabic;
}

}  // namespace

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

std::string plain(std::string_view word) { return respell(word, std::identity()); }

std::string fold(std::string_view word, CapitalI capital_i) {
  return respell(word, [&](int32_t code_point) { return lower(code_point, capital_i); });
}

std::string normalize(std::string_view word, CapitalI capital_i) {
  return respell(
      word, [&](int32_t code_point) { return is_digit(code_point) ? '0' : lower(code_point, capital_i); });
}

std::string skeleton(std::string_view word) {
  std::string folded = fold(word);
  if (is_ascii(folded)) return folded;
  constexpr int32_t kDotAbove = 0x0307;
  std::string bare;
  int32_t letter = 0;
  CodePoints room;
  for (std::string_view rest = folded; !rest.empty();) {
    for (const int32_t part : decomposed(io::take_code_point(rest), UTF8PROC_CASEFOLD, room)) {
      if (utf8proc_category(part) != UTF8PROC_CATEGORY_MN) {
        letter = part == U'ı' ? 'i' : part;
        io::append_code_point(bare, letter);
      } else if (!drops_its_accents(letter) && !(letter == 'i' && part == kDotAbove)) {
        io::append_code_point(bare, part);
      }
    }
  }
  return io::composed(bare);
}

std::string without_punctuation(std::string_view word) {
  std::string rest;
  while (!word.empty()) {
    const int32_t code_point = io::take_code_point(word);
    if (!is_punctuation(code_point)) io::append_code_point(rest, code_point);
  }
  return rest;
}

}  // namespace plait::text
