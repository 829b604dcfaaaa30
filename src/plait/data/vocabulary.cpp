#include "plait/data/vocabulary.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "plait/core/format.h"

namespace plait::data {
namespace {

constexpr size_t kFewestSlots = 32;

// Single characters are looked up most often.
uint32_t hash_of(std::string_view name) {
  return name.size() == 1 ? static_cast<unsigned char>(name[0]) * 0x9E3779B1U
                          : static_cast<uint32_t>(std::hash<std::string_view>()(name));
}

}  // namespace

int32_t Vocabulary::add(std::string_view name) {
  if (2 * names_.size() >= slots_.size()) grow();
  const uint32_t hash = hash_of(name);
  Slot& slot = slots_[slot_of(name, hash)];
  if (slot.id != kNoId) return slot.id;
  if (size() == std::numeric_limits<int32_t>::max()) fail("a vocabulary holds at most {} names", size());
  names_.emplace_back(name);
  slot = {hash, size() - 1};
  return slot.id;
}

int32_t Vocabulary::find(std::string_view name) const {
  return slots_.empty() ? kNoId : slots_[slot_of(name, hash_of(name))].id;
}

size_t Vocabulary::slot_of(std::string_view name, uint32_t hash) const {
  const size_t mask = slots_.size() - 1;
  for (size_t place = hash & mask;; place = (place + 1) & mask) {
    const Slot& slot = slots_[place];
    if (slot.id == kNoId || (slot.hash == hash && names_[slot.id] == name)) return place;
  }
}

void Vocabulary::grow() {
  const size_t count = std::max(2 * slots_.size(), kFewestSlots);
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(count))) {
    if (slot.id != kNoId) slots_[slot_of(names_[slot.id], slot.hash)] = slot;
  }
}

}  // namespace plait::data
