#include "plait/nn/recurrence.h"

#include <cmath>

#include "plait/nn/attention.h"
#include "plait/nn/batch_norm.h"
#include "plait/nn/convolution.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "plait/transforms/vmap.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait::nn {
namespace {

using namespace testing;

// The output is a running sum, and the second part of the state counts the steps.
struct Summing final : Cell {
  std::vector<int64_t> state_widths() const override { return {1, 1}; }
  Tensors step(const Tensor& x, const Tensors& state, Context& /*context*/) const override {
    ++calls;
    return {state[0] + x * state[1], state[1] + 1};
  }
  mutable int calls = 0;
};

TEST(Recurrence, RunsAUsersCellBothWaysAndRecordsOnceForEachRowCount) {
  const Ragged x(asarray<double>({1, 2, 3, 4, 5, 6}, {6, 1}), {1, 0, 5});
  const auto cell = std::make_shared<Summing>();
  Context context;
  const Recurrence forwards(cell, {.initial_state = 1});
  for (int round = 0; round < 2; ++round)
    EXPECT_TRUE(Near(forwards(x, context).values(), {2, 3, 9, 21, 41, 71}));
  EXPECT_EQ(cell->calls, 2);
  EXPECT_TRUE(Near(Recurrence(cell, {.backwards = true})(x, context).values(), {0, 30, 22, 13, 5, 0}));
  EXPECT_EQ(forwards(Ragged(zeros({0, 1}), {0, 0}), context).values().shape(), (Shape{0, 1}));
}

TEST(Recurrence, GruFollowsItsDefinition) {
  const Ragged x(asarray<double>({1, -2}, {2, 1}), {2});
  GRU gru(1);
  gru.build(random::key(1), x, DType::float64);
  const Substitution weights(gru, {asarray<double>({0.1, 0.2, 0.3}, {1, 3}), asarray({0.0, 0.5, -0.5}),
                                   asarray<double>({0.4, -0.6, 0.7}, {1, 3}), asarray({0.2, 0.0, 0.9})});
  const auto logistic = [](double v) { return 1 / (1 + std::exp(-v)); };
  std::vector<double> expected;
  double h = 0;
  for (const double token : {1, -2}) {
    const double reset = logistic(0.1 * token + 0.4 * h + 0.2);
    const double keep = logistic(0.2 * token + 0.5 - 0.6 * h);
    expected.push_back(h = keep * h + (1 - keep) * std::tanh(0.3 * token - 0.5 + reset * (0.7 * h + 0.9)));
  }
  Context context;
  EXPECT_TRUE(Near(gru(x, context).values(), expected));
}

TEST(Layers, AStackOfThemDifferentiatesTwiceAndCompiles) {
  const Layout layout{3, 0, 1, 2};
  Sequential model({std::make_shared<Conv1d>(4, 3, Activation::gelu), std::make_shared<LayerNorm>(),
                    std::make_shared<Dropout>(0.3), std::make_shared<SelfAttention>(4, 2),
                    std::make_shared<GRU>(3), std::make_shared<MaxPool>()});
  Tensors arguments{sample(1, {6, 2})};
  model.build(random::key(1), {arguments[0], layout}, DType::float64);
  for (const NamedTensor& parameter : model.parameters())
    arguments.push_back(parameter.value + sample(2, parameter.value.shape()) / 4);
  const auto on = [&](const Tensors& x, const Layout& lengths) {
    const Substitution substitution(model, {x.begin() + 1, x.end()});
    Context context(Mode::training, random::key(2));
    return Tensors{model({x[0], lengths}, context).values()};
  };
  const auto gradient = [&](const Tensors& x, const Layout& lengths) {
    return gradient_of(scalar_of([&](const Tensors& inner) { return on(inner, lengths); }))(x);
  };
  const Function loss = scalar_of([&](const Tensors& x) { return on(x, layout); });
  EXPECT_TRUE(MatchesFiniteDifferences(loss, arguments));
  const Function of_input = [&](const Tensors& x) {
    Tensors all = arguments;
    all[0] = x[0];
    return gradient(all, layout);
  };
  EXPECT_TRUE(MatchesFiniteDifferences(scalar_of(of_input), {arguments[0]}));

  const auto compiled = compile(gradient);
  for (const Layout& lengths : {layout, Layout{1, 1, 0, 4}, layout}) {
    const Tensors expected = gradient(arguments, lengths);
    const Tensors found = compiled(arguments, lengths);
    for (size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(Near(found[i], expected[i]));
  }
}

TEST(Layers, Conv1dSeesZerosOutsideItsSequence) {
  const Ragged x(asarray<double>({1, 2, 3, 4}, {4, 1}), {3, 1});
  Context context;
  for (const bool causal : {false, true}) {
    Conv1d layer(1, 3, Activation::none, causal);
    layer.build(random::key(1), x, DType::float64);
    const Substitution weights(layer, {asarray<double>({100, 10, 1}, {3, 1}), asarray({0.0})});
    EXPECT_TRUE(Near(layer(x, context).values(),
                     causal ? std::vector{1.0, 12.0, 123.0, 4.0} : std::vector{12.0, 123.0, 230.0, 40.0}));
  }
}

TEST(Layers, DropoutKeepsTheMeanAndDependsOnlyOnASequencesPlace) {
  const Dropout dropout(0.25);
  const auto applied = [&](const Layout& layout, Mode mode = Mode::training) {
    Context context(mode, random::key(1));
    return dropout(Ragged(ones({layout.rows(), 101}), layout), context).values();
  };
  const Tensor first = applied({300, 200});
  EXPECT_NEAR(mean(equal(first, 0)).item(), 0.25, 0.006);
  EXPECT_NEAR(mean(first).item(), 1, 0.008);
  EXPECT_TRUE(SameBits(copy(slice(applied({7, 200}), 0, 7, 207)), copy(slice(first, 0, 300, 500))));
  EXPECT_FALSE(SameBits(copy(slice(first, 0, 0, 200)), copy(slice(first, 0, 300, 500))));
  EXPECT_EQ(min(applied({5}, Mode::inference)).item(), 1);

  Context context(Mode::training, random::key(1));
  EXPECT_FALSE(SameBits(dropout(ones({99}), context), dropout(ones({99}), context)));
  Context keyless(Mode::training);
  EXPECT_THAT([&] { dropout(ones({1}), keyless); }, FailsWith("no key"));
}

TEST(Layers, ACompiledCallHandsBackItsStatistics) {
  BatchNorm norm;
  const auto batch = [](double shift) {
    return Ragged(asarray<double>({2 + shift, 4 + shift}, {2, 1}), {2});
  };
  norm.build(random::key(1), batch(0), DType::float64);
  const auto call =
      compile([&](const Ragged& x, Context context) { return std::pair(norm(x, context), context); });
  call(batch(0), Context(Mode::training));
  call(batch(10), Context(Mode::training)).second.update_statistics();
  EXPECT_EQ(find(norm.state(), "mean")->item(), 13);
}

}  // namespace
}  // namespace plait::nn
