#include "plait/text/subwords/parts/gpt2_words.h"

#include <array>

#include "plait/text/subwords/parts/word.h"

namespace plait::text::subwords {
namespace {

enum class Class : uint8_t { letter, number, space, other, not_ascii };

constexpr auto kAsciiClasses = [] {
  std::array<Class, 256> bytes{};
  for (int code = 0; code < 256; ++code) {
    bytes[code] = is_white_space(code) ? Class::space : Class::other;
    if ((code | 0x20) >= 'a' && (code | 0x20) <= 'z') bytes[code] = Class::letter;
    if (code >= '0' && code <= '9') bytes[code] = Class::number;
    if (code >= 0x80) bytes[code] = Class::not_ascii;
  }
  return bytes;
}();

Class class_of(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) return Class::letter;
  if (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO) return Class::number;
  return is_white_space(code) ? Class::space : Class::other;
}

inline Class take_class(std::string_view text, uint32_t& at) {
  const Class ascii = kAsciiClasses[static_cast<uint8_t>(text[at])];
  if (ascii == Class::not_ascii) return class_of(take_character(text, at));
  ++at;
  return ascii;
}

}  // namespace

uint32_t end_of_gpt2_word(std::string_view text, uint32_t start) {
  if (text[start] == '\'') {
    for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.substr(start).starts_with(ending)) return start + static_cast<uint32_t>(ending.size());
    }
  }
  uint32_t last = text[start] == ' ' && start + 1 < text.size() ? start + 1 : start;
  uint32_t end = last;
  const Class run = take_class(text, end);
  for (uint32_t next = end; end < text.size() && take_class(text, next) == run; end = next) last = end;
  // The last of several spaces is left for the next word.
  return run == Class::space && end < text.size() && last > start ? last : end;
}

}  // namespace plait::text::subwords
