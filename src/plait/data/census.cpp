#include "plait/data/census.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace plait::data {

void Census::count(std::span<const int32_t> ids, int64_t change) {
  counts.resize(vocabulary.size());
  for (const int32_t id : ids) {
    if (id != kNoId) counts[id] += change;
  }
}

int64_t Census::total() const { return std::reduce(counts.begin(), counts.end()); }

Census Census::used() const {
  Census used;
  for (int32_t id = 0; id < std::ssize(counts); ++id) {
    if (counts[id] == 0) continue;
    used.vocabulary.add(vocabulary[id]);
    used.counts.push_back(counts[id]);
  }
  return used;
}

Census Census::commonest(int64_t most) const {
  std::vector<int32_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t id) { return counts[id]; });
  order.resize(std::min(std::ssize(order), most));
  Census kept;
  for (const int32_t id : order) {
    kept.vocabulary.add(vocabulary[id]);
    kept.counts.push_back(counts[id]);
  }
  return kept;
}

void Census::forget_rare(int64_t most) {
  if (std::ssize(counts) <= most) return;
  std::vector<int64_t> ranked = counts;
  std::ranges::nth_element(ranked, ranked.begin() + most, std::greater());
  *this = commonest(most);
  for (int64_t& count : counts) count = std::max<int64_t>(count - ranked[most], 1);
}

std::vector<Census> census_of(const Corpus& corpus) {
  std::vector<Census> census;
  for (const Field& field : corpus.fields) census.push_back({field.vocabulary, field.counts()});
  return census;
}

}  // namespace plait::data
