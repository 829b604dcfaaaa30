#pragma once

#include <cstdint>
#include <string_view>

namespace plait::text::subwords {

// The end of the word that starts at `start`, by GPT-2's pattern:
//   's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
uint32_t end_of_gpt2_word(std::string_view text, uint32_t start);

}  // namespace plait::text::subwords
