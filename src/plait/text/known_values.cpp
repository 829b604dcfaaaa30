#include "plait/text/known_values.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait::text {
namespace {

constexpr int64_t kMostTokensInAMatch = 64;

enum Mark : uint8_t { kInside, kStarts, kEnds };

// From the first token that an extent touches up to the one after the last.
template <class Tokens>
std::pair<int64_t, int64_t> touched(const Tokens& tokens, Extent extent) {
  const auto place_where = [&](const auto& ends) {
    return std::ranges::partition_point(tokens, ends) - tokens.begin();
  };
  return {place_where([&](const auto& token) { return token.end <= extent.start; }),
          place_where([&](const auto& token) { return token.start < extent.end; })};
}

}  // namespace

Pattern named_pattern(std::string_view name, std::string_view expression) {
  try {
    return Pattern(expression);
  } catch (const Error& error) {
    fail("cannot use the pattern {}, {}: {}", io::in_quotes(name), io::in_quotes(expression), error.what());
  }
}

KnownValues::KnownValues(std::span<const ValueList> lists, const Tokenizer& tokenizer)
    : tokenizer_(tokenizer), lists_(std::ssize(lists)) {
  for (int64_t list = 0; list < lists_; ++list) {
    for (const std::string& value : lists[list].values)
      entries_.push_back({tokenizer.bare_words(value), list});
    for (const std::string& expression : lists[list].patterns) {
      if (std::ssize(patterns_) == kMostPatterns)
        fail("more than the limit of {}", io::counted(kMostPatterns, "pattern"));
      patterns_.push_back({named_pattern(lists[list].name, expression), list});
    }
  }
  const auto key = [](const Entry& entry) {
    return std::pair<std::string_view, int64_t>(entry.words, entry.list);
  };
  std::ranges::sort(entries_, {}, key);
  entries_.erase(std::ranges::unique(entries_, {}, key).begin(), entries_.end());
}

void KnownValues::for_each_value(std::span<const std::string_view> tokens,
                                 FunctionRef<void(int64_t list, int64_t first, int64_t last)> visit) const {
  const int64_t count = std::ssize(tokens);
  std::vector<int64_t> marked(lists_);  // for each list, the end of its last match
  std::vector<int64_t> longest(lists_);
  std::string words;
  for (int64_t first = 0; first < count; ++first) {
    if (tokens[first].empty()) continue;
    words.clear();
    auto entry = entries_.begin();
    for (int64_t last = first; last < std::min(count, first + kMostTokensInAMatch); ++last) {
      if (tokens[last].empty()) continue;
      words += tokens[last];
      entry = std::ranges::lower_bound(entry, entries_.end(), words, {}, &Entry::words);
      for (; entry != entries_.end() && entry->words == words; ++entry) longest[entry->list] = last + 1;
      if (entry == entries_.end() || !entry->words.starts_with(words)) break;
    }
    for (int64_t list = 0; list < lists_; ++list) {
      const int64_t last = std::exchange(longest[list], 0);
      if (last == 0 || first < marked[list]) continue;
      marked[list] = last;
      visit(list, first, last);
    }
  }
}

void KnownValues::mark(std::span<const std::string_view> tokens, std::span<float> marks) const {
  for_each_value(tokens, [&](int64_t list, int64_t first, int64_t last) {
    const auto set = [&](int64_t token, Mark mark) {
      marks[token * marks_per_token() + list * kMarksPerList + mark] = 1;
    };
    for (int64_t token = first; token < last; ++token) set(token, kInside);
    set(first, kStarts);
    set(last - 1, kEnds);
  });
}

std::vector<bool> KnownValues::continuations(const std::vector<std::string_view>& tokens) const {
  std::vector<bool> continues(tokens.size());
  for_each_value(tokens, [&](int64_t /*list*/, int64_t first, int64_t last) {
    std::fill(continues.begin() + first + 1, continues.begin() + last, true);
  });
  return continues;
}

std::vector<KnownValues::PatternMarks> KnownValues::pattern_marks(std::string_view text,
                                                                  std::span<const Extent> tokens) const {
  std::vector<PatternMarks> marks;
  const SearchedText searched(text);
  for (const ListedPattern& listed : patterns_) {
    const auto set = [&](int64_t token, Mark mark) {
      const auto place = static_cast<int32_t>(listed.list * kMarksPerList + mark);
      if (std::ranges::count(marks[token], place) == 0) marks[token].push_back(place);
    };
    for (const Extent match : listed.pattern.find_all(searched)) {
      const auto [first, last] = touched(tokens, match);
      if (first >= last) continue;
      marks.resize(tokens.size());
      for (int64_t token = first; token < last; ++token) set(token, kInside);
      set(first, kStarts);
      set(last - 1, kEnds);
    }
  }
  return marks;
}

bool KnownValues::continues_a_match(const PatternMarks& marks) {
  return std::ranges::any_of(marks, [&](int32_t place) {
    return place % kMarksPerList == kInside && std::ranges::count(marks, place - kInside + kStarts) == 0;
  });
}

std::vector<KnownValues::Occurrence> KnownValues::find_all(std::string_view text,
                                                           std::span<const Token> tokens) const {
  std::vector<Occurrence> found;
  if (!entries_.empty()) {
    std::vector<std::string> words;
    for (const Token& token : tokens) words.push_back(tokenizer_.bare_words(token.text));
    for_each_value(std::vector<std::string_view>(words.begin(), words.end()),
                   [&](int64_t list, int64_t first, int64_t last) {
                     found.push_back({{tokens[first].start, tokens[last - 1].end}, list});
                   });
  }
  if (patterns_.empty()) return found;
  const SearchedText searched(text);
  for (const auto& [pattern, list] : patterns_) {
    for (const Extent match : pattern.find_all(searched)) {
      if (const auto [first, last] = touched(tokens, match); first < last) {
        found.push_back(
            {{std::max(match.start, tokens[first].start), std::min(match.end, tokens[last - 1].end)}, list});
      }
    }
  }
  return found;
}

}  // namespace plait::text
