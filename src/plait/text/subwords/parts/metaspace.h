#pragma once

#include <cstdint>
#include <string_view>

#include "plait/core/function_ref.h"
#include "plait/text/subwords/parts/charsmap.h"
#include "plait/text/subwords/parts/definition.h"
#include "plait/text/subwords/parts/word.h"

namespace plait::text::subwords {

// What stands for a space in SentencePiece.
inline constexpr int32_t kMetaspace = 0x2581;
inline constexpr std::string_view kMetaspaceText = "▁";

// Normalizes a text, and shows `use` its words, each of which starts with kMetaspace.
void read_metaspace_words(std::string_view text, const Charsmap& charsmap, const MetaspaceRules& rules,
                          Scratch& scratch, FunctionRef<void(const Word&)> use);

}  // namespace plait::text::subwords
