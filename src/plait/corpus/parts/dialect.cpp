#include "plait/corpus/parts/dialect.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "plait/corpus/parts/names.h"
#include "plait/corpus/parts/tags.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using Cells = std::vector<std::string>;
using Quotes = io::CsvSyntax::Quotes;
using Rows = std::span<const Cells>;

constexpr std::string_view kSeparators = "\t,;|";
constexpr size_t kSampleRows = 500;
constexpr size_t kMostTitleRows = 10;

// The first rows, as one syntax cuts them.
struct Cut {
  io::CsvSyntax syntax;
  std::vector<Cells> rows;
  std::vector<int64_t> last_lines;
  std::vector<bool> after_blank;
  size_t width = 0;
  double regularity = 0;  // the share of rows that have that width
  size_t quoted_rows = 0;
  bool has_stray_quotes = false;
};

bool is_empty(const std::string& cell) { return cell.empty(); }
size_t count_filled(const Cells& cells) { return cells.size() - std::ranges::count_if(cells, is_empty); }
bool is_remark(const Cells& cells) { return cells[0].starts_with('#') || cells[0].starts_with("-DOCSTART-"); }

Cut cut_rows(const Head& head, io::CsvSyntax syntax, int64_t skipped_lines) {
  Cut cut{syntax};
  io::LineReader lines = head.reader();
  io::CsvReader reader(lines, syntax);
  size_t problems = 0;
  for (bool after_blank = false; cut.rows.size() < kSampleRows && reader.next();) {
    if (reader.line() <= skipped_lines) continue;
    // The head may end within a cell.
    if (!reader.problem().empty() && !head.is_whole && !cut.rows.empty() && syntax.separator != '\t') break;
    problems += reader.problem().empty() ? 0 : 1;
    Cells cells;
    for (const std::string_view cell : reader.cells()) cells.emplace_back(io::trimmed(cell));
    if (count_filled(cells) == 0) {
      after_blank = true;
      continue;
    }
    cut.quoted_rows += reader.had_quotes() ? 1 : 0;
    cut.has_stray_quotes = cut.has_stray_quotes || reader.had_stray_quote();
    cut.rows.push_back(std::move(cells));
    cut.last_lines.push_back(lines.line_number());
    cut.after_blank.push_back(std::exchange(after_blank, false));
  }
  cut.has_stray_quotes = cut.has_stray_quotes || problems > 0;
  const bool has_only_remarks = std::ranges::all_of(cut.rows, is_remark);
  std::map<size_t, size_t> widths;
  size_t counted = problems;
  for (const Cells& cells : cut.rows) {
    if (is_remark(cells) && !has_only_remarks) continue;
    // A title has no say.
    if (widths.empty() && cells.size() == 1 &&
        static_cast<size_t>(&cells - cut.rows.data()) < std::min(kMostTitleRows, cut.rows.size() / 2))
      continue;
    ++counted;
    if (++widths[cells.size()] > widths[cut.width]) cut.width = cells.size();
  }
  if (cut.width > 1) cut.regularity = static_cast<double>(widths[cut.width]) / static_cast<double>(counted);
  return cut;
}

// Quotes count in a TSV file only if all of them are in order.
Cut cut_at(const Head& head, char separator, int64_t skipped_lines) {
  Cut quoted = cut_rows(head, {separator}, skipped_lines);
  if (separator != '\t') return quoted;
  if (quoted.quoted_rows == 0 && !quoted.has_stray_quotes) {
    quoted.syntax.quotes = Quotes::on_its_line;
    return quoted;
  }
  Cut bare = cut_rows(head, {separator, Quotes::none}, skipped_lines);
  const bool has_lone_quote = bare.regularity == 1 && std::ranges::any_of(bare.rows, [](const Cells& cells) {
                                return std::ranges::find(cells, "\"") != cells.end();
                              });
  // Lines that each have all columns are rows, even between two quotes.
  const bool joins_rows = bare.regularity == 1 && bare.last_lines != quoted.last_lines;
  return quoted.has_stray_quotes || has_lone_quote || joins_rows || quoted.regularity < bare.regularity
             ? bare
             : quoted;
}

double share_of(Rows rows, size_t column, const std::function<bool(const std::string&)>& fits) {
  double count = 0, fitting = 0;
  for (const Cells& cells : rows) {
    if (column >= cells.size() || is_remark(cells)) continue;
    ++count;
    fitting += fits(cells[column]) ? 1 : 0;
  }
  return count > 0 ? fitting / count : 0;
}

bool holds_span_tags(Rows rows, size_t column) {
  return share_of(rows, column, [](const std::string& cell) {
           return count_words(cell) == 1 && looks_like_span_tag(cell);
         }) >= 0.9;
}

bool recurs(const std::string& name, std::span<const std::string> first, Rows rows, size_t column) {
  return std::ranges::any_of(rows, [&](const Cells& cells) {
    return column < cells.size() && cells[column] == name && !std::ranges::equal(cells, first);
  });
}

struct NamesFound {
  bool words = false, labels = false, given = false;
};

NamesFound find_names(std::span<const std::string> first, Rows rows, const ReadOptions& options) {
  NamesFound found;
  for (size_t column = 0; column < first.size(); ++column) {
    const std::string& name = first[column];
    const Meaning meaning = meaning_of(name);
    found.words = found.words || meaning.may_be_words();
    found.labels = found.labels || (meaning.may_be_labels() && !recurs(name, first, rows, column));
    for (const auto& [role, field] : options.fields)
      found.given = found.given || (field == name && field != kNoField && !io::parse_integer(field));
  }
  return found;
}

bool has_spaces(const std::string& cell) {
  return count_words(cell) > 1 || cell.starts_with("['") || cell.starts_with("[\"");
}

// In a script without spaces, a sentence shows only by its length.
bool is_phrase(const std::string& cell) {
  constexpr int64_t kLongestWord = 4;
  const int64_t length = io::count_code_points(cell);
  return has_spaces(cell) || (length > kLongestWord && std::ssize(cell) > 2 * length);
}

double greatest_share(Rows rows, size_t width, const std::function<bool(const std::string&)>& fits) {
  double greatest = 0;
  for (size_t column = 0; column < width; ++column)
    greatest = std::max(greatest, share_of(rows, column, fits));
  return greatest;
}

// Names in another language are short, and none comes back in a column whose other values do.
bool is_odd_one_out(const Cells& first, Rows rows) {
  constexpr size_t kEnoughRows = 4;
  if (first.size() < 2 || rows.size() < kEnoughRows ||
      std::ranges::any_of(
          first, [](const std::string& cell) { return count_words(cell) > 2 || io::parse_double(cell); }))
    return false;
  bool has_classes = false;
  for (size_t column = 0; column < first.size(); ++column) {
    std::map<std::string_view, size_t> counts;
    for (const Cells& cells : rows) ++counts[column < cells.size() ? std::string_view(cells[column]) : ""];
    if (counts.contains(first[column]) && !first[column].empty()) return false;
    const auto singles = std::ranges::count_if(counts, [](const auto& count) { return count.second == 1; });
    has_classes = has_classes || 10 * singles <= std::ssize(counts);
  }
  return has_classes && greatest_share(rows, first.size(), is_phrase) > 0.5;
}

// As pandas names columns that have no names: "0,1", or ",0,1" with its index.
bool counts_columns(const Cells& first, Rows rows, char separator) {
  const auto numbers = std::ranges::find_if(
      first, [](const std::string& cell) { return !cell.empty() && !cell.starts_with("Unnamed: "); });
  for (auto cell = numbers; cell != first.end(); ++cell) {
    if (*cell != std::to_string(cell - numbers)) return false;
  }
  if (first.size() < 2 || numbers == first.end()) return false;
  // Between tabs it could be a token and a tag that is a number.
  return separator != '\t' || numbers != first.begin() || holds_span_tags(rows, first.size() - 1) ||
         greatest_share(rows, first.size(), is_phrase) >= 0.2;
}

// However few and short the texts are, a word above a column of numbers is its name.
bool names_numbers(const Cells& first, Rows rows) {
  if (rows.size() < 2 || std::ranges::any_of(first, [](const std::string& cell) {
        return count_words(cell) > 1 || io::parse_double(cell);
      }))
    return false;
  const auto is_number = [](const std::string& cell) { return io::parse_integer(cell).has_value(); };
  for (size_t column = 0; column < first.size(); ++column) {
    if (!first[column].empty() && share_of(rows, column, is_number) == 1 &&
        (meaning_of(first[column]).may_be_labels() || greatest_share(rows, first.size(), is_phrase) >= 0.2))
      return true;
  }
  return false;
}

// The text's name alone on the first row is no title, unless a header follows.
bool has_lone_name(Rows rows, const ReadOptions& options) {
  if (rows.empty() || rows[0].size() != 1 || meaning_of(rows[0][0]).text > Rank::usual) return false;
  if (rows.size() == 1 || rows[1].size() == 1) return true;
  const NamesFound names = find_names(rows[1], rows.subspan(2), options);
  return !names.given && !names.words && !names.labels;
}

// A row that names both words and labels, or else a first row that is unlike those below it.
std::optional<size_t> find_header(const Cut& cut, const ReadOptions& options, Labels labels) {
  const Rows rows = cut.rows;
  if (has_lone_name(rows, options)) return 0;
  if (!rows.empty() && counts_columns(rows[0], rows.subspan(1), cut.syntax.separator)) return 0;
  bool is_first = true;
  for (size_t row = 0; row < std::min(rows.size(), kMostTitleRows); ++row) {
    const Cells& cells = rows[row];
    const Rows below = rows.subspan(row + 1);
    const NamesFound names = find_names(cells, below, options);
    if (names.given || (names.words && names.labels)) return row;
    if (cut.width > 1 && (count_filled(cells) < 2 || (is_remark(cells) && cells.size() != cut.width)))
      continue;
    if (std::ranges::any_of(cells, [](const std::string& cell) {
          return cell.size() > 2 ? looks_like_span_tag(cell) : cell == "O";
        }))
      break;
    if (!std::exchange(is_first, false)) continue;
    if (labels == Labels::optional && (names.words || names.labels)) return row;
    if (labels == Labels::optional) break;
    const bool has_phrases =
        cut.syntax.separator != '\t' || greatest_share(below, cut.width, is_phrase) > 0.5;
    const bool is_short =
        std::ranges::none_of(cells, [](const std::string& cell) { return count_words(cell) > 3; });
    const auto is_new = [&](const std::string& cell) {
      return cell.empty() || !recurs(cell, cells, below, &cell - cells.data());
    };
    if (has_phrases && is_short && (names.words || names.labels) && std::ranges::all_of(cells, is_new))
      return row;
    if (names_token_columns(cells, below, options) || is_odd_one_out(cells, below) ||
        names_numbers(cells, below))
      return row;
  }
  return std::nullopt;
}

// And not tokens. Span tags and the header say most, then blank lines, then spaces within cells.
bool holds_sentences(const Cut& cut, size_t first_row, const Dialect& dialect, const Head& head,
                     const ReadOptions& options) {
  const Rows rows = Rows(cut.rows).subspan(first_row);
  const bool names_tags = !field_of(options, "tags").empty() && field_of(options, "tags") != kNoField;
  const auto gaps = static_cast<size_t>(
      std::count(cut.after_blank.begin() + static_cast<ptrdiff_t>(std::min(first_row + 1, cut.rows.size())),
                 cut.after_blank.end(), true));
  const bool has_groups = gaps > 0 && gaps + 1 < rows.size();
  bool names_text = false, names_intent = false;
  for (size_t column = 0; column < dialect.width; ++column) {
    const Meaning name = dialect.header.empty() ? Meaning() : meaning_of(dialect.header[column]);
    if (holds_span_tags(rows, column)) return false;
    if (name.tokens != Rank::none) return share_of(rows, column, has_spaces) > 0.5;
    names_text = names_text || name.text != Rank::none || name.markup != Rank::none;
    names_intent = names_intent || name.intent <= Rank::usual;
  }
  const auto is_outside = [](const std::string& cell) { return cell == "O"; };
  if (names_text && names_intent && !names_tags && greatest_share(rows, dialect.width, is_outside) < 0.3)
    return true;
  // A token may hold a space, and a sentence may be one token.
  if (gaps > 0 && dialect.header.empty() && cut.syntax.separator == '\t' && dialect.width == 2 &&
      (field_of(options, "intent").empty() || field_of(options, "intent") == kNoField)) {
    const auto is_long = [](const std::string& cell) { return count_words(cell) > 2; };
    if (share_of(rows, 1, is_outside) >= 0.3 ||
        (share_of(rows, 0, is_phrase) <= 0.5 && share_of(rows, 0, is_long) == 0 &&
         share_of(rows, 1, is_phrase) == 0))
      return false;
  }
  if (has_groups) {
    if (greatest_share(rows, dialect.width, has_spaces) < 0.5)
      return greatest_share(rows, 1, is_phrase) >= 0.9;
    // Columns of tokens may have both spaces and tabs between them.
    return !(dialect.header.empty() && cut.syntax.separator == '\t' && has_even_columns(head));
  }
  if (!field_of(options, "intent").empty() && field_of(options, "intent") != kNoField && !names_tags)
    return true;
  return names_text || greatest_share(rows, dialect.width, is_phrase) >= 0.2 ||
         (cut.syntax.separator != '\t' && !names_tags);
}

}  // namespace

Dialect find_dialect(const Head& head, char usual, const ReadOptions& options, Labels labels) {
  std::string separators = usual != 0 ? usual + std::string(kSeparators) : std::string(kSeparators);
  // Excel's way to name the separator.
  std::string_view declared = head.text().substr(0, head.text().find_first_of("\r\n"));
  if (declared.starts_with('"') && declared.ends_with('"'))
    declared = declared.substr(1, declared.size() - 2);
  int64_t declaring_lines = 0;
  if (declared.size() >= 5 && io::ascii_lower(declared.substr(0, 4)) == "sep=" &&
      declared.find_first_not_of(declared[4], 4) == std::string_view::npos) {
    separators = declared[4];
    declaring_lines =
        1 + std::ranges::count(std::string_view(head.bytes).substr(0, head.bytes.size() - head.text().size()),
                               '\n');
  }

  std::optional<Cut> best;
  std::optional<size_t> header;
  double best_score = 0;
  for (const char separator : separators) {
    if (best && (separator == usual || head.bytes.find(separator) == std::string::npos)) continue;
    Cut cut = cut_at(head, separator, declaring_lines);
    const std::optional<size_t> found = find_header(cut, options, labels);
    const bool is_named = found && cut.rows[*found].size() > 1;
    // Text is full of commas, and has few tabs. A header of one name shows that there is no separator at all.
    const bool is_one_column = found && !is_named && !best;
    const double score =
        cut.regularity * (separator == '\t' ? 1.5 : 1) + (is_named ? 1 : 0) + (is_one_column ? 0.9 : 0);
    if (best && (score <= best_score || (!is_named && cut.regularity < 0.6))) continue;
    best = std::move(cut);
    header = found;
    best_score = score;
  }

  const Cut& cut = *best;
  Dialect dialect{.syntax = cut.syntax, .width = cut.width, .lines_before_rows = declaring_lines};
  size_t titles = header.value_or(0);
  const auto is_title = [&](size_t row) {
    return cut.width > 1 && cut.rows[row].size() == 1 && !is_remark(cut.rows[row]);
  };
  while (!header && titles < std::min(kMostTitleRows, cut.rows.size() / 2) && is_title(titles)) ++titles;
  const size_t first_row = titles + (header ? 1 : 0);
  if (header) dialect.header = cut.rows[*header];
  if (header) dialect.width = dialect.header.size();
  // One column needs no separator, so its commas are text.
  if (dialect.header.size() == 1 && (labels == Labels::optional || has_lone_name(cut.rows, options)))
    dialect.syntax = {'\n', usual == '\t' ? Quotes::on_its_line : Quotes::anywhere};
  if (first_row > 0) dialect.lines_before_rows = cut.last_lines[first_row - 1];
  dialect.title_lines = static_cast<int64_t>(titles);
  dialect.is_regular = dialect.width > 1 && (header || cut.regularity >= 0.9);
  dialect.is_all_quoted = !cut.rows.empty() && cut.quoted_rows == cut.rows.size();
  dialect.holds_sentences = holds_sentences(cut, first_row, dialect, head, options);
  return dialect;
}

bool has_even_columns(const Head& head) {
  std::map<int64_t, size_t> widths;
  size_t lines = 0;
  for (const std::string_view line : head.lines(kSampleRows)) {
    if (line.starts_with('#') || line.starts_with("-DOCSTART-")) continue;
    ++lines;
    ++widths[count_words(line)];
  }
  return std::ranges::any_of(
      widths, [&](const auto& width) { return width.first > 1 && 10 * width.second >= 9 * lines; });
}

bool names_token_columns(std::span<const std::string> first, Rows rows, const ReadOptions& options) {
  const NamesFound names = find_names(first, rows, options);
  if (names.given || (names.words && names.labels)) return true;
  for (size_t column = 0; column < first.size(); ++column) {
    const bool is_name = meaning_of(first[column]).may_be_labels() ||
                         (names.words && !recurs(first[column], first, rows, column));
    if (is_name && !looks_like_span_tag(first[column]) && holds_span_tags(rows, column)) return true;
  }
  return false;
}

bool repeats_header(std::span<const std::string_view> cells, std::span<const std::string> header) {
  return !header.empty() && std::ranges::equal(cells, header, {}, io::trimmed);
}

}  // namespace plait::corpus
