#include "plait/ops/einsum.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/ops/contraction_order.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// An index is the place of its letter. After the letters come the axes of the ellipsis, from its last one.
constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr auto kLetterCount = static_cast<int64_t>(kLetters.size());
static_assert(kLetterCount + kMaxRank <= std::tuple_size_v<IndexExtents>);
constexpr std::string_view kEllipsis = "...";
// Ordering them takes cubic time.
constexpr size_t kMostOperands = 1000;

using Indices = Dims;

IndexSet set_of(const Indices& indices) {
  IndexSet set = 0;
  for (const int64_t index : indices) set |= IndexSet{1} << index;
  return set;
}

Indices among(const Indices& indices, IndexSet set) {
  Indices chosen;
  for (const int64_t index : indices) {
    if ((set >> index & 1) != 0) chosen.push_back(index);
  }
  return chosen;
}

int place_of(int64_t index, const Indices& indices) {
  return static_cast<int>(std::ranges::find(indices, index) - indices.begin());
}

Indices ellipsis_indices(int64_t count) {
  Indices indices;
  while (count-- > 0) indices.push_back(kLetterCount + count);
  return indices;
}

// The letters of one tensor, around its ellipsis.
struct OperandLabels {
  Indices before, after;
  bool has_ellipsis = false;

  explicit OperandLabels(std::string_view text) {
    while (!text.empty()) {
      const size_t letter = kLetters.find(text.front());
      const bool opens_ellipsis = text.starts_with(kEllipsis) && !has_ellipsis;
      if (letter == std::string_view::npos && !opens_ellipsis)
        fail("einsum: expected only letters and one '...' for each tensor, got '{}'", text);
      if (!opens_ellipsis) (has_ellipsis ? after : before).push_back(static_cast<int64_t>(letter));
      has_ellipsis = has_ellipsis || opens_ellipsis;
      text.remove_prefix(opens_ellipsis ? kEllipsis.size() : 1);
    }
  }

  int letters() const { return before.size() + after.size(); }
  Indices spelled_out(int64_t ellipsis_rank) const {
    return before + ellipsis_indices(ellipsis_rank) + after;
  }
};

// The index of each axis, checked against the operands' shapes.
class Equation {
 public:
  Equation(std::string text, const Tensors& operands) {
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::string_view rest = std::string_view(text).substr(0, arrow);
    if (const size_t count = std::ranges::count(rest, ',') + 1; count != operands.size())
      fail("einsum: expected {} operands for '{}', got {}", count, text, operands.size());
    extents.fill(1);
    for (const Tensor& operand : operands) {
      const std::string_view own = rest.substr(0, rest.find(','));
      add_input(own, operand.shape());
      rest.remove_prefix(std::min(own.size() + 1, rest.size()));
    }
    result = arrow == std::string::npos ? implied_result() : stated_result(text.substr(arrow + 2));
  }

  std::vector<Indices> inputs;
  Indices result;
  IndexExtents extents{};

 private:
  void add_input(std::string_view text, const Shape& shape) {
    const OperandLabels subscript(text);
    const int others = shape.size() - subscript.letters();
    if (others < 0 || (others > 0 && !subscript.has_ellipsis))
      fail("einsum: '{}' does not name the axes of the shape {}", text, to_string(shape));
    ellipsis_rank_ = std::max(ellipsis_rank_, others);
    const Indices& indices = inputs.emplace_back(subscript.spelled_out(others));
    for (int axis = 0; axis < shape.size(); ++axis) {
      const int64_t index = indices[axis];
      const int64_t extent = shape[axis];
      // Operands broadcast against each other, but a diagonal needs a square.
      const bool is_square = shape[place_of(index, indices)] == extent;
      if (!is_square || (extent != 1 && extents[index] != 1 && extents[index] != extent)) {
        fail("einsum: '{}' stands for axes of the extents {} and {}",
             index < kLetterCount ? kLetters.substr(index, 1) : kEllipsis,
             is_square ? extents[index] : shape[place_of(index, indices)], extent);
      }
      if (extent != 1) extents[index] = extent;
      ++uses_[index];
    }
  }

  Indices implied_result() const {
    Indices indices = ellipsis_indices(ellipsis_rank_);
    for (int64_t letter = 0; letter < kLetterCount; ++letter) {
      if (uses_[letter] == 1) indices.push_back(letter);
    }
    return indices;
  }

  Indices stated_result(std::string_view text) const {
    const OperandLabels subscript(text);
    if (ellipsis_rank_ > 0 && !subscript.has_ellipsis)
      fail("einsum: the result '{}' needs '...', which stands for axes of the operands", text);
    const Indices indices = subscript.spelled_out(ellipsis_rank_);
    for (const int64_t letter : subscript.before + subscript.after) {
      if (uses_[letter] == 0) fail("einsum: the result has '{}', but no operand does", kLetters[letter]);
      if (std::ranges::count(indices, letter) > 1) fail("einsum: the result repeats '{}'", kLetters[letter]);
    }
    return indices;
  }

  int ellipsis_rank_ = 0;
  IndexExtents uses_{};
};

// A tensor with a distinct index for each axis. It has no axes of extent 1, so nothing is left to broadcast.
class Factor {
 public:
  static Factor of(Tensor x, Indices indices) {
    for (int axis = indices.size() - 1; axis >= 0; --axis) {
      const int twin = place_of(indices[axis], indices);
      if (x.shape(axis) != 1 && twin == axis) continue;
      x = x.shape(axis) == 1 ? squeeze(x, axis) : diagonal(x, twin, axis);
      indices = indices.without(axis);
    }
    return {std::move(x), indices};
  }

  IndexSet set() const { return set_of(indices_); }

  Factor summed_to(IndexSet kept) const {
    Axes axes;
    for (const int64_t index : among(indices_, ~kept)) axes.push_back(place_of(index, indices_));
    return axes.empty() ? *this : Factor(sum(values_, axes), among(indices_, kept));
  }

  // With an axis for each of `wanted`, of extent 1 where this has none.
  Tensor arranged(const Indices& wanted) const {
    Axes order;
    for (const int64_t index : among(wanted, set())) order.push_back(place_of(index, indices_));
    return reshape(transpose(values_, order), shape_of(wanted));
  }

  // Every index that only one of them has is among `kept`.
  Factor times(const Factor& other, IndexSet kept) const {
    const Indices stack = among(indices_, other.set() & kept);
    const Indices inner = among(indices_, ~kept);
    const Indices rows = among(indices_, ~other.set());
    const Indices columns = among(other.indices_, ~set());
    // Matrices of one element, or products of no depth, would waste matmul's tiles.
    if (inner.empty() || (rows.empty() && columns.empty())) {
      const Indices all = indices_ + columns;
      return Factor(arranged(all) * other.arranged(all), all).summed_to(kept);
    }
    const Tensor product = matmul(matrices(stack, rows, inner), other.matrices(stack, inner, columns));
    return {reshape(product, shape_of(stack + rows) + other.shape_of(columns)), stack + rows + columns};
  }

 private:
  Factor(Tensor values, const Indices& indices) : values_(std::move(values)), indices_(indices) {}

  // It takes the place of the first axis.
  static Tensor diagonal(const Tensor& x, int first, int second) {
    const int64_t extent = x.shape(first);
    const Tensor flat = reshape(moveaxis(x, second, first + 1),
                                x.shape().without(second).with(first, element_count({extent, extent})));
    return slice(flat, first, 0, flat.shape(first), extent + 1);
  }

  Shape shape_of(const Indices& wanted) const {
    Shape shape;
    for (const int64_t index : wanted)
      shape.push_back(indices_.contains(index) ? values_.shape(place_of(index, indices_)) : 1);
    return shape;
  }

  Tensor matrices(const Indices& stack, const Indices& rows, const Indices& columns) const {
    // matmul reads a transposed matrix in place, so axes are joined in the order in which they lie.
    if (rows.contains(indices_.back())) return matrix_transpose(matrices(stack, columns, rows));
    return reshape(arranged(stack + rows + columns),
                   shape_of(stack) + Shape{element_count(shape_of(rows)), element_count(shape_of(columns))});
  }

  Tensor values_;
  Indices indices_;
};

}  // namespace

Tensor einsum(std::string_view subscripts, const Tensors& operands) {
  if (operands.size() > kMostOperands)
    fail("einsum: expected at most {} operands, got {}", kMostOperands, operands.size());
  const Equation equation(std::string(subscripts), operands);
  DType dtype = operands[0].dtype();
  for (const Tensor& operand : operands) {
    require_device("einsum", operand, operands[0].device());
    dtype = promote(dtype, operand.dtype());
  }
  std::vector<Factor> factors;
  std::vector<IndexSet> sets;
  for (size_t i = 0; i < operands.size(); ++i)
    sets.push_back(factors.emplace_back(Factor::of(astype(operands[i], dtype), equation.inputs[i])).set());
  // Gives up a factor's indices, and says which the others and the result need.
  const auto withdraw = [&](size_t place) {
    sets[place] = 0;
    return std::accumulate(sets.begin(), sets.end(), set_of(equation.result), std::bit_or());
  };
  for (size_t i = 0; i < factors.size(); ++i) {
    factors[i] = factors[i].summed_to(withdraw(i));
    sets[i] = factors[i].set();
  }
  for (const auto& [first, second] : contraction_order(sets, set_of(equation.result), equation.extents)) {
    sets[second] = 0;
    const Factor used = std::move(factors[second]);
    factors[first] = factors[first].times(used, withdraw(first));
    sets[first] = factors[first].set();
  }
  return astype(factors[0].arranged(equation.result), dtype);
}

}  // namespace plait
