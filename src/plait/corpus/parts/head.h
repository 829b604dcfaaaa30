#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "plait/io/input.h"
#include "plait/io/line_reader.h"

namespace plait::corpus {

// The shape of JSON that may be cut short, or broken.
struct JsonOutline {
  using Keys = std::set<std::string, std::less<>>;

  std::string opening;     // the brackets before the first key or value, and a quote if that is text
  std::vector<Keys> keys;  // by the number of objects around their own
  bool has_list_of_records = false;  // in the first object
  bool has_list_of_pairs = false;    // the same, where each starts with text
  bool first_line_is_whole = false;
  bool has_several_values = false;

  // `depth` is 0 for the outermost objects.
  bool has(size_t depth, std::string_view key) const {
    return depth < keys.size() && keys[depth].contains(key);
  }
};

// The start of a file, from which its format is told.
struct Head {
  static constexpr size_t kBytes = size_t{64} << 10;

  std::filesystem::path path;
  std::string extension;  // as io::extension_of gives it
  bool is_folder = false;
  std::string bytes;
  bool is_whole = false;
  bool is_json = false;
  JsonOutline json;

  // By the name alone.
  explicit Head(std::filesystem::path file);
  Head(std::filesystem::path file, std::string_view first_bytes, bool whole);

  // Without a byte-order mark and white space before it.
  std::string_view text() const;
  // The first whole lines that are not blank, trimmed.
  std::vector<std::string_view> lines(size_t most) const;
  // Of all whole lines.
  io::LineReader reader() const;
};

}  // namespace plait::corpus
