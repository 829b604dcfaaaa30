#pragma once

#include <cstdint>
#include <vector>

#include "plait/data/corpus.h"

namespace plait::data {

// The names of a field, and how often each occurs.
struct Census {
  Vocabulary vocabulary;
  std::vector<int64_t> counts;

  // Adds `change` to the count of each id.
  void count(std::span<const int32_t> ids, int64_t change = 1);
  int64_t total() const;
  // Without the names that never occur.
  Census used() const;
  // At most so many names, the commonest first.
  Census commonest(int64_t most) const;
  // Makes room in a count that goes on, as Misra and Gries do: the commonest `most` stay, and lose as many
  // counts as the next one had, though not their last. If this is done whenever there are twice as many, no
  // count falls short by more than 2 / `most` of all that was counted, wherever its name stood.
  void forget_rare(int64_t most);
};

std::vector<Census> census_of(const Corpus& corpus);

}  // namespace plait::data
