#include "plait/tasks/training/value_files.h"

#include <algorithm>
#include <array>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/csv.h"
#include "plait/io/text.h"

namespace plait {
namespace {

using io::in_quotes;

class ListBuilder {
 public:
  explicit ListBuilder(const text::Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  void add(std::string_view given_text, std::string_view given_form) {
    const std::string text = io::composed(io::trimmed(given_text));
    const std::string form = io::composed(io::trimmed(given_form));
    if (text.empty() && !form.empty()) fail("expected a text before the canonical form {}", in_quotes(form));
    if (text.empty()) return;
    // A sign such as "€" cannot be looked for among words, but a span may well be one.
    if (!tokenizer_.bare_words(text).empty()) {
      list_.values.push_back(text);
    } else if (form.empty()) {
      fail("expected a value with a letter or a digit, got {}", in_quotes(text));
    }
    if (form.empty()) return;
    if (const std::string& first = list_.synonyms.emplace(text, form).first->second; first != form)
      fail("{} has two canonical forms, {} and {}; the text comes first, and its canonical form second",
           in_quotes(text), in_quotes(first), in_quotes(form));
  }

  bool empty() const { return list_.values.empty() && list_.synonyms.empty(); }

  // Among values with canonical forms, one without is its own.
  ListedValues take() {
    if (!list_.synonyms.empty()) {
      for (const std::string& value : list_.values) list_.synonyms.emplace(value, value);
    }
    return std::move(list_);
  }

 private:
  const text::Tokenizer& tokenizer_;
  ListedValues list_;
};

bool is_a_spreadsheet(const std::filesystem::path& path) {
  const std::string extension = io::extension_of(path);
  return extension == ".csv" || extension == ".tsv";
}

// Names hold commas, so only a CSV file has its columns parted by them.
io::CsvSyntax syntax_of(const std::filesystem::path& path, io::LineReader& lines) {
  const io::CsvSyntax tabs{'\t', io::CsvSyntax::Quotes::on_its_line};
  if (!is_a_spreadsheet(path)) return tabs;
  constexpr int kLinesSampled = 100;
  constexpr std::array kSeparators = {'\t', ';', ','};  // the first wins a tie
  std::array<int, kSeparators.size()> lines_with = {};
  int sampled = 0;
  lines.hold();
  for (std::string_view line; sampled < kLinesSampled && lines.next(line);) {
    sampled += io::trimmed(line).empty() ? 0 : 1;
    for (size_t index = 0; index < kSeparators.size(); ++index)
      lines_with[index] += line.find(kSeparators[index]) != std::string_view::npos ? 1 : 0;
  }
  lines.rewind();
  const auto* commonest = std::ranges::max_element(lines_with);
  const char separator = kSeparators[commonest - lines_with.begin()];
  if (io::extension_of(path) == ".csv") return {separator, tabs.quotes};
  if (lines_with[0] == 0 && sampled > 0 && *commonest == sampled) {
    fail<FileError>(
        "{}: the lines have no tab, but each has a '{}'; name the file .csv if that parts two columns, or "
        "else .txt",
        lines.name(), separator);
  }
  return tabs;
}

bool is_one_of(std::string_view cell, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, io::ascii_lower(io::trimmed(cell))) > 0;
}

bool names_the_texts(std::string_view cell) { return is_one_of(cell, {"text", "synonym", "alias", "name"}); }

bool is_header(std::span<const std::string_view> cells) {
  return cells.size() == 2 && std::ranges::all_of(cells, [](std::string_view cell) {
           return names_the_texts(cell) ||
                  is_one_of(cell, {"value", "canonical", "canonical form", "canonical value", "id"});
         });
}

// Of a spreadsheet's only column.
bool is_title(std::span<const std::string_view> cells, std::span<const std::string> labels) {
  if (cells.size() != 1) return false;
  const std::string title = io::ascii_lower(io::trimmed(cells[0]));
  return names_the_texts(title) || title == "value" ||
         std::ranges::any_of(labels,
                             [&](const std::string& label) { return io::ascii_lower(label) == title; });
}

// Otherwise "Washington, D.C." among plain names would pass for a text and its canonical form.
class ColumnCheck {
 public:
  explicit ColumnCheck(char separator) : separator_(separator) {}

  void add(const io::CsvReader& rows, const std::string& file) {
    int64_t& first = rows.cells().size() > 1 ? first_with_ : first_without_;
    if (first == 0) first = rows.line();
    if (separator_ == '\t' || first_with_ == 0 || first_without_ == 0) return;
    io::reject_line(file, first_with_,
                    formatted("this line has a '{0}', but line {1} has none; put a value that holds one in "
                              "quotes, or else end each line without a canonical form in '{0}'",
                              separator_, first_without_));
  }

 private:
  char separator_;
  int64_t first_with_ = 0, first_without_ = 0;
};

void read_file(const std::filesystem::path& path, std::span<const std::string> labels, ListBuilder& builder) {
  io::LineReader lines(path);
  const io::CsvSyntax syntax = syntax_of(path, lines);
  io::CsvReader rows(lines, syntax);
  ColumnCheck check(syntax.separator);
  bool is_reversed = false;
  while (rows.next()) {
    if (!rows.problem().empty()) io::reject_line(lines.name(), rows.line(), rows.problem());
    std::span<const std::string_view> cells = rows.cells();
    while (!cells.empty() && io::trimmed(cells.back()).empty()) cells = cells.first(cells.size() - 1);
    while (!cells.empty() && io::trimmed(cells.front()).empty()) cells = cells.subspan(1);
    // Excel may name the separator on a line of its own.
    if (cells.empty() || (rows.line() == 1 && cells[0].starts_with("sep="))) continue;
    if (builder.empty() && is_header(cells)) {
      is_reversed = names_the_texts(cells[1]) && !is_one_of(cells[0], {"text", "synonym", "alias"});
      continue;
    }
    if (builder.empty() && is_a_spreadsheet(path) && is_title(cells, labels)) continue;
    check.add(rows, lines.name());
    try {
      if (cells.size() > 2)
        fail("expected a value and at most its canonical form, got {}",
             io::counted(std::ssize(cells), "column"));
      const size_t text = is_reversed ? cells.size() - 1 : 0;
      builder.add(cells[text], cells.size() > 1 ? cells[1 - text] : "");
    } catch (const Error& error) {
      io::reject_line(lines.name(), rows.line(), error.what());
    }
  }
  if (builder.empty()) fail<FileError>("{}: the file is empty; expected a value on each line", lines.name());
}

}  // namespace

ListedValues read_values(const Values& list, const text::Tokenizer& tokenizer) {
  const auto* texts = std::get_if<std::vector<std::string>>(&list.values);
  const std::vector<std::string>& forms = list.canonical_forms;
  if (!forms.empty() && (texts == nullptr || texts->size() != forms.size()))
    fail("values: expected a canonical form for each value in memory of {}, or none",
         io::listed(list.labels));
  ListBuilder builder(tokenizer);
  if (texts == nullptr) read_file(std::get<std::filesystem::path>(list.values), list.labels, builder);
  for (size_t place = 0; texts != nullptr && place < texts->size(); ++place)
    builder.add((*texts)[place], forms.empty() ? "" : forms[place]);
  if (builder.empty()) fail("the list of values for {} is empty", io::listed(list.labels));
  return builder.take();
}

}  // namespace plait
