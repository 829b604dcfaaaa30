#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "plait/text/tokenizer.h"

namespace plait::text {

// The place after each sentence's last token. A sentence ends at a stop, a blank line, or a line that is much
// shorter than its neighbours, and not where a line is wrapped.
std::vector<size_t> sentence_ends(std::span<const Token> tokens);

// The same for passages, each with as many sentences of a paragraph as fit in `most_tokens`.
std::vector<size_t> passage_ends(std::span<const Token> tokens, int64_t most_tokens);

// Whether a dot after this word is likely to be part of it, as after an initial or a title.
bool is_abbreviation(std::string_view word);

}  // namespace plait::text
