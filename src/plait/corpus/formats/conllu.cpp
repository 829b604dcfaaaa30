// The format of Universal Dependencies.

#include <algorithm>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/names.h"
#include "plait/corpus/parts/token_reader.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

constexpr size_t kWidth = kConlluColumns.size();
constexpr size_t kForm = 1, kUpos = 3, kHead = 6;

// It stops at one cell too many.
void split_columns(std::string_view line, std::vector<std::string_view>& cells) {
  cells.clear();
  const char separator = line.find('\t') != std::string_view::npos ? '\t' : ' ';
  while (!line.empty() && cells.size() <= kWidth) {
    const size_t size = std::min(line.find(separator), line.size());
    cells.push_back(io::trimmed(line.substr(0, size)));
    line = io::trimmed(line.substr(size));
  }
}

bool is_range_or_node(std::string_view id) {
  return id.find_first_not_of("0123456789-.") == std::string_view::npos &&
         id.find_first_of("-.") != std::string_view::npos;
}

class ConlluReader final : public TokenReader {
 public:
  explicit ConlluReader(Source& source) : TokenReader(source) {
    if (!has_layout()) located([&] { set_layout(find_layout(source.columns.conllu)); });
  }

 private:
  TokenLayout::Column locate(std::string_view role, int64_t number, TokenLayout::Column usual) const {
    const std::vector<std::string> names(kConlluColumns.begin(), kConlluColumns.end());
    const std::string_view field = field_of(options_, role);
    if (field == kNoField) return {};
    if (!field.empty()) return find_column(field, names, kWidth);
    return number != 0 ? find_column(number, kWidth) : usual;
  }

  TokenLayout find_layout(const RecipeColumns::Set& recipe) {
    TokenLayout layout{.words = locate("text", recipe.words, kForm).value(),
                       .tags = locate("tags", recipe.tags, kUpos),
                       .intent = locate("intent", recipe.intent, {}),
                       .underscore_is_empty = true};
    for (const int64_t number : recipe.more) layout.more.push_back(find_column(number, kWidth));
    if (layout.tags) layout.spelling = TagSpelling(distinct_cells(take_sample(kWidth), *layout.tags));
    layout.spelling.tell(layout.account);
    words_ = 0;
    return layout;
  }

  Row next_row() override {
    for (std::string_view line; lines_.next(line);) {
      row_line_ = lines_.line_number();
      comment_ = io::trimmed(line);
      if (comment_.empty()) {
        words_ = 0;
        return Row::gap;
      }
      if (comment_.starts_with('#')) return Row::comment;
      split_columns(comment_, cells_);
      if (cells_.size() != kWidth) {
        lines_.reject(formatted("expected the {} columns of CoNLL-U, with '_' for an empty one, but found {}",
                                kWidth, cells_.size() > kWidth ? "more" : std::to_string(cells_.size())));
      }
      if (is_range_or_node(cells_[0])) continue;
      if (io::parse_integer(cells_[0]) != ++words_) {
        lines_.reject(formatted("expected the id {}, got {}; a blank line ends a sentence", words_,
                                io::in_quotes(cells_[0])));
      }
      return Row::token;
    }
    return Row::end;
  }

  std::any syntax() const override { return {}; }

  int64_t words_ = 0;
};

}  // namespace

bool is_conllu(const Head& head, const ReadOptions& /*options*/) {
  constexpr size_t kLines = 100;
  std::vector<std::string_view> cells;
  bool has_words = false;
  for (const std::string_view line : head.lines(kLines)) {
    // CoNLL-U Plus has columns of its own.
    if (line.starts_with("# global.columns") && !line.ends_with("DEPS MISC")) return false;
    if (line.starts_with('#') || head.extension == ".conllu") continue;
    split_columns(line, cells);
    if (cells.size() != kWidth || looks_like_span_tag(cells.back())) return false;
    if (!is_range_or_node(cells[0]) &&
        !(io::parse_integer(cells[0]) && (cells[kHead] == "_" || io::parse_integer(cells[kHead]))))
      return false;
    has_words = true;
  }
  return has_words || head.extension == ".conllu";
}

std::unique_ptr<Reader> open_conllu(Source& source) { return std::make_unique<ConlluReader>(source); }

}  // namespace plait::corpus
