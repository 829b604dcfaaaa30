#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plait/io/line_reader.h"

namespace plait::io {

struct CsvSyntax {
  // Where a cell in quotes may end. Many TSV files know no quotes, and their cells may start with one.
  enum class Quotes : uint8_t { none, on_its_line, anywhere };

  char separator = ',';
  Quotes quotes = Quotes::anywhere;
};

// Cuts lines into the rows of RFC 4180. A quote counts only at the start of a cell, or after spaces there.
class CsvReader {
 public:
  // `lines` must outlive this.
  CsvReader(LineReader& lines, CsvSyntax syntax) : lines_(lines), syntax_(syntax) {}

  // False at the end. A row that cannot be read has a `problem`, and reading goes on after its first line.
  bool next();
  // Whether `next` would get past any blank lines to a whole row without waiting on a pipe.
  bool has_row_ready() const;

  // Of the last row. They are valid until the next call, and a line break within one is LF.
  const std::vector<std::string_view>& cells() const { return cells_; }
  const std::string& problem() const { return problem_; }
  int64_t line() const { return line_; }
  // Whether the row had a cell in quotes, and one that only starts with a quote and was taken as it stands.
  bool had_quotes() const { return had_quotes_; }
  bool had_stray_quote() const { return had_stray_quote_; }

 private:
  void split(std::string_view rest);
  bool take_quoted(std::string_view& rest);
  bool take_next_line(std::string_view& rest);
  size_t count_padding(std::string_view text) const;

  LineReader& lines_;
  CsvSyntax syntax_;
  std::string text_;  // of all cells
  std::vector<size_t> ends_;
  std::vector<std::string_view> cells_;
  std::string problem_;
  int64_t line_ = 0;
  int64_t searched_until_ = 0;  // the last line that was read in vain for a closing quote
  bool holds_ = false;
  bool had_quotes_ = false;
  bool had_stray_quote_ = false;
};

}  // namespace plait::io
