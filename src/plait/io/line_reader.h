#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/io/file.h"
#include "plait/io/input.h"

namespace plait::io {

// The start of a line, by what stands before it in its file.
struct Place {
  int64_t bytes = 0;
  int64_t lines = 0;
  // The start of the file decides this. A later part may have more LFs in its cells than it has rows.
  std::optional<bool> ends_at_cr;
};

// Streams the lines of a UTF-8 file, which may be gzipped, without byte-order marks and line ends. Every text
// reader stands on it.
class LineReader {
 public:
  // The input already stands at `start`.
  explicit LineReader(Input input, const Place& start = {});
  explicit LineReader(File file);
  explicit LineReader(const std::filesystem::path& path, const Place& start = {});

  // False at the end. `line` is valid until the next call.
  bool next(std::string_view& line);
  // The same for a reader that goes on after a bad line. `problem` says what is wrong with it, or is empty.
  bool next(std::string_view& line, std::string& problem);
  // Whether `next` would give a line without waiting for whoever writes to a pipe.
  bool has_line_ready() const { return arrived().find('\n') != std::string_view::npos; }
  // The bytes of the next lines, as far as they can be had without waiting.
  std::string_view arrived() const { return in_long_line_ ? "" : input_.unread(); }

  // As those of Input.
  void hold();
  void release();
  void rewind();

  const std::string& name() const { return input_.name(); }
  // Of the last line read, from 1.
  int64_t line_number() const { return line_number_; }
  // False if the file ended within that line.
  bool had_line_end() const { return had_line_end_; }
  // Of the next line.
  Place place() const { return {input_.position(), line_number_, ends_at_cr_}; }
  // Throws a FileError that names the file and the last line.
  [[noreturn]] void reject(std::string_view problem) const;

 private:
  size_t find_line_end();
  void pass_long_line();

  Input input_;
  int64_t line_number_ = 0;
  bool had_line_end_ = true;
  bool in_long_line_ = false;
  std::optional<bool> ends_at_cr_;  // known from the first line on
  std::vector<int64_t> held_lines_;
};

// Whether more lines end in a lone CR than in LF. Excel for the Mac ends rows so, and lines in a cell with
// LF.
bool has_cr_line_ends(std::string_view first_bytes);

// Throws a FileError that starts with "file:line: ".
[[noreturn]] void reject_line(std::string_view file, int64_t line, std::string_view problem);

}  // namespace plait::io
