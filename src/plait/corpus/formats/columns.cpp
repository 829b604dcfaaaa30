// A token on each line, with tabs or spaces between its columns, as in the CoNLL tasks.

#include <algorithm>
#include <cctype>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/dialect.h"
#include "plait/corpus/parts/token_reader.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using Cells = std::vector<std::string_view>;

constexpr size_t kLinesForSyntax = 500;
constexpr std::string_view kPlusHeader = "# global.columns =";  // of CoNLL-U Plus

struct Syntax {
  size_t width = 0;
  int64_t width_line = 0;
  bool has_tabs = false;
  bool ends_in_intents = false;  // each alone on its sentence's last line, as in MixATIS
  std::vector<std::string> header;
};
using SyntaxPointer = std::shared_ptr<const Syntax>;

// Each of these stops at one cell past the limit.
void split_at_blanks(std::string_view line, Cells& cells) {
  cells.clear();
  for (std::string_view cell = io::take_word(line); !cell.empty() && std::ssize(cells) <= io::kMaxCells;
       cell = io::take_word(line))
    cells.push_back(cell);
  // Label Studio writes "York -X- _ I-Place name".
  if (cells.size() > 4 && cells[1] == "-X-" && cells[2] == "_" && cells[3].size() > 2 &&
      looks_like_span_tag(cells[3]) &&
      !(cells.back() == "O" || cells.back().starts_with("B-") || cells.back().starts_with("I-"))) {
    cells[3] = {cells[3].data(), cells.back().data() + cells.back().size()};
    cells.resize(4);
  }
}

void split_at_tabs(std::string_view line, Cells& cells) {
  cells.clear();
  size_t start = 0;
  for (size_t end = 0; end < line.size() && std::ssize(cells) < io::kMaxCells; ++end) {
    if (line[end] != '\t') continue;
    cells.push_back(io::trimmed({line.data() + start, end - start}));
    start = end + 1;
  }
  cells.push_back(io::trimmed({line.data() + start, line.size() - start}));
}

void split_at_runs_of_tabs(std::string_view line, Cells& cells) {
  split_at_tabs(io::trimmed(line), cells);
  std::erase(cells, std::string_view());
}

bool is_gap(std::string_view trimmed_line) {
  return trimmed_line.empty() || (trimmed_line.front() == '-' && io::take_word(trimmed_line) == "-DOCSTART-");
}

// A lone mark is rather a token that has lost its tag.
bool could_be_intent(std::string_view line) {
  const std::string_view word = io::take_word(line);
  return io::trimmed(line).empty() && !looks_like_span_tag(word) &&
         std::ranges::any_of(word, [](unsigned char c) { return std::isalnum(c) != 0 || c >= 0x80; });
}

// Between tabs a token may hold a space, and a cell may be empty.
bool split(std::string_view line, const Syntax& syntax, Cells& cells) {
  const auto fits = [&](const auto& cut) {
    cut(line, cells);
    return cells.size() == syntax.width;
  };
  if ((syntax.has_tabs && fits(split_at_tabs)) || fits(split_at_blanks) || fits(split_at_tabs) ||
      fits(split_at_runs_of_tabs))
    return true;
  // The token is a space.
  split_at_blanks(line, cells);
  if (cells.size() + 1 != syntax.width || !line.starts_with(' ') || !looks_like_span_tag(cells.back()))
    return false;
  cells.emplace(cells.begin());
  return true;
}

// The first line sets the width, unless its own token holds a space or its own cell is empty.
void find_width(const std::vector<std::string>& lines, Syntax& syntax) {
  Cells cells;
  const auto count_fitting = [&] {
    return std::ranges::count_if(lines, [&](const std::string& line) { return split(line, syntax, cells); });
  };
  split_at_blanks(lines[0], cells);
  size_t best_width = syntax.width = cells.size();
  if (std::ssize(cells) > io::kMaxCells)
    fail("the line has more than the limit of {}", io::counted(io::kMaxCells, "column"));
  syntax.has_tabs = lines[0].find('\t') != std::string::npos;
  int64_t most = count_fitting();
  for (const auto cut : {split_at_runs_of_tabs, split_at_tabs}) {
    cut(lines[0], cells);
    syntax.width = cells.size();
    const int64_t fitting = syntax.width > 1 ? count_fitting() : 0;
    if (fitting > most || (fitting == most && best_width == 1)) best_width = syntax.width;
    most = std::max(most, fitting);
  }
  syntax.width = best_width;
}

class ColumnsReader final : public TokenReader {
 public:
  explicit ColumnsReader(Source& source) : TokenReader(source) {
    if (has_layout()) {
      syntax_ = std::any_cast<SyntaxPointer>(source.start.syntax);
      return;
    }
    located([&] {
      find_syntax();
      set_layout(
          find_token_layout(take_sample(syntax_->width), syntax_->header, options_, source.columns.columns));
    });
  }

 private:
  void find_syntax() {
    Syntax syntax;
    std::vector<std::string> lines, marked;
    int64_t first_marked = 0;
    int64_t length = 0, sentences = 0, intents = 0;
    const auto close_sentence = [&] {
      sentences += length > 0 ? 1 : 0;
      intents += std::exchange(length, 0) > 1 && could_be_intent(lines.back()) ? 1 : 0;
    };
    lines_.hold();
    for (std::string_view line;
         lines.size() < kLinesForSyntax && lines_.place().bytes < TokenSample::kBytes && lines_.next(line);) {
      if (is_gap(io::trimmed(line))) {
        close_sentence();
        continue;
      }
      const bool has_mark = io::trimmed(line).starts_with('#');
      if (line.starts_with(kPlusHeader) && lines.empty()) {
        split_at_blanks(line.substr(kPlusHeader.size()), cells_);
        syntax.header.assign(cells_.begin(), cells_.end());
      }
      length += has_mark ? 0 : 1;
      int64_t& first = has_mark ? first_marked : syntax.width_line;
      if (first == 0) first = lines_.line_number();
      if (!has_mark || marked.size() < kLinesForSyntax) (has_mark ? marked : lines).emplace_back(line);
    }
    if (lines.empty() && marked.empty() && lines_.place().bytes >= TokenSample::kBytes)
      fail("expected a token within the first {} MiB", TokenSample::kBytes >> 20);
    if (lines.size() < kLinesForSyntax) close_sentence();
    lines_.rewind();
    if (lines.empty()) {
      lines = std::move(marked);
      syntax.width_line = first_marked;
    }
    if (!lines.empty()) {
      move_to(syntax.width_line);
      find_width(lines, syntax);
      find_header(lines, syntax);
      syntax.ends_in_intents = syntax.width > 1 && intents > 1 && intents == sentences;
    }
    syntax_ = std::make_shared<Syntax>(std::move(syntax));
  }

  void find_header(const std::vector<std::string>& lines, Syntax& syntax) {
    std::vector<std::vector<std::string>> rows;
    for (const std::string& line : lines) {
      if (split(line, syntax, cells_)) rows.emplace_back(cells_.begin(), cells_.end());
    }
    if (syntax.header.size() != syntax.width) syntax.header.clear();
    if (rows.empty() || !syntax.header.empty()) return;
    if (names_token_columns(rows[0], std::span(rows).subspan(1), options_)) syntax.header = rows[0];
    const auto is_quoted = [](const std::string& cell) {
      return cell.size() > 2 && cell.front() == '"' && cell.back() == '"';
    };
    if (std::ranges::all_of(rows[0], is_quoted))
      fail(
          "every column is in quotes, which would count as text; pass --format tsv, or save the file without "
          "them");
    if (rows[0].front().starts_with("{\"") && rows[0].back().ends_with('}'))
      fail("this looks like JSON Lines; pass --format jsonl");
  }

  Row next_row() override {
    std::string_view line;
    if (!lines_.next(line)) return Row::end;
    row_line_ = lines_.line_number();
    comment_ = io::trimmed(line);
    if (is_gap(comment_)) return Row::gap;
    const bool fits = split(line, *syntax_, cells_);
    if (comment_.front() == '#' && is_comment(fits)) return Row::comment;
    if (fits) return repeats_header(cells_, syntax_->header) ? Row::gap : Row::token;
    if (syntax_->ends_in_intents && !is_between_sentences() && could_be_intent(comment_)) return Row::intent;
    // The sample passes over it, so that faults are told in their order.
    if (!has_layout()) return Row::comment;
    lines_.reject(formatted("expected {} columns, as on line {}, but found {} in {}", syntax_->width,
                            syntax_->width_line, cells_.size(), io::in_quotes(line)));
  }

  // A hashtag is a token, and so is "#" before a tag.
  bool is_comment(bool fits) const {
    if (comment_.starts_with("#intent:")) return true;
    const bool stands_alone = comment_.size() == 1 || io::is_blank(comment_[1]) || comment_[1] == '#';
    if (!has_layout()) return !fits || (stands_alone && row_line_ != syntax_->width_line);
    if (layout().row_number == 0) return true;
    if (!fits) return is_between_sentences() || (stands_alone && comment_.size() > 1);
    if (!is_between_sentences() || !stands_alone) return false;
    const bool expects_span_tag =
        layout().tags && layout().spelling.marks_spans() && options_.tag_names.empty();
    return is_setting() || (expects_span_tag && !layout().spelling.fits(cells_[*layout().tags]));
  }

  // As in "# text = ..." and "# id: 7".
  bool is_setting() const {
    std::string_view rest = comment_;
    io::take_word(rest);
    const std::string_view key = io::take_word(rest);
    return !rest.empty() && ((key.size() > 1 && key.ends_with(':')) || io::take_word(rest) == "=");
  }

  std::any syntax() const override { return syntax_; }

  SyntaxPointer syntax_;
};

}  // namespace

std::unique_ptr<Reader> open_columns(Source& source) { return std::make_unique<ColumnsReader>(source); }

}  // namespace plait::corpus
