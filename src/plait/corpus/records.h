#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plait/io/file.h"
#include "plait/io/value.h"

namespace plait::corpus {

struct TextRecord {
  std::string text;
  std::optional<io::Value> others;   // the other fields, unchanged; none in "lines". A cell is text, and a
                                     // JSON number that is no int64_t is a Value::Numeral.
  int64_t line = 0;                  // where it starts
  std::optional<std::string> error;  // why it cannot be read, without the file and the line
};

// Streams texts without labels from a file or a pipe, which may be gzipped. A bad record does not end it.
class TextReader {
 public:
  // `format` is one of text_format_names(). `field` is the text's key, or its column's name or number. If it
  // is empty, a usual name such as "text" or "utterance" is looked for.
  TextReader(io::File file, const std::string& format, std::string field = {});
  TextReader(TextReader&& other) noexcept;
  ~TextReader();

  // False at the end. Blank lines are records only in "lines".
  bool next(TextRecord& record);
  // Whether `next` would give a record without waiting for whoever writes to a pipe.
  bool has_ready() const;
  const std::string& name() const;

  class Format;

 private:
  std::unique_ptr<Format> format_;
};

// "lines", "jsonl", "csv" and "tsv".
std::vector<std::string> text_format_names();
// By its extension, ".gz" aside. Else "lines".
std::string text_format_of(const std::filesystem::path& path);

}  // namespace plait::corpus
