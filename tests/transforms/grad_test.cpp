#include "plait/transforms/grad.h"

#include "plait/core/memory.h"
#include "plait/kernels/rows.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;

Tensor number(double value) { return full({}, value, DType::float64); }

TEST(Grad, NestsToAnyDepth) {
  const auto fourth_power = [](const Tensor& x) { return x * x * x * x; };
  EXPECT_EQ(grad(grad(grad(fourth_power)))(number(2)).item(), 48);
}

TEST(Grad, APlainNumberCannotDropAGradient) {
  EXPECT_THAT([] { grad([](const Tensor& x) { return x * x.item(); })(number(3)); },
              FailsWith("stop_gradient"));
  EXPECT_EQ(grad([](const Tensor& x) { return x * stop_gradient(x).item(); })(number(3)).item(), 3);
}

TEST(Grad, KeepsNestedDerivativesApart) {
  // d/dx [x * d/dy (x + y)] is 1; confusing the two gives 2.
  const auto f = [](const Tensor& x) { return x * grad([&](const Tensor& y) { return x + y; })(x); };
  EXPECT_EQ(grad(f)(number(3)).item(), 1);
}

TEST(Grad, AValueThatOutlivesAnInnerGradStillCountsOutside) {
  const auto f = [](const Tensor& x) {
    Tensor kept;
    grad([&](const Tensor& y) { return kept = y * y; })(x);
    return kept * 2;
  };
  EXPECT_EQ(grad(f)(number(3)).item(), 12);
}

TEST(Grad, FollowsControlFlowAndStopsWhereTold) {
  const auto f = [](const Tensor& x) {
    return greater(x, 0).item<bool>() ? x * stop_gradient(x) : number(1);
  };
  EXPECT_EQ(grad(f)(number(3)).item(), 3);
  EXPECT_EQ(grad(f)(number(-3)).item(), 0);
}

TEST(Grad, ConvertsTheGradientBackToTheArgumentsType) {
  const Tensor gradient = grad([](const Tensor& x) { return sum(x * asarray({2.0, 3.0})); })(ones({2}));
  EXPECT_TRUE(SameBits(gradient, asarray({2.0F, 3.0F})));
}

TEST(Grad, ALongChainNeitherOverflowsTheStackNorLeaks) {
  const auto chain = [](Tensor x) {
    for (int i = 0; i < 200001; ++i) x = -x;
    return x;
  };
  const int64_t before = memory_use().live_bytes;
  EXPECT_EQ(grad(chain)(number(1)).item(), -1);
  EXPECT_EQ(memory_use().live_bytes, before);
}

TEST(Grad, ALoopOverRowsCostsOnlyThoseRows) {
  const auto loss = [](const Tensor& x) { return sum(slice(x, 0, 3, 4)) + sum(slice(x, 0, 3, 5)); };
  const Tensor gradient = grad(loss)(broadcast_to(ones({}), {100'000'000, 64}));
  ASSERT_NE(kernels::RowSet::of(gradient), nullptr);
  EXPECT_TRUE(Near(sum(kernels::RowSet::of(gradient)->values(), 1), {128, 64}));
}

TEST(Grad, AWeightUsedAtManyStepsGetsTheSumOfTheirProducts) {
  const Tensor x = sample(1, {1500, 6});
  const Tensor weight = sample(2, {6, 7});
  const auto stepwise = [&](const Tensor& w) {
    Tensor total = number(0);
    for (const Tensor& row : split(x, 1500)) total = total + sum(tanh(matmul(row, w)));
    return total;
  };
  EXPECT_TRUE(Near(grad(stepwise)(weight), matmul(transpose(x), 1 - square(tanh(matmul(x, weight))))));
}

TEST(Grad, MisuseIsAnErrorAndLeavesNoTransformActive) {
  const auto identity = [](const Tensor& x) { return x; };
  EXPECT_THAT([&] { grad(identity)(ones({2})); }, FailsWith("grad", "scalar", "(2)"));
  EXPECT_THAT([&] { grad(identity)(asarray({1})); }, FailsWith<TypeError>("grad", "int32"));
  const auto overwriting = [](const Tensor& x) {
    const Tensor factor = number(2);
    Tensor y = x * factor;
    *factor.mutable_data<double>() = 5;
    return y;
  };
  EXPECT_THAT([&] { grad(overwriting)(number(1)); }, FailsWith("multiply", "overwritten"));
  EXPECT_THAT([] { grad([](const Tensor& x) { return x + Tensor(); })(number(1)); }, FailsWith("undefined"));
  EXPECT_EQ((number(1) + 1).tracer(), nullptr);
}

}  // namespace
}  // namespace plait
