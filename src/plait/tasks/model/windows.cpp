#include "plait/tasks/model/windows.h"

#include <algorithm>
#include <span>
#include <vector>

#include "plait/ops/creation.h"

namespace plait {

std::optional<Windows> cut_into_windows(const data::Sequences& sequences, int64_t room,
                                        FunctionRef<int64_t(int32_t token)> size_of) {
  std::vector<int64_t> before = {0};  // the size of all tokens before each
  for (const int32_t token : sequences.ids) before.push_back(before.back() + size_of(token));
  const auto overflows = [&](int64_t first, int64_t last) { return before[last] - before[first] > room; };
  if (std::ranges::adjacent_find(sequences.offsets, overflows) == sequences.offsets.end())
    return std::nullopt;

  data::Sequences windows;
  std::vector<int64_t> counts(sequences.size());
  std::vector<int64_t> rows;
  for (int64_t sequence = 0; sequence < sequences.size(); ++sequence) {
    const int64_t end = sequences.offsets[sequence + 1];
    for (int64_t first = sequences.offsets[sequence], last = first; counts[sequence] == 0 || last < end;) {
      while (last < end && !overflows(first, last + 1)) ++last;
      // The next window must have room for the token that this one lacks.
      int64_t next = last;
      while (last < end && next > first + 1 && before[last] - before[next - 1] <= room / 4 &&
             !overflows(next - 1, last + 1))
        --next;
      while (std::ssize(rows) < (next + last + 1) / 2)
        rows.push_back(windows.tokens() + std::ssize(rows) - first);
      windows.append_sequence(std::span(sequences.ids).subspan(first, last - first));
      ++counts[sequence];
      first = next;
    }
  }
  return Windows{std::move(windows),
                 {Layout::from_offsets(asarray(sequences.offsets)), Layout(counts), asarray(rows)}};
}

}  // namespace plait
