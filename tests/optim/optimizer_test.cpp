#include "plait/optim/optimizer.h"

#include <cmath>

#include "plait/ops/creation.h"
#include "plait/ops/rows.h"
#include "plait/ops/views.h"
#include "support/errors.h"
#include "support/nan.h"
#include "support/tensors.h"

namespace plait::optim {
namespace {

using namespace plait::testing;

TEST(FSAdagrad, FollowsTheWorkedCase) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor p = ones({19}, dtype);
    FSAdagrad optimizer({{"p", p}});
    for (const auto& [tokens, gradient, expected] :
         {std::tuple{70, 2.0, 0.99749002}, {60, -0.001, 0.99519821}, {65, 2000.0, 0.98920804}}) {
      optimizer.step({{"p", full({19}, gradient, dtype)}}, tokens);
      EXPECT_TRUE(Near(p, std::vector(19, expected), dtype == DType::float32 ? 2e-7 : 1e-8));
    }
  }
}

TEST(FSAdagrad, AZeroGradientMovesNothingAndNaNIsNotHidden) {
  const Tensor p = ones({2});
  FSAdagrad({{"p", p}}).step({{"p", asarray<float>({0, NAN})}}, 70);
  EXPECT_TRUE(NearWithNaN(p, {1, NAN}, 0));
}

TEST(Adam, FollowsThePaper) {
  const Tensor p = ones({1}, DType::float64);
  Adam optimizer({{"p", p}}, {.learning_rate = 0.1, .epsilon = 0.01});
  double expected = 1;
  double m = 0;
  double v = 0;
  for (int step = 1; step <= 5; ++step) {
    const double g = std::sin(step);
    m = 0.9 * m + 0.1 * g;
    v = 0.999 * v + 0.001 * g * g;
    expected -= 0.1 * m / (1 - std::pow(0.9, step)) / (std::sqrt(v / (1 - std::pow(0.999, step))) + 0.01);
    optimizer.step({{"p", asarray({4 * g})}}, 4);
    EXPECT_NEAR(p.item(), expected, 1e-12);
  }
}

TEST(AdamW, DecaysApartFromTheGradientAtTheScheduledRate) {
  const Tensor decayed = full({1}, 3, DType::float64);
  const Tensor plain = copy(decayed);
  const StepOptions halving{.schedule = exponential_schedule(0.5)};
  AdamW with({{"p", decayed}}, {.learning_rate = 0.1, .weight_decay = 0.2}, halving);
  Adam without({{"p", plain}}, {.learning_rate = 0.1}, halving);
  for (const double rate : {0.1, 0.05, 0.025}) {
    EXPECT_DOUBLE_EQ(with.learning_rate(), rate);
    const double expected = decayed.item() * (1 - rate * 0.2) - plain.item();
    with.step({{"p", asarray({rate - 0.07})}});
    without.step({{"p", asarray({rate - 0.07})}});
    EXPECT_NEAR(decayed.item(), expected + plain.item(), 1e-12);
  }
}

TEST(SGD, FollowsMomentumAndNesterov) {
  for (const bool nesterov : {false, true}) {
    const Tensor p = ones({19}, DType::float64);
    SGD optimizer({{"p", p}}, {.learning_rate = 0.1, .momentum = 0.8, .nesterov = nesterov});
    double expected = 1;
    double m = 0;
    for (const double g : {2.0, -1.0, 0.0, 0.5}) {
      m = 0.8 * m + g;
      expected -= 0.1 * (nesterov ? g + 0.8 * m : m);
      optimizer.step({{"p", full({19}, 3 * g, DType::float64)}}, 3);
      EXPECT_TRUE(Near(p, std::vector(19, expected)));
    }
  }
}

TEST(Schedule, RisesFallsAndStays) {
  const auto factors = [](const Schedule& schedule) {
    std::vector<double> values;
    for (int64_t step = 0; step < 7; ++step) values.push_back(schedule(step));
    return asarray(values);
  };
  EXPECT_TRUE(Near(factors(linear_schedule(6, 2)), {0.5, 1, 1, 0.75, 0.5, 0.25, 0}));
  EXPECT_TRUE(Near(factors(linear_schedule(2, 2, 1)), {0.5, 1, 1, 1, 1, 1, 1}));
  EXPECT_TRUE(Near(factors(cosine_schedule(3, 0, 0.2)), {1, 0.8, 0.4, 0.2, 0.2, 0.2, 0.2}));
  EXPECT_TRUE(Near(factors(exponential_schedule(0.01, 2)), {1, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6}));
  EXPECT_THAT([] { linear_schedule(5, 6); }, FailsWith("linear_schedule", "5", "6"));
}

TEST(Optimizer, ClipsByTheNormOfTheWholeMeanGradient) {
  // The repeated row adds up to 6 before it is squared, and the 64 ones bring the norm to 10.
  for (const auto& [size, max_norm, scale] : {std::tuple{1.0, 1.0, 0.1}, {1.0, 6.0, 0.5}, {1e25, 1.0, 0.1}}) {
    const NamedTensors p{{"table", zeros({3, 1})}, {"dense", zeros({64})}};
    SGD(p, {.learning_rate = 1}, {.max_norm = max_norm})
        .step(
            {{"table", spread_rows(full({2, 1}, 3 * size), asarray({1, 1}), 3)}, {"dense", full({64}, size)}},
            2);
    EXPECT_TRUE(Near(p[0].value, {0, -6 * scale, 0}, 1e-6));
    EXPECT_TRUE(Near(p[1].value, std::vector(64, -scale), 1e-6));
  }
}

TEST(Optimizer, AveragesOnlyTheStepsTaken) {
  const Tensor p = full({1}, 10, DType::float64);
  SGD optimizer({{"p", p}}, {.learning_rate = 1}, {.average_decay = 0.5});
  for (const double expected : {10.0, 9.0, (8 + 9 * 0.5) / 1.5, (7 + 8 * 0.5 + 9 * 0.25) / 1.75}) {
    EXPECT_TRUE(Near(*find(optimizer.averages(), "p"), std::vector{expected}));
    optimizer.step({{"p", asarray({1.0})}});
  }
}

template <class Kind, class Options>
void expect_to_resume(const Options& options) {
  const auto start = [&](const Tensor& p) {
    return Kind({{"p", p}}, options,
                {.schedule = cosine_schedule(4, 1), .max_norm = 1, .average_decay = 0.9});
  };
  const auto run = [](Optimizer& optimizer, int threads) {
    const WithThreads scope(threads);
    for (int i = 0; i < 2; ++i)
      optimizer.step({{"p", sample(optimizer.steps(), {20'000}, -1, 1, DType::float32)}}, 7);
  };
  const Tensor straight = ones({20'000});
  Kind first = start(straight);
  run(first, 1);
  const Tensor resumed = copy(straight);
  Kind second = start(resumed);
  second.load_state(first.state());
  run(first, 1);
  run(second, 2);
  EXPECT_EQ(second.steps(), 4);
  EXPECT_TRUE(SameBits(resumed, straight));
  EXPECT_TRUE(SameBits(second.averages()[0].value, first.averages()[0].value));
  EXPECT_THAT([&] { Kind({{"p", resumed}}).load_state(first.state()); }, FailsWith("optimizer", "average.p"));
}

TEST(Optimizer, ResumesBitForBitOnAnyNumberOfThreads) {
  expect_to_resume<FSAdagrad>(FSAdagradOptions{});
  expect_to_resume<SGD>(SGDOptions{.momentum = 0.9});
  expect_to_resume<AdamW>(AdamWOptions{});
}

TEST(Optimizer, RowsAndOtherLayoutsUpdateAsTheDenseGradientDoes) {
  const Tensor start = sample(1, {300, 70}, -1, 1, DType::float32);
  const NamedTensors tables{{"rows", copy(start)}, {"dense", copy(start)}, {"transposed", copy(start)}};
  FSAdagrad optimizer(tables);
  for (const Tensor& indices : {asarray({117, 5, 117, 299}), asarray({0, 234, 6, 5})}) {
    const auto gradient = [&] { return spread_rows(slice(start, 0, 0, 4), indices, 300); };
    optimizer.step({{"rows", gradient()},
                    {"dense", copy(gradient())},
                    {"transposed", matrix_transpose(copy(matrix_transpose(gradient())))}},
                   70);
  }
  EXPECT_FALSE(SameBits(tables[0].value, start));
  EXPECT_TRUE(SameBits(tables[0].value, tables[1].value));
  EXPECT_TRUE(SameBits(tables[2].value, tables[1].value));
}

TEST(Optimizer, MisuseIsAnErrorThatChangesNothing) {
  const NamedTensors parameters{{"a", ones({2})}, {"b", ones({3})}};
  Adam optimizer(parameters);
  EXPECT_THAT(([&] { optimizer.step({{"a", ones({2})}, {"b", ones({2})}}); }), FailsWith("b", "(3)", "(2)"));
  EXPECT_TRUE(Near(parameters[0].value, {1, 1}));
  const auto stepping = [&](const Tensor& x) {
    optimizer.step(parameters);
    return x;
  };
  EXPECT_THAT([&] { grad(stepping)(ones({})); }, FailsWith("step", "inside a transform"));
  EXPECT_THAT([&] { Adam(parameters, {.beta1 = 1}); }, FailsWith("beta1", "1"));
}

}  // namespace
}  // namespace plait::optim
