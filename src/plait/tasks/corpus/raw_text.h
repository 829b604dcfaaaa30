#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "plait/data/corpus.h"
#include "plait/data/sentence.h"
#include "plait/text/tokenizer.h"

// Puts the labels of a text on tokens that were made without them.
namespace plait {

// Throws if an entity lies outside the text, overlaps another, or has no label.
data::RawText checked_text(const data::LabelledSentence& sentence);

// Appends IOB2 tags, or data::kNoId if the text has no tags. A mention gets each token that it touches and
// that no earlier one has. Throws if it touches none.
void append_tags(const data::RawText& text, std::span<const text::Token> tokens, data::Field& tags);

// The sentences of a document, each with its mentions. None is cut.
std::vector<data::RawText> sentences_of(const data::RawText& document, std::span<const text::Token> tokens);

// Splits the texts of a corpus anew. Of `token_fields`, the first has the words and a second the tags.
void split_texts(data::Corpus& corpus, std::span<const size_t> token_fields,
                 const text::Tokenizer& tokenizer);

}  // namespace plait
