// The operations that NumPy has too, under its names and keywords.

#include <cmath>

#include "plait/core/format.h"
#include "plait/core/memory.h"
#include "plait/core/threads.h"
#include "plait/ops/einsum.h"
#include "plait/ops/indexing.h"
#include "plait/ops/log_space.h"
#include "plait/ops/matmul.h"
#include "plait/ops/norms.h"
#include "plait/ops/sorting.h"
#include "plait/ops/subscript.h"
#include "plait/ops/tiling.h"
#include "plait/ops/triangles.h"
#include "plait/ops/unique.h"
#include "plait/ops/views.h"
#include "python/native/arrays.h"
#include "python/native/define.h"

namespace plait::python {
namespace {

using std::optional;

template <class Function>
struct Row {
  const char* name;
  Function* function;
  const char* doc;
};

Tensor ravel(const Tensor& x) { return reshape(x, {x.size()}); }

// Where NumPy copies, a result that is `x` itself would change with an optimizer's next step.
Tensor apart_from(const Tensor& x, const Tensor& result) {
  return result.identity() == x.identity() ? copy(x) : result;
}

Tensor as_array(const Argument& values, const optional<DType>& dtype, const optional<Device>& device,
                bool wants_copy) {
  const Tensor tensor = as_tensor(values, dtype);
  const WithoutGil released;
  if (device && device != tensor.device()) return to_device(tensor, *device);
  return wants_copy ? copy(tensor) : tensor;
}

Tensor any_range(const Argument& first, const Argument& second, const Argument& stride,
                 const optional<DType>& dtype) {
  const nb::int_ zero(0);
  const Argument start = second.value.is_none() ? first.part(zero) : first;
  const Argument stop = second.value.is_none() ? first : second;
  const auto is_whole = [](const Argument& each) {
    return PyLong_Check(each.value.ptr()) || from_python<Scalar>(each).kind() != DType::float64;
  };
  if (is_whole(start) && is_whole(stop) && is_whole(stride)) {
    return astype(
        arange(from_python<int64_t>(start), from_python<int64_t>(stop), from_python<int64_t>(stride)),
        dtype.value_or(DType::int64));
  }
  const auto [low, high, step] =
      std::tuple(from_python<double>(start), from_python<double>(stop), from_python<double>(stride));
  const double count = std::max(std::ceil((high - low) / step), 0.0);
  if (step == 0 || !(count < 0x1p62))
    fail("arange: cannot count from {} to {} in steps of {}", low, high, step);
  return astype(arange(static_cast<int64_t>(count)) * step + low, dtype.value_or(DType::float32));
}

void define_creation(const Scope& ops) {
  ops.def("asarray(values: plait._types.TensorLike, dtype=None, device=None, copy=False)",
          "A tensor from numbers, nested lists or an array, whose memory it shares unless `copy` or another "
          "`device` is given.",
          as_array);
  ops.def("zeros(shape, dtype='float32', device='cpu')", "A tensor of zeros.",
          [](const Shape& shape, DType dtype, Device device) { return full(shape, 0, dtype, device); });
  ops.def("ones(shape, dtype='float32', device='cpu')", "A tensor of ones.",
          [](const Shape& shape, DType dtype, Device device) { return full(shape, 1, dtype, device); });
  ops.def("full(shape, fill_value, dtype=None, device='cpu')",
          "One value everywhere: by default bool, int64 or float32.",
          [](const Shape& shape, const Scalar& value, const optional<DType>& dtype, Device device) {
            return full(shape, value, dtype.value_or(std::min(value.kind(), DType::float32)), device);
          });
  ops.def("zeros_like(x, dtype=None)", "Zeros in the shape of `x`.",
          [](const Tensor& x, const optional<DType>& dtype) {
            return zeros(x.shape(), dtype.value_or(x.dtype()), x.device());
          });
  ops.def("ones_like(x, dtype=None)", "Ones in the shape of `x`.",
          [](const Tensor& x, const optional<DType>& dtype) {
            return ones(x.shape(), dtype.value_or(x.dtype()), x.device());
          });
  ops.def("full_like(x, fill_value, dtype=None)", "One value in the shape of `x`.",
          [](const Tensor& x, const Scalar& value, const optional<DType>& dtype) {
            return full(x.shape(), value, dtype.value_or(x.dtype()), x.device());
          });
  ops.def("to_device(x, device)", "`x` on 'cpu' or 'cuda'. It is copied only if it is elsewhere.", to_device);
  ops.def("synchronize(device='cuda')", "Wait for the work that has been started on a device.", synchronize);
  ops.def("allow_tf32(allowed=True)",
          "Let float32 products on CUDA round their factors to 10 bits, which is faster.", allow_tf32);
  ops.def("arange(start: float, stop: float | None=None, step: float=1, dtype=None)",
          "Values from `start`, or 0, up to `stop`: by default int64 or float32.", any_range);
  ops.def("linspace(start, stop, num=50, dtype='float32')", "Evenly spaced values, both ends included.",
          linspace);
  ops.def("eye(size, dtype='float32')", "The identity matrix.", eye);
}

void define_elementwise(const Scope& ops, const Scope& tensor) {
  constexpr Row<Tensor(const Tensor&)> kUnary[] = {
      {"negative", negative, "-x."},
      {"abs", abs, "The magnitude."},
      {"sign", sign, "-1, 0 or 1."},
      {"square", square, "x times x."},
      {"floor", floor, "Rounds down."},
      {"ceil", ceil, "Rounds up."},
      {"round", round, "Rounds to a whole number, and halves to the even one."},
      {"exp", exp, "The exponential."},
      {"expm1", expm1, "exp(x) - 1, exact near 0."},
      {"log", log, "The natural logarithm."},
      {"log1p", log1p, "log(1 + x), exact near 0."},
      {"sqrt", sqrt, "The square root."},
      {"sin", sin, "The sine."},
      {"cos", cos, "The cosine."},
      {"relu", relu, "maximum(x, 0)."},
      {"tanh", tanh, "The hyperbolic tangent."},
      {"sigmoid", sigmoid, "1 / (1 + exp(-x))."},
      {"log_sigmoid", log_sigmoid, "log(sigmoid(x)), without overflow."},
      {"softplus", softplus, "log(1 + exp(x))."},
      {"gelu", gelu, "x times the normal distribution function of x."},
      {"silu", silu, "x times sigmoid(x)."},
      {"isnan", isnan, "True for NaN."},
      {"isinf", isinf, "True for either infinity."},
      {"isfinite", isfinite, "False for NaN and the infinities."},
      {"invert", invert, "~x, for bools and integers."},
      {"logical_not", logical_not, "True for 0."}};
  for (const auto& row : kUnary) {
    ops.def(formatted("{}(x)", row.name), row.doc,
            [function = row.function](const Tensor& x) { return apart_from(x, function(x)); });
  }
  ops.def("leaky_relu(x, slope=0.01)", "x above 0, and else slope * x.", leaky_relu);
  ops.def("elu(x, alpha=1.0)", "x above 0, and else alpha * expm1(x).", elu);

  constexpr Row<Tensor(const Operand&, const Operand&)> kBinary[] = {
      {"add", add, "a + b."},
      {"subtract", subtract, "a - b."},
      {"multiply", multiply, "a * b."},
      {"divide", divide, "a / b."},
      {"floor_divide", floor_divide, "a // b. Integers divided by 0 give 0."},
      {"remainder", remainder, "a % b, with the sign of b."},
      {"power", power, "a ** b."},
      {"maximum", maximum, "The larger. NaN wins, and equal operands share the gradient."},
      {"minimum", minimum, "The smaller. NaN wins, and equal operands share the gradient."},
      {"xlogy", xlogy, "a * log(b), and 0 wherever a is."},
      {"logaddexp", logaddexp, "log(exp(a) + exp(b)), without overflow."},
      {"equal", equal, "a == b."},
      {"not_equal", not_equal, "a != b."},
      {"less", less, "a < b."},
      {"less_equal", less_equal, "a <= b."},
      {"greater", greater, "a > b."},
      {"greater_equal", greater_equal, "a >= b."},
      {"bitwise_and", bitwise_and, "a & b, for bools and integers."},
      {"bitwise_or", bitwise_or, "The bits that either has, for bools and integers."},
      {"bitwise_xor", bitwise_xor, "a ^ b, for bools and integers."}};
  for (const auto& [name, function, doc] : kBinary) ops.def(formatted("{}(a, b)", name), doc, function);
  ops.def("logical_and(a, b)", "True where neither is 0.", logical_and);
  ops.def("logical_or(a, b)", "True where either is not 0.", logical_or);
  ops.def("where(condition, x, y)", "x where the condition holds, and else y.", where);
  ops.def("matmul(a, b)", "a @ b, for matrices, stacks of them and vectors.", matmul);
  ops.def("_einsum(subscripts, operands)", "", [](const std::string& subscripts, const Tensors& operands) {
    return einsum(subscripts, operands);
  });
  ops.def_with_method(tensor, "astype(x, dtype)", "A copy in another type.",
                      [](const Tensor& x, DType dtype) { return apart_from(x, astype(x, dtype)); });
  ops.def_with_method(tensor, "clip(x, min=None, max=None)", "Limits the values from below, above or both.",
                      [](const Tensor& x, const optional<Operand>& low, const optional<Operand>& high) {
                        if (low && high) return clip(x, *low, *high);
                        return low ? maximum(x, *low) : high ? minimum(x, *high) : copy(x);
                      });
}

void define_reductions(const Scope& ops, const Scope& tensor) {
  using Reduction = Row<Tensor(const Tensor&, const ReducedAxes&, bool)>;
  const auto signature = [](const char* name) { return formatted("{}(x, axis=None, keepdims=False)", name); };
  constexpr Reduction kWithMethods[] = {
      {"sum", sum, "The sum. Bools and integers add up as int64."},
      {"mean", mean, "The mean."},
      {"any", any, "Whether some element is not 0."},
      {"all", all, "Whether no element is 0."},
      {"max", max, "The largest. NaN wins, and ties share the gradient."},
      {"min", min, "The smallest. NaN wins, and ties share the gradient."},
      {"argmax", argmax, "The position of the first largest, in C order over the axes. NaN wins."},
      {"argmin", argmin, "The position of the first smallest, in C order over the axes. NaN wins."}};
  for (const auto& [name, function, doc] : kWithMethods)
    ops.def_with_method(tensor, signature(name), doc, function);
  constexpr Reduction kOthers[] = {{"logsumexp", logsumexp, "log(sum(exp(x))), without overflow."},
                                   {"nanargmax", nanargmax, "`argmax` that skips NaN."},
                                   {"nanargmin", nanargmin, "`argmin` that skips NaN."},
                                   {"iamax", iamax, "The `argmax` of the magnitudes."}};
  for (const auto& [name, function, doc] : kOthers) ops.def(signature(name), doc, function);
  ops.def_with_method(tensor, "var(x, axis=None, keepdims=False, ddof=0)",
                      "The variance, with `ddof` taken off the divisor.", var);
  ops.def_with_method(tensor, "std(x, axis=None, keepdims=False, ddof=0)",
                      "The square root of `var`. Where it is 0, so is its gradient.", standard_deviation);
  ops.def("norm(x, axis=None, keepdims=False, ord=2.0)",
          "The vector norm over the axes, of an order from 1 to inf. Where it is 0, so is its gradient.",
          norm);
  ops.def("normalize(x, axis=-1, ord=2.0, epsilon=1e-12)", "`x` over the larger of its norm and `epsilon`.",
          normalize);
  ops.def_with_method(tensor, "cumsum(x, axis=None, reverse=False)",
                      "Running sums, from the end if `reverse`.",
                      [](const Tensor& x, const optional<int>& axis, bool reverse) {
                        return cumsum(axis ? x : ravel(x), axis.value_or(0), reverse);
                      });
  ops.def("sum_to(x, shape)", "Adds up the axes along which `shape` would broadcast to that of `x`.", sum_to);
}

Tensor expand_axes(Tensor x, const Axes& axes) {
  for (const int64_t axis : ReducedAxes(axes).resolve("expand_dims", x.rank() + axes.size())) {
    x = expand_dims(x, static_cast<int>(axis));
  }
  return x;
}

Tensor squeeze_axes(Tensor x, const optional<Axes>& axes) {
  const Axes chosen = axes ? resolve_axes("squeeze", *axes, x.rank()) : all_axes(x.rank());
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (chosen.contains(axis) && (axes || x.shape(axis) == 1)) x = squeeze(x, axis);
  }
  return x;
}

Tensor swap_axes(const Tensor& x, int first, int second) {
  Axes order = all_axes(x.rank());
  std::swap(order[resolve_axis("swapaxes", first, x.rank())],
            order[resolve_axis("swapaxes", second, x.rank())]);
  return transpose(x, order);
}

Tensor flip_axes(Tensor x, const ReducedAxes& axes) {
  for (const int64_t axis : axes.resolve("flip", x.rank())) x = flip(x, static_cast<int>(axis));
  return x;
}

Tensors split_at(const Tensor& x, const Tensor& places, int axis) {
  if (places.rank() > 1 || (places.size() > 0 && !is_integer(places.dtype()))) {
    fail<TypeError>("split: expected a number of parts or a list of indices, got {}",
                    to_string(places.spec()));
  }
  if (places.rank() == 0) return split(x, places.item<int64_t>(), axis);
  const int64_t extent = x.shape()[resolve_axis("split", axis, x.rank())];
  std::vector<int64_t> sizes = places.to_vector<int64_t>();
  sizes.push_back(extent);
  int64_t start = 0;
  for (int64_t& size : sizes) {
    const int64_t stop = std::clamp<int64_t>(size < 0 ? size + extent : size, 0, extent);
    if (stop < start) fail("split: expected rising indices, got {} after {}", stop, start);
    size = stop - std::exchange(start, stop);
  }
  return split(x, sizes, axis);
}

void define_views(const Scope& ops, const Scope& tensor) {
  ops.def("reshape(x, shape)", "The same elements in another shape, of which one extent may be -1.", reshape);
  ops.def_with_method(tensor, "ravel(x)", "All elements along one axis.", ravel);
  tensor.def("flatten(self)", "A copy of all elements along one axis.",
             [](const Tensor& x) { return ravel(copy(x)); });
  ops.def("expand_dims(x, axis)", "Adds axes of extent 1.", expand_axes);
  ops.def_with_method(tensor, "squeeze(x, axis=None)", "Removes axes of extent 1.", squeeze_axes);
  ops.def("transpose(x, axes=None)", "Puts the axes in the given order, or reverses them.",
          [](const Tensor& x, const optional<Axes>& order) {
            return order ? transpose(x, *order) : transpose(x);
          });
  ops.def("matrix_transpose(x)", "Swaps the last two axes.", matrix_transpose);
  ops.def_with_method(tensor, "swapaxes(x, axis1, axis2)", "Swaps two axes.", swap_axes);
  ops.def("moveaxis(x, source, destination)", "Moves one axis.", moveaxis);
  ops.def("broadcast_to(x, shape)", "Repeats `x` over a shape, with no copy.", broadcast_to);
  ops.def("flip(x, axis=None)", "Reverses the elements along axes.", flip_axes);
  ops.def_with_method(tensor, "copy(x)", "A copy in C order.", [](const Tensor& x) { return copy(x); });
  ops.def("split(x, indices_or_sections: plait._types.ShapeLike, axis=0)",
          "Cuts into equal parts, or before each of some rising indices.", split_at);
  ops.def("unstack(x, axis=0)", "Each position along an axis, without that axis.", unstack);
  ops.def("concatenate(tensors, axis=0)", "Joins tensors along an axis.", concatenate);
  ops.def("stack(tensors, axis=0)", "Joins tensors along a new axis.", stack);
}

Tensor repeat_along(const Tensor& x, const Tensor& counts, const optional<int>& axis) {
  if (counts.rank() > 1 || (counts.size() > 0 && !is_integer(counts.dtype())))
    fail<TypeError>("repeat: expected a count or a list of counts, got {}", to_string(counts.spec()));
  const Tensor values = axis ? x : ravel(x);
  return counts.size() == 1 ? repeat(values, counts.item<int64_t>(), axis.value_or(0))
                            : repeat(values, counts.to_vector<int64_t>(), axis.value_or(0));
}

PadMode pad_mode(const std::string& name) {
  constexpr std::array<std::string_view, 5> kNames{"constant", "edge", "reflect", "symmetric", "wrap"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    fail("pad: expected the mode 'constant', 'edge', 'reflect', 'symmetric' or 'wrap', got '{}'", name);
  return static_cast<PadMode>(found - kNames.begin());
}

Tensor pad_by(const Tensor& x, const Tensor& widths, const std::string& mode, const Scalar& value) {
  if (!is_integer(widths.dtype()))
    fail<TypeError>("pad: expected integers for pad_width, got {}", to_string(widths.dtype()));
  const Shape pairs{x.rank(), 2};
  if (broadcast_shapes("pad", widths.shape(), pairs) != pairs)
    fail("pad: expected pad_width to broadcast to {}, got {}", to_string(pairs), to_string(widths.shape()));
  // As a plain view, which no transform follows.
  const std::vector<int64_t> flat =
      widths.view(pairs, broadcast_strides(widths.shape(), widths.strides(), pairs)).to_vector<int64_t>();
  std::vector<Margins> margins;
  for (size_t i = 0; i < flat.size(); i += 2) margins.push_back({flat[i], flat[i + 1]});
  return pad(x, margins, pad_mode(mode), value);
}

void define_tiling(const Scope& ops, const Scope& tensor) {
  ops.def("tile(x, reps)", "Whole copies side by side, so many along each axis.", tile);
  ops.def_with_method(tensor, "repeat(x, repeats, axis=None)",
                      "Each position along an axis so many times in a row: one count for all, or a list.",
                      repeat_along);
  ops.def(
      "pad(x, pad_width, mode='constant', constant_values=0)",
      "Adds margins: one width, (before, after), or such a pair for each axis. The other modes are 'edge', "
      "'reflect', 'symmetric' and 'wrap'.",
      pad_by);
  ops.def("triu(x, k=0)",
          "Zeroes each matrix below its diagonal `k`, which counts upwards from the main one.", triu);
  ops.def("tril(x, k=0)",
          "Zeroes each matrix above its diagonal `k`, which counts upwards from the main one.", tril);
}

void define_indexing(const Scope& ops, const Scope& tensor) {
  ops.def_with_method(tensor, "take(x, indices, axis=None)", "Replaces an axis by the shape of `indices`.",
                      [](const Tensor& x, const Tensor& indices, const optional<int>& axis) {
                        return take(axis ? x : ravel(x), indices, axis.value_or(0));
                      });
  ops.def("index_add(x, indices, updates, axis=0)",
          "`x`, with `updates` added where `take` would read them. Repeated indices add up.", index_add);
  ops.def("take_along_axis(x, indices, axis=-1)", "Picks a position along an axis for each element.",
          take_along_axis);
  ops.def("scatter_add(x, indices, updates, axis=-1)",
          "`x`, with `updates` added where `take_along_axis` would read them.", scatter_add);
  ops.def("one_hot(indices, classes, dtype='float32')", "Adds a last axis, with a 1 at each index.", one_hot);
  ops.def("flatnonzero(x)", "The positions of the elements that are not 0. Not under `compile` or `vmap`.",
          flatnonzero);
  ops.def("_unique(x)", "", [](const Tensor& x) {
    const Unique found = unique(x);
    return std::tuple(found.values, found.indices, found.inverse, found.counts);
  });
  ops.def("sort(x, axis=-1, descending=False)", "Sorts stably, with NaN as the largest value.", sort);
  ops.def_with_method(tensor, "argsort(x, axis=-1, descending=False)", "The positions that `sort` reads.",
                      argsort);
  ops.def("top_k(x, k, axis=-1, largest=True)", "The `k` most extreme values, in order, and their positions.",
          [](const Tensor& x, int64_t k, int axis, bool largest) {
            const TopK found = top_k(x, k, axis, largest);
            return std::tuple(found.values, found.indices);
          });
}

void define_resources(const Scope& ops) {
  ops.def("thread_count()", "The threads that share a computation.", thread_count);
  ops.def("set_thread_count(count)", "Sets that number. 0 restores the default, which is the usable cores.",
          set_thread_count);
  ops.def("live_bytes()", "The memory that tensors hold now.", [] { return memory_use().live_bytes; });
}

}  // namespace

void define_array_operations(const Scope& ops, const Scope& tensor) {
  define_creation(ops);
  define_elementwise(ops, tensor);
  define_reductions(ops, tensor);
  define_views(ops, tensor);
  define_tiling(ops, tensor);
  define_indexing(ops, tensor);
  define_resources(ops);
}

}  // namespace plait::python
