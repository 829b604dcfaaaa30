// Making sparse matrices, and changing their format. The algebra is in sparse_algebra.cpp.

#include "plait/ops/sparse.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/kernels/rows.h"
#include "plait/ops/compressed.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/views.h"

namespace plait::sparse {
namespace {

using kernels::Pattern;
using kernels::PatternPtr;

void require_matrix_shape(std::string_view operation, const Shape& shape) {
  const auto fits = [](int64_t extent) { return extent >= 0 && extent <= Pattern::kMaxExtent; };
  if (shape.size() != 2 || !std::ranges::all_of(shape, fits)) {
    fail("{}: expected a shape of two extents from 0 to {}, got {}", operation, Pattern::kMaxExtent,
         to_string(shape));
  }
}

void require_readable(std::string_view operation, std::string_view what, const Tensor& tensor) {
  if (!tensor.has_values())
    fail("{}: the pattern depends on {}, which vmap and compile cannot read; make it outside", operation,
         what);
}

std::vector<int64_t> integer_list(std::string_view operation, std::string_view what, const Tensor& list) {
  if (!is_integer(list.dtype()) && list.size() > 0)
    fail<TypeError>("{}: expected int32 or int64 {}, got {}", operation, what, to_string(list.dtype()));
  if (list.rank() != 1)
    fail("{}: expected a list of {}, got the shape {}", operation, what, to_string(list.shape()));
  require_readable(operation, what, list);
  return list.to_vector<int64_t>();
}

std::vector<int64_t> checked(std::string_view operation, std::string_view what, const Tensor& list,
                             int64_t count) {
  std::vector<int64_t> indices = integer_list(operation, what, list);
  const auto bad = std::ranges::find_if(indices, [&](int64_t index) { return index < 0 || index >= count; });
  if (bad != indices.end()) {
    fail<IndexError>("{}: expected {} from 0 up to {}, got {} at position {}", operation, what, count, *bad,
                     bad - indices.begin());
  }
  return indices;
}

// `size` zeros, with each of `values` added at its place.
Tensor scattered(const Tensor& values, const Tensor& places, int64_t size) {
  return scatter_add(zeros({size}, values.dtype(), values.device()), places, values, 0);
}

Matrix compress(std::string_view operation, const std::vector<int64_t>& lines,
                const std::vector<int64_t>& indices, const Tensor& values, const Shape& shape) {
  require_floating(operation, "the values", values);
  if (lines.size() != indices.size() || values.shape() != Shape{std::ssize(lines)}) {
    fail(
        "{}: expected a row, a column and a value for each entry, got {} and {} indices and values of the "
        "shape {}",
        operation, lines.size(), indices.size(), to_string(values.shape()));
  }
  const auto [pattern, entries] = kernels::pattern_at(lines, indices, shape[0], shape[1]);
  return {Format::csr, pattern, scattered(values, entries, pattern->size())};
}

Shape flipped(const Shape& shape) { return {shape[1], shape[0]}; }

Matrix from_offsets(std::string_view operation, const Tensor& offsets, const Tensor& indices,
                    const Tensor& values, const Shape& shape) {
  const std::vector<int64_t> starts = integer_list(operation, "offsets", offsets);
  const std::vector<int64_t> inner = checked(operation, "indices", indices, shape[1]);
  if (std::ssize(starts) != shape[0] + 1)
    fail("{}: expected {} offsets, got {}", operation, shape[0] + 1, starts.size());
  if (starts.front() != 0 || starts.back() != std::ssize(inner) || !std::ranges::is_sorted(starts))
    fail<IndexError>("{}: expected offsets that run from 0 to {} and never fall", operation, inner.size());
  std::vector<int64_t> lines(inner.size());
  for (int64_t line = 0; line < shape[0]; ++line)
    std::fill(lines.begin() + starts[line], lines.begin() + starts[line + 1], line);
  return compress(operation, lines, inner, values, shape);
}

Matrix from_blocks(std::string_view operation, const Tensor& indices, const Tensor& values,
                   const Shape& shape) {
  const std::vector<int64_t> listed = checked(operation, "indices", indices, shape[0]);
  require_floating(operation, "the values", values);
  require_spec(operation, "the values", values, values.spec().with({std::ssize(listed), shape[1]}));
  const auto [pattern, entries] =
      kernels::pattern_at(std::vector<int64_t>(listed.size()), listed, 1, shape[0]);
  return {Format::block_rows, pattern, spread_rows(values, entries, pattern->size())};
}

Format transpose_of(Format format) {
  constexpr Format kTransposes[] = {Format::dense, Format::csc, Format::csr, Format::block_columns,
                                    Format::block_rows};
  return kTransposes[static_cast<size_t>(format)];
}

PatternPtr pattern_of_true(const Tensor& mask) {
  require_readable("sparse.to", "the dense values", mask);
  return kernels::pattern_where(mask.compact_on(Device::cpu));
}

Matrix dense_to_csr(const Tensor& dense) {
  const PatternPtr pattern = pattern_of_true(not_equal(dense, 0));
  return {Format::csr, pattern,
          gather_unchecked(reshape(dense, {dense.size()}), kernels::entry_places(*pattern), 0)};
}

Matrix dense_to_block_rows(const Tensor& dense) {
  // A transform would lose sight of values that are taken straight from the storage.
  if (const auto* rows = dense.tracer() == nullptr ? kernels::RowSet::of(dense) : nullptr)
    return {Format::block_rows, kernels::one_line(rows->indices(), dense.shape(0)), rows->values()};
  const PatternPtr listed = pattern_of_true(expand_dims(any(not_equal(dense, 0), 1), 0));
  return {Format::block_rows, listed, take_rows(dense, kernels::entry_places(*listed))};
}

// Of a matrix with blocks or without, in the format of the same direction that has none.
Matrix unblocked(const Matrix& a) {
  if (!has_blocks(a.format())) return a;
  return {a.format() == Format::block_rows ? Format::csr : Format::csc,
          kernels::full_lines(*a.pattern(), a.values().shape(1)), reshape(a.values(), {a.values().size()})};
}

Matrix sparse_to_csr(const Matrix& a) {
  Matrix plain = unblocked(a);
  if (plain.format() == Format::csr) return plain;
  auto [pattern, values] = transposed({plain.pattern(), plain.values()});
  return {Format::csr, std::move(pattern), std::move(values)};
}

Matrix sparse_to_block_rows(const Matrix& a) {
  const auto [used, rows] = used_rows(unblocked(a));
  const Tensor values = Matrix(Format::csr, rows.pattern, rows.values).to_dense();
  return {Format::block_rows, kernels::one_line(used, a.shape(0)), values};
}

}  // namespace

std::string_view to_string(Format format) {
  constexpr std::string_view kNames[] = {"dense", "csr", "csc", "block_rows", "block_columns"};
  return kNames[static_cast<size_t>(format)];
}

Matrix::Matrix(Tensor dense) : format_(Format::dense), values_(std::move(dense)) {
  require_matrix_shape("sparse", values_.shape());
  require_floating("sparse", "a dense matrix", values_);
}

Matrix::Matrix(Format format, PatternPtr pattern, Tensor values)
    : format_(format), pattern_(std::move(pattern)), values_(std::move(values)) {}

Shape Matrix::shape() const {
  if (format_ == Format::dense) return values_.shape();
  const Shape stored = has_blocks(format_) ? Shape{pattern_->width(), values_.shape(1)}
                                           : Shape{pattern_->lines(), pattern_->width()};
  return is_by_columns(format_) ? flipped(stored) : stored;
}

Matrix Matrix::with_values(Tensor values) const {
  require_floating("sparse.with_values", "the values", values);
  require_spec("sparse.with_values", "the values", values, values.spec().with(values_.shape()));
  return {format_, pattern_, std::move(values)};
}

Tensor Matrix::offsets() const {
  if (!pattern_ || has_blocks(format_)) fail("sparse: the format {} has no offsets", to_string(format_));
  return asarray(pattern_->offsets().to_vector<int64_t>());
}

Tensor Matrix::indices() const {
  if (!pattern_) fail("sparse: the format dense has no indices");
  return asarray(pattern_->indices().to_vector<int64_t>());
}

Matrix Matrix::transposed() const {
  return {transpose_of(format_), pattern_, format_ == Format::dense ? matrix_transpose(values_) : values_};
}

Matrix Matrix::to(Format format) const {
  if (format == format_) return *this;
  if (format == Format::dense) return to_dense();
  if (is_by_columns(format)) return transposed().to(transpose_of(format)).transposed();
  if (format_ == Format::dense)
    return format == Format::csr ? dense_to_csr(values_) : dense_to_block_rows(values_);
  return format == Format::csr ? sparse_to_csr(*this) : sparse_to_block_rows(*this);
}

Tensor Matrix::to_dense() const {
  if (format_ == Format::dense) return values_;
  if (is_by_columns(format_)) return matrix_transpose(transposed().to_dense());
  const Tensor places = kernels::entry_places(*pattern_);
  if (format_ == Format::block_rows) return spread_rows(values_, places, shape(0));
  return reshape(scattered(values_, places, element_count(shape())), shape());
}

Matrix from_coordinates(const Tensor& rows, const Tensor& columns, const Tensor& values, const Shape& shape,
                        Format format) {
  constexpr std::string_view kName = "sparse.from_coordinates";
  require_matrix_shape(kName, shape);
  const std::vector<int64_t> row_list = checked(kName, "rows", rows, shape[0]);
  const std::vector<int64_t> column_list = checked(kName, "columns", columns, shape[1]);
  if (is_by_columns(format))
    return compress(kName, column_list, row_list, values, flipped(shape)).transposed().to(format);
  return compress(kName, row_list, column_list, values, shape).to(format);
}

Matrix csr(const Tensor& offsets, const Tensor& columns, const Tensor& values, const Shape& shape) {
  require_matrix_shape("sparse.csr", shape);
  return from_offsets("sparse.csr", offsets, columns, values, shape);
}

Matrix csc(const Tensor& offsets, const Tensor& rows, const Tensor& values, const Shape& shape) {
  require_matrix_shape("sparse.csc", shape);
  return from_offsets("sparse.csc", offsets, rows, values, flipped(shape)).transposed();
}

Matrix block_rows(const Tensor& indices, const Tensor& values, const Shape& shape) {
  require_matrix_shape("sparse.block_rows", shape);
  return from_blocks("sparse.block_rows", indices, values, shape);
}

Matrix block_columns(const Tensor& indices, const Tensor& values, const Shape& shape) {
  require_matrix_shape("sparse.block_columns", shape);
  return from_blocks("sparse.block_columns", indices, values, flipped(shape)).transposed();
}

}  // namespace plait::sparse
