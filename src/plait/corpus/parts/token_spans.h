#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plait/corpus/reader.h"
#include "plait/data/sentence.h"
#include "plait/io/value.h"

// Entities whose offsets count tokens, in objects that have no text.
namespace plait::corpus {

// Whether an entity's end is its last token, or the one after it.
enum class TokenEnd : uint8_t { last, after };

// Fails unless the sample's entities fit only one of the two.
TokenEnd find_token_end(std::span<const io::Value* const> sample, const std::string& tokens_key,
                        const std::string& entities_key, const ReadOptions& options);

// Joins the sentence's tokens into its text, and turns its entities' offsets into code points.
void join_tokens(data::LabelledSentence& sentence, TokenEnd end);

}  // namespace plait::corpus
