#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/data/corpus.h"
#include "plait/data/sentence.h"
#include "plait/tasks/corpus/source.h"
#include "plait/text/tokenizer.h"

namespace plait {

// Checks labelled sentences and gathers them into a corpus of words, tags, intents and any further fields,
// each of which has a label for each token. Entities become IOB2 tags.
class Collector {
 public:
  enum Field : uint8_t { kWords, kTags, kIntents, kFurther };

  // `reading` must outlive this. Without a `name`, the sentences are in memory.
  Collector(const TextReading& reading, size_t further_fields, std::optional<std::string> name);

  // `line` is one of `file`, or a place in memory from 1.
  void add(const data::LabelledSentence& sentence, std::span<const std::vector<std::string>> further,
           const std::string& file, int64_t line);
  // Those since the last `take`.
  int64_t tokens() const { return corpus_.fields[kWords].sequences.tokens(); }
  data::Corpus take();

  // These two are about all sentences so far.
  bool has_labels(Field field) const {
    return (field == kTags ? without_tags_ : without_intent_).count + without_labels_.count < sentences_;
  }
  // Throws if there are sentences, and none has a label.
  std::vector<std::string> warnings() const;

 private:
  struct Tally {
    int64_t count = 0;
    std::string first;
  };

  [[noreturn]] void reject(const std::string& message) const;
  std::string where(const std::string& file, int64_t line) const;
  void add_tokens(const data::LabelledSentence& sentence, std::span<const std::vector<std::string>> further);
  void add_text(const data::RawText& text, const std::optional<std::string>& intent, int64_t line);
  void add_sequence(const data::RawText& text, std::span<const text::Token> tokens,
                    const std::optional<std::string>& intent, int64_t line);
  void add_labels(size_t field, std::span<const std::string> labels);
  void add_name(size_t field, std::string_view name);
  void close_sequence(const std::optional<std::string>& intent, int64_t line);

  const TextReading& reading_;
  bool in_memory_;
  data::Corpus corpus_;
  const std::string* file_ = nullptr;  // of the sentence in hand
  int64_t sentences_ = 0;
  Tally without_labels_, without_tags_, without_intent_, with_gaps_;
};

}  // namespace plait
