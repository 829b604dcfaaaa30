#include "plait/ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "plait/core/format.h"
#include "plait/ops/attribute.h"
#include "plait/ops/batching.h"
#include "plait/ops/formula_operation.h"
#include "plait/ops/reductions.h"

namespace plait {
namespace {

using kernels::Formula;

// What a gradient rule sees: the operands, the result and the result's gradient.
struct Point {
  Inputs x;
  const Tensor& y;
  const Tensor& g;
};

enum class Keeps : uint8_t { nothing, inputs, result, both };

struct Rule {
  std::string_view name;
  Formula formula;
  Keeps keeps = Keeps::nothing;
  // The gradient of one operand, in the result's shape. Null where it is zero.
  Tensor (*gradient)(const Point& p, size_t operand) = nullptr;
};

class Elementwise final : public FormulaOperation {
 public:
  Elementwise(const Rule& rule, DType result) : rule_(rule), result_(result) {}

  std::string_view name() const override { return rule_.name; }
  Formula formula() const override { return rule_.formula; }
  Attributes attributes() const override {
    return rule_.formula == Formula::cast ? Attributes{attribute("dtype", result_)} : Attributes();
  }
  Traits traits() const override {
    return {.keeps_inputs = rule_.keeps == Keeps::inputs || rule_.keeps == Keeps::both,
            .keeps_results = rule_.keeps == Keeps::result || rule_.keeps == Keeps::both,
            .constant = rule_.gradient == nullptr};
  }
  Specs infer(Inputs inputs) const override {
    TensorSpec spec = inputs[0].spec().with(result_);
    for (const Tensor& input : inputs.subspan(1)) {
      require_device(name(), input, spec.device);
      spec.shape = broadcast_shapes(name(), spec.shape, input.shape());
    }
    return {spec};
  }
  void run(Inputs inputs, Results results) const override {
    kernels::Step step{rule_.formula, inputs.back().dtype(), result_, {}, 0};
    for (size_t i = 0; i < inputs.size(); ++i) step.operands[i] = static_cast<uint8_t>(i);
    kernels::elementwise({&step, 1}, inputs, results);
  }
  Tensors gradient(const Backward& backward) const override {
    const Point point{backward.inputs, backward.results[0], backward.gradients[0]};
    Tensors gradients(point.x.size());
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (backward.wanted[i]) gradients[i] = sum_to(rule_.gradient(point, i), point.x[i].shape());
    }
    return gradients;
  }
  Tensors batch(const Lanes& lanes) const override {
    Tensors inputs(lanes.inputs.begin(), lanes.inputs.end());
    int rank = 0;
    for (size_t i = 0; i < inputs.size(); ++i)
      rank = std::max(rank, inputs[i].rank() - (lanes.batched[i] ? 1 : 0));
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (lanes.batched[i]) inputs[i] = with_lane_rank(inputs[i], rank);
    }
    return dispatch(std::make_shared<Elementwise>(*this), inputs);
  }

 private:
  const Rule& rule_;
  DType result_;
};

DType common_type(const Operand& a, const Operand& b) {
  const auto type_of = [](const Operand& operand) {
    const Tensor* tensor = std::get_if<Tensor>(&operand);
    return tensor != nullptr ? tensor->dtype() : std::get<Scalar>(operand).kind();
  };
  if (a.index() == b.index()) return promote(type_of(a), type_of(b));
  const DType tensor = type_of(std::holds_alternative<Tensor>(a) ? a : b);
  const DType number = type_of(std::holds_alternative<Tensor>(a) ? b : a);
  const bool holds_number =
      is_floating(tensor) || number == DType::boolean || (is_integer(tensor) && is_integer(number));
  return holds_number ? tensor : number;
}

Device device_of(const Operand& a, const Operand& b) {
  const Tensor* tensor = std::get_if<Tensor>(std::holds_alternative<Tensor>(a) ? &a : &b);
  return tensor != nullptr ? tensor->device() : Device::cpu;
}

// A plain number goes to `device`.
Tensor as_type(const Operand& operand, DType dtype, Device device) {
  const Tensor* tensor = std::get_if<Tensor>(&operand);
  return tensor != nullptr ? astype(*tensor, dtype) : std::get<Scalar>(operand).to_tensor(dtype, device);
}

DType working_type(const Rule& rule, DType dtype) {
  if (kernels::is_defined(rule.formula, dtype)) return dtype;
  if (is_floating(dtype))
    fail<TypeError>("{}: expected bools or integers, got {}", rule.name, to_string(dtype));
  if (!kernels::is_defined(rule.formula, DType::int64)) return DType::float64;
  fail<TypeError>("{}: expected numbers, got bool; convert with astype", rule.name);
}

Tensor unary(const Rule& rule, const Tensor& x) {
  const DType dtype = working_type(rule, x.dtype());
  return dispatch_one(Elementwise(rule, dtype), {astype(x, dtype)});
}

Tensor binary(const Rule& rule, const Operand& a, const Operand& b) {
  const DType dtype = working_type(rule, common_type(a, b));
  return dispatch_one(Elementwise(rule, kernels::compares(rule.formula) ? DType::boolean : dtype),
                      {as_type(a, dtype, device_of(a, b)), as_type(b, dtype, device_of(a, b))});
}

bool both_bool(const Operand& a, const Operand& b) { return common_type(a, b) == DType::boolean; }

Tensor as_floating(const Tensor& x) { return is_floating(x.dtype()) ? x : astype(x, DType::float64); }

// The gradient of an operand of `maximum` or `minimum`, which `loses` in some places.
Tensor share_of_choice(const Point& p, const Tensor& loses) {
  return where(loses, 0, where(equal(p.x[0], p.x[1]), p.g / 2, p.g));
}

// A kernel on a device cannot throw, so this comes before a power of integers.
class CheckExponents final : public Operation {
 public:
  std::string_view name() const override { return "power"; }
  Traits traits() const override { return {.makes_results = true}; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec()}; }
  void run(Inputs inputs, Results results) const override {
    const int64_t lowest = inputs[0].size() > 0 ? min(inputs[0]).item<int64_t>() : 0;
    if (lowest < 0) fail("power: integers cannot have the negative exponent {}", lowest);
    results[0] = inputs[0];
  }
  Tensors batch(const Lanes& lanes) const override { return {dispatch_one(*this, {lanes.inputs[0]})}; }
};

Tensor power_gradient(const Point& p, size_t operand) {
  const Tensor& base = p.x[0];
  const Tensor& exponent = p.x[1];
  if (operand == 0) return p.g * (exponent * power(base, where(equal(exponent, 0), 1, exponent) - 1));
  return p.g * (p.y * log(where(equal(base, 0) & greater_equal(exponent, 0), 1, base)));
}

}  // namespace

Tensor astype(const Tensor& x, DType dtype) {
  static constexpr Rule kRule{"astype", Formula::cast, Keeps::nothing,
                              [](const Point& p, size_t) { return astype(p.g, p.x[0].dtype()); }};
  return x.dtype() == dtype ? x : dispatch_one(Elementwise(kRule, dtype), {x});
}

Tensor negative(const Tensor& x) {
  static constexpr Rule kRule{"negative", Formula::negative, Keeps::nothing,
                              [](const Point& p, size_t) { return -p.g; }};
  return unary(kRule, x);
}

Tensor abs(const Tensor& x) {
  static constexpr Rule kRule{"abs", Formula::abs, Keeps::inputs,
                              [](const Point& p, size_t) { return p.g * sign(p.x[0]); }};
  return x.dtype() == DType::boolean ? x : unary(kRule, x);
}

Tensor sign(const Tensor& x) {
  static constexpr Rule kRule{"sign", Formula::sign};
  return unary(kRule, x);
}

Tensor floor(const Tensor& x) {
  static constexpr Rule kRule{"floor", Formula::floor};
  return !is_floating(x.dtype()) ? x : unary(kRule, x);
}

Tensor ceil(const Tensor& x) {
  static constexpr Rule kRule{"ceil", Formula::ceil};
  return !is_floating(x.dtype()) ? x : unary(kRule, x);
}

Tensor round(const Tensor& x) {
  static constexpr Rule kRule{"round", Formula::round};
  return !is_floating(x.dtype()) ? x : unary(kRule, x);
}

Tensor square(const Tensor& x) { return x * x; }

Tensor exp(const Tensor& x) {
  static constexpr Rule kRule{"exp", Formula::exp, Keeps::result,
                              [](const Point& p, size_t) { return p.g * p.y; }};
  return unary(kRule, x);
}

Tensor expm1(const Tensor& x) {
  static constexpr Rule kRule{"expm1", Formula::expm1, Keeps::result,
                              [](const Point& p, size_t) { return p.g * (p.y + 1); }};
  return unary(kRule, x);
}

Tensor log(const Tensor& x) {
  static constexpr Rule kRule{"log", Formula::log, Keeps::inputs,
                              [](const Point& p, size_t) { return p.g / p.x[0]; }};
  return unary(kRule, x);
}

Tensor log1p(const Tensor& x) {
  static constexpr Rule kRule{"log1p", Formula::log1p, Keeps::inputs,
                              [](const Point& p, size_t) { return p.g / (p.x[0] + 1); }};
  return unary(kRule, x);
}

Tensor sqrt(const Tensor& x) {
  static constexpr Rule kRule{"sqrt", Formula::sqrt, Keeps::result,
                              [](const Point& p, size_t) { return p.g / (2 * p.y); }};
  return unary(kRule, x);
}

Tensor sin(const Tensor& x) {
  static constexpr Rule kRule{"sin", Formula::sin, Keeps::inputs,
                              [](const Point& p, size_t) { return p.g * cos(p.x[0]); }};
  return unary(kRule, x);
}

Tensor cos(const Tensor& x) {
  static constexpr Rule kRule{"cos", Formula::cos, Keeps::inputs,
                              [](const Point& p, size_t) { return -p.g * sin(p.x[0]); }};
  return unary(kRule, x);
}

Tensor relu(const Tensor& x) {
  static constexpr Rule kRule{"relu", Formula::relu, Keeps::result,
                              [](const Point& p, size_t) { return where(less_equal(p.y, 0), 0, p.g); }};
  return unary(kRule, x);
}

Tensor tanh(const Tensor& x) {
  static constexpr Rule kRule{"tanh", Formula::tanh, Keeps::result,
                              [](const Point& p, size_t) { return p.g * (1 - p.y * p.y); }};
  return unary(kRule, x);
}

Tensor sigmoid(const Tensor& x) {
  static constexpr Rule kRule{"sigmoid", Formula::sigmoid, Keeps::result,
                              [](const Point& p, size_t) { return p.g * p.y * (1 - p.y); }};
  return unary(kRule, x);
}

Tensor softplus(const Tensor& x) {
  static constexpr Rule kRule{"softplus", Formula::softplus, Keeps::inputs,
                              [](const Point& p, size_t) { return p.g * sigmoid(p.x[0]); }};
  return unary(kRule, x);
}

Tensor normal_cdf(const Tensor& x) {
  static constexpr Rule kRule{"normal_cdf", Formula::normal_cdf, Keeps::inputs, [](const Point& p, size_t) {
                                constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
                                return p.g * (exp(p.x[0] * p.x[0] * -0.5) * kPeak);
                              }};
  return unary(kRule, x);
}

Tensor gelu(const Tensor& x) { return x * normal_cdf(x); }

Tensor silu(const Tensor& x) { return x * sigmoid(x); }

Tensor leaky_relu(const Tensor& x, double slope) { return where(greater(x, 0), x, x * slope); }

Tensor elu(const Tensor& x, double alpha) {
  const Tensor positive = greater(x, 0);
  return where(positive, x, expm1(where(positive, 0, as_floating(x))) * alpha);
}

Tensor add(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"add", Formula::add, Keeps::nothing,
                              [](const Point& p, size_t) { return p.g; }};
  return both_bool(a, b) ? bitwise_or(a, b) : binary(kRule, a, b);
}

Tensor subtract(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"subtract", Formula::subtract, Keeps::nothing,
                              [](const Point& p, size_t i) { return i == 0 ? p.g : -p.g; }};
  return binary(kRule, a, b);
}

Tensor multiply(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"multiply", Formula::multiply, Keeps::inputs,
                              [](const Point& p, size_t i) { return p.g * p.x[1 - i]; }};
  return both_bool(a, b) ? bitwise_and(a, b) : binary(kRule, a, b);
}

Tensor divide(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"divide", Formula::divide, Keeps::both,
                              [](const Point& p, size_t i) { return (i == 0 ? p.g : -p.g * p.y) / p.x[1]; }};
  return binary(kRule, a, b);
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"floor_divide", Formula::floor_divide};
  return binary(kRule, a, b);
}

Tensor remainder(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"remainder", Formula::remainder, Keeps::inputs, [](const Point& p, size_t i) {
                                return i == 0 ? p.g : -p.g * floor_divide(p.x[0], p.x[1]);
                              }};
  return binary(kRule, a, b);
}

Tensor power(const Operand& base, const Operand& exponent) {
  static constexpr Rule kRule{"power", Formula::power, Keeps::both, power_gradient};
  const Scalar* number = std::get_if<Scalar>(&exponent);
  if (number != nullptr && number->real() == 2)
    return square(as_type(base, common_type(base, exponent), Device::cpu));
  if (!is_integer(common_type(base, exponent))) return binary(kRule, base, exponent);
  const Tensor whole = as_type(exponent, common_type(base, exponent), device_of(base, exponent));
  return binary(kRule, base, dispatch_one(CheckExponents(), {whole}));
}

Tensor maximum(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"maximum", Formula::maximum, Keeps::inputs, [](const Point& p, size_t i) {
                                return share_of_choice(p, less(p.x[i], p.x[1 - i]));
                              }};
  return both_bool(a, b) ? bitwise_or(a, b) : binary(kRule, a, b);
}

Tensor minimum(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"minimum", Formula::minimum, Keeps::inputs, [](const Point& p, size_t i) {
                                return share_of_choice(p, greater(p.x[i], p.x[1 - i]));
                              }};
  return both_bool(a, b) ? bitwise_and(a, b) : binary(kRule, a, b);
}

Tensor xlogy(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"xlogy", Formula::xlogy, Keeps::inputs, [](const Point& p, size_t i) {
                                const Tensor safe = where(equal(p.x[0], 0) & ~greater(p.x[1], 0), 1, p.x[1]);
                                return p.g * (i == 0 ? log(safe) : p.x[0] / safe);
                              }};
  return binary(kRule, a, b);
}

// Unlike maximum and minimum, this gives x all of the gradient where it equals a bound.
Tensor clip(const Tensor& x, const Operand& low, const Operand& high) {
  const Tensor raised = where(greater_equal(x, low), x, maximum(x, low));
  return where(less_equal(raised, high), raised, minimum(raised, high));
}

Tensor equal(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"equal", Formula::equal};
  return binary(kRule, a, b);
}

Tensor not_equal(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"not_equal", Formula::not_equal};
  return binary(kRule, a, b);
}

Tensor less(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"less", Formula::less};
  return binary(kRule, a, b);
}

Tensor less_equal(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"less_equal", Formula::less_equal};
  return binary(kRule, a, b);
}

Tensor isnan(const Tensor& x) { return not_equal(x, x); }

Tensor isinf(const Tensor& x) { return equal(abs(as_floating(x)), INFINITY); }

Tensor isfinite(const Tensor& x) { return less(abs(as_floating(x)), INFINITY); }

Tensor bitwise_and(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"bitwise_and", Formula::bitwise_and};
  return binary(kRule, a, b);
}

Tensor bitwise_or(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"bitwise_or", Formula::bitwise_or};
  return binary(kRule, a, b);
}

Tensor bitwise_xor(const Operand& a, const Operand& b) {
  static constexpr Rule kRule{"bitwise_xor", Formula::bitwise_xor};
  return binary(kRule, a, b);
}

Tensor invert(const Tensor& x) {
  if (is_floating(x.dtype()))
    fail<TypeError>("invert: expected bools or integers, got {}", to_string(x.dtype()));
  return x.dtype() == DType::boolean ? bitwise_xor(x, true) : bitwise_xor(x, -1);
}

Tensor logical_and(const Tensor& a, const Tensor& b) {
  return astype(a, DType::boolean) & astype(b, DType::boolean);
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  return astype(a, DType::boolean) | astype(b, DType::boolean);
}

Tensor logical_not(const Tensor& x) { return equal(x, false); }

Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false) {
  static constexpr Rule kRule{"where", Formula::where, Keeps::nothing, [](const Point& p, size_t i) {
                                return i == 1 ? where(p.x[0], p.g, 0) : where(p.x[0], 0, p.g);
                              }};
  const DType dtype = common_type(if_true, if_false);
  return dispatch_one(Elementwise(kRule, dtype),
                      {astype(condition, DType::boolean), as_type(if_true, dtype, condition.device()),
                       as_type(if_false, dtype, condition.device())});
}

}  // namespace plait
