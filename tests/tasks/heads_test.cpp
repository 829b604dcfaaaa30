#include "plait/recipe/heads.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "plait/core/error.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/random.h"
#include "plait/ops/rows.h"
#include "plait/ops/softmax.h"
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

// In float64, with random transitions if it is a CRF.
std::shared_ptr<Head> span_head(bool chained, uint32_t seed = 7) {
  data::Vocabulary tags;
  for (const char* tag : {"O", "B-a", "I-a", "B-b"}) tags.add(tag);
  if (!chained) return softmax_head(tags, /*along_tokens=*/true, /*smoothing=*/0.1);
  const std::shared_ptr<Head> head = crf_head(tags);
  head->learned_variables()[0]->value = sample(seed, {5, 5}, -2, 2);
  return head;
}

// Adds up every path. Only "I-a" is bound: it follows "B-a" or itself.
std::vector<double> marginals_of_all_paths(const Ragged& scores, const Tensor& learned, double temperature) {
  const std::vector<double> rows = scores.values().to_vector<double>();
  const std::vector<double> moves = learned.to_vector<double>();
  std::vector<double> marginals(rows.size());
  for (int64_t sequence = 0; sequence < scores.layout().sequences(); ++sequence) {
    const int64_t start = scores.layout().start(sequence);
    const int64_t length = scores.layout().length(sequence);
    double total = 0;
    for (int64_t path = 0; path < int64_t{1} << (2 * length); ++path) {
      const auto tag = [&](int64_t step) {
        return step < 0 || step == length ? 4 : (path >> (2 * step)) & 3;
      };
      double score = moves[tag(length - 1) * 5 + 4];
      bool allowed = true;
      for (int64_t step = 0; step < length; ++step) {
        score += moves[tag(step - 1) * 5 + tag(step)] + rows[(start + step) * 4 + tag(step)];
        allowed = allowed && (tag(step) != 2 || tag(step - 1) == 1 || tag(step - 1) == 2);
      }
      const double weight = allowed ? std::exp(score / temperature) : 0;
      total += weight;
      for (int64_t step = 0; step < length; ++step) marginals[(start + step) * 4 + tag(step)] += weight;
    }
    for (int64_t place = start * 4; place < (start + length) * 4; ++place) marginals[place] /= total;
  }
  return marginals;
}

std::vector<double> softmax_of_rows(const Ragged& scores, double temperature) {
  std::vector<double> rows = scores.values().to_vector<double>();
  for (double& each : rows) each = std::exp(each / temperature);
  for (size_t first = 0; first < rows.size(); first += 4) {
    const double total = rows[first] + rows[first + 1] + rows[first + 2] + rows[first + 3];
    for (size_t place = first; place < first + 4; ++place) rows[place] /= total;
  }
  return rows;
}

// Of the scores, and then the head's parameters.
Function soft_loss_of(const Head& head, const Layout& layout, const Tensor& targets, double temperature) {
  return [=, &head](const Tensors& x) {
    const nn::Substitution substitution(head, Tensors(x.begin() + 1, x.end()));
    nn::Context context(nn::Mode::training, random::key(1));
    return Tensors{head.soft_loss({x[0], layout}, targets, temperature, context).sum};
  };
}

Tensors with_parameters(const Tensor& scores, const Head& head) {
  Tensors all = {scores};
  for (const NamedTensor& parameter : head.parameters()) all.push_back(parameter.value);
  return all;
}

// The parameter tells whether the head is a CRF.
struct SoftTargets : ::testing::TestWithParam<bool> {
  const std::shared_ptr<Head> head = span_head(GetParam());
  const Layout layout{3, 0, 1, 5, 3};
  nn::Context context;
};
INSTANTIATE_TEST_SUITE_P(Heads, SoftTargets, ::testing::Bool());

// The targets give some weight to an "I-a" that opens a sequence, and none to the second position.
TEST_P(SoftTargets, TheLossIsTheCrossEntropyAtEachPositionWithItsGradient) {
  for (uint32_t seed = 1; const double temperature : {1.0, 0.5, 3.0}) {
    const Ragged scores{sample(seed++, {12, 4}, -3, 3), layout};
    std::vector<double> shares = softmax(sample(seed++, {12, 4})).to_vector<double>();
    std::fill_n(shares.begin() + 4, 4, 0);
    const std::vector<double> own =
        GetParam() ? marginals_of_all_paths(scores, head->parameters()[0].value, temperature)
                   : softmax_of_rows(scores, temperature);
    double expected = 0;
    for (size_t place = 0; place < own.size(); ++place)
      expected -= own[place] > 0 ? temperature * temperature * shares[place] * std::log(own[place]) : 0;

    const Tensor targets = asarray(shares, {12, 4});
    const Function loss = soft_loss_of(*head, layout, targets, temperature);
    EXPECT_NEAR(loss(with_parameters(scores.values(), *head))[0].item(), expected, 1e-9);
    EXPECT_TRUE(MatchesFiniteDifferences(loss, with_parameters(scores.values(), *head)));
    EXPECT_EQ(head->soft_loss(scores, targets, temperature, context).positions, 12);
  }
}

// These marginals are far below the least float32.
TEST_P(SoftTargets, ASureAndWrongStudentStillLearnsInFloat32) {
  const Tensors wide = with_parameters(sample(1, {12, 4}, -100, 100), *head);
  Tensors narrow;
  for (const Tensor& each : wide) narrow.push_back(astype(each, DType::float32));
  const Tensor targets = softmax(sample(2, {12, 4}));
  const Ragged scores{wide[0], layout};
  const auto own = GetParam() ? marginals_of_all_paths(scores, wide[1], 1) : softmax_of_rows(scores, 1);
  double expected = 0;
  for (size_t place = 0; const double share : targets.to_vector<double>()) {
    if (const double probability = own[place++]; probability > 0) expected -= share * std::log(probability);
  }
  const Derivatives exact = differentiate(soft_loss_of(*head, layout, targets, 1), wide);
  for (const nn::VariablePtr& variable : head->learned_variables()) variable->value = narrow[1];
  const Derivatives found = differentiate(soft_loss_of(*head, layout, targets, 1), narrow);
  EXPECT_EQ(found.results[0].dtype(), DType::float32);
  EXPECT_NEAR(found.results[0].item(), expected, 1e-5 * expected);
  for (size_t each = 0; each < wide.size(); ++each) {
    for (size_t place = 0; const double slope : exact.gradients[each].to_vector<double>())
      ASSERT_NEAR(found.gradients[each].to_vector<double>()[place++], slope, 1e-3);
  }
}

// Each has a row of scores for each word. Only transitions can make a CRF's words depend on their neighbours.
TEST_P(SoftTargets, AStudentLearnsItsTeacherForOtherSentencesAndTemperatures) {
  constexpr int64_t kWords = 5;
  constexpr double kTemperature = 2;
  const Layout sentences{1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 6, 6};
  const auto words_of = [](uint32_t seed) { return astype(sample(seed, {60}, 0, kWords), DType::int64); };
  const auto answers = [&](const Head& reader, const Tensor& table, uint32_t seed, double temperature) {
    return reader.probabilities({take_rows(table, words_of(seed)), sentences}, temperature);
  };
  const std::shared_ptr<Head> teacher = span_head(GetParam(), 8);
  const Tensor teachers_table = sample(3, {kWords, 4}, -2, 2);
  const Tensor words = words_of(1);
  const Function of_scores =
      soft_loss_of(*head, sentences, answers(*teacher, teachers_table, 1, kTemperature), kTemperature);
  const Function loss = [&](Tensors x) {
    x[0] = take_rows(x[0], words);
    return of_scores(x);
  };

  Tensors student = with_parameters(zeros({kWords, 4}, DType::float64), *head);
  Tensors velocities;
  for (const Tensor& each : student) velocities.push_back(each * 0);
  // More momentum throws a rare transition so far down that its gradient vanishes.
  for (int step = 0; step < 800; ++step) {
    const Tensors gradients = differentiate(loss, student).gradients;
    for (size_t each = 0; each < student.size(); ++each) {
      velocities[each] = velocities[each] * 0.8 - gradients[each] * 0.1;
      student[each] = student[each] + velocities[each];
    }
  }
  for (const nn::VariablePtr& variable : head->learned_variables()) variable->value = student[1];
  const std::vector<double> found = answers(*head, student[0], 2, 1).to_vector<double>();
  for (size_t place = 0; const double expected : answers(*teacher, teachers_table, 2, 1).to_vector<double>())
    ASSERT_NEAR(found[place++], expected, 0.01);
}

TEST_P(SoftTargets, NoPositionsHaveNoLossAndBadArgumentsAreNamed) {
  const Tensor none = zeros({0, 4}, DType::float64);
  const Derivatives empty =
      differentiate(soft_loss_of(*head, Layout{0}, none, 1), with_parameters(none, *head));
  EXPECT_EQ(empty.results[0].item(), 0);
  const Ragged scores{sample(1, {12, 4}), layout};
  const auto refuses = [&](const Tensor& targets, double temperature, const char* words) {
    EXPECT_THAT([&] { head->soft_loss(scores, targets, temperature, context); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr(words)));
  };
  refuses(sample(1, {1, 4}), 1, "floating targets of the shape (12, 4)");
  refuses(zeros({12, 4}, DType::int64), 1, "floating targets");
  refuses(scores.values(), 0, "temperature above 0");
}

}  // namespace
}  // namespace plait
