#include "plait/text/known_values.h"

#include <algorithm>
#include <utility>

namespace plait::text {
namespace {

constexpr int64_t kMostTokensInAMatch = 64;

enum Mark : uint8_t { kInside, kStarts, kEnds };

}  // namespace

KnownValues::KnownValues(std::span<const ValueList> lists, const Tokenizer& tokenizer)
    : lists_(std::ssize(lists)) {
  for (int64_t list = 0; list < lists_; ++list) {
    for (const std::string& value : lists[list].values)
      entries_.push_back({tokenizer.bare_words(value), list});
  }
  const auto key = [](const Entry& entry) {
    return std::pair<std::string_view, int64_t>(entry.words, entry.list);
  };
  std::ranges::sort(entries_, {}, key);
  entries_.erase(std::ranges::unique(entries_, {}, key).begin(), entries_.end());
}

void KnownValues::mark(std::span<const std::string_view> tokens, std::span<float> marks) const {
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
      const auto set = [&](int64_t token, Mark mark) {
        marks[token * marks_per_token() + list * kMarksPerList + mark] = 1;
      };
      for (int64_t token = first; token < last; ++token) set(token, kInside);
      set(first, kStarts);
      set(last - 1, kEnds);
    }
  }
}

std::vector<bool> KnownValues::continuations(const std::vector<std::string_view>& tokens) const {
  std::vector<float> marks(tokens.size() * marks_per_token());
  mark(tokens, marks);
  std::vector<bool> continues(tokens.size());
  for (size_t place = 0; place < marks.size(); place += kMarksPerList) {
    if (marks[place + kInside] > marks[place + kStarts]) continues[place / marks_per_token()] = true;
  }
  return continues;
}

}  // namespace plait::text
