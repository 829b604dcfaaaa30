#include "plait/ops/sparse.h"

#include <cmath>

#include "plait/kernels/rows.h"
#include "plait/nn/basic.h"
#include "plait/nn/differentiate.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/views.h"
#include "plait/transforms/compile.h"
#include "plait/transforms/vmap.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait::testing {
namespace {

using sparse::Format;
using sparse::Matrix;

constexpr Format kFormats[] = {Format::dense, Format::csr, Format::csc, Format::block_rows,
                               Format::block_columns};

class Sparse : public OnDevice {
 protected:
  static Tensor matrix(const std::vector<double>& values, const Shape& shape) {
    return here(asarray(values, shape));
  }

  // About a third of the values, with some rows and columns empty.
  static Tensor holed(uint32_t seed, const Shape& shape) {
    const Tensor kept = greater(sample(seed + 1, shape), 0) & greater(sample(seed + 2, {shape[0], 1}), -0.6) &
                        greater(sample(seed + 3, {shape[1]}), -0.6);
    return here(where(kept, sample(seed, shape), 0));
  }
};

TEST_P(Sparse, EveryConversionKeepsTheValuesAndTheirCount) {
  const Tensor dense = holed(1, {9, 13});
  const std::vector<double> values = dense.to_vector<double>();
  for (const Format from : kFormats) {
    for (const Format to : kFormats) {
      const Matrix a = Matrix(dense).to(from);
      const Matrix b = a.to(to);
      EXPECT_EQ(b.format(), to);
      EXPECT_TRUE(Near(b.to_dense(), dense, 0));
      EXPECT_TRUE(Near(b.transposed().to_dense(), transpose(dense), 0));
      EXPECT_EQ(norm0(b), std::ssize(values) - std::ranges::count(values, 0.0));
      EXPECT_TRUE(allclose(a, b, 0, 0));
      EXPECT_TRUE(allclose(a, scale(b, 1.001), 0.01, 0));
      EXPECT_FALSE(allclose(a, scale(b, 1.1), 0.01, 0));
      EXPECT_FALSE(allclose(a, add(Matrix(where(equal(dense, 0), dense + 0.1, 0)).to(from), b)));
      EXPECT_FALSE(allclose(a, b.transposed()));
    }
  }
}

TEST_P(Sparse, IndicesMayComeInAnyOrderAndRepeat) {
  const Tensor values = matrix({1, 2, 3, 4}, {4});
  const std::vector<double> expected{0, 2, 0, 3, 0, 5};
  for (const Format format : kFormats) {
    const Matrix a = from_coordinates(asarray({1, 0, 1, 1}), asarray({2, 1, 0, 2}), values, {2, 3}, format);
    EXPECT_EQ(a.format(), format);
    EXPECT_TRUE(Near(a.to_dense(), expected));
  }
  const Matrix rows = sparse::csr(asarray({0, 1, 4}), asarray({1, 2, 0, 2}), values, {2, 3});
  EXPECT_TRUE(Near(rows.offsets(), {0, 1, 3}));
  EXPECT_TRUE(Near(rows.indices(), {1, 0, 2}));
  EXPECT_TRUE(Near(rows.values(), {1, 3, 6}));
  EXPECT_TRUE(
      allclose(sparse::csc(asarray({0, 1, 4}), asarray({1, 2, 0, 2}), values, {3, 2}), rows.transposed()));
  const Tensor blocks = matrix({1, 2, 3, 4, 5, 6}, {3, 2});
  EXPECT_TRUE(Near(sparse::block_rows(asarray({2, 0, 2}), blocks, {3, 2}).to_dense(), {3, 4, 0, 0, 6, 8}));
  EXPECT_TRUE(Near(sparse::block_columns(asarray({2, 0, 2}), blocks, {2, 3}).to_dense(), {3, 0, 6, 4, 0, 8}));
}

TEST_P(Sparse, BadArgumentsAreNamed) {
  const Tensor values = matrix({1, 2}, {2});
  const Tensor ids = asarray({0, 1});
  EXPECT_THAT([&] { sparse::from_coordinates(ids, asarray({0, 3}), values, {2, 3}); },
              FailsWith<IndexError>("columns from 0 up to 3", "got 3"));
  EXPECT_THAT([&] { sparse::from_coordinates(asarray({-1, 0}), ids, values, {2, 3}); },
              FailsWith<IndexError>("-1"));
  EXPECT_THAT([&] { sparse::from_coordinates(ids, asarray({0}), values, {2, 3}); }, FailsWith("2 and 1"));
  EXPECT_THAT([&] { sparse::from_coordinates(ids, ids, values, {2, int64_t{1} << 31}); },
              FailsWith("2147483648"));
  EXPECT_THAT([&] { sparse::csr(asarray({0, 3, 2}), ids, values, {2, 3}); }, FailsWith("never fall"));
  EXPECT_THAT([&] { sparse::csr(asarray({0, 2}), ids, values, {2, 3}); }, FailsWith("3 offsets"));
  const Matrix a = sparse::from_coordinates(ids, ids, values, {2, 3});
  EXPECT_THAT([&] { matmul(a, a); }, FailsWith("(2, 3) and (2, 3)"));
  EXPECT_THAT([&] { add(a, a.transposed()); }, FailsWith("(2, 3) and (3, 2)"));
  EXPECT_THAT([&] { addmm(a, a, a.transposed()); }, FailsWith("addmm"));
  EXPECT_THAT([&] { a.with_values(here(ones({3}))); }, FailsWith("(2)", "(3)"));
  for (const double exponent : {0.0, -1.0, double{NAN}})
    EXPECT_THAT([&] { power(a, exponent); }, FailsWith("densify"));
  const auto compress = compile([](const Tensor& x) { return Matrix(x).to(Format::csr).values(); });
  EXPECT_THAT([&] { compress(a.to_dense()); }, FailsWith("cannot read"));
}

TEST_P(Sparse, ScalesAreAppliedAndABetaOfZeroReadsNothing) {
  const Tensor b = matrix({1, 2, 3, 4}, {2, 2});
  for (const Format format : kFormats) {
    const Matrix a = Matrix(matrix({1, 0, 0, 2}, {2, 2})).to(format);
    EXPECT_TRUE(Near(addmm(ones_like(b), a, b, 2, 3).to_dense(), {5, 7, 15, 19}));
    EXPECT_TRUE(Near(addmm(b * NAN, a, b, 2, 0).to_dense(), {2, 4, 12, 16}));
    EXPECT_TRUE(Near(addmm(Matrix(b * NAN).to(format), a, b, 2, 0).to_dense(), {2, 4, 12, 16}));
  }
}

TEST_P(Sparse, EveryMixOfFormatsMatchesTheDenseResult) {
  for (const auto& [m, k, n] : {std::array{7, 5, 6}, {0, 3, 2}, {3, 0, 2}, {2, 3, 0}}) {
    const Tensor a = holed(1, {m, k});
    const Tensor b = holed(5, {k, n});
    const Tensor c = holed(9, {m, n});
    const Tensor product = matmul(a, b);
    for (const Format of_c : kFormats) {
      for (const Format of_a : kFormats) {
        const Matrix sum = add(Matrix(product).to(of_a), Matrix(c).to(of_c), -0.7);
        EXPECT_EQ(sum.format(), of_c);
        EXPECT_TRUE(Near(sum.to_dense(), c - 0.7 * product));
        for (const Format of_b : kFormats) {
          const Matrix result = addmm(Matrix(c).to(of_c), Matrix(a).to(of_a), Matrix(b).to(of_b), 0.3, 1.2);
          EXPECT_EQ(result.format(), of_c);
          EXPECT_TRUE(Near(result.to_dense(), 0.3 * product + 1.2 * c));
        }
      }
    }
  }
}

TEST_P(Sparse, EveryMixOfFormatsHasTheDenseGradients) {
  const Tensors dense{holed(1, {5, 4}), holed(5, {4, 6}), holed(9, {5, 6})};
  const Tensors expected = gradient_of([](const Tensors& x) {
    return Tensors{sum(sin(0.3 * matmul(x[0], x[1]) + 1.2 * x[2]) * x[2])};
  })(dense);
  for (int mix = 0; mix < 125; ++mix) {
    const std::array given{Matrix(dense[0]).to(kFormats[mix % 5]), Matrix(dense[1]).to(kFormats[mix / 5 % 5]),
                           Matrix(dense[2]).to(kFormats[mix / 25])};
    const auto found = grad([](const std::array<Matrix, 3>& x) {
      return sum(sin(addmm(x[2], x[0], x[1], 0.3, 1.2).to_dense()) * x[2].to_dense());
    })(given);
    for (size_t i = 0; i < 3; ++i) {
      const Tensor stored = given[i].with_values(ones_like(given[i].values())).to_dense();
      EXPECT_TRUE(Near(found[i].to_dense(), expected[i] * stored)) << mix;
    }
  }
}

TEST_P(Sparse, EveryWidthOfTheDenseFactorWorks) {
  const Tensor a = astype(holed(1, {11, 17}), DType::float32);
  for (const int64_t width : {1, 2, 15, 16, 33, 64, 100, 128, 217}) {
    const Tensor b = here(sample(2, {17, width}, -1, 1, DType::float32));
    EXPECT_TRUE(Near(matmul(Matrix(a).to(Format::csr), b), matmul(a, b), 1e-5)) << width;
  }
  const Tensor vector = here(sample(3, {17}, -1, 1, DType::float32));
  EXPECT_TRUE(Near(matmul(Matrix(a).to(Format::csc), vector), matmul(a, vector), 1e-5));
}

TEST_P(Sparse, ATablesGradientIsABlockMatrixWithNoCopy) {
  const Tensor table = here(zeros({100'000, 4}));
  const Tensor gradient =
      grad([](const Tensor& t) { return sum(take_rows(t, asarray({70, 3, 70}))); })(table);
  const Matrix rows = Matrix(gradient).to(Format::block_rows);
  EXPECT_EQ(&rows.values().storage(), &kernels::RowSet::of(gradient)->values().storage());
  EXPECT_TRUE(Near(rows.indices(), {3, 70}));
  EXPECT_TRUE(Near(rows.values(), {1, 1, 1, 1, 2, 2, 2, 2}));
  EXPECT_NE(kernels::RowSet::of(rows.to_dense()), nullptr);
  EXPECT_EQ(&rows.transposed().values().storage(), &rows.values().storage());
}

TEST_P(Sparse, LayersTakeWeightedFeatures) {
  const Matrix features =
      sparse::csr(asarray({0, 2, 2, 3}), asarray({900, 4, 4}), here(asarray({0.5F, 2.0F, 1.0F})), {3, 1000});
  const auto check = [&](const auto& layer) {
    nn::Context building = nn::Context::for_building(here(random::key(1)));
    const Tensor y = layer(features, building);
    EXPECT_TRUE(Near(y, matmul(features.to_dense(), layer.parameters()[0].value), 1e-6));
    nn::Context context;
    const nn::ModelGradients found =
        value_and_grad(layer, context, [&](nn::Context& own) { return Tensors{sum(layer(features, own))}; });
    const kernels::RowSet* rows = kernels::RowSet::of(found.gradients[0].value);
    ASSERT_NE(rows, nullptr);
    EXPECT_TRUE(Near(rows->indices(), {4, 900}));
    EXPECT_TRUE(Near(rows->values(), {3, 3, 0.5, 0.5}));
  };
  check(nn::Embedding(1000, 2));
  check(nn::Dense(2));
}

TEST_P(Sparse, CompileTellsPatternsApart) {
  const auto doubled = compile([](const Matrix& a, const Tensor& x) { return matmul(scale(a, 2), x); });
  const Tensor x = matrix({1, 10}, {2});
  for (const int column : {0, 1, 0}) {
    const Matrix a = sparse::csr(asarray({0, 1}), asarray({column}), matrix({3}, {1}), {1, 2});
    EXPECT_TRUE(Near(doubled(a, x), {column == 0 ? 6.0 : 60.0}));
    EXPECT_TRUE(Near(doubled(scale(a, -1), x), {column == 0 ? -6.0 : -60.0}));
  }
}

TEST_P(Sparse, AVastWidthCostsNothing) {
  constexpr int64_t kWidth = 2'000'000'000;
  const Matrix wide = sparse::csr(asarray({0, 2, 3}), asarray({kWidth - 1, int64_t{5}, kWidth - 1}),
                                  matrix({1, 2, 3}, {3}), {2, kWidth});
  const Matrix product = matmul(Matrix(matrix({1, 1, 0, 2}, {2, 2})).to(Format::csr), wide);
  EXPECT_TRUE(Near(product.indices(), {5, kWidth - 1, kWidth - 1}));
  EXPECT_TRUE(Near(product.values(), {2, 4, 6}));
  EXPECT_TRUE(Near(wide.to(Format::block_columns).values(), {2, 0, 1, 3}));
}

PLAIT_ON_BOTH_DEVICES(Sparse);

TEST(SparseOnCpu, TheThreadCountChangesNoBit) {
  const Matrix a = Matrix(relu(sample(1, {600, 500}, -8, 1, DType::float32))).to(Format::csr);
  const Tensor b = sample(2, {500, 70}, -1, 1, DType::float32);
  const auto results = [&](int threads) {
    const WithThreads scope(threads);
    const auto loss = [&](const Matrix& x) {
      return sum(sin(matmul(x, b))) + sum(sin(matmul(x, x.transposed()).values()));
    };
    return Tensors{matmul(a, b), matmul(a, a.transposed()).values(), grad(loss)(a).values()};
  };
  const Tensors one = results(1);
  const Tensors three = results(3);
  for (size_t i = 0; i < one.size(); ++i) EXPECT_TRUE(SameBits(one[i], three[i]));
}

// Outside transforms one pass finds the pattern and the values. The widest lines are sorted, and not marked.
TEST(SparseOnCpu, AProductHasTheSameBitsUnderGrad) {
  for (const int64_t width : {60, 9000, 400'000}) {
    const Tensor left = concatenate({relu(sample(1, {30, 20}, -6, 1)), zeros({30, 1}, DType::float64)}, 1);
    // The last row, which `left` never picks, keeps the empty columns from being dropped first.
    std::vector<int64_t> rows;
    std::vector<int64_t> columns;
    for (int64_t entry = 0; entry < 20 + width / 8; ++entry) {
      rows.push_back(std::min<int64_t>(entry, 20));
      columns.push_back(entry < 20 ? entry * 5 % 7 * (width / 7) : entry - 20);
    }
    const Matrix b = sparse::from_coordinates(asarray(rows), asarray(columns), sample(2, {std::ssize(rows)}),
                                              {21, width}, Format::csr);
    const Matrix a = Matrix(left).to(Format::csr);
    const Matrix product = matmul(a, b);
    const Tensor probe = sample(3, {width, 1});
    EXPECT_TRUE(Near(matmul(product, probe), matmul(left, matmul(b, probe))));
    grad([&](const Matrix& x) {
      const Matrix traced = matmul(x, b);
      EXPECT_TRUE(SameBits(traced.indices(), product.indices()));
      EXPECT_TRUE(SameBits(traced.values(), product.values()));
      return sum(traced.values());
    })(a);
  }
}

// CNTK's cases, with those that it switched off, at its reduced size and at its first.
class SparseCases : public OnEachDevice<int64_t> {
 protected:
  static constexpr int64_t kInner = 2048;
  static int64_t rows() { return value(); }
  static Tensor here(const Tensor& x) { return to_device(x, device()); }

  Tensor scarce(const Shape& shape, double low, double high) {
    return here(relu(random::uniform(random::key(++seed_), shape, low, high)));
  }
  Tensor normal(const Shape& shape) { return here(random::normal(random::key(++seed_), shape, 1)); }
  static Matrix as(Format format, const Tensor& x) { return Matrix(x).to(format); }

  static ::testing::AssertionResult Matches(const Matrix& actual, Format format, const Tensor& expected) {
    if (actual.format() != format) return ::testing::AssertionFailure() << to_string(actual.format());
    const double error = max(abs(actual.to_dense() - expected) / maximum(abs(expected), 1)).item();
    return error <= 1e-4 ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << error;
  }

 private:
  uint64_t seed_ = 0;
};

TEST_P(SparseCases, CsrTimesDense) {
  const Tensor a = scarce({rows(), kInner}, -300, 0.1);
  const Tensor b = normal({kInner, 128});
  const Tensor c = normal({rows(), 128});
  EXPECT_TRUE(Matches(addmm(c, as(Format::csr, a), b, 0.3, 2), Format::dense, 0.3 * matmul(a, b) + 2 * c));
}

TEST_P(SparseCases, DenseTimesTransposedCscIntoDenseAndBlocks) {
  const Tensor a = normal({rows(), kInner});
  const Tensor b = scarce({256, kInner}, -300, 0.1);
  const Matrix right = as(Format::csc, b).transposed();
  const Tensor product = matmul(a, transpose(b));
  for (const Format format : {Format::dense, Format::block_columns}) {
    const Matrix once = addmm(as(format, zeros_like(product)), a, right, 1, 1);
    EXPECT_TRUE(Matches(addmm(once, a, right, 0.3, 1), format, 1.3 * product));
    EXPECT_TRUE(Matches(addmm(once, a, right, 0.3, 1.2), format, 1.5 * product));
    if (format == Format::block_columns) {
      EXPECT_EQ(once.values().shape(0), sum(any(greater(b, 0), 1)).item());
    }
  }
}

TEST_P(SparseCases, DenseTimesCsc) {
  const Tensor a = normal({std::max(rows(), kInner), 256});
  const Tensor b = scarce({256, kInner}, -3, 0.1);
  const Tensor product = matmul(a, b);
  const Matrix first = addmm(product * NAN, a, as(Format::csc, b), 0.3, 0);
  EXPECT_TRUE(Matches(first, Format::dense, 0.3 * product));
  EXPECT_TRUE(Matches(addmm(first, a, as(Format::csc, b), 3.3, 1.3), Format::dense, 3.69 * product));
}

TEST_P(SparseCases, CsrTimesCsrIntoCsr) {
  const Tensor a = scarce({rows(), kInner}, -3, 0.1);
  const Tensor b = scarce({kInner, 256}, -5, 0.4);
  const Tensor c = scarce({rows(), 256}, -4, 0.2);
  const Tensor product = 2.4 * matmul(a, b);
  for (const double beta : {0.0, 3.4}) {
    EXPECT_TRUE(Matches(addmm(as(Format::csr, c), as(Format::csr, a), as(Format::csr, b), 2.4, beta),
                        Format::csr, product + beta * c));
  }
}

TEST_P(SparseCases, SumsAndPowers) {
  const Tensor a = scarce({rows(), kInner}, -3, 0.1);
  const Tensor b = scarce({rows(), kInner}, -4, 0.2);
  const Matrix sparse_a = as(Format::csr, a);
  const Matrix sparse_b = as(Format::csr, b);
  const double alpha = sample(1, {}, 0, 5).item();
  const Tensor expected = alpha * a + b;
  EXPECT_TRUE(Matches(add(sparse_a, sparse_b, alpha), Format::csr, expected));
  EXPECT_TRUE(Matches(add(a, sparse_b, alpha), Format::csr, expected));
  EXPECT_TRUE(Matches(add(sparse_a, b, alpha), Format::dense, expected));
  EXPECT_TRUE(Matches(add(sparse_a.to(Format::block_columns), b, alpha), Format::dense, expected));
  const Matrix raised = power(power(scale(sparse_a, 20), 2.3), 3.2);
  EXPECT_EQ(raised.pattern(), sparse_a.pattern());
  EXPECT_TRUE(allclose(raised, Matrix(power(a * 20, 2.3 * 3.2)), 1e-4, 1e-30));
}

PLAIT_ON_EACH_DEVICE(SparseCases, ::testing::Values(256, 4096));

}  // namespace
}  // namespace plait::testing
