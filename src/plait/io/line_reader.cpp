#include "plait/io/line_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Whether the line is ASCII with no NUL or CR. It tests eight bytes at once, as nearly all lines pass.
bool is_plain(std::string_view line) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  uint64_t high_bits = 0;
  // A byte of 0 borrows, which sets its high bit.
  const auto scan = [&](uint64_t word) {
    high_bits |= word | (word - kOnes) | ((word ^ kOnes * '\r') - kOnes);
  };
  uint64_t word = 0;
  if (line.size() < sizeof word) {
    for (const char byte : line) scan(kOnes * static_cast<unsigned char>(byte));
  } else {
    // The last word overlaps the one before.
    for (size_t start = 0; start < line.size(); start += sizeof word) {
      std::memcpy(&word, line.data() + std::min(start, line.size() - sizeof word), sizeof word);
      scan(word);
    }
  }
  return (high_bits & kOnes * 0x80) == 0;
}

std::string encoding_problem(std::string_view line) {
  if (const size_t position = std::min(find_invalid_utf8(line), line.find('\0')); position != kNone) {
    return formatted("expected UTF-8 text, but byte {} of the line is 0x{:02X}; save the file as UTF-8",
                     position + 1, static_cast<unsigned char>(line[position]));
  }
  if (line.find('\r') == kNone) return {};
  return "a carriage return stands inside the line; save the file with LF or CRLF line ends";
}

std::string length_problem() {
  return formatted("the line is longer than the limit of {} MiB", kMaxLineBytes >> 20);
}

}  // namespace

LineReader::LineReader(Input input, const Place& start)
    : input_(std::move(input)), line_number_(start.lines), ends_at_cr_(start.ends_at_cr) {}

LineReader::LineReader(File file) : LineReader(Input(std::move(file))) {}

LineReader::LineReader(const std::filesystem::path& path, const Place& start)
    : LineReader(Input(path, start.bytes), start) {}

bool LineReader::next(std::string_view& line) {
  std::string problem;
  const bool found = next(line, problem);
  if (!problem.empty()) reject(problem);
  return found;
}

bool LineReader::next(std::string_view& line, std::string& problem) {
  problem.clear();
  if (in_long_line_) pass_long_line();
  size_t size = find_line_end();
  if (ends_at_cr_ == true && size != kNone && input_.peek(size + 2).substr(size) == "\r\n") ++size;
  if (input_.unread().empty()) return false;
  line = input_.unread().substr(0, size);
  had_line_end_ = size != kNone;
  input_.take(line.size() + (had_line_end_ ? 1 : 0));
  ++line_number_;
  if (std::ssize(line) > kMaxLineBytes) {
    in_long_line_ = !had_line_end_;
    line = {};
    problem = length_problem();
    return true;
  }
  // On any line, because files get joined.
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  while (line.ends_with('\r')) line.remove_suffix(1);
  if (!is_plain(line)) problem = encoding_problem(line);
  return true;
}

void LineReader::hold() {
  input_.hold();
  held_lines_.push_back(line_number_);
}

void LineReader::release() {
  input_.release();
  held_lines_.pop_back();
}

void LineReader::rewind() {
  input_.rewind();
  line_number_ = held_lines_.back();
  held_lines_.pop_back();
  in_long_line_ = false;
}

void LineReader::reject(std::string_view problem) const { reject_line(name(), line_number_, problem); }

size_t LineReader::find_line_end() {
  for (size_t searched = 0;;) {
    const std::string_view bytes = input_.unread();
    if (!ends_at_cr_) {
      // A CR that has only just arrived may be half of a CRLF, so it is looked at again.
      searched -= searched > 0 ? 1 : 0;
      const size_t first = bytes.find_first_of("\r\n", searched);
      if (first != kNone && (bytes[first] == '\n' || first + 1 < bytes.size()))
        ends_at_cr_ = has_cr_line_ends(bytes);
    }
    const size_t end =
        ends_at_cr_ == true ? bytes.find_first_of("\r\n", searched) : bytes.find('\n', searched);
    searched = bytes.size();
    if (end != kNone || std::ssize(bytes) > kMaxLineBytes || !input_.read_more()) return end;
  }
}

void LineReader::pass_long_line() {
  in_long_line_ = false;
  for (const int64_t start = input_.position(); input_.read_more();) {
    if (const size_t end = input_.unread().find('\n'); end != kNone) return input_.take(end + 1);
    input_.take(input_.unread().size());
    if (input_.position() - start > kMaxPassedLineBytes) reject(length_problem());
  }
}

bool has_cr_line_ends(std::string_view first_bytes) {
  int64_t lone = 0;
  for (size_t start = first_bytes.find('\r'); start != kNone;) {
    const size_t end = first_bytes.find_first_not_of('\r', start);
    if (end != kNone && first_bytes[end] != '\n') lone += static_cast<int64_t>(end - start);
    start = first_bytes.find('\r', end);
  }
  return lone > 0 && lone > std::ranges::count(first_bytes, '\n');
}

void reject_line(std::string_view file, int64_t line, std::string_view problem) {
  fail<FileError>("{}:{}: {}", file, line, problem);
}

}  // namespace plait::io
