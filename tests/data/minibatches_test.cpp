#include "plait/data/minibatches.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <numeric>

#include "plait/io/ctf.h"
#include "plait/ops/random.h"
#include "support/errors.h"
#include "support/files.h"

namespace plait::data {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using Order = std::vector<int64_t>;

Sequences of_lengths(const std::vector<int>& lengths) {
  Sequences sequences;
  for (const int length : lengths) {
    sequences.ids.insert(sequences.ids.end(), length, static_cast<int32_t>(sequences.size()));
    sequences.close_sequence();
  }
  return sequences;
}

std::vector<Order> next_epoch(Minibatches& minibatches) {
  std::vector<Order> epoch;
  for (Minibatch minibatch; minibatches.next(minibatch);) epoch.push_back(minibatch.sequences);
  return epoch;
}

TEST(Vocabulary, NumbersNamesInTheOrderOfArrival) {
  Vocabulary vocabulary;
  EXPECT_EQ(vocabulary.add("to"), 0);
  EXPECT_EQ(vocabulary.add("oslo"), 1);
  EXPECT_EQ(vocabulary.add("to"), 0);
  EXPECT_EQ(vocabulary.find("Oslo"), kNoId);
  EXPECT_THAT(vocabulary.names(), ElementsAre("to", "oslo"));
}

TEST(Sequences, GatherMakesARaggedBatch) {
  const Ragged batch = of_lengths({2, 0, 1}).gather(Order{2, 1, 0});
  EXPECT_EQ(batch.layout(), Layout({1, 0, 2}));
  EXPECT_THAT(batch.values().to_vector<int64_t>(), ElementsAre(2, 0, 0));
}

TEST(Minibatches, KeepSequencesWholeAndALongOneAlone) {
  const Sequences sequences = of_lengths({3, 2, 9, 1, 4, 1});
  Minibatches minibatches(sequences, {.size = 5});
  const std::vector<Order> expected = {{0, 1}, {2}, {3, 4}, {5}};
  EXPECT_EQ(next_epoch(minibatches), expected);
  EXPECT_EQ(next_epoch(minibatches), expected);
}

TEST(Minibatches, AnEpochOfTokensGoesOnWhereTheLastStopped) {
  const Sequences sequences = of_lengths({2, 2, 2, 2, 2});
  Minibatches minibatches(sequences, {.size = 4, .epoch_tokens = 7});
  EXPECT_EQ(next_epoch(minibatches), (std::vector<Order>{{0, 1}, {2, 3}}));
  EXPECT_EQ(next_epoch(minibatches), (std::vector<Order>{{4, 0}, {1, 2}}));
}

TEST(Minibatches, AnEpochIsWholeAfterALoopThatStoppedEarly) {
  const Sequences sequences = of_lengths({2, 2, 2, 2, 2});
  Minibatches straight(sequences, {.size = 2, .key = random::key(1)});
  Minibatches stopped = straight;
  next_epoch(straight);
  Minibatch first;
  stopped.next(first);
  stopped.start_epoch();
  stopped.start_epoch();
  EXPECT_EQ(next_epoch(stopped), next_epoch(straight));
}

TEST(Minibatches, GatherTheLabelOfEachSequence) {
  const Sequences sequences = of_lengths({2, 1, 3, 1, 2});
  const Tensor labels = asarray<int64_t>({0, 10, 20, 30, 40});
  Minibatches minibatches(sequences, {.size = 4, .key = random::key(1)});
  for (Minibatch batch; minibatches.next(batch);) {
    Order expected;
    for (const int64_t sequence : batch.sequences) expected.push_back(10 * sequence);
    EXPECT_EQ(batch.gather(labels).to_vector<int64_t>(), expected);
  }
  EXPECT_THROW(Minibatch{.sequences = {5}}.gather(labels), IndexError);
}

TEST(Minibatches, TheKeyFixesTheOrderAndEachPassDiffers) {
  const Sequences sequences = of_lengths(std::vector<int>(50, 1));
  Minibatches first(sequences, {.key = random::key(1)});
  Minibatches again(sequences, {.key = random::key(1)});
  Minibatches other(sequences, {.key = random::key(2)});
  const std::vector<Order> epoch = next_epoch(first);
  EXPECT_EQ(next_epoch(again), epoch);
  EXPECT_NE(next_epoch(other), epoch);
  EXPECT_NE(next_epoch(first), epoch);
}

TEST(Minibatches, RefuseEpochsThatCouldNeverEnd) {
  const Sequences empty = of_lengths({0});
  EXPECT_THAT([&] { Minibatches(empty, {.epoch_tokens = 5}); }, FailsWith("epoch of 5 tokens"));
  EXPECT_THAT([&] { Minibatches(empty, {.size = 0}); }, FailsWith("at least 1"));
}

RC_GTEST_PROP(Minibatches, APassDealsEachSequenceOnceWithinTheSize, (uint64_t seed)) {
  const Sequences sequences = of_lengths(*rc::gen::container<std::vector<int>>(rc::gen::inRange(1, 12)));
  const int64_t size = *rc::gen::inRange(1, 30);
  Minibatches minibatches(sequences, {.size = size, .key = random::key(seed)});
  Order dealt;
  for (Minibatch minibatch; minibatches.next(minibatch);) {
    RC_ASSERT(minibatch.tokens == sequences.gather(minibatch.sequences).layout().rows());
    RC_ASSERT(minibatch.tokens <= size || minibatch.sequences.size() == 1U);
    dealt.insert(dealt.end(), minibatch.sequences.begin(), minibatch.sequences.end());
  }
  std::ranges::sort(dealt);
  Order all(sequences.size());
  std::iota(all.begin(), all.end(), 0);
  RC_ASSERT(dealt == all);
}

struct AtisMinibatches : testing::PublicData {
  AtisMinibatches() : PublicData("atis") {}
};

TEST_F(AtisMinibatches, MatchThoseOfCntkInEvaluation) {
  const io::CtfStream words =
      io::read_ctf(data("atis.test.ctf"), std::vector<io::StreamSpec>{{"S0", io::StreamKind::one_hot, 943}})
          .streams[0];
  const Sequences sequences{words.indices, words.sequence_offsets};
  Minibatches minibatches(sequences, {.size = 1000});
  std::vector<int64_t> tokens;
  for (Minibatch minibatch; minibatches.next(minibatch);) tokens.push_back(minibatch.tokens);
  EXPECT_THAT(tokens, ElementsAre(991, 1000, 992, 989, 998, 995, 998, 992, 1000, 996, 991, 42));
}

}  // namespace
}  // namespace plait::data
