#include "plait/kernels/cpu/thin_product.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <array>
#include <memory>

#include "plait/ops/elementwise.h"
#include "plait/ops/lstm.h"
#include "plait/ops/matmul.h"
#include "plait/ops/views.h"
#include "plait/optim/optimizer.h"
#include "support/tensors.h"

namespace plait::optim {
namespace {

using namespace plait::testing;
using kernels::ThinProduct;

std::unique_ptr<Optimizer> optimizer_of(int64_t kind, const Tensor& p, const StepOptions& step) {
  const NamedTensors parameters{{"p", p}};
  if (kind == 0) return std::make_unique<SGD>(parameters, SGDOptions{.momentum = 0.9}, step);
  if (kind == 1) return std::make_unique<AdamW>(parameters, AdamWOptions{}, step);
  return std::make_unique<FSAdagrad>(parameters, FSAdagradOptions{}, step);
}

Tensor held_as_factors(const Tensor& left, const Tensor& right) {
  return visit_floating(left.dtype(),
                        [&]<class T>() { return ThinProduct::lazily(left, kernels::Matrix<T>::of(right)); });
}

RC_GTEST_PROP(ThinProduct, AStepOnTheFactorsHasTheBitsOfOneOnTheProduct,
              (bool wide, bool averaged, bool clipped)) {
  const auto between = [](int64_t low, int64_t high) {
    return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
  };
  const int64_t depth = between(0, 30);
  const Shape shape{2 * depth + between(1, 40), 2 * depth + between(1, 100)};
  const DType dtype = wide ? DType::float64 : DType::float32;
  const int64_t kind = between(0, 2);
  const StepOptions options{.max_norm = clipped ? 0.1 : 0, .average_decay = averaged ? 0.9 : 0};
  const Tensor p = sample(1, shape, -1, 1, dtype);
  const Tensor q = copy(p);
  const auto lazy = optimizer_of(kind, p, options);
  const auto plain = optimizer_of(kind, q, options);
  const WithThreads threads(static_cast<int>(between(1, 3)));
  for (uint32_t step = 2; step < 4; ++step) {
    const Tensor left = sample(step, {shape[0], depth}, -1, 1, dtype);
    const Tensor right = sample(step + 9, {depth, shape[1]}, -1, 1, dtype);
    const Tensor gradient = held_as_factors(left, right);
    lazy->step({{"p", gradient}});
    // Only clipping needs it whole.
    RC_ASSERT((ThinProduct::of(gradient) == nullptr) == clipped);
    plain->step({{"p", matmul(left, right)}});
    RC_ASSERT(static_cast<bool>(SameBits(gradient, matmul(left, right))));
  }
  RC_ASSERT(static_cast<bool>(SameBits(p, q)));
  const NamedTensors expected = plain->state();
  for (size_t i = 0; i < expected.size(); ++i)
    RC_ASSERT(static_cast<bool>(SameBits(lazy->state()[i].value, expected[i].value)));
}

TEST(ThinProduct, AViewOrAWriteIsNotTakenForTheProduct) {
  const Tensor product = held_as_factors(sample(1, {20, 2}), sample(2, {2, 20}));
  ASSERT_NE(ThinProduct::of(product), nullptr);
  for (const Tensor& view : {matrix_transpose(product), slice(product, 0, 1, 20), reshape(product, {10, 40})})
    EXPECT_EQ(ThinProduct::of(view), nullptr);
  *product.mutable_data<double>() = 0;
  EXPECT_EQ(ThinProduct::of(product), nullptr);
}

TEST(ThinProduct, AnLstmGivesOneAfterAFewTokensOnly) {
  for (const int64_t tokens : {5, 100}) {
    const Ragged x{sample(1, {tokens, 30}), Layout{tokens}};
    const Tensors gradients = gradient_of(scalar_of([&](const Tensors& a) {
      return Tensors{lstm(x, std::array{LstmPass{a[0], a[1], a[2]}}).values()};
    }))({sample(2, {30, 80}), sample(3, {20, 80}), sample(4, {80})});
    EXPECT_EQ(ThinProduct::of(gradients[0]) != nullptr, tokens == 5);
    EXPECT_EQ(ThinProduct::of(gradients[1]) != nullptr, tokens == 5);
  }
}

}  // namespace
}  // namespace plait::optim
