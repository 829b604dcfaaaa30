#include "plait/corpus/parts/table_rows.h"

#include <algorithm>
#include <set>

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using Quotes = io::CsvSyntax::Quotes;

bool is_blank_cell(std::string_view cell) { return io::trimmed(cell).empty(); }

}  // namespace

TableRows::TableRows(io::LineReader& lines, const Dialect& dialect)
    : lines_(lines),
      dialect_(dialect),
      reader_(lines, dialect.syntax),
      line_reader_(lines, {dialect.syntax.separator, Quotes::on_its_line}) {
  for (std::string_view line; lines.line_number() < dialect.lines_before_rows && lines.next(line);) {
  }
}

bool TableRows::next() {
  const bool may_join = dialect_.syntax.separator == '\t' && dialect_.syntax.quotes == Quotes::anywhere;
  if (may_join) lines_.hold();
  const bool has_row = reader_.next();
  is_reread_ = may_join && has_row && joins_whole_rows();
  if (is_reread_) {
    lines_.rewind();
    line_reader_.next();
  } else if (may_join) {
    lines_.release();
  }
  if (!has_row) return false;
  problem_ = last().problem();
  if (cells().size() > dialect_.width &&
      !std::all_of(cells().begin() + static_cast<ptrdiff_t>(dialect_.width), cells().end(), is_blank_cell)) {
    problem_ = formatted(
        "expected {}, but found {}; a cell that holds {} must stand in quotes",
        io::counted(static_cast<int64_t>(dialect_.width), "cell"), cells().size(),
        dialect_.syntax.separator == '\t' ? "a tab" : io::in_quotes({&dialect_.syntax.separator, 1}));
  }
  return true;
}

// In TSV, lines that each have all columns are rows, even between two quotes.
bool TableRows::joins_whole_rows() const {
  if (!reader_.problem().empty() || lines_.line_number() == reader_.line()) return false;
  std::string row;
  for (const std::string_view cell : reader_.cells()) row.append(cell) += '\t';
  row.back() = '\n';
  for (std::string_view rest = row; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    const bool is_gap = line.empty() && !rest.empty();
    if (!is_gap && static_cast<size_t>(std::ranges::count(line, '\t')) + 1 != dialect_.width) return false;
  }
  return true;
}

bool TableRows::is_blank() const { return problem_.empty() && std::ranges::all_of(cells(), is_blank_cell); }

std::vector<std::string> column_keys(const Dialect& dialect) {
  std::vector<std::string> keys;
  std::set<std::string> seen;
  for (size_t column = 0; column < dialect.width; ++column) {
    std::string key = dialect.header.empty() ? std::to_string(column + 1) : dialect.header[column];
    while (!seen.insert(key).second) key += formatted(" ({})", column + 1);
    keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace plait::corpus
