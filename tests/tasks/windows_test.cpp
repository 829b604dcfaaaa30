#include "plait/tasks/model/windows.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

namespace plait {
namespace {

TEST(Windows, SequencesThatFitStayWhole) {
  const data::Sequences sequences{{0, 1, 2, 3, 4}, {0, 3, 3, 5}};
  EXPECT_FALSE(cut_into_windows(sequences, 6, [](int32_t /*token*/) { return int64_t{2}; }));
}

TEST(Windows, NeighboursShareAQuarterAndMeetInTheMiddleOfIt) {
  data::Sequences sequence{std::vector<int32_t>(12), {0, 12}};
  std::iota(sequence.ids.begin(), sequence.ids.end(), 0);
  const Windows windows = cut_into_windows(sequence, 8, [](int32_t /*token*/) { return int64_t{1}; }).value();
  EXPECT_EQ(windows.tokens.ids, (std::vector<int32_t>{0, 1, 2, 3, 4, 5, 6, 7, 6, 7, 8, 9, 10, 11}));
  EXPECT_EQ(windows.stitching.rows.to_vector<int64_t>(),
            (std::vector<int64_t>{0, 1, 2, 3, 4, 5, 6, 9, 10, 11, 12, 13}));
}

TEST(Windows, EachFitsAndStitchingGivesEveryTokenBack) {
  std::mt19937 generator(1);
  for (int trial = 0; trial < 200; ++trial) {
    const int64_t room = 1 + trial % 20;
    std::vector<int64_t> sizes = {room, room};
    data::Sequences sequences{{0, 1}, {0, 2}};
    for (int sequence = 0; sequence < 4; ++sequence, sequences.close_sequence()) {
      for (size_t left = generator() % 40; left > 0; --left) {
        sequences.ids.push_back(static_cast<int32_t>(sizes.size()));
        sizes.push_back(static_cast<int64_t>(generator() % (generator() % 4 == 0 ? room + 1 : 2)));
      }
    }
    const auto [tokens, stitching] =
        cut_into_windows(sequences, room, [&](int32_t token) { return sizes[token]; }).value();
    for (int64_t window = 0; window < tokens.size(); ++window) {
      int64_t size = 0;
      for (const int32_t token : tokens[window]) size += sizes[token];
      ASSERT_LE(size, room);
    }
    const Ragged joined = stitching(tokens.gather(), Per::token);
    ASSERT_EQ(joined.values().to_vector<int32_t>(), sequences.ids);
    ASSERT_EQ(joined.layout().offsets().to_vector<int64_t>(), sequences.offsets);
    ASSERT_EQ(stitching.windows.rows(), tokens.size());
  }
}

}  // namespace
}  // namespace plait
