#include "plait/tasks/role_tally.h"

#include <algorithm>

namespace plait {

void RoleTally::add(const data::RawText& gold, std::span<const text::Token> tokens,
                    std::span<const Span> predicted) {
  if (!gold.has_tags) return;
  // A mention may hold white space at its ends, which no token has.
  const auto covers_the_same = [&](const data::Mention& mention, const Span& span) {
    const auto first = std::ranges::upper_bound(tokens, mention.start, {}, &text::Token::end);
    const auto after = std::ranges::lower_bound(tokens, mention.end, {}, &text::Token::start);
    return first < after && std::max(mention.start, first->start) == span.start &&
           std::min(mention.end, std::prev(after)->end) == span.end;
  };
  const auto count = [&](std::string data::Mention::* given, std::optional<RankedLabel> Span::* guessed,
                         Counts& counts) {
    for (const data::Mention& mention : gold.mentions) {
      if (!(mention.*given).empty()) ++counts[mention.label + '.' + mention.*given].gold;
    }
    for (const Span& span : predicted) {
      const std::optional<RankedLabel>& guess = span.*guessed;
      if (!guess) continue;
      Matches& matches = counts[span.label + '.' + guess->label];
      ++matches.predicted;
      const auto same = std::ranges::upper_bound(gold.mentions, span.start, {}, &data::Mention::end);
      if (same != gold.mentions.end() && same->label == span.label && *same.*given == guess->label &&
          covers_the_same(*same, span))
        ++matches.correct;
    }
  };
  count(&data::Mention::role, &Span::role, roles_);
  count(&data::Mention::group, &Span::group, groups_);
}

std::optional<TagScores> RoleTally::scores_of(const Counts& counts) {
  TagScores scores{.by_spans = true};
  for (const auto& [name, matches] : counts) {
    scores.labels.push_back({name, matches});
    scores.total.gold += matches.gold;
    scores.total.predicted += matches.predicted;
    scores.total.correct += matches.correct;
  }
  return scores.total.gold > 0 ? std::optional(scores) : std::nullopt;
}

}  // namespace plait
