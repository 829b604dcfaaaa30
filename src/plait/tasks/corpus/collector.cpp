#include "plait/tasks/corpus/collector.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"
#include "plait/tasks/corpus/cut_at_entities.h"
#include "plait/tasks/corpus/raw_text.h"

namespace plait {
namespace {

using io::counted;

// A text with more tokens is a document, and not a message.
constexpr int64_t kLongestMessage = 100;

}  // namespace

Collector::Collector(const TextReading& reading, size_t further_fields, std::optional<std::string> name)
    : reading_(reading),
      in_memory_(!name),
      corpus_{.fields = std::vector<data::Field>(kFurther + further_fields),
              .name = std::move(name).value_or("the sentences")} {}

void Collector::add(const data::LabelledSentence& sentence, std::span<const std::vector<std::string>> further,
                    const std::string& file, int64_t line) {
  const bool has_tags = sentence.tags || sentence.entities;
  file_ = in_memory_ ? &corpus_.name : &file;
  try {
    if (sentence.tags || (!sentence.entities && !sentence.tokens.empty())) {
      add_tokens(sentence, further);
      close_sequence(sentence.intent, line);
    } else {
      add_text(checked_text(sentence), sentence.intent, line);
    }
  } catch (const Error& error) {
    reject(formatted("{}: {}", where(file, line), error.what()));
  }
  ++sentences_;
  const auto count = [&](Tally& tally) {
    if (tally.count++ == 0) tally.first = where(file, line);
  };
  if (!has_tags && !sentence.intent && further.empty()) return count(without_labels_);
  if (!has_tags) count(without_tags_);
  if (!sentence.intent) count(without_intent_);
  if (sentence.tags && std::ranges::any_of(*sentence.tags, &std::string::empty)) count(with_gaps_);
}

data::Corpus Collector::take() {
  return std::exchange(corpus_,
                       {.fields = std::vector<data::Field>(corpus_.fields.size()), .name = corpus_.name});
}

std::vector<std::string> Collector::warnings() const {
  if (sentences_ > 0 && without_labels_.count == sentences_) {
    reject(formatted("{}: the sentence has no 'tags', 'entities' or 'intent'{}", without_labels_.first,
                     sentences_ > 1 ? ", and nor has any other" : ""));
  }
  std::vector<std::string> warnings;
  const auto warn = [&](const Tally& tally, std::string_view problem) {
    if (tally.count == 0) return;
    warnings.push_back(formatted("{}: {} {}", tally.first,
                                 tally.count == 1
                                     ? "this sentence has"
                                     : formatted("this and {} more have", io::with_commas(tally.count - 1)),
                                 problem));
  };
  if (has_labels(kTags)) {
    warn(without_tags_, "no tags or entities, so only the intent counts; for none, write \"entities\": []");
  }
  if (has_labels(kIntents)) warn(without_intent_, "no intent, so only the tags count");
  warn(without_labels_, "no labels at all, and so no part in the loss or the scores");
  warn(with_gaps_, "tokens without a tag, which are neither learned nor scored");
  return warnings;
}

void Collector::reject(const std::string& message) const {
  if (in_memory_) throw Error(message);
  throw FileError(message);
}

std::string Collector::where(const std::string& file, int64_t line) const {
  return in_memory_ ? formatted("sentence {}", line) : formatted("{}:{}", file, line);
}

void Collector::add_tokens(const data::LabelledSentence& sentence,
                           std::span<const std::vector<std::string>> further) {
  if (sentence.tags && sentence.tags->size() != sentence.tokens.size()) {
    fail("expected {}, one for each token, but found {}", counted(std::ssize(sentence.tokens), "tag"),
         sentence.tags->size());
  }
  for (const std::string& token : sentence.tokens) {
    if (token.empty()) fail("expected a token, got empty text");
    // Some tokenizers keep white space as a token.
    add_name(kWords, io::trimmed(token).empty() ? token : io::trimmed(token));
  }
  if (sentence.tags) add_labels(kTags, *sentence.tags);
  for (size_t index = 0; index < further.size(); ++index) add_labels(kFurther + index, further[index]);
}

void Collector::add_text(const data::RawText& text, const std::optional<std::string>& intent, int64_t line) {
  if (reading_.cuts_at_entities) {
    add_tokens(cut_at_entities(text), {});
    return close_sequence(intent, line);
  }
  const text::Tokenizer tokenizer(reading_.splitting);
  const std::vector<text::Token> tokens = tokenizer(text.text);
  if (!reading_.splits_documents || intent || std::ssize(tokens) <= kLongestMessage)
    return add_sequence(text, tokens, intent, line);
  for (const data::RawText& sentence : sentences_of(text, tokens))
    add_sequence(sentence, tokenizer(sentence.text), intent, line);
}

void Collector::add_sequence(const data::RawText& text, std::span<const text::Token> tokens,
                             const std::optional<std::string>& intent, int64_t line) {
  for (const text::Token& token : tokens) add_name(kWords, token.text);
  append_tags(text, tokens, corpus_.fields[kTags]);
  close_sequence(intent, line);
  corpus_.set_text(std::make_shared<data::RawText>(text));
}

void Collector::add_labels(size_t field, std::span<const std::string> labels) {
  for (const std::string& label : labels) {
    if (io::trimmed(label).empty()) {
      corpus_.fields[field].sequences.ids.push_back(data::kNoId);
    } else {
      add_name(field, io::trimmed(label));
    }
  }
}

void Collector::add_name(size_t field, std::string_view name) {
  data::Field& names = corpus_.fields[field];
  // What the vocabulary holds is in NFC already.
  const int32_t id = names.vocabulary.find(name);
  names.sequences.ids.push_back(id != data::kNoId ? id : names.vocabulary.add(io::composed(name)));
}

void Collector::close_sequence(const std::optional<std::string>& intent, int64_t line) {
  const data::Sequences& words = corpus_.fields[kWords].sequences;
  const int64_t length = std::ssize(words.ids) - words.tokens();
  if (length == 0) fail("the sentence has no words");
  if (length > io::kMaxSequenceLength)
    fail("the sentence is longer than the limit of {}", counted(io::kMaxSequenceLength, "token"));
  if (intent && io::trimmed(*intent).empty()) fail("expected an intent, got empty text");
  if (intent) add_name(kIntents, io::trimmed(*intent));
  corpus_.lines.push_back(line);
  corpus_.set_file(*file_);
  for (size_t field = 0; field < corpus_.fields.size(); ++field) {
    data::Sequences& sequences = corpus_.fields[field].sequences;
    sequences.ids.resize(field == kIntents ? corpus_.lines.size() : words.ids.size(), data::kNoId);
    sequences.close_sequence();
  }
}

}  // namespace plait
