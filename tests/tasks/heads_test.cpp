#include "plait/recipe/heads.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;

std::shared_ptr<Head> head_of(int labels) {
  data::Vocabulary names;
  for (int i = 0; i < labels; ++i) names.add(std::to_string(i));
  return softmax_head(names, /*along_tokens=*/true, /*smoothing=*/0);
}

TEST(SoftmaxHead, TheBestPathsAreTheBestOfAllPairs) {
  constexpr int kLabels = 6;
  constexpr double kTemperature = 0.5;
  const Ragged scores{sample(1, {3, kLabels}), Layout{1, 0, 2}};
  std::vector<double> weights = scores.values().to_vector<double>();
  for (double& weight : weights) weight = std::exp(weight / kTemperature);
  std::vector<std::pair<double, std::vector<int64_t>>> pairs;
  double total = 0;
  for (int64_t first = 0; first < kLabels; ++first) {
    for (int64_t second = 0; second < kLabels; ++second) {
      pairs.push_back({weights[kLabels + first] * weights[2 * kLabels + second], {first, second}});
      total += pairs.back().first;
    }
  }
  std::ranges::sort(pairs, std::greater());
  for (const size_t count : {1, 4, 20}) {
    const auto lists = head_of(kLabels)->best_paths(scores, static_cast<int64_t>(count), kTemperature);
    EXPECT_EQ(lists[0].size(), std::min<size_t>(count, kLabels));
    EXPECT_EQ(lists[1].size(), 1);
    ASSERT_EQ(lists[2].size(), count);
    for (size_t i = 0; i < count; ++i) {
      EXPECT_EQ(lists[2][i].tags, pairs[i].second);
      EXPECT_NEAR(lists[2][i].probability, pairs[i].first / total, 1e-12);
    }
  }
}

// A table of all pairs would take 320 GB.
TEST(SoftmaxHead, TheBestPathsOfManyLabelsNeedNoTableOfPairs) {
  constexpr int kLabels = 200'000;
  const Ragged scores{sample(1, {1, kLabels}), Layout{1}};
  const std::vector<double> values = scores.values().to_vector<double>();
  EXPECT_EQ(head_of(kLabels)->best_paths(scores, 3, 1)[0][0].tags[0],
            std::ranges::max_element(values) - values.begin());
}

}  // namespace
}  // namespace plait
