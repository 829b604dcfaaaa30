#include "plait/kernels/row_cache.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <thread>

namespace plait::kernels {
namespace {

constexpr int64_t kWidth = 2;
constexpr int64_t kRowBytes = kWidth * sizeof(float);

std::array<float, kWidth> row_of(int64_t key) { return {static_cast<float>(key), static_cast<float>(-key)}; }

// A vocabulary is in alphabetical order, so a word's id says nothing of how often it comes.
TEST(RowCache, KeepsTheFirstKeysThatComeHoweverHighTheyAre) {
  const RowCache cache(1'000'000, kWidth, 3 * kRowBytes);
  for (const int64_t key : {999'999, -1, 999'999, 1'000'000, 500'000, 7, 0})
    cache.offer(key, row_of(key).data());
  for (const int64_t key : {999'999, 500'000, 7}) {
    ASSERT_NE(cache.find(key), nullptr) << key;
    EXPECT_EQ(cache.find(key)[1], row_of(key)[1]);
  }
  for (const int64_t key : {-1, 0, 1'000'000}) EXPECT_EQ(cache.find(key), nullptr) << key;
}

TEST(RowCache, WithoutRoomItHoldsNothing) {
  const RowCache cache(10, kWidth, kRowBytes - 1);
  cache.offer(1, row_of(1).data());
  EXPECT_EQ(cache.find(1), nullptr);
}

TEST(RowCache, ThreadsFindOnlyWholeRowsOfTheirOwnKeys) {
  constexpr int64_t kKeys = 3000;
  const RowCache cache(kKeys, kWidth, 1000 * kRowBytes);
  std::vector<std::jthread> threads(4);
  for (uint32_t seed = 0; std::jthread & thread : threads) {
    thread = std::jthread([&cache, random = std::mt19937(++seed / 2)]() mutable {
      for (int turn = 0; turn < 20'000; ++turn) {
        const auto key = static_cast<int64_t>(random() % kKeys);
        cache.offer(key, row_of(key).data());
        const float* row = cache.find(key);
        ASSERT_TRUE(row == nullptr || (std::array{row[0], row[1]}) == row_of(key)) << key;
      }
    });
  }
  threads.clear();
  int64_t held = 0;
  for (int64_t key = 0; key < kKeys; ++key) held += cache.find(key) != nullptr ? 1 : 0;
  EXPECT_GE(held, 1000 / 4);
  EXPECT_LE(held, 1000);
}

}  // namespace
}  // namespace plait::kernels
