#include "plait/tasks/training/pattern_evidence.h"

#include <algorithm>

#include "plait/core/format.h"
#include "plait/core/interrupt.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/text.h"

namespace plait {

void gather_evidence(const data::Corpus& corpus, std::span<PatternEvidence> patterns) {
  for (int64_t sequence = 0; sequence < corpus.size() && !patterns.empty(); ++sequence) {
    const data::RawText* raw = corpus.text_of(sequence);
    if (raw == nullptr || !raw->has_tags) continue;
    check_interrupt();
    const text::SearchedText searched(raw->text);
    const std::vector<size_t> bytes = io::code_point_starts(raw->text);
    const auto text_of = [&](const auto& part) {
      return corpus::stripped(
          std::string_view(raw->text).substr(bytes[part.start], bytes[part.end] - bytes[part.start]));
    };
    for (PatternEvidence& evidence : patterns) {
      for (const text::Extent match : evidence.pattern.find_all(searched)) {
        const std::string_view own = text_of(match);
        if (own.empty()) continue;
        const auto holder = std::ranges::partition_point(raw->mentions, [&](const data::Mention& mention) {
          return raw->text.data() + bytes[mention.end] <= own.data();
        });
        const std::string_view held = holder != raw->mentions.end() ? text_of(*holder) : own.substr(0, 0);
        const bool holds = held.begin() <= own.begin() && own.end() <= held.end();
        const bool is_longer = held.size() > own.size();
        if (holds && is_longer && holder->label != evidence.label) continue;
        if (holds && !is_longer && holder->label == evidence.label) {
          ++evidence.marked;
        } else if (evidence.unmarked++ == 0) {
          evidence.first_unmarked =
              formatted("{} at {}:{}", io::in_quotes(own), corpus.file_of(sequence), corpus.lines[sequence]);
        }
      }
    }
  }
}

}  // namespace plait
