// The ONNX form of each operation that has a rule.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>

#include "plait/core/format.h"
#include "plait/deploy/onnx_writer.h"
#include "plait/kernels/activation.h"
#include "plait/kernels/narrow.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"

namespace plait::deploy {
namespace {

using io::OnnxGraph;
using Integers = std::vector<int64_t>;
using Name = OnnxName;
using Names = OnnxNames;

// Those that are one operator of ONNX.
constexpr std::pair<std::string_view, const char*> kOperators[] = {
    {"abs", "Abs"},         {"add", "Add"},
    {"ceil", "Ceil"},       {"cos", "Cos"},
    {"divide", "Div"},      {"equal", "Equal"},
    {"exp", "Exp"},         {"floor", "Floor"},
    {"less", "Less"},       {"less_equal", "LessOrEqual"},
    {"log", "Log"},         {"log_softmax", "LogSoftmax"},
    {"maximum", "Max"},     {"minimum", "Min"},
    {"multiply", "Mul"},    {"negative", "Neg"},
    {"power", "Pow"},       {"relu", "Relu"},
    {"round", "Round"},     {"sigmoid", "Sigmoid"},
    {"sign", "Sign"},       {"sin", "Sin"},
    {"softmax", "Softmax"}, {"softplus", "Softplus"},
    {"sqrt", "Sqrt"},       {"subtract", "Sub"},
    {"tanh", "Tanh"},       {"where", "Where"}};
// The same, for bools only.
constexpr std::pair<std::string_view, const char*> kLogicalOperators[] = {
    {"bitwise_and", "And"}, {"bitwise_or", "Or"}, {"bitwise_xor", "Xor"}};

Name cast(OnnxGraph& graph, const Name& x, DType dtype) {
  return graph("Cast", {x}, {{"to", io::onnx_type(dtype)}});
}
Name joined(OnnxGraph& graph, const Names& parts, int64_t axis) {
  return graph("Concat", parts, {{"axis", axis}});
}
Name with_axis(OnnxGraph& graph, const Name& x, int64_t axis) {
  return graph("Unsqueeze", {x, graph.integers({axis})});
}
Name permuted(OnnxGraph& graph, const Name& x, Integers order) {
  return graph("Transpose", {x}, {{"perm", std::move(order)}});
}
Name zero(const OnnxCall& c) { return c.graph.constant(zeros({}, c.result.dtype())); }

// The shape of a grid of rows like the result's.
Name grid_of_results(const OnnxCall& c, const Name& grid) {
  return joined(c.graph, {grid, c.graph.integers({c.result.shape().begin() + 1, c.result.shape().end()})}, 0);
}
Name grid_of(OnnxGraph& graph, const Name& x) { return graph("Shape", {x}, {{"end", int64_t{2}}}); }
Name reshaped(const OnnxCall& c, const Name& x, const Name& grid) {
  return c.graph("Reshape", {x, grid_of_results(c, grid)}, {{"allowzero", int64_t{1}}});
}

// Makes a number for each row broadcast over the rows of the first input.
Name over_rows(const OnnxCall& c, const Name& numbers) {
  Integers axes(c.call.inputs[0].rank() - 1);
  std::iota(axes.begin(), axes.end(), 2);
  return axes.empty() ? numbers : c.graph("Unsqueeze", {numbers, c.graph.integers(axes)});
}
// The first input where `kept` holds. Padding may hold anything, even NaN.
Name masked(const OnnxCall& c, const Name& kept, const Name& others) {
  return c.graph("Where", {over_rows(c, kept), c.input(0), others});
}

Name normal_cdf(OnnxGraph& graph, const Name& x) {
  const Name erf = graph("Erf", {graph("Div", {x, graph.scalar(std::numbers::sqrt2_v<float>)})});
  return graph("Mul", {graph("Add", {erf, graph.scalar(1.0F)}), graph.scalar(0.5F)});
}

// The id -1 counts from the end, where a row of zeros is added. Padding may hold any id.
Names take_rows(const OnnxCall& c) {
  const Tensor table = kernels::widened(c.call.inputs[0]);
  Name ids = c.input(1);
  if (c.space != nullptr && !c.space->real.empty() && c.call.inputs[1].rank() == 1)
    ids = c.graph("Where", {c.space->real, ids, c.graph.scalar<int64_t>(-1)});
  return {
      c.graph("Gather",
              {c.graph.constant(concatenate({table, zeros(table.shape().with(0, 1), table.dtype())})), ids})};
}

Names linear(const OnnxCall& c) {
  Name y = c.graph("MatMul", {c.input(0), c.input(1)});
  if (c.call.optional(2)) y = c.graph("Add", {y, c.input(2)});
  switch (static_cast<Activation>(c.call.integer("activation"))) {
    case Activation::none:
      return {y};
    case Activation::relu:
      return {c.graph("Relu", {y})};
    case Activation::tanh:
      return {c.graph("Tanh", {y})};
    case Activation::sigmoid:
      return {c.graph("Sigmoid", {y})};
    case Activation::gelu:
      return {c.graph("Mul", {y, normal_cdf(c.graph, y)})};
  }
  fail("cannot export the activation {} of 'linear'", c.call.integer("activation"));
}

Names layer_norm(const OnnxCall& c) {
  const Name x = c.call.optional(3) ? c.graph("Add", {c.input(0), c.input(3)}) : c.input(0);
  return {c.graph("LayerNormalization", {x, c.input(1), c.input(2)},
                  {{"epsilon", static_cast<float>(c.call.number("epsilon"))}})};
}

Names reduction(const OnnxCall& c) {
  Integers axes = c.call.integers("axis");
  if (axes.empty()) return {c.input(0)};
  for (int64_t& axis : axes) ++axis;
  if (c.call.name == "sum") return {c.graph("ReduceSum", {c.input(0), c.graph.integers(axes)})};
  return {c.graph(c.call.name == "max" ? "ReduceMax" : "ReduceMin", {c.input(0)}, {{"axes", axes}})};
}

Names inputs_of(const OnnxCall& c) {
  Names inputs;
  while (inputs.size() < c.call.inputs.size()) inputs.push_back(c.input(inputs.size()));
  return inputs;
}

Names split(const OnnxCall& c) {
  const Integers sizes = c.call.integers("size");
  return c.graph.with_results(sizes.size(), "Split", {c.input(0), c.graph.integers(sizes)},
                              {{"axis", int64_t{c.call.axis() + 1}}});
}

Names slice(const OnnxCall& c) {
  const Tensor places = arange(c.call.integer("count")) * c.call.integer("step") + c.call.integer("start");
  return {c.graph("Gather", {c.input(0), c.graph.constant(places)}, {{"axis", int64_t{c.call.axis() + 1}}})};
}

Names window(const OnnxCall& c) {
  const int64_t first = c.call.integer("first");
  const int64_t size = c.call.name == "shift_rows" ? 1 : c.call.integer("size");
  const int64_t before = std::max<int64_t>(-first, 0);
  const int rank = c.call.inputs[0].rank() + 1;
  Integers pads(size_t{2} * rank);
  pads[1] = before;
  pads[rank + 1] = std::max<int64_t>(first + size - 1, 0);
  const Name padded = c.graph("Pad", {masked(c, c.space->real, zero(c)), c.graph.integers(pads)});
  const Tensor offsets = arange(size) + (first + before);
  Name places = c.graph("Squeeze", {c.space->positions, c.graph.integers({0})});
  if (c.call.name == "shift_rows") {
    places = c.graph("Add", {places, c.graph.constant(offsets)});
  } else {
    places = c.graph("Add", {with_axis(c.graph, places, 1), c.graph.constant(offsets)});
  }
  return {c.graph("Gather", {padded, places}, {{"axis", int64_t{1}}})};
}

Name last_position(const OnnxCall& c) {
  return c.graph("Sub", {c.space->lengths, c.graph.scalar<int64_t>(1)});
}

Names reverse(const OnnxCall& c) {
  const Name mirrored = c.graph(
      "Where", {c.space->real, c.graph("Sub", {last_position(c), c.space->positions}), c.space->positions});
  return {c.graph("GatherND", {c.input(0), with_axis(c.graph, mirrored, 2)}, {{"batch_dims", int64_t{1}}})};
}

Names take_within(const OnnxCall& c) {
  const Name places = c.graph("Where", {c.space->real, c.input(2), c.graph.scalar<int64_t>(0)});
  return {c.graph("GatherND", {c.input(0), with_axis(c.graph, places, 2)}, {{"batch_dims", int64_t{1}}})};
}

Names pool(const OnnxCall& c) {
  const PaddedSpace& space = *c.space;
  if (c.call.name == "segment_max") {
    const Name lowest = is_floating(c.result.dtype())
                            ? c.graph.scalar(-std::numeric_limits<float>::infinity())
                            : c.graph("ReduceMin", {c.input(0)});
    const Name maxima = c.graph("ReduceMax", {masked(c, space.real, lowest)}, {{"axes", Integers{1}}});
    const Name any = over_rows(c, c.graph("Greater", {space.lengths, c.graph.scalar<int64_t>(0)}));
    return {reshaped(c, c.graph("Where", {any, maxima, zero(c)}), space.parent_grid)};
  }
  Name kept = space.real;
  if (c.call.name != "segment_sum") {
    const Name place = c.call.name == "first_rows" ? c.graph.scalar<int64_t>(0) : last_position(c);
    kept = c.graph("And", {kept, c.graph("Equal", {space.positions, place})});
  }
  return {reshaped(c, c.graph("ReduceSum", {masked(c, kept, zero(c)), c.graph.integers({1})}),
                   space.parent_grid)};
}

Names repeat(const OnnxCall& c) {
  const Name once = reshaped(c, c.input(0), c.graph("Shape", {c.space->lengths}));
  return {c.graph("Expand", {once, grid_of_results(c, c.space->grid)})};
}

Names attention(const OnnxCall& c) {
  OnnxGraph& graph = c.graph;
  const int64_t heads = c.call.integer("heads");
  const int64_t width = c.result.shape(1) / heads;
  const auto by_head = [&](const Name& x, Integers order) {
    return permuted(graph, graph("Reshape", {x, graph.integers({0, 0, heads, width})}), std::move(order));
  };
  const Name products =
      graph("MatMul", {by_head(c.input(0), {0, 2, 1, 3}), by_head(c.input(1), {0, 2, 3, 1})});
  Name seen = graph("Unsqueeze", {c.space->real, graph.integers({1, 2})});
  if (c.call.integer("causal") != 0)
    seen = graph("And", {seen, graph("LessOrEqual",
                                     {c.space->positions, permuted(graph, c.space->positions, {1, 0})})});
  const Name scores = graph("Mul", {products, graph.scalar(1 / std::sqrt(static_cast<float>(width)))});
  const Name weights =
      graph("Softmax", {graph("Where", {seen, scores, graph.scalar(std::numeric_limits<float>::lowest())})});
  const Name values = graph("Where", {over_rows(c, c.space->real), c.input(2), zero(c)});
  const Name mixed = graph("MatMul", {weights, by_head(values, {0, 2, 1, 3})});
  return {reshaped(c, permuted(graph, mixed, {0, 2, 1, 3}), c.space->grid)};
}

// As (1, 4 * cell, ...), with plait's gates i, g, f, o in ONNX's order i, o, f, g.
Tensor reordered(const Tensor& gates_last) {
  const Tensors gates = plait::split(transpose(kernels::widened(gates_last)), 4);
  return expand_dims(concatenate({gates[0], gates[3], gates[2], gates[1]}), 0);
}

Name filled(const OnnxCall& c, const Name& shape, double value) {
  return c.graph("Expand", {c.graph.scalar(static_cast<float>(value)), shape});
}

// ONNX's LSTM has no projection. So its state is the cell's output before that, which the recurrent weight
// then takes in. The initial output has no such form, and enters by an input that is 1 at the first step.
Name lstm_pass(const OnnxCall& c, LstmPass pass) {
  OnnxGraph& graph = c.graph;
  Name x = c.input(0);
  if (pass.projection) {
    const Name first =
        graph("Equal", {c.space->positions, pass.backwards ? last_position(c) : graph.scalar<int64_t>(0)});
    x = joined(graph,
               {x, with_axis(graph, cast(graph, graph("And", {first, c.space->real}), DType::float32), 2)},
               2);
    pass.input_weight =
        concatenate({pass.input_weight, sum(pass.recurrent_weight, 0, true) * pass.initial_state});
    pass.recurrent_weight = matmul(pass.projection, pass.recurrent_weight);
  }
  const int64_t cell = pass.recurrent_weight.shape(0);
  const Name lengths = graph("Squeeze", {c.space->lengths, graph.integers({1})});
  const Name state =
      joined(graph, {graph.integers({1}), graph("Shape", {lengths}), graph.integers({cell})}, 0);
  Names operands = {permuted(graph, x, {1, 0, 2}),
                    graph.constant(reordered(pass.input_weight)),
                    graph.constant(reordered(pass.recurrent_weight)),
                    graph.constant(concatenate({reordered(pass.bias), zeros({1, 4 * cell})}, 1)),
                    cast(graph, lengths, DType::int32),
                    filled(c, state, pass.projection ? 0 : pass.initial_state),
                    filled(c, state, pass.initial_state)};
  if (pass.peepholes) {
    const Tensors gates = plait::split(pass.peepholes, 3);
    operands.push_back(graph.constant(concatenate({gates[0], gates[2], gates[1]}, 1)));
  }
  const Name hidden =
      graph("LSTM", operands, {{"hidden_size", cell}, {"direction", pass.backwards ? "reverse" : "forward"}});
  const Name output = graph("Squeeze", {hidden, graph.integers({1})});
  return pass.projection ? graph("MatMul", {output, graph.constant(pass.projection)}) : output;
}

Names lstm(const OnnxCall& c) {
  Names outputs;
  for (const LstmPass& pass : lstm_passes(c.call)) outputs.push_back(lstm_pass(c, pass));
  return {permuted(c.graph, joined(c.graph, outputs, 2), {1, 0, 2})};
}

// A step in the padding leaves the state as it is.
OnnxGraph scan_body(const OnnxCall& c) {
  const Graph& step = dynamic_cast<const Scan&>(c.operation).step();
  OnnxGraph body = c.graph.body();
  const auto extents_of = [&](size_t input) {
    const Shape& shape = step.values[step.inputs[input]].shape();
    std::vector<OnnxGraph::Extent> extents = {c.space->groups_name, int64_t{1}};
    extents.insert(extents.end(), shape.begin() + 1, shape.end());
    return extents;
  };
  Names inputs(step.inputs.size());
  for (size_t part = 1; part < inputs.size(); ++part)
    inputs[part] = body.input({}, DType::float32, extents_of(part));
  inputs[0] = body.input({}, DType::float32, extents_of(0));
  const Name real = body.input({}, DType::boolean, {c.space->groups_name, 1, 1});
  const Names next = write_step(body, step, inputs);
  for (size_t part = 1; part < inputs.size(); ++part)
    body.output({}, body("Where", {real, next[part - 1], inputs[part]}), DType::float32, extents_of(part));
  body.output({}, next[0], DType::float32, extents_of(1));
  return body;
}

Names scan(const OnnxCall& c) {
  OnnxGraph& graph = c.graph;
  Names operands;
  for (const int64_t width : c.call.integers("state_width")) {
    const Name shape = joined(graph, {graph("Shape", {c.space->lengths}), graph.integers({width})}, 0);
    operands.push_back(filled(c, shape, c.call.number("initial_state")));
  }
  operands.push_back(with_axis(graph, c.input(0), 2));
  operands.push_back(graph("Unsqueeze", {c.space->real, graph.integers({2, 3})}));
  const OnnxGraph body = scan_body(c);
  const int64_t direction = c.call.integer("backwards");
  const Names results = graph.with_results(operands.size() - 1, "Scan", operands,
                                           {{"body", &body},
                                            {"num_scan_inputs", int64_t{2}},
                                            {"scan_input_axes", Integers{1, 1}},
                                            {"scan_input_directions", Integers{direction, direction}},
                                            {"scan_output_axes", Integers{1}},
                                            {"scan_output_directions", Integers{direction}}});
  return {graph("Squeeze", {results.back(), graph.integers({2})})};
}

constexpr std::pair<std::string_view, Names (*)(const OnnxCall&)> kForms[] = {
    {"take_rows", take_rows},
    {"linear", linear},
    {"layer_norm", layer_norm},
    {"sum", reduction},
    {"max", reduction},
    {"min", reduction},
    {"concatenate",
     [](const OnnxCall& c) -> Names { return {joined(c.graph, inputs_of(c), c.call.axis() + 1)}; }},
    {"split", split},
    {"slice", slice},
    {"reshape",
     [](const OnnxCall& c) -> Names { return {reshaped(c, c.input(0), grid_of(c.graph, c.input(0)))}; }},
    {"broadcast_to",
     [](const OnnxCall& c) -> Names {
       return {c.graph("Expand", {c.input(0), grid_of_results(c, c.graph.integers({1, 1}))})};
     }},
    {"astype", [](const OnnxCall& c) -> Names { return {cast(c.graph, c.input(0), c.result.dtype())}; }},
    {"expm1",
     [](const OnnxCall& c) -> Names {
       return {c.graph("Sub", {c.graph("Exp", {c.input(0)}), c.graph.scalar(1.0F)})};
     }},
    {"log1p",
     [](const OnnxCall& c) -> Names {
       return {c.graph("Log", {c.graph("Add", {c.input(0), c.graph.scalar(1.0F)})})};
     }},
    {"normal_cdf", [](const OnnxCall& c) -> Names { return {normal_cdf(c.graph, c.input(0))}; }},
    {"not_equal",
     [](const OnnxCall& c) -> Names { return {c.graph("Not", {c.graph("Equal", inputs_of(c))})}; }},
    {"shift_rows", window},
    {"window_rows", window},
    {"reverse_rows", reverse},
    {"positions",
     [](const OnnxCall& c) -> Names { return {c.graph("Expand", {c.space->positions, c.space->grid})}; }},
    {"take_within", take_within},
    {"attention", attention},
    {"lstm", lstm},
    {"scan", scan},
    {"first_rows", pool},
    {"last_rows", pool},
    {"segment_sum", pool},
    {"segment_max", pool},
    {"lengths",
     [](const OnnxCall& c) -> Names { return {reshaped(c, c.space->lengths, c.space->parent_grid)}; }},
    {"repeat_rows", repeat},
};

}  // namespace

OnnxNames write_operation(const OnnxCall& onnx) {
  const std::string_view name = onnx.call.name;
  for (const auto& [operation, form] : kForms) {
    if (operation == name) return form(onnx);
  }
  for (const auto& [operation, form] : kOperators) {
    if (operation == name) return {onnx.graph(form, inputs_of(onnx))};
  }
  for (const auto& [operation, form] : kLogicalOperators) {
    if (operation == name && onnx.result.dtype() == DType::boolean)
      return {onnx.graph(form, inputs_of(onnx))};
  }
  fail("cannot export the operation '{}': there is no ONNX form of it", name);
}

}  // namespace plait::deploy
