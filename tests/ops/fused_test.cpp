// The fused layers of a transformer, at sizes that cross their tiles, bands and blocks.

#include <cmath>

#include "plait/core/level.h"
#include "plait/ops/attention.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linear.h"
#include "plait/ops/normalization.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait::testing {
namespace {

// Runs each fused operation as its twin.
struct Unfusing final : Level {
  Tensors handle(const OperationPtr& operation, Inputs inputs) override {
    return operation->traits().fused ? operation->twin(inputs) : dispatch(operation, inputs);
  }
};

Function unfused(const Function& function) {
  return [function](const Tensors& arguments) {
    Unfusing level;
    const Level::Scope scope(&level);
    return function(arguments);
  };
}

Tensors results_and_gradients(const Function& function, const Tensors& arguments) {
  Tensors all = function(arguments);
  for (const Tensor& gradient : gradient_of(scalar_of(function))(arguments)) all.push_back(gradient);
  return all;
}

class Fused : public OnDevice {
 protected:
  static Tensors samples(const std::vector<Shape>& shapes) {
    Tensors all;
    for (const Shape& shape : shapes) all.push_back(here(sample(all.size(), shape)));
    return all;
  }

  // In both types, and with the same bits on any number of threads.
  static void expect_twin(const Function& function, const Tensors& arguments) {
    const Tensors expected = results_and_gradients(unfused(function), arguments);
    for (const DType dtype : {DType::float64, DType::float32}) {
      Tensors typed;
      for (const Tensor& argument : arguments) typed.push_back(astype(argument, dtype));
      const WithThreads one(1);
      const Tensors alone = results_and_gradients(function, typed);
      set_thread_count(3);
      const Tensors shared = results_and_gradients(function, typed);
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_TRUE(Near(alone[i], expected[i], dtype == DType::float64 ? 1e-10 : 5e-4)) << i;
        EXPECT_TRUE(SameBits(shared[i], alone[i])) << i;
      }
    }
  }
};

TEST_P(Fused, LinearMatchesItsTwin) {
  using enum Activation;
  for (const Activation activation : {none, relu, tanh, sigmoid, gelu}) {
    for (const auto& [rows, depth, width] :
         {std::array{0, 3, 4}, {3, 0, 4}, {3, 4, 0}, {2, 530, 70}, {150, 9, 270}}) {
      SCOPED_TRACE(::testing::Message() << static_cast<int>(activation) << " " << rows << " " << depth);
      expect_twin([&](const Tensors& a) { return Tensors{linear(a[0], a[1] / 4, a[2], activation)}; },
                  samples({{rows, depth}, {depth, width}, {width}}));
    }
  }
}

TEST_P(Fused, LayerNormMatchesItsTwin) {
  for (const auto& [rows, width] : {std::array{0, 3}, {3, 1}, {5, 67}, {150, 259}}) {
    expect_twin([](const Tensors& a) { return Tensors{layer_norm(a[0], a[1], a[2], 1e-3, a[3])}; },
                samples({{rows, width}, {width}, {width}, {rows, width}}));
  }
}

TEST_P(Fused, LayerNormIsExactFarFromZero) {
  const Tensor x = here(asarray({16383.0F, 16385.0F}));
  EXPECT_TRUE(Near(layer_norm(x, ones_like(x), zeros_like(x), 1e-12, x), {-1, 1}, 1e-6));
}

TEST_P(Fused, AttentionMatchesItsTwin) {
  const Layout layout{70, 0, 7, 16, 1, 17};
  for (const double dropout : {0.0, 0.3}) {
    for (const auto& [width, causal] : {std::pair{10, false}, {10, true}, {64, false}}) {
      expect_twin(
          [&](const Tensors& a) {
            const Tensors parts = split(a[0], 3, 1);
            return Tensors{
                attention(parts[0], parts[1], parts[2], layout, 2, causal, dropout, random::key(3))};
          },
          samples({{layout.rows(), 3 * width}}));
    }
  }
}

TEST_P(Fused, CrossAttentionMatchesItsTwin) {
  const Layout layout{70, 0, 7, 3};
  const Layout key_layout{5, 4, 0, 67};
  for (const double dropout : {0.0, 0.3}) {
    expect_twin(
        [&](const Tensors& a) {
          return Tensors{cross_attention(a[0], a[1], a[2], layout, key_layout, 2, dropout, random::key(3))};
        },
        samples({{80, 70}, {76, 70}, {76, 70}}));
  }
}

TEST_P(Fused, AttentionWithDropoutMatchesFiniteDifferences) {
  const Function attend = [](const Tensors& a) {
    return Tensors{cross_attention(a[0], a[1], a[2], {3, 2}, {2, 4}, 2, 0.4, random::key(3))};
  };
  EXPECT_TRUE(MatchesFiniteDifferences(scalar_of(attend), samples({{5, 4}, {6, 4}, {6, 4}})));
}

// With equal scores and one-hot values, the result shows each weight.
TEST_P(Fused, AttentionDropsItsShareOfTheWeights) {
  constexpr int64_t kLength = 50;
  const Tensor values = here(eye(kLength, DType::float64));
  const Tensor zero = zeros_like(values);
  const Tensor scales = kLength * attention(zero, zero, values, {kLength}, 1, false, 0.25, random::key(1));
  const Tensor kept = astype(greater(scales, 0), DType::float64);
  EXPECT_TRUE(Near(scales, kept / 0.75, 1e-4));
  EXPECT_NEAR(mean(kept).item(), 0.75, 4 * std::sqrt(0.25 * 0.75) / kLength);
  EXPECT_TRUE(Near(attention(zero, zero, values, {kLength}, 1, false, 1, random::key(1)), zero));
}

TEST_P(Fused, ASequenceDrawsAndAttendsAlikeBesideAnyOthers) {
  const Tensor x = samples({{29, 8}})[0];
  const auto last_nine = [](const Tensor& rows) {
    const int64_t before = rows.shape(0) - 9;
    return slice(attention(rows, rows, rows, {before, 9}, 2, false, 0.5, random::key(1)), 0, before,
                 before + 9);
  };
  EXPECT_TRUE(SameBits(last_nine(x), last_nine(slice(x, 0, 18, 29))));
}

PLAIT_ON_BOTH_DEVICES(Fused);

TEST(FusedArguments, AreChecked) {
  const Tensor x = ones({3, 4});
  EXPECT_THAT([&] { linear(x, x); }, FailsWith("linear", "(3, 4) and (3, 4)"));
  EXPECT_THAT([&] { linear(x, transpose(x), x); }, FailsWith("a bias of the shape (3)"));
  EXPECT_THAT([&] { layer_norm(x, ones({4}), ones({4}), 1e-5, ones({4})); }, FailsWith("the residual"));
  EXPECT_THAT([&] { attention(x, x, x, {3}, 2, false, 0.5); }, FailsWith("needs a random key"));
  EXPECT_THAT([&] { attention(x, x, x, {3}, 2, false, NAN); }, FailsWith("a dropout from 0 to 1"));
  EXPECT_THAT([&] { cross_attention(x, x, x, {3}, {1, 2}, 2); }, FailsWith("keys for 1 sequences, got 2"));
}

}  // namespace
}  // namespace plait::testing
