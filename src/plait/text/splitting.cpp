#include "plait/text/splitting.h"

#include <algorithm>

#include "plait/io/text.h"
#include "plait/text/spelling.h"

namespace plait::text {

std::optional<Cut> Splitting::find(std::string_view pattern) const {
  const auto rule = rules_.find(pattern);
  return rule == rules_.end() ? std::nullopt : std::optional(rule->second);
}

void Splitting::add(const std::string& pattern, Cut cut) {
  Cut& kept = rules_.try_emplace(pattern, cut).first->second;
  kept = std::min(kept, cut);
  if (!pattern.starts_with('*') && !pattern.ends_with('*')) return;
  const int64_t length = std::ssize(io::code_point_starts(pattern)) - 2;
  longest_affix_ = std::clamp(length, longest_affix_, kLongestAffix);
}

std::string prefix_pattern(std::string_view prefix) { return skeleton(prefix) + '*'; }

std::string suffix_pattern(std::string_view suffix) { return '*' + skeleton(suffix); }

}  // namespace plait::text
