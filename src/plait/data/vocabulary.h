#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace plait::data {

// Stands where there is no id: an unknown word, or a position that has no label.
inline constexpr int32_t kNoId = -1;

// Distinct names, numbered from 0 in the order of their arrival.
class Vocabulary {
 public:
  // The id of `name`, which is added if it is new.
  int32_t add(std::string_view name);
  // kNoId if it is absent.
  int32_t find(std::string_view name) const;

  int32_t size() const { return static_cast<int32_t>(names_.size()); }
  const std::string& operator[](int64_t id) const { return names_[id]; }
  const std::vector<std::string>& names() const { return names_; }

 private:
  struct Slot {
    uint32_t hash = 0;
    int32_t id = kNoId;
  };

  // That of the name, or else the empty one where it belongs.
  size_t slot_of(std::string_view name, uint32_t hash) const;
  void grow();

  std::vector<std::string> names_;
  std::vector<Slot> slots_;  // open addressing: a power of two, and at most half full
};

}  // namespace plait::data
