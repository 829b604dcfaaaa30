#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "plait/ops/matmul.h"
#include "plait/ops/views.h"
#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;

std::vector<double> naive_product(const Tensor& a, const Tensor& b) {
  const Tensor left = asarray(a.to_vector<double>());
  const Tensor right = asarray(b.to_vector<double>());
  const double* x = left.data<double>();
  const double* y = right.data<double>();
  const int64_t rows = a.shape(0);
  const int64_t depth = a.shape(1);
  const int64_t columns = b.shape(1);
  std::vector<double> product(rows * columns);
  double* z = product.data();
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) z[i * columns + j] += x[i * depth + k] * y[k * columns + j];
    }
  }
  return product;
}

// In C order, in Fortran order, or as every other element of a larger matrix read backwards.
Tensor matrix(uint32_t seed, int64_t rows, int64_t columns, DType dtype, int layout) {
  const Tensor pool = sample(seed, {2 * rows * columns + 1}, -1, 1, dtype);
  if (layout == 0) return pool.view({rows, columns}, {columns, 1}, 1);
  if (layout == 1) return pool.view({rows, columns}, {1, rows});
  return pool.view({rows, columns}, {-2 * columns, -2}, 2 * rows * columns);
}

RC_GTEST_PROP(Gemm, MatchesTheNaiveProductInAnyLayout, (bool wide)) {
  const auto pick = [](int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); };
  const DType dtype = wide ? DType::float64 : DType::float32;
  const int rows = pick(20);
  const int depth = pick(40);
  const int columns = pick(140);
  const Tensor a = matrix(1, rows, depth, dtype, pick(3));
  const Tensor b = matrix(2, depth, columns, dtype, pick(3));
  const Tensor first = matmul(a, b);
  RC_ASSERT(static_cast<bool>(Near(first, naive_product(a, b), wide ? 1e-13 : 1e-5)));
  // The second use packs b, and the third sweeps it from the other end.
  for (int use = 0; use < 2; ++use) RC_ASSERT(static_cast<bool>(SameBits(matmul(a, b), first)));
}

TEST(Gemm, BlocksAndThreadsChangeNoBit) {
  for (const auto& [rows, depth, columns] :
       {std::array{3, 700, 1001}, {301, 1300, 37}, {50, 90, 700}, {410, 35, 390}}) {
    for (const int layout : {0, 1}) {
      const Tensor a = matrix(3, rows, depth, DType::float32, layout);
      const Tensor b = matrix(4, depth, columns, DType::float32, layout);
      const WithThreads one(1);
      const Tensor expected = matmul(a, copy(b));
      if (layout == 0) {
        EXPECT_TRUE(Near(expected, naive_product(a, b), 2e-4));
      }
      EXPECT_TRUE(SameBits(matmul(slice(a, 0, 1, 2), copy(b)), slice(expected, 0, 1, 2)));
      for (const int threads : {1, 2, 3, 7}) {
        set_thread_count(threads);
        EXPECT_TRUE(SameBits(matmul(a, copy(b)), expected));
        EXPECT_TRUE(SameBits(matmul(a, b), expected));
        EXPECT_TRUE(SameBits(matmul(a, b), expected));
      }
    }
  }
}

TEST(Gemm, AWriteDiscardsThePackedCopy) {
  const Tensor a = asarray<float>({1, 2}, {1, 2});
  const Tensor b = asarray<float>({3, 4}, {2, 1});
  for (int use = 0; use < 3; ++use) EXPECT_EQ(matmul(a, b).item(), 11);
  b.mutable_data<float>()[1] = 10;
  EXPECT_EQ(matmul(a, b).item(), 23);
}

}  // namespace
}  // namespace plait
