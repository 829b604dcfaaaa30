#pragma once

#include <zlib.h>

#include <algorithm>
#include <string>
#include <vector>

#include "plait/corpus/reader.h"
#include "plait/io/text.h"
#include "support/errors.h"
#include "support/files.h"

namespace plait::testing {

using Strings = std::vector<std::string>;

// As "to/O Oslo/B-city =go" or "to [Oslo](city) =go". An entity's value follows ":", its role "@" and its
// group "%".
inline std::string spelled(const data::LabelledSentence& sentence) {
  std::string text;
  for (size_t i = 0; i < sentence.tokens.size(); ++i)
    text += (i > 0 ? " " : "") + sentence.tokens[i] + (sentence.tags ? "/" + sentence.tags->at(i) : "");
  const std::vector<size_t> starts = io::code_point_starts(sentence.text);
  std::vector<data::Entity> entities = sentence.entities.value_or(std::vector<data::Entity>());
  std::ranges::sort(entities, {}, &data::Entity::start);
  size_t done = 0;
  for (const data::Entity& entity : entities) {
    const size_t start = starts.at(entity.start), end = starts.at(entity.end);
    text += sentence.text.substr(done, start - std::min(start, done)) + "[" +
            sentence.text.substr(start, end - start) + "](" + entity.label;
    for (const auto& [mark, part] : {std::pair(":", entity.value), {"@", entity.role}, {"%", entity.group}})
      text += part.empty() ? "" : mark + part;
    text += ")";
    done = end;
  }
  return text + sentence.text.substr(done) + (sentence.intent ? " =" + *sentence.intent : "");
}

struct Reading : corpus::Findings {
  std::vector<corpus::Record> records;
  Strings sentences;
  std::vector<int64_t> lines;
};

inline Reading read_path(const std::filesystem::path& path, const corpus::ReadOptions& options = {},
                         const corpus::RecipeColumns& columns = {}) {
  const auto reader = corpus::open(path, options, columns);
  Reading reading;
  for (corpus::Record record; reader->next(record);) {
    reading.records.push_back(record);
    reading.sentences.push_back(spelled(record.sentence));
    reading.lines.push_back(record.line);
  }
  static_cast<corpus::Findings&>(reading) = reader->findings();
  return reading;
}

inline Reading read_as(std::string_view name, std::string_view bytes, const corpus::ReadOptions& options = {},
                       const corpus::RecipeColumns& columns = {}) {
  return read_path(Scratch().write(name, bytes), options, columns);
}

inline auto Says(const std::string& part) { return ::testing::Contains(::testing::HasSubstr(part)); }

inline std::string times(int64_t count, std::string_view text) {
  std::string all;
  for (int64_t i = 0; i < count; ++i) all += text;
  return all;
}

inline std::string gzipped(std::string_view bytes) {
  const Scratch scratch;
  gzFile file = gzopen((scratch / "packed").c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
  return read_file(scratch / "packed");
}

}  // namespace plait::testing
