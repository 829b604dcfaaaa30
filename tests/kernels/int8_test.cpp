#include <algorithm>
#include <cmath>
#include <random>

#include "plait/kernels/cpu/frozen_weight.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait::kernels {
namespace {

// Inputs and weights that lie on their grids, with scales that are powers of two, lose nothing to rounding.
// So the product must be exact.
TEST(Int8Product, IsExactOnWholeNumbersOfAnyShape) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t rows = trial == 0 ? 200 : between(1, 9);
    const int64_t depth = between(2, 310);
    const int64_t columns = between(1, 140);
    // The largest products in every lane are what would saturate.
    const bool extreme = trial % 3 == 0;
    std::vector<float> a(rows * depth);
    std::vector<float> b(depth * columns);
    std::vector<float> bias(columns);
    for (int64_t i = 0; i < rows * depth; ++i) {
      const int level = i % depth == 0 ? 0 : i % depth == 1 || extreme ? 127 : between(0, 127);
      a[i] = static_cast<float>(level - 8 * (i / depth % 9)) / 4;
    }
    for (int64_t i = 0; i < depth * columns; ++i) {
      const int most = trial % 3 == 1 && i / columns % 23 > 1 ? 60 : 127;
      const int level = i < columns || extreme ? (i % columns % 2 == 0 ? 127 : -127) : between(-most, most);
      b[i] = std::ldexp(static_cast<float>(level), -static_cast<int>(i % columns % 3));
    }
    for (float& value : bias) value = static_cast<float>(between(-9, 9));

    std::vector<float> expected(rows * (columns + 1), -1);
    std::vector<float> actual = expected;
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        double sum = bias[j];
        for (int64_t k = 0; k < depth; ++k) sum += double{a[i * depth + k]} * b[k * columns + j];
        expected[i * (columns + 1) + j] = static_cast<float>(sum);
      }
    }
    FrozenWeight(asarray(b, {depth, columns}), Precision::int8)
        .multiply(a.data(), rows, {actual.data(), columns + 1, bias.data()},
                  trial % 2 == 0 ? Sweep::left_to_right : Sweep::right_to_left);
    ASSERT_EQ(actual, expected) << rows << " x " << depth << " x " << columns;
  }
}

// Without VNNI, the weights 0, 1, 4 and 5 of eight may share a 16-bit sum. It holds 127 times 258, and no
// more.
TEST(Int8Product, IsExactAtTheEdgeOf16Bits) {
  const std::vector<float> a = {127, 127, 0, 0, 127, 127, 0, 0, 0};
  for (const float sign : {1.0F, -1.0F}) {
    for (const float last : {3.0F, 4.0F, 5.0F}) {
      float sum = 0;
      FrozenWeight(sign * asarray(std::vector<float>{127, 127, 0, 0, 0, last, 0, 0, 0}, {9, 1}),
                   Precision::int8)
          .multiply(a.data(), 1, {&sum, 1});
      EXPECT_EQ(sum, sign * 127 * (254 + last));
    }
  }
}

// Each row has whole numbers from -64 to 63, and a few far larger ones anywhere else.
TEST(Int8Product, LosesNothingToOutliers) {
  std::mt19937 random(2);
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  for (int trial = 0; trial < 20; ++trial) {
    const int64_t rows = trial == 0 ? 200 : between(1, 15);
    const int64_t depth = between(200, 400);
    const int64_t columns = between(1, 140);
    std::vector<float> a(rows * depth);
    std::vector<float> b(depth * columns);
    for (float& value : a) value = static_cast<float>(between(-64, 63));
    for (int64_t i = 0; i < rows; ++i) {
      a[i * depth] = -64;
      a[i * depth + 1] = 63;
      for (int count = between(0, 3); count > 0; --count) {
        const int64_t place = count == 3 ? depth - 1 : between(2, static_cast<int>(depth) - 1);
        a[i * depth + place] = static_cast<float>(between(2000, 2100) * (2 * between(0, 1) - 1));
      }
    }
    for (int64_t i = 0; i < depth * columns; ++i)
      b[i] = static_cast<float>(i < columns ? 127 : between(-127, 127));

    const Tensor weight = asarray(b, {depth, columns});
    const Tensor actual = Tensor::empty({{rows, columns}});
    FrozenWeight(weight, Precision::int8).multiply(a.data(), rows, {actual.mutable_data<float>(), columns});
    ASSERT_TRUE(testing::Near(actual, matmul(astype(asarray(a, {rows, depth}), DType::float64), weight), 0))
        << trial;
  }
}

TEST(Int8Product, KeepsNanAndTakesRowsOfAnySize) {
  const FrozenWeight weight(full({100, 1}, 127), Precision::int8);
  for (const float size : {1e-30F, 1e-15F, 1e25F, NAN}) {
    std::vector<float> row(100, size);
    row[7] = 0;
    float sum = 0;
    weight.multiply(row.data(), 1, {&sum, 1});
    EXPECT_THAT(sum / size, ::testing::NanSensitiveFloatNear(std::isnan(size) ? NAN : 99 * 127, 1));
  }
}

TEST(Int8Product, HasGeluWithinItsStatedError) {
  // The weights are zeros, so each sum is its bias.
  const Tensor sums = concatenate({linspace(-6, 6, 4001), asarray({-1e30F, -50.0F, 50.0F})});
  const Tensor actual = Tensor::empty(sums.spec());
  const float input = 1;
  FrozenWeight(zeros({1, sums.size()}), Precision::int8)
      .apply(&input, 1, {actual.mutable_data<float>(), 0, sums.data<float>()}, Activation::gelu);
  EXPECT_LT(max(abs(actual - gelu(astype(sums, DType::float64)))).item(), 3e-4);
  const float nan = -NAN;
  float result = 0;
  FrozenWeight(zeros({1, 1}), Precision::int8).apply(&input, 1, {&result, 0, &nan}, Activation::gelu);
  EXPECT_TRUE(std::isnan(result));
}

TEST(Int8Product, TakesConstantRowsAndColumnsOfZeros) {
  std::vector<float> result(4);
  const std::vector<float> a = {0, 0, 3, 3};
  FrozenWeight(asarray(std::vector<float>{0, 127, 0, -1}, {2, 2}), Precision::int8)
      .multiply(a.data(), 2, {result.data(), 2});
  EXPECT_THAT(result, ::testing::ElementsAre(0, 0, 0, 378));
}

TEST(Int8Product, RefusesWeightsThatAreNotFinite) {
  for (const float weight : {NAN, INFINITY, -INFINITY}) {
    const Tensor weights = asarray(std::vector<float>{1, 2, weight, 4}, {2, 2});
    EXPECT_THAT([&] { FrozenWeight(weights, Precision::int8); }, testing::FailsWith("not finite"));
  }
}

}  // namespace
}  // namespace plait::kernels
