// Every operation has a row here, as tests/tools/conformance_test.py checks.

#include <cmath>

#include "ops/conformance.h"
#include "plait/ops/attention.h"
#include "plait/ops/categorical.h"
#include "plait/ops/collectives.h"
#include "plait/ops/crf.h"
#include "plait/ops/einsum.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/elementwise_losses.h"
#include "plait/ops/indexing.h"
#include "plait/ops/linear.h"
#include "plait/ops/log_space.h"
#include "plait/ops/losses.h"
#include "plait/ops/lstm.h"
#include "plait/ops/matmul.h"
#include "plait/ops/normalization.h"
#include "plait/ops/norms.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/sampling.h"
#include "plait/ops/segments.h"
#include "plait/ops/sequences.h"
#include "plait/ops/softmax.h"
#include "plait/ops/sorting.h"
#include "plait/ops/sparse.h"
#include "plait/ops/subscript.h"
#include "plait/ops/tiling.h"
#include "plait/ops/triangles.h"
#include "plait/ops/views.h"
#include "plait/transforms/custom_gradient.h"
#include "plait/transforms/scan.h"
#include "support/tensors.h"

namespace plait::testing {
namespace {

Tensor tensor(const std::vector<double>& values, const Shape& shape) { return asarray(values, shape); }

// The expected values come from the standard library's function.
Row unary(const char* name, Tensor (*function)(const Tensor&), double (*oracle)(double), double low = -3) {
  const Tensor x = sample(1, {3, 7}, low, 3);
  std::vector<double> expected = x.to_vector<double>();
  for (double& value : expected) value = oracle(value);
  return {name, {x}, [function](const Tensors& a) { return function(a[0]); }, expected};
}

// The second operand is a column, which is broadcast.
Row binary(const char* name, Tensor (*function)(const Operand&, const Operand&),
           double (*oracle)(double, double)) {
  const Tensors x{sample(1, {2, 9}, 0.5, 2), sample(2, {2, 1}, 0.5, 2)};
  std::vector<double> expected = x[0].to_vector<double>();
  for (size_t i = 0; i < expected.size(); ++i) expected[i] = oracle(expected[i], x[1].data<double>()[i / 9]);
  return {name, x, [function](const Tensors& a) { return function(a[0], a[1]); }, expected};
}

Tensor beside(const Tensor& x, const Tensor& other) {
  return to_device(astype(other, x.dtype()), x.device());
}

// As (2, 3): the first value at (1, 2), the second at (0, 0) and the third at (1, 0).
sparse::Matrix three_entries(const Tensor& values) {
  return sparse::from_coordinates(asarray({1, 0, 1}), asarray({2, 0, 0}), values, {2, 3});
}

// For the true classes 0 and 2, of which the second is a candidate too. Class 1 is drawn twice.
Tensor sampled(decltype(&sampling::nce) loss, const Tensors& a) {
  return loss(a[0], a[1], asarray({0, 2}),
              {asarray({1, 2, 1}), asarray({1.0F, 1.0F}), asarray({1.0F, 1.0F, 1.0F})}, a[2]);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

double normal_share_below(double x) { return (1 + std::erf(x / std::sqrt(2))) / 2; }

Row dense(const char* name, Activation activation, double (*oracle)(double)) {
  return {
      name,
      {tensor({1, 5, 3, 4, 2, 6}, {2, 3}), tensor({1, 0, 2, -1, 0, 3}, {3, 2}) / 8, tensor({-1.25, -1}, {2})},
      [activation](const Tensors& a) { return linear(a[0], a[1], a[2], activation); },
      {oracle(0.125), oracle(-0.5), oracle(-0.25), oracle(1)}};
}

// Each token's output is its input, and `decay` times the output before.
Tensor decaying_sums(const Ragged& x, const Tensor& decay) {
  const auto step = [&](const Tensor& rows, const Tensors& state) {
    return Tensors{rows + decay * state[0]};
  };
  return scan(x, {.state_widths = {1}}, [](const Tensor& rows) { return rows; }, step).values();
}

// One unit over two tokens, with the gates in the order i, g, f, o.
std::vector<double> lstm_by_hand(std::array<double, 2> x, double state) {
  std::vector<double> outputs;
  double h = state;
  double c = state;
  for (const double token : x) {
    c = logistic(0.3 * token + 0.7 * h + 1) * c +
        logistic(0.1 * token + 0.5 * h) * std::tanh(0.2 * token - 0.6 * h);
    h = logistic(-0.4 * token + 0.8 * h - 1) * std::tanh(c);
    outputs.push_back(h);
  }
  return outputs;
}

// Its rule gives the true gradient, which the function itself hides.
Tensor cube_with_own_gradient(const Tensor& x) {
  return custom_gradient([](const Tensors& a) { return Tensors{a[0] * a[0] * a[0]}; },
                         [](const Tensors& a, const Tensors& y, const Tensors& g) {
                           return Tensors{g[0] * 3 * y[0] / a[0]};
                         })({x})[0];
}

}  // namespace

std::vector<Row> conformance_table() {
  const Tensor m = tensor({1, 5, 3, 4, 2, 6}, {2, 3});
  const double ln2 = std::log(2);
  const Tensor logits = tensor({0, ln2, 0, 1, 1, 1}, {2, 3});
  const std::vector<double> forwards = lstm_by_hand({1, -2}, 0.1);
  const std::vector<double> backwards = lstm_by_hand({-2, 1}, 0);
  const Tensor column = reshape(m, {6, 1});
  // In the first head, the first two tokens weigh each other 1:2 and 1:4. In the second they do so equally.
  const Tensors attended{tensor({1, 0, 2, 0, 3, 3}, {3, 2}), tensor({0, 1, ln2, 2, 1, 1}, {3, 2}),
                         tensor({1, 2, 4, 4, 5, 6}, {3, 2})};
  using A = const Tensors&;
  return {
      unary("negative", negative, [](double x) { return -x; }),
      unary("relu", relu, [](double x) { return std::max(x, 0.0); }),
      unary("exp", exp, std::exp),
      unary("log", log, std::log, 0.1),
      unary("sqrt", sqrt, std::sqrt, 0.1),
      unary("tanh", tanh, std::tanh),
      unary("sigmoid", sigmoid, logistic),
      unary("abs", abs, std::abs),
      unary("sign", sign, [](double x) { return std::copysign(1, x); }),
      unary("square", square, [](double x) { return x * x; }),
      unary("floor", floor, std::floor),
      unary("ceil", ceil, std::ceil),
      unary("round", round, std::nearbyint),
      unary("expm1", expm1, std::expm1),
      unary("log1p", log1p, std::log1p, -0.5),
      unary("sin", sin, std::sin),
      unary("cos", cos, std::cos),
      unary("softplus", softplus, [](double x) { return std::log1p(std::exp(x)); }),
      unary("log_sigmoid", log_sigmoid, [](double x) { return std::log(logistic(x)); }),
      unary("gelu", gelu, [](double x) { return x * (1 + std::erf(x / std::sqrt(2))) / 2; }),
      unary(
          "activate", [](const Tensor& x) { return activate(Activation::sigmoid, x); }, logistic),
      unary("silu", silu, [](double x) { return x * logistic(x); }),
      unary(
          "leaky_relu", [](const Tensor& x) { return leaky_relu(x, 0.1); },
          [](double x) { return x > 0 ? x : x / 10; }),
      unary(
          "elu", [](const Tensor& x) { return elu(x, 2); },
          [](double x) { return x > 0 ? x : 2 * std::expm1(x); }),
      unary(
          "clip", [](const Tensor& x) { return clip(x, -1, 2); },
          [](double x) { return std::clamp(x, -1.0, 2.0); }),
      unary(
          "custom_gradient", cube_with_own_gradient, [](double x) { return x * x * x; }, 0.5),
      binary("floor_divide", floor_divide, [](double a, double b) { return std::floor(a / b); }),
      binary("remainder", remainder, std::fmod),
      binary("power", power, std::pow),
      binary("maximum", maximum, std::fmax),
      binary("minimum", minimum, std::fmin),
      binary("xlogy", xlogy, [](double a, double b) { return a * std::log(b); }),
      binary("logaddexp", logaddexp, [](double a, double b) { return std::log(std::exp(a) + std::exp(b)); }),
      {"logaddexp_of_equals",
       {logits, logits},
       [](A a) { return logaddexp(a[0], a[1]); },
       {ln2, 2 * ln2, ln2, 1 + ln2, 1 + ln2, 1 + ln2}},
      binary("less_equal", less_equal, [](double a, double b) -> double { return a <= b; }),
      binary("greater_equal", greater_equal, [](double a, double b) -> double { return a >= b; }),
      {"isnan", {m}, [](A a) { return isnan(log(a[0] - 3.5)); }, {1, 0, 1, 0, 1, 0}},
      {"isinf", {m}, [](A a) { return isinf(1 / floor(a[0] / 3.5)); }, {1, 0, 1, 0, 1, 0}},
      {"isfinite", {m}, [](A a) { return isfinite(log(a[0] - 3.5)); }, {0, 1, 0, 1, 0, 1}},
      {"logic",
       {m},
       [](A a) {
         return logical_or(logical_and(greater(a[0], 4.5), less(a[0], 5.5)), logical_not(greater(a[0], 1.5)));
       },
       {1, 1, 0, 0, 0, 0}},
      {"bits",
       {m},
       [](A a) {
         return bitwise_xor(invert(astype(a[0] + 0.5, DType::int32)),
                            to_device(bitwise_or(bitwise_and(7, 12), 1), a[0].device()));
       },
       {-5, -1, -7, -2, -8, -4}},
      {"full_like", {m}, [](A a) { return full_like(a[0], 2) * a[0]; }, {2, 10, 6, 8, 4, 12}},
      {"ones_and_zeros",
       {m},
       [](A a) { return a[0] * ones_like(a[0]) + zeros_like(a[0]) + beside(a[0], ones({3})); },
       {2, 6, 4, 5, 3, 7}},
      {"arange", {m}, [](A a) { return a[0] * beside(a[0], arange(5, 0, -2)); }, {5, 15, 3, 20, 6, 6}},
      {"linspace", {m}, [](A a) { return a[0] + beside(a[0], linspace(0, 1, 3)); }, {1, 5.5, 4, 4, 2.5, 7}},
      {"eye", {m}, [](A a) { return matmul(beside(a[0], eye(2)), a[0]); }, {1, 5, 3, 4, 2, 6}},
      binary("add", add, [](double a, double b) { return a + b; }),
      binary("subtract", subtract, [](double a, double b) { return a - b; }),
      binary("multiply", multiply, [](double a, double b) { return a * b; }),
      binary("divide", divide, [](double a, double b) { return a / b; }),
      binary("less", less, [](double a, double b) -> double { return a < b; }),
      {"equal", {m}, [](A a) { return equal(a[0], 3); }, {0, 0, 1, 0, 0, 0}},
      {"not_equal", {m}, [](A a) { return not_equal(a[0], 3); }, {1, 1, 0, 1, 1, 1}},
      {"where",
       {m, tensor({7, 8, 9}, {3})},
       [](A a) { return where(less(a[0], 3.5), a[0], a[1]); },
       {1, 8, 3, 7, 2, 9}},
      {"astype", {m}, [](A a) { return astype(a[0] / 2, DType::int32); }, {0, 2, 1, 2, 1, 3}},
      {"reshape", {m}, [](A a) { return reshape(a[0], {3, -1}); }, {1, 5, 3, 4, 2, 6}},
      {"transpose", {m}, [](A a) { return transpose(expand_dims(a[0], 0), {2, 0, 1}); }, {1, 4, 5, 2, 3, 6}},
      {"matrix_transpose", {m}, [](A a) { return matrix_transpose(a[0]); }, {1, 4, 5, 2, 3, 6}},
      {"moveaxis", {m}, [](A a) { return moveaxis(expand_dims(a[0], 1), 0, -1); }, {1, 4, 5, 2, 3, 6}},
      {"broadcast_to",
       {tensor({1, 2}, {2, 1})},
       [](A a) { return broadcast_to(a[0], {2, 2, 2}); },
       {1, 1, 2, 2, 1, 1, 2, 2}},
      {"slice", {m}, [](A a) { return slice(a[0], -1, 1, 3); }, {5, 3, 2, 6}},
      {"slice_with_a_step", {m}, [](A a) { return slice(a[0], 1, 2, -1, -2); }, {3, 1, 6, 4}},
      {"slice_of_few_rows",
       {tensor({0, 1, 2, 3, 4, 5, 6, 7, 8}, {9})},
       [](A a) { return slice(a[0], 0, 7, 8); },
       {7}},
      {"flip", {m}, [](A a) { return flip(a[0], 0); }, {4, 2, 6, 1, 5, 3}},
      {"stack", {m, m * 2}, [](A a) { return stack(a, 1); }, {1, 5, 3, 2, 10, 6, 4, 2, 6, 8, 4, 12}},
      {"unstack", {m}, [](A a) { return unstack(a[0], 1)[1]; }, {5, 2}},
      {"subscript", {m}, [](A a) { return subscript(a[0], {-1, NewAxis(), Slice{.start = 1}}); }, {2, 6}},
      {"subscript_by_tensors",
       {m},
       [](A a) { return subscript(a[0], {asarray({1, 0, 1}), asarray({-1, 1, 2})}); },
       {6, 5, 6}},
      {"take", {m}, [](A a) { return take(a[0], asarray({-1, 0, 2}), 1); }, {3, 1, 3, 6, 4, 6}},
      {"take_by_computed_indices",
       {m},
       [](A a) { return take(a[0], argmax(a[0], 0)); },
       {4, 2, 6, 1, 5, 3, 4, 2, 6}},
      {"index_add",
       {m, tensor({10, 20}, {2})},
       [](A a) { return index_add(a[0], asarray({1, -2}), a[1], 1); },
       {1, 35, 3, 4, 32, 6}},
      {"take_along_axis",
       {m},
       [](A a) { return take_along_axis(a[0], reshape(asarray({1, -2, 0}), {1, 3}), 0); },
       {4, 5, 3}},
      {"scatter_add",
       {m, tensor({10, 20, 30, 40}, {2, 2})},
       [](A a) { return scatter_add(a[0], reshape(asarray({2, 2, 0, 1}), {2, 2}), a[1]); },
       {1, 5, 33, 34, 42, 6}},
      {"one_hot",
       {m},
       [](A a) { return one_hot(argmax(a[0], 1), 3, a[0].dtype()) * a[0]; },
       {0, 5, 0, 0, 0, 6}},
      {"sort", {m}, [](A a) { return sort(a[0], 0, true); }, {4, 5, 6, 1, 2, 3}},
      {"argsort", {m}, [](A a) { return argsort(a[0]); }, {0, 2, 1, 1, 0, 2}},
      {"top_k", {m}, [](A a) { return top_k(a[0], 2).values; }, {5, 3, 6, 4}},
      {"split", {m}, [](A a) { return split(a[0], 3, 1)[2]; }, {3, 6}},
      {"copy", {m}, [](A a) { return copy(a[0]); }, {1, 5, 3, 4, 2, 6}},
      {"concatenate",
       {m, tensor({7, 8}, {2, 1})},
       [](A a) { return concatenate(a, 1); },
       {1, 5, 3, 7, 4, 2, 6, 8}},
      {"tile", {m}, [](A a) { return tile(a[0], {2}); }, {1, 5, 3, 1, 5, 3, 4, 2, 6, 4, 2, 6}},
      {"repeat", {m}, [](A a) { return repeat(a[0], 2, 1); }, {1, 1, 5, 5, 3, 3, 4, 4, 2, 2, 6, 6}},
      {"repeat_by_counts", {m}, [](A a) { return repeat(a[0], {2, 0, 1}, 1); }, {1, 1, 3, 4, 4, 6}},
      {"pad",
       {m},
       [](A a) { return pad(a[0], {{1, 0}, {0, 1}}, PadMode::constant, 7); },
       {7, 7, 7, 7, 1, 5, 3, 7, 4, 2, 6, 7}},
      {"pad_by_reflection",
       {m},
       [](A a) { return pad(a[0], {{0, 0}, {2, 1}}, PadMode::reflect); },
       {3, 5, 1, 5, 3, 5, 6, 2, 4, 2, 6, 2}},
      {"triu", {m}, [](A a) { return triu(a[0], 1); }, {0, 5, 3, 0, 0, 6}},
      {"tril", {m}, [](A a) { return tril(a[0]); }, {1, 0, 0, 4, 2, 0}},
      {"sum", {m}, [](A a) { return sum(a[0], 0); }, {5, 7, 9}},
      {"sum_of_scattered_axes",
       {tensor({1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2})},
       [](A a) { return sum(a[0], Axes{0, 2}); },
       {14, 22}},
      {"sum_to", {m}, [](A a) { return sum_to(a[0], {2, 1}); }, {9, 12}},
      {"mean", {m}, [](A a) { return mean(a[0], -1); }, {3, 4}},
      {"max", {m}, [](A a) { return max(a[0], 0); }, {4, 5, 6}},
      {"argmax", {m}, [](A a) { return argmax(a[0], 1); }, {1, 2}},
      {"min", {m}, [](A a) { return min(a[0], 1); }, {1, 2}},
      {"var", {m}, [](A a) { return var(a[0], 1, false, 1); }, {4, 4}},
      {"standard_deviation", {m}, [](A a) { return standard_deviation(a[0], 1, false, 1); }, {2, 2}},
      {"norm", {m}, [](A a) { return norm(a[0], 1); }, {std::sqrt(35), std::sqrt(56)}},
      {"norm_of_order_1", {m}, [](A a) { return norm(-a[0], {}, false, 1); }, {21}},
      {"norm_of_order_3", {tensor({3, -4, 5}, {3})}, [](A a) { return norm(a[0], 0, false, 3); }, {6}},
      {"norm_of_infinite_order", {m}, [](A a) { return norm(-a[0], 0, false, INFINITY); }, {4, 5, 6}},
      {"normalize", {tensor({3, -4, 0, 2}, {2, 2})}, [](A a) { return normalize(a[0]); }, {0.6, -0.8, 0, 1}},
      {"logsumexp", {logits}, [](A a) { return logsumexp(a[0], 1); }, {2 * ln2, 1 + std::log(3)}},
      {"any", {m}, [](A a) { return any(greater(a[0], 5.5), 1); }, {0, 1}},
      {"all", {m}, [](A a) { return all(greater(a[0], 1.5), 0); }, {0, 1, 1}},
      {"cumsum", {m}, [](A a) { return cumsum(a[0], 1); }, {1, 6, 9, 4, 6, 12}},
      {"argmin", {m}, [](A a) { return argmin(a[0], 0); }, {0, 1, 0}},
      {"iamax", {m}, [](A a) { return iamax(a[0] - 3.75); }, {0}},
      {"nanargmax", {m}, [](A a) { return nanargmax(-log(a[0] - 2.5)); }, {2}},
      {"nanargmin", {m}, [](A a) { return nanargmin(log(a[0] - 3.5)); }, {3}},
      {"matmul_of_vectors",
       {m, tensor({1, 0, -1}, {3})},
       [](A a) { return matmul(matmul(a[0], a[1]), a[0]); },
       {-10, -14, -18}},
      {"matmul_of_stacks",
       {tensor({1, 2, 3, 4}, {2, 1, 1, 2}), tensor({1, 0, 0, 1, 2, 2}, {3, 2, 1})},
       [](A a) { return matmul(a[0], a[1]); },
       {1, 2, 6, 3, 4, 14}},
      {"matmul_reusing_a_weight",
       {tensor({1, 0, 2}, {1, 3}), tensor({0, 1, 0, 0, 0, 1, 2, 0, 0}, {3, 3})},
       [](A a) { return matmul(matmul(a[0], a[1]), a[1]); },
       {0, 4, 1}},
      {"matmul",
       {m, tensor({1, 0, 2, -1, 0, 3}, {3, 2})},
       [](A a) { return matmul(a[0], a[1]); },
       {11, 4, 8, 16}},
      dense("linear", Activation::none, [](double x) { return x; }),
      dense("linear_relu", Activation::relu, [](double x) { return std::max(x, 0.0); }),
      dense("linear_tanh", Activation::tanh, std::tanh),
      dense("linear_sigmoid", Activation::sigmoid, logistic),
      dense("linear_gelu", Activation::gelu, [](double x) { return x * normal_share_below(x); }),
      {"linear_reusing_a_weight",
       {tensor({1, 0, 2}, {3}), tensor({0, 1, 0, 0, 0, 1, 2, 0, 0}, {3, 3})},
       [](A a) { return linear(linear(a[0], a[1]), a[1]); },
       {0, 4, 1}},
      {"einsum", {m, m / 2, tensor({1, -1}, {2})}, [](A a) { return einsum("ij,kj,k", a); }, {1.5, -12}},
      {"einsum_of_diagonals",
       {tensor({1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2}), tensor({1, -1}, {2})},
       [](A a) { return einsum("i...i,i->...", a); },
       {-5, -5}},
      {"take_rows",
       {m},
       [](A a) { return take_rows(a[0], asarray({1, -1, 1})); },
       {4, 2, 6, 0, 0, 0, 4, 2, 6}},
      {"spread_rows", {m}, [](A a) { return spread_rows(a[0], asarray({1, 1}), 2); }, {0, 0, 0, 5, 7, 9}},
      {"first_rows", {m}, [](A a) { return first_rows({a[0], {0, 2}}); }, {0, 0, 0, 1, 5, 3}},
      {"last_rows", {m}, [](A a) { return last_rows({a[0], {2, 0}}); }, {4, 2, 6, 0, 0, 0}},
      {"take_within",
       {m},
       [](A a) { return take_within({a[0], {0, 2}}, {asarray<int64_t>({1, 0, 1}), {0, 3}}).values(); },
       {4, 2, 6, 1, 5, 3, 4, 2, 6}},
      {"repeat_rows", {m}, [](A a) { return repeat_rows(a[0], {0, 2}).values(); }, {4, 2, 6, 4, 2, 6}},
      {"from_padded", {m}, [](A a) { return from_padded(a[0], Layout{1, 2}).values(); }, {1, 4, 2}},
      {"to_padded",
       {m},
       [](A a) { return to_padded({reshape(a[0], {6}), {1, 3, 2}}); },
       {1, 0, 0, 5, 3, 4, 2, 6, 0}},
      {"shift_rows",
       {column},
       [](A a) { return shift_rows({a[0], {2, 0, 4}}, 1).values(); },
       {5, 0, 4, 2, 6, 0}},
      {"window_rows",
       {column},
       [](A a) { return window_rows({a[0], {2, 4}}, -1, 2).values(); },
       {0, 1, 1, 5, 0, 3, 3, 4, 4, 2, 2, 6}},
      {"reverse_rows",
       {column},
       [](A a) { return reverse_rows({a[0], {2, 4}}).values(); },
       {5, 1, 6, 2, 4, 3}},
      {"positions",
       {column},
       [](A a) { return squeeze(a[0], 1) * beside(a[0], positions({2, 4})); },
       {0, 5, 0, 4, 4, 18}},
      {"sequence_ids",
       {column},
       [](A a) { return squeeze(a[0], 1) * beside(a[0], sequence_ids({2, 0, 4})); },
       {0, 0, 6, 8, 4, 12}},
      {"lengths", {m}, [](A a) { return a[0] * beside(a[0], lengths({2, 0, 4})); }, {2, 0, 12, 8, 0, 24}},
      {"scan",
       {column / 4, tensor({0.5}, {})},
       [](A a) { return decaying_sums({a[0], {2, 0, 4}}, a[1]); },
       {0.25, 1.375, 0.75, 1.375, 1.1875, 2.09375}},
      {"segment_sum", {column}, [](A a) { return segment_sum({a[0], {2, 0, 4}}); }, {6, 0, 15}},
      {"segment_mean", {column}, [](A a) { return segment_mean({a[0], {2, 0, 4}}); }, {3, 0, 3.75}},
      {"segment_max", {m}, [](A a) { return segment_max({-a[0], {0, 2}}); }, {0, 0, 0, -1, -2, -3}},
      {"segment_softmax",
       {logits},
       [](A a) { return segment_softmax({reshape(a[0], {6}), {3, 0, 2, 1}}).values(); },
       {0.25, 0.5, 0.25, 0.5, 0.5, 1}},
      {"dropout",
       {m},
       [](A a) { return abs(random::dropout(random::key(1), a[0], 0.5) - a[0]); },
       {1, 5, 3, 4, 2, 6}},
      {"categorical",
       {m},
       [](A a) { return random::categorical(random::key(1), a[0] * 1000, {2}); },
       {1, 2, 1, 2}},
      {"layer_norm",
       {tensor({1, 3, 8, 2}, {2, 2}), tensor({2, 1}, {2}), tensor({0, 1}, {2})},
       [](A a) { return layer_norm(a[0], a[1], a[2], 3); },
       {-1, 1.5, std::sqrt(3), 1 - std::sqrt(0.75)}},
      {"layer_norm_with_a_residual",
       {tensor({0, 5, 4, 1}, {2, 2}), tensor({2, 1}, {2}), tensor({0, 1}, {2}),
        tensor({1, -2, 4, 1}, {2, 2})},
       [](A a) { return layer_norm(a[0], a[1], a[2], 3, a[3]); },
       {-1, 1.5, std::sqrt(3), 1 - std::sqrt(0.75)}},
      {"attention",
       attended,
       [](A a) { return attention(a[0], a[1], a[2], {2, 0, 1}, 2); },
       {3, 3, 3.4, 3, 5, 6}},
      {"causal_attention",
       attended,
       [](A a) { return attention(a[0], a[1], a[2], {2, 0, 1}, 2, true); },
       {1, 2, 3.4, 3, 5, 6}},
      // A lone token's one weight is dropped or doubled.
      {"attention_with_dropout",
       attended,
       [](A a) { return abs(attention(a[0], a[1], a[2], {1, 1, 1}, 2, false, 0.5, random::key(1)) - a[2]); },
       {1, 2, 4, 4, 5, 6}},
      {"cross_attention",
       attended,
       [](A a) { return cross_attention(a[0], a[1], a[2], {2, 1, 0}, {2, 0, 1}, 2); },
       {3, 3, 3.4, 3, 0, 0}},
      {"cross_entropy",
       {m / 8, tensor({1, 2, 3}, {3})},
       [](A a) { return cross_entropy(a[0], asarray({0, 0}), {.weights = a[1]}); },
       {2 * ln2}},
      {"soft_cross_entropy",
       {m / 8, tensor({1, 0, 0, 0.5, 2, 0}, {2, 3})},
       [](A a) { return cross_entropy(a[0], a[1], {.axis = 0, .reduction = Reduction::none}); },
       {3.5 * ln2, 4 * ln2, 0}},
      {"soft_softmax_cross_entropy",
       {logits, tensor({0.5, 0.5, 0, 9, 9, 9}, {2, 3}), tensor({1, 2, 3}, {3})},
       [](A a) {
         return softmax_cross_entropy(a[0], a[1], {.weights = a[2], .mask = asarray({true, false})});
       },
       {2 * ln2}},
      {"sparse_softmax_cross_entropy",
       {logits, tensor({0.5, 2}, {2})},
       [](A a) { return softmax_cross_entropy(a[0], SparseTargets{{asarray({2, 1}), {2, 0}}, a[1]}); },
       {1.5 * ln2}},
      {"softmax", {logits}, [](A a) { return softmax(a[0]); }, {0.25, 0.5, 0.25, 1.0 / 3, 1.0 / 3, 1.0 / 3}},
      {"log_softmax", {tensor({3, 3}, {2, 1})}, [](A a) { return log_softmax(a[0], 0); }, {-ln2, -ln2}},
      {"softmax_cross_entropy",
       {logits},
       [](A a) { return softmax_cross_entropy(a[0], asarray({2, 0})); },
       {(2 * ln2 + std::log(3)) / 2}},
      {"masked_softmax_cross_entropy",
       {logits},
       [](A a) { return softmax_cross_entropy(a[0], asarray({1, 999}), {.mask = asarray({true, false})}); },
       {ln2}},
      {"smoothed_softmax_cross_entropy",
       {logits},
       [](A a) {
         return softmax_cross_entropy(a[0], asarray({1, 0}),
                                      {.reduction = Reduction::none, .label_smoothing = 0.3});
       },
       {1.2 * ln2, std::log(3)}},
      {"kl_divergence",
       {logits, tensor({0.5, 0.25, 0.25, 0.25, 0.25, 0.5}, {2, 3})},
       [](A a) { return kl_divergence(a[0], a[1], {.reduction = Reduction::none}); },
       {ln2 / 4, std::log(3) - 1.5 * ln2}},
      {"squared_error",
       {m, m / 2, tensor({4, 8, 12}, {3})},
       [](A a) { return squared_error(a[0], a[1], {.weights = a[2], .mask = asarray({true, true, false})}); },
       {(1 + 50 + 16 + 8) / 4.0}},
      {"binary_cross_entropy_with_logits",
       {tensor({0, ln2, -ln2}, {3}), tensor({1, 0, 0.5}, {3}), tensor({2}, {})},
       [](A a) { return binary_cross_entropy_with_logits(a[0], a[1], {.reduction = Reduction::none}, a[2]); },
       {2 * ln2, std::log(3), std::log(3) + std::log(1.5) / 2}},
      {"crf_loss",
       {zeros({4, 2}, DType::float64), full({3, 3}, -5, DType::float64)},
       [](A a) { return crf_loss({a[0], {3, 1}}, a[1], asarray({0, 1, 1, 0})); },
       {3 * ln2, ln2}},
      {"crf_loss_twin",
       {zeros({4, 2}, DType::float64), full({3, 3}, -5, DType::float64)},
       [](A a) { return crf_loss_twin({a[0], {3, 1}}, a[1], asarray({0, 1, 1, 0})); },
       {3 * ln2, ln2}},
      {"crf_decode",
       {tensor({9, 0, 0, 1, 0, 9}, {3, 2}), tensor({0, -9, 0, -9, 0, 0, 0, 0, 0}, {3, 3})},
       [](A a) { return crf_decode({a[0], {2, 1}}, a[1]).values(); },
       {0, 0, 1}},
      {"csr",
       {tensor({1, 2, 3}, {3})},
       [](A a) { return sparse::csr(asarray({0, 1, 3}), asarray({1, 2, 0}), a[0], {2, 3}).to_dense(); },
       {0, 1, 0, 3, 0, 2}},
      {"csc",
       {tensor({1, 2, 3}, {3})},
       [](A a) { return sparse::csc(asarray({0, 1, 3}), asarray({1, 2, 0}), a[0], {3, 2}).to_dense(); },
       {0, 3, 1, 0, 0, 2}},
      {"block_columns",
       {tensor({1, 2}, {1, 2})},
       [](A a) { return sparse::block_columns(asarray({1}), a[0], {2, 3}).to_dense(); },
       {0, 1, 0, 0, 2, 0}},
      {"select_rows",
       {tensor({1, 2, 3}, {3})},
       [](A a) { return select_rows(scale(three_entries(a[0]), 0.5), asarray({1, 1})).to_dense(); },
       {1.5, 0, 0.5, 1.5, 0, 0.5}},
      {"addmm",
       {tensor({1, 2, 3}, {3}), tensor({0.5, -1}, {1, 2}), tensor({1, 2, 3}, {1, 3})},
       [](A a) { return addmm(a[2], a[1], three_entries(a[0]), 0.5, 0.25).to_dense(); },
       {-0.75, 0.5, 0.25}},
      {"sparse_times_dense",
       {tensor({1, 2, 3}, {3}), tensor({1, 2, 3, 4, 5, 6}, {3, 2})},
       [](A a) { return matmul(three_entries(a[0] / 4), a[1]); },
       {0.5, 1, 2, 3}},
      {"dense_times_sparse",
       {tensor({0.5, -1}, {1, 2}), tensor({1, 2, 3}, {3})},
       [](A a) { return matmul(a[0], three_entries(a[1])); },
       {-2, 0, -1}},
      {"sparse_times_sparse",
       {tensor({1, 2, 3}, {3}), tensor({0.5, 0.25, -1}, {3})},
       [](A a) { return matmul(three_entries(a[0]), three_entries(a[1]).transposed()).to_dense(); },
       {0.5, -2, 0.75, -2.5}},
      {"sparse_add",
       {tensor({1, 2, 3}, {3}), tensor({1, 1, 1}, {1, 3})},
       [](A a) {
         return add(three_entries(a[0]), sparse::block_rows(asarray({0}), a[1], {2, 3}), 0.5).to_dense();
       },
       {2, 1, 1, 1.5, 0, 0.5}},
      {"sampled_softmax",
       {tensor({1, 0}, {2, 1}), tensor({ln2, 0, ln2}, {3, 1}), tensor({0, 0, ln2}, {3})},
       [](A a) { return sampled(sampling::sampled_softmax, a); },
       {2 * ln2, ln2}},
      {"nce",
       {tensor({1, 0}, {2, 1}), tensor({ln2, 0, ln2}, {3, 1}), tensor({0, 0, ln2}, {3})},
       [](A a) { return sampled(sampling::nce, a); },
       {std::log(1.5 * 2 * 5 * 2), std::log(1.5 * 2 * 2)}},
      {"full_softmax",
       {tensor({1, 0}, {2, 1}), tensor({ln2, 0, ln2}, {3, 1}), tensor({0, 0, ln2}, {3})},
       [](A a) { return sampling::full_softmax(a[0], a[1], asarray({0, 2}), a[2]); },
       {std::log(3.5), ln2}},
      {"top_classes",
       {tensor({1, -1}, {2, 1}), tensor({1, 9, -4}, {3, 1})},
       [](A a) { return sampling::top_classes(a[0], a[1], 2).values; },
       {9, 1, 4, -1}},
      {"collectives_of_one_rank",
       {m},
       [](A a) { return distributed::all_gather(distributed::broadcast(distributed::all_reduce(a[0]))); },
       {1, 5, 3, 4, 2, 6}},
      {"batch_norm",
       {tensor({2, 4, 6, 8}, {4, 1}), tensor({3}, {1}), tensor({1}, {1})},
       [](A a) { return batch_norm(a[0], a[1], a[2], 4).values; },
       {-2, 0, 2, 4}},
      {"lstm",
       {tensor({1, -2}, {2, 1}), tensor({0.1, 0.2, 0.3, -0.4}, {1, 4}), tensor({0.5, -0.6, 0.7, 0.8}, {1, 4}),
        tensor({0, 0, 1, -1}, {4})},
       [](A a) {
         return lstm({a[0], {2}},
                     std::array{LstmPass{a[1], a[2], a[3], false, 0.1}, LstmPass{a[1], a[2], a[3], true}})
             .values();
       },
       {forwards[0], backwards[1], forwards[1], backwards[0]}},
  };
}

}  // namespace plait::testing
