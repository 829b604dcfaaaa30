#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace plait {

// For memory that is about to be filled: faulting small pages in takes longer than filling them.
void prefer_huge_pages(void* memory, size_t size);

// Packs blocks into 2 MB pages. A training step sweeps far more small pages than the processor keeps
// translations for, and most weights are too small to fill a huge one each. Not for several threads at once.
class HugePageHeap {
 public:
  static constexpr int64_t kPageBytes = 2 << 20;

  // `bytes` is a multiple of the alignment that is wanted. Null if the system has no more.
  std::byte* allocate(int64_t bytes);
  // Pages that this leaves empty go back to the system.
  void release(std::byte* block, int64_t bytes);

 private:
  void add_gap(std::byte* first, std::byte* last);
  void remove_gap(std::byte* first, std::byte* last);

  std::map<std::byte*, std::byte*> gap_ends_;  // by their starts
  std::set<std::pair<int64_t, std::byte*>> gaps_by_size_;
};

}  // namespace plait
