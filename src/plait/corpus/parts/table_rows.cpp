#include "plait/corpus/parts/table_rows.h"

#include <algorithm>
#include <set>

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

bool is_empty(std::string_view cell) { return io::trimmed(cell).empty(); }

}  // namespace

TableRows::TableRows(io::LineReader& lines, const Dialect& dialect)
    : dialect_(dialect), reader_(lines, dialect.syntax) {
  for (std::string_view line; lines.line_number() < dialect.lines_before_rows && lines.next(line);) {
  }
}

bool TableRows::next() {
  if (!reader_.next()) return false;
  problem_ = reader_.problem();
  if (cells().size() > dialect_.width &&
      !std::all_of(cells().begin() + static_cast<ptrdiff_t>(dialect_.width), cells().end(), is_empty)) {
    problem_ = formatted(
        "expected {}, but found {}; a cell that holds {} must stand in quotes",
        io::counted(static_cast<int64_t>(dialect_.width), "cell"), cells().size(),
        dialect_.syntax.separator == '\t' ? "a tab" : io::in_quotes({&dialect_.syntax.separator, 1}));
  }
  return true;
}

bool TableRows::is_blank() const { return problem_.empty() && std::ranges::all_of(cells(), is_empty); }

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
