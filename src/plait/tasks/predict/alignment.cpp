#include "plait/tasks/predict/alignment.h"

#include <algorithm>

#include "plait/io/text.h"

namespace plait {

Alignment align(const data::RawText& gold, const Message& message, std::span<const Span> predicted) {
  std::vector<int64_t> cuts;
  for (const data::Mention& mention : gold.mentions) cuts.insert(cuts.end(), {mention.start, mention.end});
  for (const Span& span : predicted) cuts.insert(cuts.end(), {span.start, span.end});
  std::ranges::sort(cuts);
  const std::vector<size_t> bytes = io::code_point_starts(gold.text);
  Alignment alignment;
  std::vector<int64_t> starts;
  for (const text::Token& token : message.tokens) {
    for (int64_t start = token.start, end = 0; start < token.end; start = end) {
      const auto cut = std::ranges::upper_bound(cuts, start);
      end = cut == cuts.end() ? token.end : std::min(*cut, token.end);
      starts.push_back(start);
      alignment.pieces.push_back(gold.text.substr(bytes[start], bytes[end] - bytes[start]));
    }
  }
  const auto over_pieces = [&](const auto& span) {
    return Alignment::Span{std::ranges::lower_bound(starts, span.start) - starts.begin(),
                           std::ranges::lower_bound(starts, span.end) - starts.begin(), span.label};
  };
  for (const data::Mention& mention : gold.mentions) alignment.gold.push_back(over_pieces(mention));
  for (const Span& span : predicted) alignment.predicted.push_back(over_pieces(span));
  return alignment;
}

}  // namespace plait
