#include "plait/recipe/dropout_by_word.h"

#include <vector>

#include "plait/core/job.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// So many masks are drawn in a step, however large the vocabulary is. Words that share one take no harm.
constexpr int kMaskBits = 8;

uint64_t mixed(uint64_t hash, int64_t id) {
  return (hash + static_cast<uint64_t>(id) + 1) * 0x9E37'79B9'7F4A'7C15;
}

// It goes by the characters where it can, since all unknown words have one id. Nothing else in the batch
// counts, so ranks agree.
std::vector<int64_t> mask_of_each_token(const Batch& batch) {
  const auto mask_of = [](uint64_t hash) { return static_cast<int64_t>(hash >> (64 - kMaskBits)); };
  if (!batch.spellings) {
    std::vector<int64_t> masks = batch[Feature::word].value().values().to_vector<int64_t>();
    for (int64_t& word : masks) word = mask_of(mixed(0, word));
    return masks;
  }
  const Ragged& spelled = batch[Feature::characters].value();
  const auto* characters = spelled.values().data<int64_t>();
  std::vector<int64_t> masks = batch.spellings.to_vector<int64_t>();
  for (int64_t& word : masks) {
    uint64_t hash = 0;
    for (int64_t at = spelled.layout().start(word); at < spelled.layout().start(word + 1); ++at)
      hash = mixed(hash, characters[at]);
    word = mask_of(hash);
  }
  return masks;
}

}  // namespace

Ragged DropoutByWord::operator()(const Ragged& x, const Batch& batch, nn::Context& context) const {
  if (!context.training()) return x;
  const distributed::Sharing all_ranks_draw_alike(0);
  const Tensor& values = x.values();
  const Tensor masks =
      dropout_(ones({1 << kMaskBits, values.shape(1)}, values.dtype(), values.device()), context);
  return x.with(values * take_rows(masks, asarray(mask_of_each_token(batch))));
}

}  // namespace plait
