#include "plait/train/linear_svm.h"

#include <gmock/gmock.h>

#include <random>

#include "plait/ops/random.h"
#include "plait/text/ngrams.h"
#include "plait/train/metrics.h"

namespace plait {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;

TEST(LinearSvm, AddsRowsOfAnyWidth) {
  for (size_t width = 1; width < 80; ++width) {
    std::vector<float> table(3 * width), scores(width, 1), expected(width);
    for (size_t place = 0; place < table.size(); ++place) table[place] = static_cast<float>(place);
    for (size_t column = 0; column < width; ++column)
      expected[column] = 1 + 2 * table[2 * width + column] - table[column];
    add_weighted_rows(SparseVector{{2, 2}, {0, -1}}, table.data(), scores);
    ASSERT_EQ(scores, expected);
  }
}

// The least weights that put the label 1 above two others are 2/3 and twice -1/3.
TEST(LinearSvm, SolvesOrthogonalExamplesExactly) {
  const Tensor table = asarray(std::vector<float>{0, 0, 0, 0, 0, 0, 5, 6, 7}, {3, 3});
  fit_linear_svm(std::vector<SvmExample>{{{{0, 1}}, 1}, {{{1, 1}}, 2, /*cost=*/0.2F}}, table, random::key(1));
  EXPECT_THAT(table.to_vector<float>(),
              Pointwise(FloatNear(1e-6F),
                        std::vector<float>{-1 / 3.F, 2 / 3.F, -1 / 3.F, -0.1F, -0.1F, 0.2F, 5, 6, 7}));
}

TEST(LinearSvm, NoSmallChangeLowersItsObjective) {
  std::mt19937 generator(1);
  std::uniform_real_distribution<float> value(0.1F, 0.6F);
  std::vector<SvmExample> examples;
  for (int32_t index = 0; index < 40; ++index) {
    const auto shared = static_cast<int32_t>(4 + generator() % 8);
    examples.push_back({{{index % 4, value(generator)}, {shared, value(generator)}}, index % 7 % 4});
  }
  const auto objective = [&](const std::vector<float>& weights) {
    double total = 0;
    for (const float weight : weights) total += weight * weight / 2;
    for (const auto& [x, label, cost] : examples) {
      std::vector<float> scores(4, 1);
      scores[label] = 0;
      add_weighted_rows(x, weights.data(), scores);
      total += cost * (std::ranges::max(scores) - scores[label]);
    }
    return total;
  };
  const Tensor table = asarray(std::vector<float>(48), {12, 4});
  fit_linear_svm(examples, table, random::key(1));
  const double found = objective(table.to_vector<float>());
  EXPECT_LT(found, objective(std::vector<float>(48)));
  for (int round = 0; round < 500; ++round) {
    std::vector<float> changed = table.to_vector<float>();
    changed[generator() % changed.size()] += value(generator) - 0.35F;
    ASSERT_GT(objective(changed), 0.99 * found);
  }
}

// The keys are those of Python's zlib.crc32.
TEST(Ngrams, AreChecksumsOfWordsPairsAndCharacters) {
  text::Ngrams ngrams;
  ngrams.clear();
  ngrams.add("né");
  ngrams.finish();
  EXPECT_THAT(ngrams[text::Ngrams::kWords], ElementsAre(0x20761d17, 0xd68755b3, 0x779a0c27));
  EXPECT_THAT(ngrams[text::Ngrams::kCharacters],
              ::testing::UnorderedElementsAre(0x8ce209c9, 0x2dff505d, 0xb585758));
}

// As SciPy's binomtest gives them with the method "wilson".
TEST(Intervals, AreWilsons) {
  std::vector<Matches> sequences(263, {1, 1, 0});
  std::fill_n(sequences.begin(), 81, Matches{1, 1, 1});
  EXPECT_NEAR(f1_interval(sequences).low, 0.2553, 1e-4);
  EXPECT_NEAR(f1_interval(sequences).high, 0.3662, 1e-4);
  EXPECT_NEAR(f1_interval(std::vector<Matches>(20, {1, 1, 0})).high, 0.1611, 1e-4);
}

TEST(Intervals, HoldTheTrueF1ThoughASentencesSpansGoTogether) {
  std::mt19937 generator(1);
  int held = 0;
  for (int round = 0; round < 1000; ++round) {
    std::vector<Matches> sequences;
    for (int sequence = 0; sequence < 100; ++sequence) {
      const auto spans = static_cast<int64_t>(generator() % 6);
      sequences.push_back({spans, spans, generator() % 10 < 7 ? spans : 0});
    }
    const Interval interval = f1_interval(sequences);
    held += interval.low <= 0.7 && 0.7 <= interval.high ? 1 : 0;
  }
  EXPECT_NEAR(held, 950, 25);
}

}  // namespace
}  // namespace plait
