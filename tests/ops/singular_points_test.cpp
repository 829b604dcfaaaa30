// Values and gradients where a plain formula would give NaN.

#include <cmath>
#include <numbers>

#include "plait/ops/categorical.h"
#include "plait/ops/elementwise_losses.h"
#include "plait/ops/log_space.h"
#include "plait/ops/norms.h"
#include "plait/ops/unique.h"
#include "plait/transforms/compile.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/nan.h"

namespace plait {
namespace {

using namespace testing;

class SingularPoints : public OnDevice {
 protected:
  static Tensor of(const std::vector<double>& values) { return here(asarray(values)); }

  template <class F>
  static Tensor slopes(const F& function, const Tensor& x) {
    return grad([&](const Tensor& argument) { return sum(function(argument)); })(x);
  }
};

TEST_P(SingularPoints, AConstantRowHasADeviationWithoutSlope) {
  const Tensor rows = here(asarray<double>({2, 2, 2, 0.1, 0.1, 0.1, 1, 2, 3}, {3, 3}));
  const auto deviations = [](const Tensor& x) { return standard_deviation(x, 1, false, 1); };
  EXPECT_TRUE(Near(slopes(deviations, rows), {0, 0, 0, 0, 0, 0, -0.5, 0, 0.5}, 1e-15));
}

TEST_P(SingularPoints, NormsOfZeros) {
  for (const double order : {1.0, 1.5, 2.0, 3.0, double{INFINITY}}) {
    EXPECT_TRUE(Near(slopes([&](const Tensor& x) { return norm(x, {}, false, order); }, of({0, 0})), {0, 0}));
    EXPECT_TRUE(
        Near(slopes([&](const Tensor& x) { return normalize(x, 0, order, 0.5); }, of({0, 0})), {2, 2}));
    EXPECT_TRUE(NearWithNaN(norm(of({0, NAN}), {}, false, order), std::vector<double>{NAN}));
  }
}

TEST_P(SingularPoints, LogarithmsOfZeroAndInfinity) {
  const Tensor a = of({-INFINITY, -INFINITY, INFINITY, INFINITY, 0});
  const Tensor b = of({-INFINITY, 2, 2, INFINITY, -700});
  EXPECT_TRUE(Near(logaddexp(a, b), {-INFINITY, 2, INFINITY, INFINITY, 0}));
  EXPECT_NEAR(logaddexp(a, b).to_vector<double>()[4] / std::exp(-700), 1, 1e-12);
  EXPECT_TRUE(Near(slopes([&](const Tensor& x) { return logaddexp(x, b); }, a), {1, 0, 1, 1, 1}));
  EXPECT_TRUE(
      Near(log_sigmoid(b), {-INFINITY, -std::log1p(std::exp(-2)), -std::log1p(std::exp(-2)), 0, -700}));
}

TEST_P(SingularPoints, SureAndMaskedLogitsCostNothing) {
  const auto losses = [](const Tensor& x) {
    return binary_cross_entropy_with_logits(x, of({1, 0, NAN, 1, 0}),
                                            {.weights = of({1, 1, NAN, 1, 1}),
                                             .mask = asarray({true, true, false, true, true}),
                                             .reduction = Reduction::none});
  };
  const Tensor logits = of({INFINITY, -INFINITY, NAN, 0, 1e30});
  EXPECT_TRUE(Near(losses(logits), {0, 0, 0, std::numbers::ln2, 1e30}));
  EXPECT_TRUE(Near(slopes(losses, logits), {0, 0, 0, -0.5, 1}));
}

TEST_P(SingularPoints, ImpossibleClasses) {
  const auto divergence = [](const Tensor& x) { return kl_divergence(x, of({0, 1, 0})); };
  EXPECT_TRUE(Near(divergence(of({-INFINITY, 0, 0})), std::vector{std::numbers::ln2}));
  EXPECT_TRUE(Near(slopes(divergence, of({-INFINITY, 0, 0})), {0, -0.5, 0.5}));

  const auto draw = compile([](const Tensor& x) { return random::categorical(random::key(1), x, {500}); });
  EXPECT_TRUE(Near(unique(draw(of({-INFINITY, 0, -INFINITY, 1, -INFINITY}))).values, {1, 3}));
  for (const double bad : {-INFINITY, INFINITY, NAN})
    EXPECT_THAT([&] { draw(of(std::vector(5, bad))); }, FailsWith("categorical", "finite logit"));
}

TEST_P(SingularPoints, AllNaNsAreOneDistinctValue) {
  const Unique found = unique(of({NAN, 3, -0.0, NAN, 0, 3, 3}));
  EXPECT_TRUE(NearWithNaN(found.values, {0, 3, NAN}));
  EXPECT_TRUE(Near(found.indices, {2, 1, 0}));
  EXPECT_TRUE(Near(found.inverse, {2, 1, 0, 2, 0, 1, 1}));
  EXPECT_TRUE(Near(found.counts, {2, 3, 2}));
}

PLAIT_ON_BOTH_DEVICES(SingularPoints);

}  // namespace
}  // namespace plait
