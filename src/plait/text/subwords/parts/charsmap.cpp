#include "plait/text/subwords/parts/charsmap.h"

#include "plait/io/text.h"
#include "plait/text/subwords/parts/limits.h"
#include "plait/text/subwords/parts/word.h"

namespace plait::text::subwords {
namespace {

// The fields of a unit.
constexpr uint32_t kIsValue = uint32_t{1} << 31;
uint32_t label_of(uint32_t unit) { return unit & (kIsValue | 0xFF); }
bool has_value(uint32_t unit) { return (unit >> 8 & 1) != 0; }
uint32_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit >> 9 & 1) * 8); }

bool are_replacements(std::string_view text) {
  if (io::find_invalid_utf8(text) != std::string_view::npos) return false;
  while (!text.empty()) {
    const size_t size = text.find('\0');
    if (size > kMaxReplacementBytes) return false;
    text.remove_prefix(size + 1);
  }
  return true;
}

}  // namespace

Charsmap::Charsmap(SectionReader& stored) {
  if (const std::string_view bytes = stored.text(); !bytes.empty()) {
    const std::span words(reinterpret_cast<const uint32_t*>(bytes.data()), bytes.size() / sizeof(uint32_t));
    stored.require(
        !words.empty() && words[0] % sizeof(uint32_t) == 0 && words[0] / sizeof(uint32_t) < words.size(),
        "the size of the precompiled_charsmap");
    units_ = words.subspan(1, words[0] / sizeof(uint32_t));
    replacements_ = bytes.substr(sizeof(uint32_t) + words[0]);
    stored.require(are_replacements(replacements_), "a replacement in the precompiled_charsmap");
  }
  for (char byte = '!'; byte <= '~'; ++byte) kept_[static_cast<uint8_t>(byte)] = !replacement({&byte, 1});
}

std::optional<std::string_view> Charsmap::replacement(std::string_view text) const {
  if (units_.empty()) return {};
  uint32_t place = offset_of(units_[0]);
  for (const char byte : text) {
    const auto label = static_cast<uint8_t>(byte);
    place ^= label;
    if (label == 0 || place >= units_.size() || label_of(units_[place]) != label) return {};
    const uint32_t unit = units_[place];
    place ^= offset_of(unit);
    if (!has_value(unit)) continue;
    const size_t start = place < units_.size() ? units_[place] & ~kIsValue : replacements_.size();
    if (start >= replacements_.size() || continues_character(replacements_[start])) return {};
    return replacements_.substr(start, replacements_.find('\0', start) - start);
  }
  return {};
}

}  // namespace plait::text::subwords
