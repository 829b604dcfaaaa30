#include "plait/kernels/narrow.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "plait/core/threads.h"
#include "plait/kernels/cpu/frozen_weight.h"
#include "plait/ops/linear.h"
#include "plait/ops/rows.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait::kernels {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using testing::SameBits;

constexpr std::array kFormats = {NumberFormat::float16, NumberFormat::bfloat16, NumberFormat::int8};

Tensor random_matrix(std::mt19937& random, int64_t rows, int64_t columns) {
  std::vector<float> values(rows * columns);
  for (float& value : values) value = static_cast<float>(random() % 20001) / 1e4F - 1;
  return asarray(values, {rows, columns});
}

// By the definition in IEEE 754.
float value_of(int bits, int fraction_bits) {
  const int highest = (1 << (15 - fraction_bits)) - 1;
  const int exponent = bits >> fraction_bits & highest;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const float size = exponent == highest
                         ? (fraction == 0 ? INFINITY : NAN)
                         : std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1 << fraction_bits : 0)),
                                      std::max(exponent, 1) - highest / 2 - fraction_bits);
  return bits >= 0x8000 ? -size : size;
}

TEST(Narrow, EveryHalfHasItsValueAndAllBetweenRoundToTheNearest) {
  std::vector<uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  const std::string bytes(reinterpret_cast<const char*>(all.data()), 2 * all.size());
  for (const auto& [format, fraction] : {std::pair(NumberFormat::float16, 10), {NumberFormat::bfloat16, 7}}) {
    const std::vector<float> read = narrow_tensor({1 << 16}, format, bytes).to_vector<float>();
    std::vector<float> given, expected;
    for (const int bits : all) {
      const float value = value_of(bits, fraction);
      ASSERT_TRUE(read[bits] == value || (std::isnan(value) && std::isnan(read[bits]))) << bits;
      const float next = value_of(bits + 1, fraction);
      if (!std::isfinite(value) || !std::isfinite(next)) continue;
      const float tie = value + (next - value) / 2;
      given.insert(given.end(), {value, std::nextafter(tie, value), tie, std::nextafter(tie, next)});
      expected.insert(expected.end(), {value, value, bits % 2 == 0 ? value : next, next});
    }
    EXPECT_TRUE(SameBits(narrowed(asarray(given), format), asarray(expected)));
    EXPECT_THAT(narrowed(asarray({-INFINITY, NAN}), format).to_vector<float>(),
                ElementsAre(-INFINITY, ::testing::IsNan()));
    EXPECT_THAT([&] { narrowed(asarray({3.4e38F}), format); }, FailsWith("too large"));
  }
  EXPECT_EQ(narrowed(asarray({65519.0F}), NumberFormat::float16).item(), 65504);
  EXPECT_THAT([] { narrowed(asarray({65520.0F}), NumberFormat::float16); }, FailsWith("too large"));
}

TEST(Narrow, Int8HasAScaleForEachRowOrColumn) {
  const Tensor x = asarray<float>({127, 2.5, -0.6, 254}, {2, 2});
  EXPECT_THAT(narrowed(x, NumberFormat::int8, ScalePer::row).to_vector<float>(), ElementsAre(127, 2, 0, 254));
  EXPECT_THAT(narrowed(x, NumberFormat::int8).to_vector<float>(), ElementsAre(127, 2, -1, 254));
  EXPECT_THAT([] { narrow_tensor({2, 2}, NumberFormat::int8, std::string(4, 1), asarray({1.0F, 2.0F})); },
              FailsWith("a scale for each row or column"));
}

TEST(Narrow, LookUpsSlicesAndPackingLeaveNoFloatCopy) {
  std::mt19937 random(1);
  for (const NumberFormat format : kFormats) {
    for (const ScalePer per : {ScalePer::row, ScalePer::column}) {
      const Tensor table = narrowed(random_matrix(random, 900, 77), format, per);
      const Tensor dense = widened(table);
      const int64_t live = memory_use().live_bytes;
      const Tensor ids = asarray<int64_t>({899, -1, 3, 3});
      EXPECT_TRUE(SameBits(take_rows(table, ids), take_rows(dense, ids)));
      EXPECT_TRUE(is_narrow(rows_between(table, 5, 60)));
      EXPECT_TRUE(SameBits(rows_between(table, 5, 60), dense.view({55, 77}, dense.strides(), 5 * 77)));
      for (const Precision precision : {Precision::float32, Precision::int8})
        EXPECT_EQ(FrozenWeight(table, precision).rows(), 900);
      EXPECT_LT(memory_use().live_bytes - live, 1000);

      EXPECT_TRUE(SameBits(narrowed(dense, format, per), dense));
      EXPECT_TRUE(SameBits(table, dense));
      *table.mutable_data<float>() = 7;
      EXPECT_FALSE(is_narrow(table));
      EXPECT_EQ(take_rows(table, asarray<int64_t>({0})).data<float>()[0], 7);
    }
  }
}

TEST(InPlace, AWriterGetsACopy) {
  const SharedBytes bytes = std::string(40, 0);
  const Tensor x = in_place({{10}, DType::int32}, bytes);
  EXPECT_EQ(x.bytes(), bytes.data());
  x.mutable_data<int32_t>()[9] = 5;
  EXPECT_THAT(x.to_vector<int32_t>(), ElementsAre(0, 0, 0, 0, 0, 0, 0, 0, 0, 5));
  EXPECT_EQ(std::string_view(bytes), std::string(40, 0));
}

Tensor product(const Tensor& a, const FrozenWeight& weight, const Tensor& bias, Sweep sweep) {
  Tensor result = Tensor::empty({{a.shape(0), weight.columns()}});
  weight.multiply(a.data<float>(), a.shape(0),
                  {result.mutable_data<float>(), weight.columns(), bias.data<float>()}, sweep);
  return result;
}

TEST(FrozenWeight, ANarrowWeightGivesTheBitsOfThePlainProduct) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 18; ++trial) {
    const int64_t depth = 1 + random() % 500;
    const int64_t columns = 1 + random() % 100 + (trial % 4 == 0 ? 0 : 70'000 / depth);
    const Tensor a = random_matrix(random, trial % 5 == 0 ? 130 : 1 + random() % 9, depth);
    const Tensor bias = random_matrix(random, 1, columns);
    const Tensor weight = narrowed(random_matrix(random, depth, columns), kFormats[trial % 3],
                                   trial % 2 == 0 ? ScalePer::row : ScalePer::column);
    const Tensor actual = product(a, {weight, Precision::float32}, bias, static_cast<Sweep>(trial % 2));
    const Tensor expected = Tensor::empty(actual.spec());
    multiply(Matrix<float>::of(a), Matrix<float>::of(weight),
             Destination<float>{expected.mutable_data<float>(), columns, bias.data<float>()});
    ASSERT_TRUE(SameBits(actual, expected)) << depth << " x " << columns;
  }
}

TEST(FrozenWeight, AnActivatedRowIsTheSameInAnyBatchAndOnAnyThreads) {
  std::mt19937 random(4);
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{7, 0, 5}, {7, 700, 330}, {13, 384, 64}, {20, 300, 600}, {200, 1100, 70}}) {
    const Tensor a = random_matrix(random, rows, depth);
    const Tensor bias = random_matrix(random, 1, columns);
    const Tensor dense = random_matrix(random, depth, columns);
    for (const auto& [weight, precision] : {std::pair{dense, Precision::float32},
                                            {narrowed(dense, NumberFormat::bfloat16), Precision::float32},
                                            {dense, Precision::int8}}) {
      const FrozenWeight frozen(weight, precision);
      for (const Activation activation : {Activation::none, Activation::relu, Activation::gelu}) {
        const auto applied = [&](int64_t rows_at_once, int threads) {
          const testing::WithThreads so_many(threads);
          Tensor result = Tensor::empty({{rows, columns}});
          for (int64_t row = 0; row < rows; row += rows_at_once) {
            frozen.apply(a.data<float>() + row * depth, rows_at_once,
                         {result.mutable_data<float>() + row * columns, columns, bias.data<float>()},
                         activation);
          }
          return result;
        };
        const Tensor alone = applied(1, 1);
        const bool is_rough = precision == Precision::int8 && activation == Activation::gelu;
        EXPECT_TRUE(testing::Near(alone, activate(activation, product(a, frozen, bias, Sweep::left_to_right)),
                                  is_rough ? 3e-4 : 1e-30));
        EXPECT_TRUE(SameBits(applied(rows, 1), alone));
        EXPECT_TRUE(SameBits(applied(rows, 3), alone));
      }
    }
  }
}

TEST(FrozenWeight, ThreadsChangeNoBit) {
  std::mt19937 random(3);
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{30, 700, 1100}, {101, 500, 450}, {500, 300, 170}, {90, 9000, 20}}) {
    const Tensor a = random_matrix(random, rows, depth);
    const Tensor bias = random_matrix(random, 1, columns);
    const Tensor weight = narrowed(random_matrix(random, depth, columns), NumberFormat::int8);
    for (const Precision precision : {Precision::float32, Precision::int8}) {
      const auto on = [&](int threads) {
        const testing::WithThreads so_many(threads);
        return product(a, {weight, precision}, bias, Sweep::right_to_left);
      };
      EXPECT_TRUE(SameBits(on(5), on(1))) << rows;
    }
  }
}

}  // namespace
}  // namespace plait::kernels
