#include "plait/core/load_state.h"

#include <algorithm>

#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/core/strided.h"

namespace plait {

void load_state_into(std::string_view owner, const NamedTensors& own, const NamedTensors& state) {
  require_no_transform("load_state");
  for (const auto& [name, value] : state) {
    if (find(own, name) == nullptr) fail("load_state: the {} has no variable {}", owner, name);
  }
  Tensors sources;
  for (const auto& [name, value] : own) {
    const Tensor* source = find(state, name);
    if (source == nullptr) fail("load_state: there is no value for {}", name);
    require_spec("load_state", name, *source, value.spec().with(source->device()));
    if (source->identity() == value.identity()) {
      sources.emplace_back();
      continue;
    }
    // A source that is also a destination could be overwritten before it is read.
    const bool is_own = std::ranges::any_of(
        own, [&](const NamedTensor& leaf) { return &leaf.value.storage() == &source->storage(); });
    sources.push_back(is_own ? Tensor::empty(source->spec()) : *source);
    if (is_own) copy_values(*source, sources.back());
  }
  for (size_t i = 0; i < own.size(); ++i) {
    if (sources[i]) copy_values(sources[i], own[i].value);
  }
}

}  // namespace plait
