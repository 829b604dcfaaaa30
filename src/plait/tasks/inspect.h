#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "plait/core/number_format.h"
#include "plait/io/ctf.h"
#include "plait/tasks/corpus_source.h"
#include "plait/train/spans.h"

namespace plait {

struct NamedCount {
  std::string name;
  int64_t count = 0;
};

// A tag that is not the one that its corpus's notation would give it.
struct IllegalTag {
  int64_t line = 0;  // where its sentence starts
  std::string token;
  std::string previous;  // empty at the start of a sentence
  std::string tag;
};

// The counts have the commonest first.
struct TextSummary {
  static constexpr int64_t kRare = 5;

  int64_t sequences = 0;
  int64_t tokens = 0;
  int64_t distinct_words = 0;
  std::vector<NamedCount> labels;  // the tags
  std::vector<NamedCount> intents;
  // These are for span tags.
  std::optional<Notation> notation;
  std::vector<NamedCount> spans;
  int64_t illegal_tags = 0;
  std::vector<IllegalTag> first_illegal_tags;

  std::vector<NamedCount> rare_labels;  // spans, or else tags, and intents with fewer than kRare examples
  std::vector<std::string> notes;       // on how it was read
  std::vector<std::string> warnings;
};

struct CtfSummary {
  struct Stream {
    io::StreamSpec spec;
    int64_t samples = 0;
  };

  int64_t sequences = 0;
  int64_t tokens = 0;  // a sequence counts as long as its longest stream
  std::vector<Stream> streams;
};

struct ModelSummary {
  struct Layer {
    std::string name;
    std::string type;
    std::vector<std::string> inputs;
    std::string same_as;  // empty unless it is shared
    int64_t width = 0;
    int64_t parameters = 0;  // 0 if they count under another layer
  };

  int64_t parameters = 0;
  NumberFormat weights = NumberFormat::float32;
  std::vector<Layer> layers;
  std::vector<NamedCount> vocabularies;
};

// A file or a model folder that a command made.
struct Written {
  std::filesystem::path path;
  int64_t bytes = 0;
};

Written written(const std::filesystem::path& path);

using Summary = std::variant<TextSummary, CtfSummary, ModelSummary>;

// Describes a corpus or a model folder.
Summary inspect(const CorpusSource& source);

}  // namespace plait
