#include "plait/tasks/corpus/raw_text.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/text/sentences.h"
#include "plait/train/spans.h"

namespace plait {

using io::in_quotes;

data::RawText checked_text(const data::LabelledSentence& sentence) {
  data::RawText raw{.text = sentence.text, .has_tags = sentence.entities.has_value()};
  if (!sentence.entities || sentence.entities->empty()) return raw;
  raw.mentions = *sentence.entities;
  for (data::Mention& mention : raw.mentions) {
    for (std::string* name : {&mention.label, &mention.value, &mention.role, &mention.group})
      if (!name->empty()) *name = io::composed(io::trimmed(*name));
  }
  const auto key = [](const data::Mention& each) { return std::tie(each.start, each.end, each.label); };
  std::ranges::stable_sort(raw.mentions, {}, key);
  raw.mentions.erase(std::ranges::unique(raw.mentions, {}, key).begin(), raw.mentions.end());

  const std::vector<size_t> starts = io::code_point_starts(raw.text);
  const int64_t length = std::ssize(starts) - 1;
  for (int64_t position = 0; const auto& [start, end, label, value, role, group] : raw.mentions) {
    if (start < 0 || start >= end || end > length) {
      fail("expected an entity with 0 <= start < end <= {}, the text's code points, got {} and {}", length,
           start, end);
    }
    const auto words = std::string_view(raw.text).substr(starts[start], starts[end] - starts[start]);
    if (start < position) fail("the entity {} overlaps another", in_quotes(words));
    if (label.empty()) fail("the entity {} has no label", in_quotes(words));
    position = end;
  }
  return raw;
}

void append_tags(const data::RawText& text, std::span<const text::Token> tokens, data::Field& tags) {
  if (!text.has_tags) {
    tags.sequences.ids.insert(tags.sequences.ids.end(), tokens.size(), data::kNoId);
    return;
  }
  auto token = tokens.begin();
  for (const auto& [start, end, label, value, role, group] : text.mentions) {
    bool touches = token != tokens.begin() && std::prev(token)->end > start;
    for (; token != tokens.end() && token->end <= start; ++token) tags.append(kOutside);
    for (char prefix = 'B'; token != tokens.end() && token->start < end; ++token, prefix = 'I') {
      tags.append(formatted("{}-{}", prefix, label));
      touches = true;
    }
    if (!touches) fail("the entity from {} up to {} holds no word", start, end);
  }
  for (; token != tokens.end(); ++token) tags.append(kOutside);
}

std::vector<data::RawText> sentences_of(const data::RawText& document, std::span<const text::Token> tokens) {
  std::vector<data::RawText> sentences;
  auto mention = document.mentions.begin();
  auto taken = mention;
  size_t first = 0;
  for (const size_t end : text::sentence_ends(tokens)) {
    const text::Token& last = tokens[end - 1];
    while (mention != document.mentions.end() && (mention->start < last.end || end == tokens.size()))
      ++mention;
    if (end < tokens.size() && mention != taken && std::prev(mention)->end > tokens[end].start) continue;
    const int64_t start = tokens[first].start;
    data::RawText& sentence = sentences.emplace_back(
        data::RawText{.text = {tokens[first].text.data(), last.text.data() + last.text.size()},
                      .has_tags = document.has_tags});
    for (; taken != mention; ++taken) {
      data::Mention& own = sentence.mentions.emplace_back(*taken);
      own.start = std::max(own.start, start) - start;
      own.end = std::min(own.end, last.end) - start;
    }
    first = end;
  }
  return sentences;
}

void split_texts(data::Corpus& corpus, std::span<const size_t> token_fields,
                 const text::Tokenizer& tokenizer) {
  if (corpus.texts.empty()) return;
  std::vector<data::Field> fields(token_fields.size());
  for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) {
    const data::RawText* raw = corpus.text_of(sequence);
    if (raw != nullptr) {
      const std::vector<text::Token> tokens = tokenizer(raw->text);
      for (const text::Token& token : tokens) fields[0].append(io::composed(token.text));
      if (fields.size() > 1) append_tags(*raw, tokens, fields[1]);
    }
    for (size_t index = 0; index < fields.size(); ++index) {
      const auto& [names, given] = corpus.fields[token_fields[index]];
      auto& [vocabulary, sequences] = fields[index];
      for (const int32_t id : raw == nullptr ? given[sequence] : std::span<const int32_t>())
        sequences.ids.push_back(id == data::kNoId ? id : vocabulary.add(names[id]));
      sequences.ids.resize(fields[0].sequences.ids.size(), data::kNoId);
      sequences.close_sequence();
    }
  }
  for (size_t index = 0; index < fields.size(); ++index)
    corpus.fields[token_fields[index]] = std::move(fields[index]);
}

}  // namespace plait
