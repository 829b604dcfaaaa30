#include "plait/tasks/model/ngram_path.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "plait/core/format.h"

namespace plait {
namespace {

// No layer's name has a space.
constexpr const char* kKeys = "intent ngrams.keys";
constexpr const char* kWeights = "intent ngrams.weights";
constexpr const char* kTable = "intent ngrams.table";
constexpr const char* kExcess = "intent ngrams.excess";

// Tells new keys from those that it has seen.
class KeySet {
 public:
  explicit KeySet(size_t most) : slots_(std::bit_ceil(2 * most + 1), kEmpty) {}

  bool add(uint32_t key) {
    size_t slot = key & (slots_.size() - 1);
    while (slots_[slot] != kEmpty && slots_[slot] != key) slot = (slot + 1) & (slots_.size() - 1);
    return std::exchange(slots_[slot], key) == kEmpty;
  }

 private:
  static constexpr int64_t kEmpty = -1;
  std::vector<int64_t> slots_;
};

}  // namespace

NgramPath::NgramPath(Tensor keys, Tensor weights, Tensor table, Tensor excess)
    : keys_(std::move(keys)),
      weights_(std::move(weights)),
      table_(std::move(table)),
      excess_(std::move(excess)) {
  const int64_t count = keys_.size();
  if (keys_.dtype() != DType::int64 || keys_.rank() != 1 || weights_.dtype() != DType::float32 ||
      weights_.shape() != Shape{count + 1} || table_.dtype() != DType::float32 || table_.rank() != 2 ||
      table_.shape(0) != count || excess_.dtype() != DType::float32 ||
      excess_.shape() != Shape{table_.shape(1)}) {
    fail("expected the tensors of the n-grams to fit together");
  }
  const std::span all(keys_.data<int64_t>(), count);
  if (std::ranges::adjacent_find(all, std::greater_equal()) != all.end() ||
      (count > 0 && (all.front() < 0 || all.back() > UINT32_MAX))) {
    fail("expected the keys of the n-grams to be checksums in rising order");
  }
  const float* weight = weights_.data<float>();
  slots_.resize(std::bit_ceil(2 * all.size() + 1), {.weight = weight[count]});
  for (int32_t row = 0; row < count; ++row) {
    size_t slot = all[row] & (slots_.size() - 1);
    while (slots_[slot].row >= 0) slot = (slot + 1) & (slots_.size() - 1);
    slots_[slot] = {static_cast<uint32_t>(all[row]), row, weight[row]};
  }
}

std::shared_ptr<const NgramPath> NgramPath::take(NamedTensors& state, int64_t labels) {
  const Tensor* keys = plait::find(state, kKeys);
  const Tensor* weights = plait::find(state, kWeights);
  const Tensor* table = plait::find(state, kTable);
  const Tensor* excess = plait::find(state, kExcess);
  if (keys == nullptr || excess == nullptr || weights == nullptr || table == nullptr) return nullptr;
  auto path = std::make_shared<const NgramPath>(keys->compact(), weights->compact(), table->compact(),
                                                excess->compact());
  if (table->shape(1) != labels) fail("expected a column of the n-grams' table for each intent");
  std::erase_if(state, [](const NamedTensor& leaf) {
    return leaf.name == kKeys || leaf.name == kWeights || leaf.name == kTable || leaf.name == kExcess;
  });
  return path;
}

void NgramPath::add_to(std::vector<TensorWithRole>& state) const {
  state.insert(state.end(),
               {{kKeys, keys_}, {kWeights, weights_}, {kTable, table_, Role::table}, {kExcess, excess_}});
}

const NgramPath::Slot& NgramPath::slot_of(uint32_t key) const {
  size_t slot = key & (slots_.size() - 1);
  while (slots_[slot].row >= 0 && slots_[slot].key != key) slot = (slot + 1) & (slots_.size() - 1);
  return slots_[slot];
}

SparseVector NgramPath::vector_of(const text::Ngrams& ngrams) const {
  const size_t most = ngrams[text::Ngrams::kWords].size() + ngrams[text::Ngrams::kCharacters].size();
  SparseVector vector;
  vector.reserve(most);
  KeySet seen(most);
  for (size_t group = 0; group < text::Ngrams::kGroups; ++group) {
    const size_t first = vector.size();
    float squares = 0;
    // The search branches on each slot, so it would wait for them one at a time.
    for (const uint32_t key : ngrams[group]) __builtin_prefetch(&slots_[key & (slots_.size() - 1)]);
    for (const uint32_t key : ngrams[group]) {
      if (!seen.add(key)) continue;
      const Slot& slot = slot_of(key);
      if (slot.row >= 0) vector.push_back({slot.row, slot.weight});
      squares += slot.weight * slot.weight;
    }
    const float factor = 1 / std::sqrt(squares);
    for (SparseEntry& entry : std::span(vector).subspan(first)) entry.value *= factor;
  }
  return vector;
}

void NgramPath::add_scores(const SparseVector& vector, std::span<float> scores) const {
  // A quantized table is widened once. It is small, and widening its short rows each time costs a sixth more.
  add_weighted_rows(vector, table_.data<float>(), scores);
}

float Mix::factor_for(const SparseVector& ngrams) {
  float squares = 0;
  for (const SparseEntry& entry : ngrams) squares += entry.value * entry.value;
  const float known = squares / (static_cast<float>(text::Ngrams::kGroups) * kFamiliar);
  return std::clamp(known * known, kLeastFactor, 1.0F);
}

}  // namespace plait
