#include "plait/io/csv.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

constexpr const char* kUnclosed =
    "a cell opens with a quote that nothing closes; within quotes, a quote is written twice";

}  // namespace

bool CsvReader::next() {
  std::string_view line;
  text_.clear();
  ends_.clear();
  cells_.clear();
  had_quotes_ = had_stray_quote_ = false;
  if (!lines_.next(line, problem_)) return false;
  line_ = lines_.line_number();
  if (problem_.empty()) split(line);
  if (std::exchange(holds_, false)) {
    if (problem_.empty()) {
      lines_.release();
    } else {
      searched_until_ = lines_.line_number();
      lines_.rewind();
    }
  }
  if (!problem_.empty()) return true;
  size_t start = 0;
  for (const size_t end : ends_) {
    cells_.emplace_back(text_.data() + start, end - start);
    start = end;
  }
  return true;
}

bool CsvReader::has_row_ready() const {
  bool in_quotes = false;
  bool is_blank_row = true;
  for (const char c : lines_.arrived()) {
    if (c == '\n' && !in_quotes && !is_blank_row) return true;
    if (c == '"' && syntax_.quotes == CsvSyntax::Quotes::anywhere) in_quotes = !in_quotes;
    is_blank_row = is_blank_row && (is_blank(c) || c == '\r' || c == '\n');
  }
  return false;
}

void CsvReader::split(std::string_view rest) {
  while (true) {
    if (!take_quoted(rest)) {
      const size_t size = std::min(rest.find(syntax_.separator), rest.size());
      text_ += rest.substr(0, size);
      rest.remove_prefix(size);
    }
    ends_.push_back(text_.size());
    if (std::ssize(ends_) > kMaxCells)
      problem_ = formatted("the row has more than the limit of {}", counted(kMaxCells, "cell"));
    if (rest.empty() || !problem_.empty()) return;
    rest.remove_prefix(1);
  }
}

// False if the cell is not in quotes. Else `rest` is left at the separator or the end of the row.
bool CsvReader::take_quoted(std::string_view& rest) {
  std::string_view inside = rest.substr(count_padding(rest));
  if (syntax_.quotes == CsvSyntax::Quotes::none || !inside.starts_with('"')) return false;
  inside.remove_prefix(1);
  const size_t start = text_.size();
  const int64_t first_line = lines_.line_number();
  while (true) {
    const size_t quote = inside.find('"');
    text_ += inside.substr(0, quote);
    if (quote == std::string_view::npos) {
      if (syntax_.quotes == CsvSyntax::Quotes::on_its_line) break;
      if (!take_next_line(inside)) return true;
      continue;
    }
    inside.remove_prefix(quote + 1);
    if (inside.starts_with('"')) {
      text_ += '"';
      inside.remove_prefix(1);
      continue;
    }
    inside.remove_prefix(count_padding(inside));
    if (!inside.empty() && inside.front() != syntax_.separator) break;
    rest = inside;
    had_quotes_ = true;
    return true;
  }
  if (lines_.line_number() > first_line) {
    problem_ = kUnclosed;
    return true;
  }
  text_.resize(start);
  had_stray_quote_ = true;
  return false;
}

bool CsvReader::take_next_line(std::string_view& rest) {
  // Searching the same lines again for each of them would take quadratic time.
  if (line_ >= searched_until_) {
    if (!std::exchange(holds_, true)) lines_.hold();
    text_ += '\n';
    if (lines_.next(rest, problem_) && std::ssize(text_) + std::ssize(rest) <= kMaxLineBytes)
      return problem_.empty();
  }
  problem_ = std::ssize(text_) + std::ssize(rest) > kMaxLineBytes
                 ? formatted("a cell in quotes is longer than the limit of {} MiB", kMaxLineBytes >> 20)
                 : kUnclosed;
  return false;
}

size_t CsvReader::count_padding(std::string_view text) const {
  return syntax_.separator == ' ' ? 0 : std::min(text.find_first_not_of(' '), text.size());
}

}  // namespace plait::io
