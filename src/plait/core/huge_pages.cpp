#include "plait/core/huge_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <iterator>
#include <memory>

#include "plait/core/shape.h"

namespace plait {
namespace {

constexpr int64_t kPage = HugePageHeap::kPageBytes;
// Blocks run on from one page into the next, so only the end of a mapping is wasted.
constexpr int64_t kLeastMapping = 8 * kPage;

std::byte* page_at_or_before(std::byte* address) {
  return address - reinterpret_cast<uintptr_t>(address) % kPage;
}
std::byte* page_at_or_after(std::byte* address) { return page_at_or_before(address + kPage - 1); }

void unmap(std::byte* first, std::byte* last) {
  if (first < last) ::munmap(first, last - first);
}

std::byte* map_pages(int64_t bytes) {
  void* mapped = ::mmap(nullptr, bytes + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* loose = static_cast<std::byte*>(mapped);
  std::byte* first = page_at_or_after(loose);
  unmap(loose, first);
  unmap(first + bytes, loose + bytes + kPage);
  prefer_huge_pages(first, bytes);
  return first;
}

}  // namespace

// This is only advice, so it may fail.
void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  if (std::align(kPage, kPage, memory, size) != nullptr)
    ::madvise(memory, size / kPage * kPage, MADV_HUGEPAGE);
#endif
}

std::byte* HugePageHeap::allocate(int64_t bytes) {
  if (const auto gap = gaps_by_size_.lower_bound({bytes, nullptr}); gap != gaps_by_size_.end()) {
    const auto [size, first] = *gap;
    remove_gap(first, first + size);
    add_gap(first + bytes, first + size);
    return first;
  }
  const int64_t size = std::max(round_up(bytes, kPage), kLeastMapping);
  std::byte* first = map_pages(size);
  if (first != nullptr) add_gap(first + bytes, first + size);
  return first;
}

void HugePageHeap::release(std::byte* block, int64_t bytes) {
  std::byte* first = block;
  std::byte* last = block + bytes;
  if (const auto after = gap_ends_.find(last); after != gap_ends_.end()) {
    last = after->second;
    remove_gap(block + bytes, last);
  }
  if (const auto after = gap_ends_.lower_bound(block);
      after != gap_ends_.begin() && std::prev(after)->second == block) {
    first = std::prev(after)->first;
    remove_gap(first, block);
  }
  std::byte* first_page = page_at_or_after(first);
  std::byte* last_page = page_at_or_before(last);
  if (first_page >= last_page) return add_gap(first, last);
  unmap(first_page, last_page);
  add_gap(first, first_page);
  add_gap(last_page, last);
}

void HugePageHeap::add_gap(std::byte* first, std::byte* last) {
  if (first == last) return;
  gap_ends_.emplace(first, last);
  gaps_by_size_.emplace(last - first, first);
}

void HugePageHeap::remove_gap(std::byte* first, std::byte* last) {
  gap_ends_.erase(first);
  gaps_by_size_.erase({last - first, first});
}

}  // namespace plait
