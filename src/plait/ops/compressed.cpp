#include "plait/ops/compressed.h"

#include <utility>

#include "plait/core/level.h"
#include "plait/core/operation.h"
#include "plait/kernels/cpu/sparse_product.h"
#include "plait/kernels/sparse.h"
#include "plait/ops/indexing.h"
#include "plait/ops/views.h"

namespace plait::sparse {
namespace {

using kernels::PatternPtr;

// Each takes two floating inputs and is linear in both.
class Bilinear : public Operation {
 public:
  Traits traits() const final { return {.keeps_inputs = true}; }
};

// Adds the transpose of `a`, times `b`, to an input's gradient.
void add_transposed_product(const Backward& backward, size_t input, const Compressed& a, const Tensor& b) {
  if (!backward.wanted[input]) return;
  const Tensor& used = a.pattern->columns().used;
  const Term::Form form = used.size() == a.pattern->width() ? Term::Form::dense : Term::Form::rows;
  backward.add(input, {form, times_dense(used_columns(a), b), used});
}

// For each entry (i, j) of a pattern, the dot product of row i of one dense matrix and row j of another.
class DenseDots final : public Bilinear {
 public:
  explicit DenseDots(PatternPtr at) : at_(std::move(at)) {}

  std::string_view name() const override { return "sparse.dense_dots"; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec().with({at_->size()})}; }
  void run(Inputs inputs, Results results) const override {
    kernels::dense_dots(inputs[0].compact(), inputs[1].compact(), *at_, results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    const Compressed g{at_, backward.gradients[0]};
    add_transposed_product(backward, 1, g, backward.inputs[0]);
    return {backward.wanted[0] ? times_dense(g, backward.inputs[1]) : Tensor()};
  }

 private:
  PatternPtr at_;
};

class TimesDense final : public Bilinear {
 public:
  explicit TimesDense(PatternPtr pattern) : pattern_(std::move(pattern)) {}

  std::string_view name() const override { return "sparse.matmul"; }
  Specs infer(Inputs inputs) const override {
    return {inputs[1].spec().with({pattern_->lines(), inputs[1].shape(1)})};
  }
  void run(Inputs inputs, Results results) const override {
    kernels::sparse_times_dense({*pattern_, inputs[0].compact()}, inputs[1].compact(), results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    const Tensor& g = backward.gradients[0];
    add_transposed_product(backward, 1, {pattern_, backward.inputs[0]}, g);
    return {backward.wanted[0] ? dispatch_one(DenseDots(pattern_), {g, backward.inputs[1]}) : Tensor()};
  }
  // Lanes of the dense factor stand side by side, as more columns.
  Tensors batch(const Lanes& lanes) const override {
    if (lanes.batched[0]) return {};
    const Tensor& b = lanes.inputs[1];
    const Tensor wide = reshape(moveaxis(b, 0, 1), {b.shape(1), lanes.count * b.shape(2)});
    const Tensor product = times_dense({pattern_, lanes.inputs[0]}, wide);
    return {moveaxis(reshape(product, {pattern_->lines(), lanes.count, b.shape(2)}), 1, 0)};
  }

 private:
  PatternPtr pattern_;
};

Tensor sparse_dots(const Compressed& x, const Compressed& y, const PatternPtr& at);

// From the values of two sparse matrices, to those of a third.
class SparsePair : public Bilinear {
 public:
  SparsePair(PatternPtr first, PatternPtr second, PatternPtr result)
      : first_(std::move(first)), second_(std::move(second)), result_(std::move(result)) {}

  std::string_view name() const final { return "sparse.matmul"; }
  Specs infer(Inputs inputs) const final { return {inputs[0].spec().with({result_->size()})}; }

 protected:
  PatternPtr first_, second_, result_;
};

// x times the transpose of y, at the result's entries only.
class SparseDots final : public SparsePair {
 public:
  using SparsePair::SparsePair;

  void run(Inputs inputs, Results results) const override {
    kernels::sparse_dots({*first_, inputs[0].compact()}, {*second_, inputs[1].compact()}, *result_,
                         results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    const Compressed g{result_, backward.gradients[0]};
    Tensors gradients(2);
    if (backward.wanted[0]) gradients[0] = sparse_dots(g, transposed({second_, backward.inputs[1]}), first_);
    if (backward.wanted[1])
      gradients[1] = sparse_dots(transposed(g), transposed({first_, backward.inputs[0]}), second_);
    return gradients;
  }
};

class TimesSparse final : public SparsePair {
 public:
  using SparsePair::SparsePair;

  void run(Inputs inputs, Results results) const override {
    kernels::sparse_times_sparse({*first_, inputs[0].compact()}, {*second_, inputs[1].compact()}, *result_,
                                 results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    const Compressed g{result_, backward.gradients[0]};
    Tensors gradients(2);
    if (backward.wanted[0]) gradients[0] = sparse_dots(g, {second_, backward.inputs[1]}, first_);
    if (backward.wanted[1])
      gradients[1] = sparse_dots(transposed({first_, backward.inputs[0]}), transposed(g), second_);
    return gradients;
  }
};

Tensor sparse_dots(const Compressed& x, const Compressed& y, const PatternPtr& at) {
  return dispatch_one(SparseDots(x.pattern, y.pattern, at), {x.values, y.values});
}

}  // namespace

Compressed used_columns(const Compressed& a) {
  const kernels::Pattern::Columns& columns = a.pattern->columns();
  return {columns.pattern, gather_unchecked(a.values, columns.order, 0)};
}

Compressed transposed(const Compressed& a) { return {a.pattern->transposed(), used_columns(a).values}; }

UsedRows used_rows(const Matrix& a) {
  if (a.format() == Format::csc)
    return {a.pattern()->columns().used, used_columns({a.pattern(), a.values()})};
  const auto [pattern, used] = kernels::without_empty_lines(*a.pattern());
  return {used, {pattern, a.values()}};
}

Tensor times_dense(const Compressed& a, const Tensor& b) {
  return dispatch_one(TimesDense(a.pattern), {a.values, b});
}

Compressed times_sparse(const Compressed& a, const Compressed& b) {
  // The kernels take scratch memory by the width, so a very wide factor first loses its empty columns.
  if (b.pattern->width() > 16 * b.pattern->size()) {
    const kernels::Pattern::Columns& columns = b.pattern->columns();
    const Compressed narrow = times_sparse(a, {columns.pattern->transposed(), b.values});
    return {kernels::with_indices_from(*narrow.pattern, columns.used, b.pattern->width()), narrow.values};
  }
  // No transform needs to see the values as an operation of their own.
  const auto is_plain = [](const Tensor& values) {
    return values.device() == Device::cpu && values.tracer() == nullptr;
  };
  if (Level::innermost() == nullptr && is_plain(a.values) && is_plain(b.values)) {
    auto [pattern, values] =
        kernels::product_with_values({*a.pattern, a.values.compact()}, {*b.pattern, b.values.compact()});
    return {std::move(pattern), std::move(values)};
  }
  const PatternPtr product = kernels::pattern_product(*a.pattern, *b.pattern);
  return {product, dispatch_one(TimesSparse(a.pattern, b.pattern, product), {a.values, b.values})};
}

}  // namespace plait::sparse
