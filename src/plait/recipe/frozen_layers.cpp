#include "plait/recipe/frozen_layers.h"

#include <algorithm>
#include <span>

#include "plait/data/corpus.h"
#include "plait/ops/creation.h"

namespace plait {
namespace {

// About 10,000 short sentences in MiniLM. Further ones are computed each time.
constexpr int64_t kMostBytes = int64_t{256} << 20;

}  // namespace

Ragged FrozenLayers::compute(const nn::Encoder& encoder, const Ragged& pieces) const {
  nn::Context inference;
  return encoder.run_layers(encoder.embed(pieces, inference), 0, count_, inference);
}

Ragged FrozenLayers::operator()(const nn::Encoder& encoder, const Ragged& pieces, Device device) {
  if (device != Device::cpu) return compute(encoder, pieces);
  const Layout& layout = pieces.layout();
  const int64_t width = encoder.options().width;
  const std::vector<int32_t> ids = pieces.values().to_vector<int32_t>();
  const auto ids_of = [&](int64_t sequence) {
    return std::span(ids).subspan(layout.start(sequence), layout.length(sequence));
  };
  const auto key_of = [&](int64_t sequence) {
    return std::string(reinterpret_cast<const char*>(ids_of(sequence).data()), ids_of(sequence).size_bytes());
  };
  Tensor result = Tensor::empty({{layout.rows(), width}});
  auto* const rows = result.mutable_data<float>();

  std::vector<int64_t> lacking;
  data::Sequences new_pieces;
  {
    const std::scoped_lock lock(mutex_);
    for (int64_t sequence = 0; sequence < layout.sequences(); ++sequence) {
      if (const auto kept = rows_.find(key_of(sequence)); kept != rows_.end()) {
        std::ranges::copy(kept->second, rows + layout.start(sequence) * width);
        continue;
      }
      lacking.push_back(sequence);
      new_pieces.append_sequence(ids_of(sequence));
    }
  }
  if (lacking.empty()) return pieces.with(result);

  const Tensor computed = compute(encoder, new_pieces.gather()).values().compact();
  const std::scoped_lock lock(mutex_);
  for (const auto* next = computed.data<float>(); const int64_t sequence : lacking) {
    const std::span own(next, layout.length(sequence) * width);
    next += own.size();
    std::ranges::copy(own, rows + layout.start(sequence) * width);
    if (bytes_ < kMostBytes && rows_.try_emplace(key_of(sequence), own.begin(), own.end()).second)
      bytes_ += static_cast<int64_t>(own.size_bytes());
  }
  return pieces.with(result);
}

}  // namespace plait
