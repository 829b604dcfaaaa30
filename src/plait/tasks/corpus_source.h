#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "plait/corpus/reader.h"

namespace plait {

using data::LabelledSentence;

// Files or folders that make one corpus.
struct Shards {
  std::vector<std::filesystem::path> paths;
};

// A file, a folder, sentences in memory, or shards.
using CorpusContent = std::variant<std::filesystem::path, std::vector<LabelledSentence>, Shards>;

struct CorpusSource {
  CorpusContent content;
  corpus::ReadOptions reading;

  bool is_in_memory() const { return std::holds_alternative<std::vector<LabelledSentence>>(content); }
  // Whether it is in CTF. Of shards, the first one tells.
  bool holds_ids() const;
  // Throws for sentences in memory. Of shards, the first.
  const std::filesystem::path& path() const;
  // For messages.
  std::string name() const;
  // Each on its own; just this, unless it is a list.
  std::vector<CorpusSource> shards() const;
};

}  // namespace plait
