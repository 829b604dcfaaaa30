// What differs from one kind of processor to another.

#include <bit>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <limits>
#include <set>
#include <string>

#include "plait/kernels/cpu/denormals.h"
#include "plait/kernels/cpu/int8_tiles.h"
#include "plait/kernels/cpu/lstm_cell.h"
#include "plait/kernels/simd.h"
#include "plait/ops/attention.h"
#include "plait/ops/creation.h"
#include "plait/ops/crf.h"
#include "plait/ops/losses.h"
#include "plait/ops/lstm.h"
#include "plait/ops/matmul.h"
#include "plait/ops/softmax.h"
#include "support/errors.h"
#include "support/nan.h"

namespace plait::kernels {
namespace {

using namespace testing;

TEST(Processor, TheSettingChoosesTheTarget) {
  const char* wanted = std::getenv("PLAIT_SIMD");
  if (wanted == nullptr) {
    EXPECT_FALSE(simd_target().empty());
  } else {
    EXPECT_EQ(simd_target(), wanted);
  }
}

// Under an emulator /proc/cpuinfo may describe the host, so `./run emulate` says what it expects.
bool should_use_dot_products() {
  if (const char* expected = std::getenv("PLAIT_TEST_DOT_PRODUCTS")) return expected == std::string("yes");
  std::ifstream description("/proc/cpuinfo");
  const std::set<std::string> words(std::istream_iterator<std::string>(description), {});
  return (simd_target() == "avx512" && words.contains("avx512_vnni")) || words.contains("asimddp");
}

TEST(Processor, UsesDotProductsWhereItHasThem) {
  EXPECT_EQ(int8_tiles().uses_dot_products, should_use_dot_products());
}

constexpr float kLeastNormal = std::numeric_limits<float>::min();

// Out of the compiler's sight, which knows of no flushing.
bool is_zero_product(float a, float b) {
  const volatile float factors[] = {a, b};
  const volatile float product = factors[0] * factors[1];
  return std::bit_cast<uint32_t>(float{product}) == 0;
}

TEST(Processor, FlushesDenormalsUntilTheOutermostScopeEnds) {
  {
    const FlushDenormals outer;
    {
      const FlushDenormals inner;
    }
    EXPECT_TRUE(is_zero_product(kLeastNormal, 0.5));
    EXPECT_TRUE(is_zero_product(kLeastNormal / 2, 1e30F));
  }
  EXPECT_FALSE(is_zero_product(kLeastNormal, 0.5));
  EXPECT_FALSE(is_zero_product(kLeastNormal / 2, 1e30F));
}

TEST(Processor, AMatrixMultiplicationFlushesDenormals) {
  const Tensor a = asarray<float>({kLeastNormal, 0, 0, 1}, {2, 2});
  EXPECT_TRUE(Near(matmul(a, asarray<float>({0.5, 0, 0, 1}, {2, 2})), {0, 0, 0, 1}, 0));
}

// Longer than two vectors of any size, and no multiple of one.
constexpr int64_t kWidth = 37;

Tensor zeros_but(int64_t place, float value, const Shape& shape) {
  std::vector<float> values(element_count(shape));
  values[place] = value;
  return asarray(values, shape);
}

TEST(Processor, LstmGatesKeepNanAndSaturate) {
  const Ragged x(zeros({1, 1}), {1});
  for (const float value : {NAN, -NAN, INFINITY, -INFINITY, 200.0F, -200.0F}) {
    for (const int64_t place : {int64_t{0}, kWidth + 20, 2 * kWidth + 5, 4 * kWidth - 1}) {
      const Tensor bias = zeros_but(place, value, {4 * kWidth});
      const std::array passes{LstmPass{zeros({1, 4 * kWidth}), zeros({kWidth, 4 * kWidth}), bias, false, 1}};
      const Tensor expected = lstm_twin(x, passes).values();
      EXPECT_EQ(std::isnan(expected.to_vector<float>()[place % kWidth]), std::isnan(value));
      EXPECT_TRUE(NearWithNaN(lstm(x, passes).values(), expected, 1e-6)) << value << " at " << place;

      const std::vector<float> nothing(4 * kWidth);
      std::vector<float> cell(kWidth, 1);
      std::vector<float> hidden(kWidth);
      lstm_cell_for_inference(false)(
          {kWidth, nullptr, bias.data<float>(), nothing.data(), cell.data(), cell.data(), hidden.data()});
      EXPECT_TRUE(NearWithNaN(asarray(hidden, {1, kWidth}), expected, 1e-6)) << value << " at " << place;
    }
  }
}

// Each of these starts by finding a maximum, which may lose the NaN.
TEST(Processor, OneNanAnywhereSpoilsAllThatIsNormalizedWithIt) {
  const std::vector<double> one(1, NAN);
  const std::vector<double> all(kWidth, NAN);
  const Tensor transitions = zeros({kWidth + 1, kWidth + 1});
  const Tensor column = zeros({kWidth, 1});
  for (int64_t place = 0; place < kWidth; ++place) {
    SCOPED_TRACE(place);
    const Tensor row = zeros_but(place, NAN, {1, kWidth});
    EXPECT_TRUE(NearWithNaN(softmax(row), all));
    EXPECT_TRUE(NearWithNaN(log_softmax(row), all));
    EXPECT_TRUE(NearWithNaN(softmax_cross_entropy(row, asarray({0})), one));
    EXPECT_TRUE(NearWithNaN(attention(column, zeros_but(place, NAN, {kWidth, 1}), column, {kWidth}, 1), all));
    const Ragged scores(row, {1});
    EXPECT_TRUE(NearWithNaN(crf_marginals(scores, transitions).values(), all));
    EXPECT_TRUE(NearWithNaN(crf_loss(scores, transitions, asarray({0})), one));
    EXPECT_THAT([&] { crf_decode(scores, transitions); }, FailsWith("no best path"));
  }
}

}  // namespace
}  // namespace plait::kernels
