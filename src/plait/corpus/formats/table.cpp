// CSV and TSV, with a sentence or a token on each row.

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/dialect.h"
#include "plait/corpus/parts/object_reader.h"
#include "plait/corpus/parts/table_rows.h"
#include "plait/corpus/parts/token_reader.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using DialectPointer = std::shared_ptr<const Dialect>;

void tell_of(const Dialect& dialect, Account& account) {
  if (dialect.title_lines > 0)
    account.notes.push_back(
        formatted("passed over {} above the table", io::counted(dialect.title_lines, "row")));
}

void require_sound(const TableRows& rows, const io::LineReader& lines) {
  if (!rows.problem().empty()) io::reject_line(lines.name(), rows.line(), rows.problem());
}

class SentenceRows final : public Items {
 public:
  SentenceRows(io::LineReader lines, DialectPointer dialect)
      : lines_(std::move(lines)),
        dialect_(std::move(dialect)),
        rows_(lines_, *dialect_),
        keys_(column_keys(*dialect_)) {}

  bool next(io::Value& item) override {
    do {
      if (!rows_.next()) return false;
    } while (rows_.is_blank() || repeats_header(rows_.cells(), dialect_->header));
    require_sound(rows_, lines_);
    const std::vector<std::string_view>& cells = rows_.cells();
    // The first row shows all columns in their order. Later ones leave out their empty cells.
    const bool is_first = std::exchange(is_first_, false);
    io::Value::Table members;
    for (size_t i = 0; i < (is_first ? keys_.size() : std::min(keys_.size(), cells.size())); ++i) {
      const bool is_empty = i >= cells.size() || io::trimmed(cells[i]).empty();
      if (!is_empty || is_first) members.push_back({keys_[i], is_empty ? io::Value() : io::Value(cells[i])});
    }
    item = std::move(members);
    return true;
  }
  int64_t line() const override { return rows_.line(); }
  io::Place place() const override { return lines_.place(); }
  std::any syntax() const override { return dialect_; }
  void tell(Account& account) const override { tell_of(*dialect_, account); }

 private:
  io::LineReader lines_;
  DialectPointer dialect_;
  TableRows rows_;
  std::vector<std::string> keys_;
  bool is_first_ = true;
};

class TokenRows final : public TokenReader {
 public:
  TokenRows(Source& source, DialectPointer dialect)
      : TokenReader(source), dialect_(std::move(dialect)), rows_(lines_, *dialect_) {
    if (has_layout()) return;
    located([&] {
      TokenLayout layout =
          find_token_layout(take_sample(dialect_->width), dialect_->header, options_, source.columns.columns);
      tell_of(*dialect_, layout.account);
      set_layout(std::move(layout));
    });
  }

 private:
  Row next_row() override {
    if (!rows_.next()) return Row::end;
    row_line_ = rows_.line();
    const std::vector<std::string_view>& given = rows_.cells();
    if (rows_.is_blank() || repeats_header(given, dialect_->header)) return Row::gap;
    if (!given.empty() && given[0].starts_with("-DOCSTART-")) return Row::gap;
    if (!given.empty() && given[0].starts_with('#') && given.size() < dialect_->width) {
      comment_ = given[0];
      return Row::comment;
    }
    require_sound(rows_, lines_);
    // Spreadsheets leave out the empty cells at the end of a row.
    cells_ = given;
    cells_.resize(dialect_->width);
    for (std::string_view& cell : cells_) cell = io::trimmed(cell);
    return Row::token;
  }

  std::any syntax() const override { return dialect_; }

  DialectPointer dialect_;
  TableRows rows_;
};

char usual_separator(const Head& head) {
  return head.extension == ".csv" ? ',' : head.extension == ".tsv" ? '\t' : '\0';
}

}  // namespace

bool is_csv(const Head& head, const ReadOptions& options) {
  const bool is_named = head.extension == ".csv";
  const Dialect dialect = find_dialect(head, usual_separator(head), options);
  if (dialect.syntax.separator == '\t' && dialect.width > 1) return false;
  if (dialect.is_regular && (is_named || !dialect.header.empty())) return true;
  return (is_named || dialect.is_regular) && !has_even_columns(head);
}

// Tokens between tabs and under no header are the format `columns`, where a quote is a token like any other.
bool is_tsv(const Head& head, const ReadOptions& options) {
  const Dialect dialect = find_dialect(head, '\t', options);
  if (dialect.syntax.separator != '\t' || dialect.width < 2) return false;
  return !dialect.header.empty() || dialect.holds_sentences || dialect.is_all_quoted;
}

std::unique_ptr<Reader> open_table(Source& source) {
  const auto* known = std::any_cast<DialectPointer>(&source.start.syntax);
  const DialectPointer dialect = known != nullptr
                                     ? *known
                                     : std::make_shared<Dialect>(find_dialect(
                                           source.head, source.format == "csv" ? ',' : '\t', source.options));
  if (dialect->width == 0 && !source.head.is_whole && known == nullptr) {
    io::LineReader lines = source.take_lines();
    std::string_view line;
    lines.next(line);
    lines.reject(formatted("expected a table whose first row ends within {} KiB", Head::kBytes >> 10));
  }
  if (!dialect->holds_sentences) return std::make_unique<TokenRows>(source, dialect);
  return read_objects(source, std::make_unique<SentenceRows>(source.take_lines(), dialect),
                      {.keys = dialect->header.empty() ? Schema::Keys::numbers : Schema::Keys::header});
}

}  // namespace plait::corpus
