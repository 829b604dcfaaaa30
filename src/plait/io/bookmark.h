#pragma once

#include <any>
#include <cstdint>
#include <limits>
#include <string>

#include "plait/io/line_reader.h"

namespace plait::io {

// Where the reading of a corpus goes on, with what its reader has learned from the first lines. It stands
// between two sequences.
struct Bookmark {
  Place place;
  Place tags, intents;  // in the other files of a folder
  int64_t records = 0;  // before here, in a file that can only be read again from its start
  // The format, how it cuts lines into pieces, and what those mean. Only their reader knows the two types.
  std::string format;
  std::any syntax, layout;
  bool has_ids = false;  // of a CTF file
  bool at_end = false;
};

inline constexpr int64_t kAllTokens = std::numeric_limits<int64_t>::max();
// So that a limit on tokens bounds memory, this many values of a stream of numbers count as one more.
inline constexpr int64_t kValuesPerToken = 4;

}  // namespace plait::io
