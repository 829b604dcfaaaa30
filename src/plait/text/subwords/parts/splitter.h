#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "plait/text/subwords/parts/definition.h"
#include "plait/text/subwords/parts/sections.h"
#include "plait/text/subwords/subwords.h"

namespace plait::text::subwords {

// One kind of tokenizer, over its sections of the stored form.
class Splitter {
 public:
  virtual ~Splitter() = default;

  // `text` is UTF-8, within the limit. With `is_word` it is one word of a text that is already split.
  virtual void split(std::string_view text, bool is_word, std::vector<Piece>& pieces) const = 0;
};

// What every kind knows of its vocabulary.
struct Ids {
  int32_t count = 0;
  int32_t unknown = 0;
};

void store(const WordPieceDefinition& wordpiece, const Definition& definition, SectionWriter& stored);
void store(const BpeDefinition& bpe, const Definition& definition, SectionWriter& stored);
void store(const UnigramDefinition& unigram, const Definition& definition, SectionWriter& stored);

// These check all that could lead a split outside the arrays.
std::unique_ptr<Splitter> open_wordpiece(SectionReader& stored, Ids ids);
std::unique_ptr<Splitter> open_bpe(SectionReader& stored, Ids ids);
std::unique_ptr<Splitter> open_unigram(SectionReader& stored, Ids ids);

}  // namespace plait::text::subwords
