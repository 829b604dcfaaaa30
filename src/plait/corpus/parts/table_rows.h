#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plait/corpus/parts/dialect.h"
#include "plait/io/csv.h"

namespace plait::corpus {

// The rows of a table below its header. Both arguments must outlive it.
class TableRows {
 public:
  TableRows(io::LineReader& lines, const Dialect& dialect);

  // False at the end. A row with more cells than the table has columns has a problem, unless they are empty.
  bool next();
  bool has_row_ready() const { return reader_.has_row_ready(); }

  // Of the last row.
  const std::vector<std::string_view>& cells() const { return last().cells(); }
  const std::string& problem() const { return problem_; }
  int64_t line() const { return last().line(); }
  bool is_blank() const;

 private:
  const io::CsvReader& last() const { return is_reread_ ? line_reader_ : reader_; }
  bool joins_whole_rows() const;

  io::LineReader& lines_;
  const Dialect& dialect_;
  io::CsvReader reader_;
  io::CsvReader line_reader_;  // whose cells end on their line
  bool is_reread_ = false;
  std::string problem_;
};

// A distinct key for each column: its name, or else its number.
std::vector<std::string> column_keys(const Dialect& dialect);

}  // namespace plait::corpus
