#include "plait/transforms/frozen_constants.h"

#include <cstring>
#include <memory>

#include "plait/core/storage.h"
#include "plait/ops/views.h"
#include "plait/transforms/graph.h"

namespace plait {
namespace {

// Only a shared storage refuses to keep something derived from it.
bool is_shared(Storage& storage) {
  if (storage.derived()) return false;
  static const auto kNothing = std::make_shared<const Storage::Derived>();
  storage.set_derived(kNothing);
  return !storage.derived();
}

// A recording refers to what it captures, and reads it anew at each replay.
bool is_recording() {
  for (const Level* level = Level::innermost(); level != nullptr; level = level->outer()) {
    if (dynamic_cast<const Recorder*>(level) != nullptr) return true;
  }
  return false;
}

// For tensors in C order.
bool can_stand_for(const Tensor& kept, const Tensor& fresh) {
  return kept.spec() == fresh.spec() && fresh.device() == Device::cpu && kept.tracer() == nullptr &&
         fresh.tracer() == nullptr &&
         std::memcmp(kept.bytes(), fresh.bytes(), fresh.size() * size_of(fresh.dtype())) == 0;
}

}  // namespace

Tensor FrozenConstants::frozen(const Tensor& constant) {
  if (!constant.has_values() || constant.size() == 0 || !constant.storage().writable() ||
      !is_shared(constant.storage()) || is_recording()) {
    return constant;
  }
  const Tensor fresh = copy(constant);
  Tensor& latest = latest_[constant.address()];
  if (!latest || !can_stand_for(latest, fresh)) latest = fresh;
  return latest;
}

}  // namespace plait
