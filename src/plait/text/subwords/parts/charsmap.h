#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "plait/text/subwords/parts/sections.h"

namespace plait::text::subwords {

// SentencePiece's precompiled normalization: the size of a Darts double array, that array, and the
// replacements that it points to, each ended by a zero byte.
class Charsmap {
 public:
  // An empty section changes no text.
  explicit Charsmap(SectionReader& stored);

  // That of the shortest key with which the text starts.
  std::optional<std::string_view> replacement(std::string_view text) const;
  // Whether the byte is visible ASCII with which no key ends, unless an accent follows.
  bool keeps(char byte) const { return kept_[static_cast<uint8_t>(byte)]; }

 private:
  std::span<const uint32_t> units_;
  std::string_view replacements_;
  std::array<bool, 256> kept_{};
};

}  // namespace plait::text::subwords
