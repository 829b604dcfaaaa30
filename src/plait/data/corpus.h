#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/core/ragged.h"
#include "plait/data/sentence.h"
#include "plait/data/stream.h"
#include "plait/data/vocabulary.h"

namespace plait::data {

// Sequences of ids, packed end to end: four bytes for each token.
struct Sequences {
  std::vector<int32_t> ids;
  std::vector<int64_t> offsets = {0};

  int64_t size() const { return std::ssize(offsets) - 1; }
  int64_t tokens() const { return offsets.back(); }
  int64_t length(int64_t sequence) const { return offsets[sequence + 1] - offsets[sequence]; }
  std::span<const int32_t> operator[](int64_t sequence) const {
    return std::span(ids).subspan(offsets[sequence], length(sequence));
  }

  // Makes a sequence of the ids that were appended since the last one.
  void close_sequence() { offsets.push_back(std::ssize(ids)); }

  void append_sequence(std::span<const int32_t> sequence);
  Sequences select(std::span<const int64_t> chosen) const;

  // All the sequences, as a batch of int64 ids.
  Ragged gather() const;
  // The chosen sequences, as a batch of int64 ids.
  Ragged gather(std::span<const int64_t> chosen) const;
};

// One aspect of every sequence of a corpus, such as its words or its tags. A sequence that was given no
// labels has kNoId in their place.
struct Field {
  Vocabulary vocabulary;
  Sequences sequences;

  void append(std::string_view name) { sequences.ids.push_back(vocabulary.add(name)); }
  bool is_labelled() const;
  // How often each name of the vocabulary occurs.
  std::vector<int64_t> counts() const;
  // Replaces each id by the one that `id_of` gives for its name, and empties the vocabulary.
  void translate(FunctionRef<int32_t(std::string_view)> id_of);
};

// A span of a text that has been checked.
using Mention = Entity;

// What a sequence was split from.
struct RawText {
  std::string text;
  std::vector<Mention> mentions;  // in their order, and apart
  bool has_tags = false;
};

struct Corpus {
  std::vector<Field> fields;
  std::vector<Stream> streams;
  std::vector<int64_t> lines;  // where each sequence starts in its file
  std::string name;            // of that file
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  Glossary glossary;  // of a corpus as it was read, and not of a selection
  // Null for a sequence that came as tokens. It ends with the last one that did not.
  std::vector<std::shared_ptr<const RawText>> texts;
  // The same for a sequence's file, where that is not `name`.
  std::vector<std::shared_ptr<const std::string>> files;

  int64_t size() const { return std::ssize(lines); }
  const std::string& file_of(int64_t sequence) const {
    return sequence < std::ssize(files) && files[sequence] ? *files[sequence] : name;
  }
  const RawText* text_of(int64_t sequence) const {
    return sequence < std::ssize(texts) ? texts[sequence].get() : nullptr;
  }
  // These two are for the last sequence.
  void set_text(std::shared_ptr<const RawText> text);
  void set_file(const std::string& file);
  std::vector<bool> labelled_fields() const;
  // Adds a sequence of a corpus with the same fields and streams, and leaves its ids as they are.
  void append_ids(const Corpus& other, int64_t sequence);
  // Adds all sequences of such a corpus, by the names of their ids.
  void append(Corpus other);
  // The chosen sequences, with vocabularies of only the names that they hold.
  Corpus select(std::span<const int64_t> chosen) const;
};

}  // namespace plait::data
