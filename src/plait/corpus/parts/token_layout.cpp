#include "plait/corpus/parts/token_layout.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>
#include <unordered_set>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/parts/names.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using Column = TokenLayout::Column;
using Columns = std::vector<size_t>;

bool is_placeholder(std::string_view cell) {
  return cell.empty() || cell == "_" || cell == "-" || cell == "*";
}
bool has_digit(std::string_view cell) { return cell.find_first_of("0123456789") != std::string_view::npos; }

// What a column holds, whatever the sentences are.
struct Profile {
  Meaning name;
  size_t distinct = 0;
  size_t outside = 0, marked = 0, placeholders = 0, with_digits = 0;
  bool has_phrase_tags = false;
  bool marks_spans = false;
};

Profile profile_of(const TokenSample& sample, size_t column, std::string_view name) {
  Profile profile{meaning_of(name)};
  std::unordered_set<std::string_view> seen;
  for (size_t row = 0; row < sample.rows(); ++row) {
    const std::string_view cell = sample.cell(row, column);
    seen.insert(cell);
    if (cell == "O" || cell == "o") {
      ++profile.outside;
    } else if (looks_like_span_tag(cell) || cell == "M" || cell == "E" || cell == "S") {
      ++profile.marked;
    }
    profile.placeholders += is_placeholder(cell) ? 1 : 0;
    profile.with_digits += has_digit(cell) ? 1 : 0;
  }
  profile.distinct = seen.size();
  profile.has_phrase_tags = std::ranges::any_of(std::array{"B-NP", "I-NP", "B-VP", "I-VP", "B-NC", "I-NC"},
                                                [&](const char* tag) { return seen.contains(tag); });
  const size_t fitting = profile.outside + profile.marked;
  profile.marks_spans = profile.marked > 0 && 10 * (fitting + profile.placeholders) >= 9 * sample.rows() &&
                        (profile.outside > 0 || TagSpelling(distinct_cells(sample, column)).marks_spans());
  return profile;
}

class LayoutFinder {
 public:
  LayoutFinder(const TokenSample& sample, std::span<const std::string> header, const ReadOptions& options)
      : sample_(sample), header_(header), options_(options), taken_(sample.width()) {
    for (size_t column = 0; column < sample.width(); ++column)
      profiles_.push_back(profile_of(sample, column, header.empty() ? "?" : header[column]));
    for (size_t row = 0; row < sample.rows(); ++row) opens_.push_back(sample.opens(row));
  }

  TokenLayout find(const RecipeColumns::Set& recipe) {
    Column words = given("text", recipe.words);
    layout_.tags = given("tags", recipe.tags);
    layout_.intent = given("intent", recipe.intent);
    for (const int64_t number : recipe.more)
      layout_.more.push_back(take(find_column(number, sample_.width())));
    const bool tags_are_given = layout_.tags || field_of(options_, "tags") == kNoField;
    const bool intent_is_given = layout_.intent || field_of(options_, "intent") == kNoField;
    const bool all_is_given = words && tags_are_given;

    if (!words) words = take_named(&Meaning::tokens, Rank::plain);
    find_numbering();
    if (words && !layout_.sentence_id && !has_blank_lines())
      layout_.sentence_id = take_named(&Meaning::text, Rank::plain);
    find_sentences();
    if (!words) words = take_named(&Meaning::text, Rank::possible);
    if (!intent_is_given) layout_.intent = take_named(&Meaning::intent, Rank::plain);
    if (!tags_are_given) layout_.tags = take_span_tags(words);
    layout_.words = words ? *words : take_words();
    if (!tags_are_given && !layout_.tags) layout_.tags = take_other_tags(!words);
    if (!intent_is_given && !layout_.intent) guess_intent();
    if (layout_.tags)
      layout_.spelling = TagSpelling(distinct_cells(sample_, *layout_.tags), options_.tag_names);
    if (!all_is_given) describe(tags_are_given);
    layout_.spelling.tell(layout_.account);
    return std::move(layout_);
  }

 private:
  size_t take(size_t column) {
    if (taken_[column])
      fail("column {} would be read twice: the line has {}", column + 1,
           io::counted(std::ssize(taken_), "column"));
    taken_[column] = true;
    return column;
  }

  Column given(std::string_view role, int64_t recipe_number) {
    const std::string_view field = field_of(options_, role);
    if (field == kNoField || (field.empty() && recipe_number == 0)) return {};
    return take(field.empty() ? find_column(recipe_number, sample_.width())
                              : find_column(field, header_, sample_.width()));
  }

  Columns free_columns(const std::function<bool(size_t)>& fits) const {
    Columns found;
    for (size_t column = 0; column < sample_.width(); ++column) {
      if (!taken_[column] && fits(column)) found.push_back(column);
    }
    return found;
  }

  Columns best_named(const Columns& columns, Rank Meaning::* role, Rank worst) const {
    for (const size_t column : columns) worst = std::min(worst, profiles_[column].name.*role);
    Columns best = columns;
    std::erase_if(best, [&](size_t column) { return profiles_[column].name.*role != worst; });
    return best;
  }

  Column take_named(Rank Meaning::* role, Rank worst) {
    const Columns found = best_named(free_columns([](size_t) { return true; }), role, worst);
    return found.empty() ? Column() : take(found[0]);
  }

  std::string title(size_t column) const {
    return formatted("column {}{}", column + 1,
                     header_.empty() ? "" : formatted(" ({})", io::in_quotes(header_[column])));
  }

  [[noreturn]] void refuse_tie(std::string_view role, const Columns& columns) const {
    fail("both {} and {} could hold the {}; pass --fields {}={} or --fields {}={}", title(columns[0]),
         title(columns[1]), role, role, columns[0] + 1, role, columns[1] + 1);
  }

  bool has_blank_lines() const { return std::ranges::count(opens_, true) > 1; }

  // Rows may count from 0 or 1 in each sentence, or through the file. A row may have been left out.
  bool counts_rows(size_t column) const {
    size_t steps = 0, restarts = 0;
    std::optional<int64_t> before;
    for (size_t row = 0; row < sample_.rows(); ++row) {
      const std::optional<int64_t> number = row_number_of(sample_.cell(row, column));
      if ((number == 0 || number == 1) && (opens_[row] || number < before)) {
        ++restarts;
      } else if (number && row > 0 && (!before || *number == *before + 1)) {
        ++steps;
      }
      before = number;
    }
    return 5 * (steps + restarts) >= 4 * sample_.rows();
  }

  // Each value has one run of rows in its `document`, in which later cells may be empty.
  bool names_sentences(size_t column, Column document = {}) const {
    const Profile& profile = profiles_[column];
    if (profile.with_digits + profile.placeholders < sample_.rows() || sample_.cell(0, column).empty())
      return false;
    size_t runs = 0;
    std::pair<std::string_view, std::string_view> id;
    std::set<decltype(id)> ids;
    for (size_t row = 0; row < sample_.rows(); ++row) {
      const auto before = id;
      if (document && !sample_.cell(row, *document).empty()) id.first = sample_.cell(row, *document);
      if (!sample_.cell(row, column).empty()) id.second = sample_.cell(row, column);
      if (id == before) continue;
      ++runs;
      ids.insert(id);
    }
    return runs <= (document ? ids.size() : profile.distinct) && runs < sample_.rows();
  }

  void find_numbering() {
    const auto has_room = [&] { return std::ranges::count(taken_, false) > (header_.empty() ? 2 : 1); };
    const bool has_gaps = has_blank_lines();
    for (const size_t column : free_columns([&](size_t any) { return profiles_[any].name.is_sentence_id; })) {
      if (!layout_.sentence_id) layout_.sentence_id = take(column);
    }
    for (const size_t column : free_columns([&](size_t any) { return profiles_[any].name.is_document_id; })) {
      if (layout_.sentence_id && has_room()) layout_.document_ids.push_back(take(column));
    }
    Columns ids;
    for (size_t column = 0; column < sample_.width() && has_room(); ++column) {
      if (taken_[column]) continue;
      if (counts_rows(column)) {
        layout_.row_number = take(column);
      } else if ((names_sentences(column) ||
                  (!ids.empty() && ids.back() + 1 == column && names_sentences(column, ids.back()))) &&
                 !profiles_[column].name.may_be_labels()) {
        ids.push_back(take(column));
        // A document's id comes before a sentence's, and blank lines know better than either.
        if (!has_gaps && !(layout_.sentence_id && profiles_[*layout_.sentence_id].name.is_sentence_id))
          layout_.sentence_id = column;
      } else if (header_.empty()) {
        break;
      }
    }
    for (const size_t column : ids) {
      if (layout_.sentence_id && column < *layout_.sentence_id) layout_.document_ids.push_back(column);
    }
  }

  void find_sentences() {
    const int64_t by_blanks = std::ranges::count(opens_, true);
    layout_.restarts_end_sentences = layout_.row_number && by_blanks == 1 && !layout_.sentence_id;
    std::vector<bool> opens(sample_.rows());
    std::string_view id;
    for (size_t row = 0; row < sample_.rows(); ++row) {
      if (layout_.sentence_id) {
        const std::string_view cell = sample_.cell(row, *layout_.sentence_id);
        opens[row] = !cell.empty() && std::exchange(id, cell) != cell;
      } else if (layout_.row_number) {
        opens[row] = sample_.cell(row, *layout_.row_number) == sample_.cell(0, *layout_.row_number);
      }
    }
    for (const size_t column : layout_.document_ids) {
      id = {};
      for (size_t row = 0; row < sample_.rows(); ++row) {
        const std::string_view cell = sample_.cell(row, column);
        if (!cell.empty() && std::exchange(id, cell) != cell) opens[row] = true;
      }
    }
    const int64_t by_cells = std::ranges::count(opens, true);
    layout_.ignores_blank_lines = layout_.sentence_id && (2 * by_blanks <= by_cells ||
                                                          profiles_[*layout_.sentence_id].placeholders > 0);
    layout_.numbers_restart =
        layout_.row_number && !layout_.sentence_id && 2 * by_cells > by_blanks && by_cells > 1;
    if (!layout_.sentence_id && !layout_.restarts_end_sentences) return;
    for (size_t row = 1; row < sample_.rows(); ++row)
      opens_[row] = opens[row] || (opens_[row] && !layout_.ignores_blank_lines);
  }

  bool is_nested(size_t inner, size_t outer) const {
    for (size_t row = 0; row < sample_.rows(); ++row) {
      if (sample_.cell(row, outer) == "O" && sample_.cell(row, inner) != "O" &&
          !is_placeholder(sample_.cell(row, inner)))
        return false;
    }
    return profiles_[inner].marked < profiles_[outer].marked;
  }

  // Word first and tag last is the rule of CoNLL, which holds unless the file plainly follows another.
  bool is_conll(Column words) const {
    return header_.empty() && words.value_or(0) == 0 && (words || !taken_[0]);
  }

  Column take_span_tags(Column words) {
    const size_t last = sample_.width() - 1;
    Columns found = free_columns([&](size_t column) { return profiles_[column].marks_spans; });
    const auto is_phrases = [&](size_t column) { return profiles_[column].has_phrase_tags; };
    // Tags without prefixes, and those of a file that has no entity.
    const Columns sparse =
        free_columns([&](size_t column) { return 3 * profiles_[column].outside >= sample_.rows(); });
    const bool ends_sparse = !sparse.empty() && sparse.back() == last;
    if (!std::ranges::all_of(found, is_phrases) || (ends_sparse && !is_phrases(last)))
      std::erase_if(found, is_phrases);
    if (found.empty()) found = sparse;
    if (found.empty()) return {};
    if (const Columns named = best_named(found, &Meaning::tags, Rank::usual); named.size() == 1)
      return take(named[0]);
    const bool holds_the_rest = std::ranges::all_of(
        found.begin() + 1, found.end(), [&](size_t column) { return is_nested(column, found[0]); });
    if (is_conll(words) && found.back() == last)
      return take(holds_the_rest && found[0] == 1 ? found[0] : last);
    if (holds_the_rest || profiles_[found[0]].marked == 0) return take(found[0]);
    refuse_tie("tags", found);
  }

  size_t take_words() {
    const Columns found = free_columns([&](size_t column) {
      return column == 0 || (!profiles_[column].marks_spans && !profiles_[column].name.is_bookkeeping);
    });
    const Columns any = found.empty() ? free_columns([](size_t) { return true; }) : found;
    if (any.empty()) fail("no column is left for the words; name it, as in --fields text=1,tags=2");
    return take(any[0]);
  }

  // Such as parts of speech.
  Column take_other_tags(bool guessed_words) {
    constexpr size_t kEnoughRows = 200;
    Columns found = free_columns([](size_t) { return true; });
    if (found.empty()) {
      if (layout_.intent || !layout_.more.empty()) return {};
      fail("expected a token and its tag, separated by tabs or spaces, got {}",
           io::in_quotes(sample_.cell(0, layout_.words)));
    }
    if (const Columns named = best_named(found, &Meaning::tags, Rank::faint); !named.empty())
      return take(named.back());
    if (!is_conll(layout_.words)) {
      const auto is_no_tags = [&](size_t column) {
        return profiles_[column].placeholders == sample_.rows() || labels_sentences(column);
      };
      if (!std::ranges::all_of(found, is_no_tags)) std::erase_if(found, is_no_tags);
      if (found.size() > 1) refuse_tie("tags", {found[found.size() - 2], found.back()});
    }
    const size_t words = layout_.words, tags = found.back();
    if (guessed_words && sample_.rows() >= kEnoughRows && profiles_[words].distinct > 1 &&
        4 * profiles_[words].distinct < profiles_[tags].distinct) {
      fail(
          "{} has far fewer values than {}, so it may hold the tags; pass --fields text={},tags={}, or "
          "--fields text={},tags={}",
          title(words), title(tags), tags + 1, words + 1, words + 1, tags + 1);
    }
    return take(tags);
  }

  // It has one value within each sentence, but for a share of `changes`, in enough long ones that this is no
  // chance.
  bool labels_sentences(size_t column, double changes = 0) const {
    int64_t long_sentences = 0;
    double steps = 0, changed = 0;
    for (size_t row = 1; row < sample_.rows(); ++row) {
      if (opens_[row]) continue;
      ++steps;
      changed += sample_.cell(row, column) != sample_.cell(row - 1, column) ? 1 : 0;
      long_sentences += opens_[row - 1] ? 1 : 0;
    }
    if (changed > changes * steps) return false;
    const Profile& profile = profiles_[column];
    if (profile.placeholders > 0 || profile.outside > 0 || profile.marks_spans || profile.name.is_bookkeeping)
      return false;
    return profile.name.intent != Rank::none || (long_sentences >= 2 && !names_sentences(column));
  }

  void guess_intent() {
    Columns found = free_columns([&](size_t column) { return labels_sentences(column); });
    if (const Columns named = best_named(found, &Meaning::intent, Rank::possible); !named.empty())
      found = named;
    const auto is_constant = [&](size_t column) {
      return profiles_[column].distinct == 1 && profiles_[column].name.intent == Rank::none;
    };
    if (const auto constant = std::ranges::find_if(found, is_constant); constant != found.end()) {
      layout_.constant = *constant;
      layout_.constant_value = sample_.cell(0, *constant);
    }
    std::erase_if(found, is_constant);
    if (found.size() > 1 && !is_conll(layout_.words)) refuse_tie("intent", found);
    if (found.size() == 1) layout_.intent = take(found[0]);
    const double changes = is_conll(layout_.words) ? 0.1 : 0.5;
    layout_.guessed_intent = layout_.intent.has_value();
    for (const size_t column :
         free_columns([&](size_t any) { return !is_constant(any) && labels_sentences(any, changes); }))
      warn_unused(column, "intent");
  }

  void warn_unused(size_t column, std::string_view role) {
    constexpr size_t kMostWarnings = 10;
    if (layout_.account.warnings.size() == kMostWarnings) return;
    layout_.account.warnings.push_back(
        formatted("{} looks like labels, and is not used; --fields {}={} would take it", title(column), role,
                  column + 1));
  }

  void describe(bool tags_are_given) {
    std::vector<std::string> taken = {"the words from " + title(layout_.words)};
    if (layout_.tags) taken.push_back("the tags from " + title(*layout_.tags));
    if (layout_.intent) taken.push_back("the intents from " + title(*layout_.intent));
    if (layout_.sentence_id) taken.push_back("the sentences from " + title(*layout_.sentence_id));
    if (sample_.width() > 2 || layout_.words != 0 || !header_.empty())
      layout_.account.notes.push_back("took " + enumerated(taken));
    if (tags_are_given) return;
    for (const size_t column : free_columns([&](size_t any) {
           return profiles_[any].marks_spans || profiles_[any].name.tags <= Rank::usual;
         }))
      warn_unused(column, "tags");
  }

  const TokenSample& sample_;
  std::span<const std::string> header_;
  const ReadOptions& options_;
  std::vector<Profile> profiles_;
  std::vector<bool> taken_;
  std::vector<bool> opens_;
  TokenLayout layout_;
};

}  // namespace

void TokenSample::add(std::span<const std::string_view> cells, bool opens) {
  for (const std::string_view cell : cells) ends_.push_back(static_cast<uint32_t>(text_.append(cell).size()));
  opens_.push_back(opens || opens_.empty());
}

std::string_view TokenSample::cell(size_t row, size_t column) const {
  const size_t place = row * width_ + column;
  const size_t start = place == 0 ? 0 : ends_[place - 1];
  return std::string_view(text_).substr(start, ends_[place] - start);
}

TokenLayout find_token_layout(const TokenSample& sample, std::span<const std::string> header,
                              const ReadOptions& options, const RecipeColumns::Set& recipe) {
  return sample.rows() == 0 ? TokenLayout() : LayoutFinder(sample, header, options).find(recipe);
}

std::optional<int64_t> row_number_of(std::string_view cell) {
  constexpr double kMostRows = 1e15;
  const std::optional<double> number = io::parse_double(cell);
  if (!number || !(*number >= 0 && *number < kMostRows) || *number != std::floor(*number))
    return std::nullopt;
  return static_cast<int64_t>(*number);
}

TagSet distinct_cells(const TokenSample& sample, size_t column) {
  TagSet cells;
  for (size_t row = 0; row < sample.rows(); ++row) {
    if (const std::string_view cell = sample.cell(row, column);
        !is_placeholder(cell) && !cells.contains(cell))
      cells.emplace(cell);
  }
  return cells;
}

}  // namespace plait::corpus
