// Every mix of formats comes down to a CSR or block-row left factor, by transposing and converting.

#include <utility>

#include "plait/core/format.h"
#include "plait/ops/compressed.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/matmul.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/sparse.h"
#include "plait/ops/views.h"

namespace plait::sparse {
namespace {

Matrix converted_matrix(const Matrix& a, DType dtype) { return a.with_values(astype(a.values(), dtype)); }

Compressed by_rows(const Matrix& a) {
  const Matrix rows = a.to(Format::csr);
  return {rows.pattern(), rows.values()};
}

// Keeps the zeros of a dense matrix: they have gradients, and transforms cannot read them.
Matrix stored_as(const Matrix& a, Format format) {
  if (a.format() != Format::dense || format == Format::dense) return a.to(format);
  const Matrix source = is_by_columns(format) ? a.transposed() : a;
  const kernels::PatternPtr all = kernels::full_lines(*kernels::one_line(asarray({0}), 1), source.shape(0));
  return Matrix(is_by_columns(format) ? Format::block_columns : Format::block_rows, all, source.values())
      .to(format);
}

// `wanted` is the format that the product will be given, so that it is made no larger than that needs.
Matrix product(const Matrix& a, const Matrix& b, Format wanted) {
  const auto mirrored = [&] {
    const Format mirror = wanted == Format::dense ? wanted
                          : is_by_columns(wanted) ? Format::csr
                                                  : Format::csc;
    return product(b.transposed(), a.transposed(), mirror).transposed();
  };
  if (b.format() != Format::dense) {
    if (a.format() == Format::dense || (is_by_columns(a.format()) && is_by_columns(b.format())))
      return mirrored();
    auto [pattern, values] = times_sparse(by_rows(a), by_rows(b));
    return {Format::csr, std::move(pattern), std::move(values)};
  }
  const Tensor& dense = b.values();
  if (a.format() == Format::dense) return plait::matmul(a.values(), dense);
  if (a.format() == Format::block_rows)
    return {Format::block_rows, a.pattern(), plait::matmul(a.values(), dense)};
  if (a.format() == Format::block_columns)
    return plait::matmul(matrix_transpose(a.values()), take_rows(dense, a.indices()));
  if (wanted == Format::dense) return times_dense(by_rows(a), dense);
  const auto [used, rows] = used_rows(a);
  return {Format::block_rows, kernels::one_line(used, a.shape(0)), times_dense(rows, dense)};
}

Matrix product_in(Format format, std::string_view operation, const Matrix& a, const Matrix& b,
                  double factor) {
  if (a.shape(1) != b.shape(0)) {
    fail("{}: expected the shapes (m, k) and (k, n), got {} and {}", operation, to_string(a.shape()),
         to_string(b.shape()));
  }
  const DType dtype = promote(a.dtype(), b.dtype());
  return stored_as(scale(product(converted_matrix(a, dtype), converted_matrix(b, dtype), format), factor),
                   format);
}

// The values of two matrices of one format, on the union of their patterns.
struct Aligned {
  kernels::PatternPtr pattern;
  Tensor a, b;
};

Aligned align(const Matrix& a, const Matrix& b) {
  if (a.pattern() == b.pattern()) return {a.pattern(), a.values(), b.values()};
  const auto pick = [](const Tensor& values, const Tensor& places) {
    return values.rank() == 1 ? gather_unchecked(values, places, 0) : take_rows(values, places);
  };
  const kernels::Union both = kernels::pattern_union(*a.pattern(), *b.pattern());
  return {both.pattern, pick(a.values(), both.from_a), pick(b.values(), both.from_b)};
}

}  // namespace

Matrix matmul(const Matrix& a, const Matrix& b) {
  return product_in(b.format() == Format::dense ? Format::dense : a.format(), "sparse.matmul", a, b, 1);
}

Tensor matmul(const Matrix& a, const Tensor& b) {
  if (b.rank() == 1) return squeeze(matmul(a, expand_dims(b, 1)), 1);
  return matmul(a, Matrix(astype(b, promote(a.dtype(), b.dtype())))).values();
}

Tensor matmul(const Tensor& a, const Matrix& b) {
  if (a.rank() == 1) return squeeze(matmul(expand_dims(a, 0), b), 0);
  return matmul(Matrix(astype(a, promote(a.dtype(), b.dtype()))), b).values();
}

Matrix addmm(const Matrix& c, const Matrix& a, const Matrix& b, double alpha, double beta) {
  if (c.shape() != Shape{a.shape(0), b.shape(1)}) {
    fail("addmm: expected the shapes (m, n), (m, k) and (k, n), got {}, {} and {}", to_string(c.shape()),
         to_string(a.shape()), to_string(b.shape()));
  }
  const Matrix scaled = product_in(c.format(), "addmm", a, b, alpha);
  return beta == 0 ? converted_matrix(scaled, promote(scaled.dtype(), c.dtype())) : add(c, scaled, beta);
}

Matrix add(const Matrix& a, const Matrix& b, double alpha) {
  if (a.shape() != b.shape())
    fail("sparse.add: expected equal shapes, got {} and {}", to_string(a.shape()), to_string(b.shape()));
  const Aligned both = align(stored_as(scale(a, alpha), b.format()), b);
  return {b.format(), both.pattern, both.a + both.b};
}

Matrix scale(const Matrix& a, double factor) { return factor == 1 ? a : a.with_values(a.values() * factor); }

Matrix select_rows(const Matrix& a, const Tensor& rows) {
  const Tensor weights = ones({rows.size()}, a.dtype(), a.device());
  const Matrix selector = csr(arange(rows.size() + 1), rows, weights, {rows.size(), a.shape(0)});
  return product_in(Format::csr, "sparse.select_rows", selector, a, 1);
}

Matrix power(const Matrix& a, double exponent) {
  if (!(exponent > 0)) {
    fail(
        "sparse.power: expected an exponent above 0, got {}, which would change every zero; densify first, "
        "with "
        "to_dense",
        exponent);
  }
  return a.with_values(plait::power(a.values(), exponent));
}

int64_t norm0(const Matrix& a) { return sum(not_equal(a.values(), 0)).item<int64_t>(); }

bool allclose(const Matrix& a, const Matrix& b, double relative, double absolute) {
  if (a.shape() != b.shape()) return false;
  const bool dense = a.format() == Format::dense || b.format() == Format::dense;
  const Format common = dense ? Format::dense : a.format() == b.format() ? a.format() : Format::csr;
  const Aligned both = align(a.to(common), b.to(common));
  const Tensor near = less_equal(abs(both.a - both.b), absolute + relative * abs(both.b)) & isfinite(both.b);
  return all(near | equal(both.a, both.b)).item<bool>();
}

}  // namespace plait::sparse
