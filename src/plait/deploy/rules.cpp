#include "plait/deploy/rules.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "plait/core/format.h"
#include "plait/ops/attention.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/formula_operation.h"
#include "plait/ops/linear.h"
#include "plait/ops/normalization.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/segments.h"
#include "plait/ops/sequences.h"
#include "plait/ops/softmax.h"
#include "plait/ops/views.h"

namespace plait::deploy {
namespace {

// Each enumerator up to `last` is valid.
template <class Enum>
Enum enumerator(const Call& call, std::string_view attribute, Enum last) {
  const int64_t value = call.integer(attribute);
  if (value < 0 || value > static_cast<int64_t>(last))
    fail("{}: there is no {} {}", call.name, attribute, value);
  return static_cast<Enum>(value);
}

Tensors identity(const Call& call) { return {call.inputs[0]}; }

template <Tensor (*kFormula)(const Tensor&)>
Tensors unary(const Call& call) {
  return {kFormula(call.inputs[0])};
}

template <Tensor (*kFormula)(const Operand&, const Operand&)>
Tensors binary(const Call& call) {
  return {kFormula(call.inputs[0], call.inputs[1])};
}

template <Tensor (*kPool)(const Ragged&)>
Tensors call_pool(const Call& call) {
  return {kPool(call.ragged())};
}

template <Tensor (*kReduce)(const Tensor&, const ReducedAxes&, bool)>
Tensors call_reduction(const Call& call) {
  return {kReduce(call.inputs[0], Axes(call.integers("axis")), /*keepdims=*/true)};
}

template <Tensor (*kNormalize)(const Tensor&, int)>
Tensors along_last_axis(const Call& call) {
  if (call.inputs[0].rank() < 2)
    fail("cannot serve '{}' along the rows, which would mix a batch's sequences", call.name);
  return {kNormalize(call.inputs[0], -1)};
}

Shape shape_of_rows(const Call& call) {
  return Shape{call.inputs[0].shape(0)} + Shape(call.integers("extent"));
}

Tensors call_astype(const Call& call) {
  return {astype(call.inputs[0], std::min(enumerator(call, "dtype", DType::float64), DType::float32))};
}

Tensors apply_linear(const Call& call) {
  const Activation activation =
      call.name == "linear" ? enumerator(call, "activation", Activation::gelu) : Activation::none;
  return {linear(call.inputs[0], call.inputs[1], call.optional(2), activation)};
}

Tensors apply_slice(const Call& call) {
  const int64_t start = call.integer("start");
  const int64_t step = call.integer("step");
  const int64_t count = call.integer("count");
  const int64_t stop = count == 0 ? start : start + (count - 1) * step + (step > 0 ? 1 : -1);
  return {slice(call.inputs[0], call.axis(), start, stop, step)};
}

Tensors apply_attention(const Call& call) {
  return {attention(call.inputs[0], call.inputs[1], call.inputs[2], call.layout(3), call.integer("heads"),
                    call.integer("causal") != 0)};
}

Tensors apply_scan(const Call& call) {
  if (call.step == nullptr) fail("scan: expected a step");
  require_floating("scan", "the prepared rows", call.inputs[0]);
  const ScanOptions options{call.integers("state_width"), call.integer("backwards") != 0,
                            call.number("initial_state")};
  return {scan(call.ragged(), options, std::identity(), *call.step).values()};
}

constexpr Rule kRules[] = {
    // Each row on its own.
    {"take_rows", "tr", [](const Call& c) -> Tensors { return {take_rows(c.inputs[0], c.inputs[1])}; }},
    {"linear", "rw?c", apply_linear},
    {"matmul", "rw", apply_linear},
    {"layer_norm", "rcc?r",
     [](const Call& c) -> Tensors {
       return {layer_norm(c.inputs[0], c.inputs[1], c.inputs[2], c.number("epsilon"), c.optional(3))};
     }},
    {"softmax", "r", along_last_axis<softmax>},
    {"log_softmax", "r", along_last_axis<log_softmax>},
    {"sum", "r", call_reduction<sum>},
    {"max", "r", call_reduction<max>},
    {"min", "r", call_reduction<min>},
    {"concatenate", "r*", [](const Call& c) -> Tensors { return {concatenate(c.inputs, c.axis())}; }},
    {"split", "r", [](const Call& c) { return split(c.inputs[0], c.integers("size"), c.axis()); }},
    {"slice", "r", apply_slice},
    {"reshape", "r", [](const Call& c) -> Tensors { return {reshape(c.inputs[0], shape_of_rows(c))}; }},
    {"broadcast_to", "r",
     [](const Call& c) -> Tensors { return {broadcast_to(c.inputs[0], shape_of_rows(c))}; }},
    {"copy", "r", identity},
    {"stop_gradient", "r", identity},

    // Element-wise formulas.
    {"astype", "r", call_astype},
    {"where", "aaa", [](const Call& c) -> Tensors { return {where(c.inputs[0], c.inputs[1], c.inputs[2])}; }},
    {"negative", "r", unary<negative>},
    {"abs", "r", unary<abs>},
    {"sign", "r", unary<sign>},
    {"floor", "r", unary<floor>},
    {"ceil", "r", unary<ceil>},
    {"round", "r", unary<round>},
    {"exp", "r", unary<exp>},
    {"expm1", "r", unary<expm1>},
    {"log", "r", unary<log>},
    {"log1p", "r", unary<log1p>},
    {"sqrt", "r", unary<sqrt>},
    {"sin", "r", unary<sin>},
    {"cos", "r", unary<cos>},
    {"relu", "r", unary<relu>},
    {"tanh", "r", unary<tanh>},
    {"sigmoid", "r", unary<sigmoid>},
    {"softplus", "r", unary<softplus>},
    {"normal_cdf", "r", unary<normal_cdf>},
    {"add", "aa", binary<add>},
    {"subtract", "aa", binary<subtract>},
    {"multiply", "aa", binary<multiply>},
    {"divide", "aa", binary<divide>},
    {"floor_divide", "aa", binary<floor_divide>},
    {"remainder", "aa", binary<remainder>},
    {"power", "aa", binary<power>},
    {"maximum", "aa", binary<maximum>},
    {"minimum", "aa", binary<minimum>},
    {"xlogy", "aa", binary<xlogy>},
    {"bitwise_and", "aa", binary<bitwise_and>},
    {"bitwise_or", "aa", binary<bitwise_or>},
    {"bitwise_xor", "aa", binary<bitwise_xor>},
    {"equal", "aa", binary<equal>},
    {"not_equal", "aa", binary<not_equal>},
    {"less", "aa", binary<less>},
    {"less_equal", "aa", binary<less_equal>},

    // Within each sequence.
    {"shift_rows", "rl",
     [](const Call& c) -> Tensors { return {shift_rows(c.ragged(), c.integer("first")).values()}; }},
    {"window_rows", "rl",
     [](const Call& c) -> Tensors {
       return {window_rows(c.ragged(), c.integer("first"), c.integer("size")).values()};
     }},
    {"reverse_rows", "rl", [](const Call& c) -> Tensors { return {reverse_rows(c.ragged()).values()}; }},
    {"positions", "l", [](const Call& c) -> Tensors { return {positions(c.layout(0))}; }},
    {"take_within", "rlrl",
     [](const Call& c) -> Tensors { return {take_within(c.ragged(), {c.inputs[2], c.layout(3)}).values()}; }},
    {"attention", "rrrl", apply_attention},
    {"lstm", "rlaw*", [](const Call& c) -> Tensors { return {lstm(c.ragged(), lstm_passes(c)).values()}; }},
    {"scan", "rl", apply_scan},

    // From the rows of a space to those of its parent, and back.
    {"first_rows", "rl", call_pool<first_rows>},
    {"last_rows", "rl", call_pool<last_rows>},
    {"segment_sum", "rl", call_pool<segment_sum>},
    {"segment_max", "rl", call_pool<segment_max>},
    {"lengths", "l", [](const Call& c) -> Tensors { return {lengths(c.layout(0))}; }},
    {"repeat_rows", "rl",
     [](const Call& c) -> Tensors { return {repeat_rows(c.inputs[0], c.layout(1)).values()}; }},
};

void require_arity(const Rule& rule, size_t inputs) {
  const size_t least = std::min(rule.operands.find_first_of("?*"), rule.operands.size());
  if (inputs < least || rule.operand(inputs - 1) == '\0')
    fail("cannot serve '{}' with {} inputs", rule.name, inputs);
}

bool is_constant(const Tensor& x) { return x.tracer() == nullptr; }

// Whether each row of the results comes from the same row of the inputs.
bool keeps_rows(const Operation& operation, Inputs inputs, const Specs& results) {
  const Shape& shape = results[0].shape;
  if (shape.empty() || std::ranges::count(operation.attributes(), Attribute{"axis", 0}) > 0) return false;
  const bool broadcasts =
      dynamic_cast<const FormulaOperation*>(&operation) != nullptr || operation.name() == "broadcast_to";
  return std::ranges::all_of(inputs, [&](const Tensor& x) {
    if (is_constant(x)) return !broadcasts || x.rank() < shape.size() || x.shape(0) == 1;
    return x.shape(0) == shape[0] && (!broadcasts || x.rank() == shape.size());
  });
}

}  // namespace

double Call::number(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  if (found == attributes.end()) fail("{}: expected the attribute '{}'", name, attribute);
  return found->value;
}

std::vector<int64_t> Call::integers(std::string_view attribute) const {
  constexpr double kLargest = 1 << 30;
  std::vector<int64_t> values;
  for (const auto& [key, value] : attributes) {
    if (key != attribute) continue;
    if (!(std::abs(value) <= kLargest) || value != std::trunc(value))
      fail("{}: the {} cannot be {}", name, key, value);
    values.push_back(static_cast<int64_t>(value));
  }
  return values;
}

int64_t Call::integer(std::string_view attribute) const {
  number(attribute);
  return integers(attribute)[0];
}

int Call::axis() const { return static_cast<int>(integer("axis")); }

const Layout& Call::layout(size_t input) const {
  const auto found = std::ranges::find(layouts, inputs[input].identity(),
                                       [](const Layout& layout) { return layout.offsets().identity(); });
  if (found == layouts.end()) fail("{}: expected the layout of the model's input", name);
  return *found;
}

char Rule::operand(size_t input) const {
  if (operands.ends_with('*')) return operands[std::min(input, operands.size() - 2)];
  if (input >= operands.find('?')) ++input;
  return input < operands.size() ? operands[input] : '\0';
}

Role Rule::role(size_t input) const {
  return operand(input) == 't' ? Role::table : operand(input) == 'w' ? Role::weight : Role::other;
}

const Rule& rule_for(std::string_view operation) {
  const Rule* rule = std::ranges::find(kRules, operation, &Rule::name);
  if (rule == std::end(kRules)) fail("cannot serve the operation '{}': there is no rule for it", operation);
  return *rule;
}

void require_rule(const Operation& operation, Inputs inputs, const Specs& results) {
  const Rule& rule = rule_for(operation.name());
  require_arity(rule, inputs.size());
  for (size_t input = 0; input < inputs.size(); ++input) {
    const char kind = rule.operand(input);
    const bool from_batch = kind == 'r' || kind == 'l';
    if (kind == 'a' || from_batch != is_constant(inputs[input])) continue;
    fail("cannot serve '{}' unless its input {} {}", rule.name, input + 1,
         from_batch ? "comes from the batch" : "is a weight or another constant");
  }
  if (!rule.mixes_rows() && !keeps_rows(operation, inputs, results))
    fail("cannot serve '{}' along the rows, which would mix a batch's sequences", rule.name);
}

Tensors apply(const Call& call) {
  const Rule& rule = rule_for(call.name);
  require_arity(rule, call.inputs.size());
  return rule.apply(call);
}

std::vector<LstmPass> lstm_passes(const Call& call) {
  size_t next = 3;
  const auto take = [&](bool present = true) {
    if (present && next >= call.inputs.size()) fail("lstm: expected more weights");
    return present ? call.inputs[next++] : Tensor();
  };
  std::vector<double> initial_states;
  for (const auto& [name, value] : call.attributes) {
    if (name == "initial_state") initial_states.push_back(value);
  }
  const std::vector<int64_t> backwards = call.integers("backwards");
  const std::vector<int64_t> peepholes = call.integers("peepholes");
  const std::vector<int64_t> projection = call.integers("projection");
  const size_t count = initial_states.size();
  if (backwards.size() != count || peepholes.size() != count || projection.size() != count)
    fail("lstm: expected the same attributes for each pass");
  std::vector<LstmPass> passes;
  for (size_t pass = 0; pass < count; ++pass) {
    passes.push_back({take(), take(), take(), backwards[pass] != 0, initial_states[pass],
                      take(peepholes[pass] != 0), take(projection[pass] != 0)});
  }
  return passes;
}

}  // namespace plait::deploy
