#include "plait/core/huge_pages.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <sys/mman.h>

#include <map>
#include <vector>

namespace plait {
namespace {

constexpr int64_t kPage = HugePageHeap::kPageBytes;

bool is_mapped(std::byte* address) {
  return ::msync(address - reinterpret_cast<uintptr_t>(address) % kPage, 1, MS_ASYNC) == 0;
}

RC_GTEST_PROP(HugePageHeap, BlocksNeverOverlapAndKeepTheirEnds, ()) {
  HugePageHeap heap;
  std::map<std::byte*, int64_t> live;
  const auto release = [&](auto block) {
    const auto [first, bytes] = *block;
    RC_ASSERT(first[0] == std::byte{1} && first[bytes - 1] == std::byte{2});
    heap.release(first, bytes);
    live.erase(block);
  };
  for (const uint16_t choice :
       *rc::gen::container<std::vector<uint16_t>>(30, rc::gen::resize(100, rc::gen::arbitrary<uint16_t>()))) {
    if (choice % 5 < 2 && !live.empty()) {
      release(std::next(live.begin(), choice % std::ssize(live)));
      continue;
    }
    const int64_t bytes = 64 * (choice + 1);
    std::byte* first = heap.allocate(bytes);
    RC_ASSERT(reinterpret_cast<uintptr_t>(first) % 64 == 0U);
    const auto after = live.lower_bound(first);
    if (after != live.end()) RC_ASSERT(after->first >= first + bytes);
    if (after != live.begin()) RC_ASSERT(std::prev(after)->first + std::prev(after)->second <= first);
    live.emplace(first, bytes);
    first[0] = std::byte{1};
    first[bytes - 1] = std::byte{2};
  }
  while (!live.empty()) release(live.begin());
}

TEST(HugePageHeap, BlocksShareAPageThatGoesBackWithTheLastOfThem) {
  HugePageHeap heap;
  constexpr int64_t kBytes = kPage / 4;
  const std::vector<std::byte*> blocks{heap.allocate(kBytes), heap.allocate(kBytes), heap.allocate(kBytes)};
  EXPECT_EQ(reinterpret_cast<uintptr_t>(blocks[0]) % kPage, 0);
  EXPECT_EQ(blocks[2], blocks[0] + 2 * kBytes);
  heap.release(blocks[0], kBytes);
  heap.release(blocks[2], kBytes);
  EXPECT_TRUE(is_mapped(blocks[1]));
  heap.release(blocks[1], kBytes);
  EXPECT_FALSE(is_mapped(blocks[1]));
  EXPECT_EQ(heap.allocate(int64_t{1} << 60), nullptr);
}

}  // namespace
}  // namespace plait
