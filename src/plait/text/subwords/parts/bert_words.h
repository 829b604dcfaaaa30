#pragma once

#include <cstdint>
#include <memory_resource>
#include <string_view>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/text/subwords/parts/definition.h"
#include "plait/text/subwords/parts/word.h"

namespace plait::text::subwords {

// As BERT counts it: all of ASCII that is visible and neither a letter nor a digit.
constexpr bool is_ascii_punctuation(int32_t code) {
  return (code >= '!' && code <= '/') || (code >= ':' && code <= '@') || (code >= '[' && code <= '`') ||
         (code >= '{' && code <= '~');
}

// BERT's normalizer and pre-tokenizer, in one pass over any text.
class BertWords {
 public:
  // `use` gets each word, and must outlive this.
  BertWords(const BertRules& rules, Scratch& scratch, FunctionRef<void(const Word&)> use)
      : rules_(rules), use_(use), word_(scratch), marks_(&scratch), mark_origins_(&scratch) {}

  // The stretch must start and end between words.
  void read(std::string_view text, Extent stretch);

 private:
  // A combining character that waits to be put in canonical order.
  struct Mark {
    int32_t code;
    int32_t combining_class;
    uint32_t place;
    bool opens;  // the decomposition of a character
  };

  void decompose(int32_t code, Extent origin);
  void settle_marks();
  void add(int32_t code, Extent origin);
  void end_word();

  const BertRules& rules_;
  FunctionRef<void(const Word&)> use_;
  Word word_;
  std::pmr::vector<Mark> marks_;
  std::pmr::vector<Extent> mark_origins_;  // of the marks that open
  Extent starter_;                         // the origin of what stands before the marks
};

}  // namespace plait::text::subwords
