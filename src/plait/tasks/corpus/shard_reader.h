#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plait/io/ctf.h"
#include "plait/tasks/corpus/collector.h"
#include "plait/tasks/corpus/source.h"

namespace plait {

// The sizes of the word lists that name the ids of a CTF file; none for a model of text.
std::vector<int64_t> ctf_widths(const Vocabularies& known);

// Reads a recipe's fields from one file, folder or list of sentences, at once or chunk after chunk.
class ShardReader {
 public:
  // All but `start` must outlive this.
  ShardReader(const Recipe& recipe, std::span<const int64_t> ctf_widths, const CorpusSource& shard,
              const TextReading& text, const io::Bookmark& start = {});

  // Whole sequences, until they have that many tokens. Each field has an id for a token or for a sequence,
  // and data::kNoId where there is no label. The ids of a CTF file come without vocabularies.
  data::Corpus next(int64_t tokens);
  const io::Bookmark& bookmark() const { return bookmark_; }
  // Adds what there is to tell about a shard that has been read from its start to its end.
  // Gives its glossary.
  data::Glossary report(std::vector<std::string>& notes, std::vector<std::string>& warnings) const;

 private:
  data::Corpus next_of_ctf(int64_t tokens);
  void collect_from_memory();
  void collect_from_file(int64_t tokens);

  const Recipe& recipe_;
  std::span<const int64_t> ctf_widths_;
  const CorpusSource& shard_;
  const TextReading& text_;
  bool holds_ids_;
  io::Bookmark bookmark_;
  io::SequenceIds ids_seen_;
  std::unique_ptr<corpus::Reader> reader_;
  std::vector<std::optional<size_t>> places_;  // among the recipe's fields, those of the collector
  std::optional<Collector> collector_;
};

// Throws unless the recipe says which stream of a CTF file holds each field.
void require_streams(const Recipe& recipe, const std::filesystem::path& ctf_file);

}  // namespace plait
