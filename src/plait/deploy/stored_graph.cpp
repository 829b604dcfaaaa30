#include "plait/deploy/stored_graph.h"

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_map>
#include <utility>

#include "plait/core/format.h"
#include "plait/deploy/rules.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"
#include "plait/nn/context.h"
#include "plait/ops/views.h"

namespace plait::deploy {
namespace {

using io::Settings;
using io::Value;

constexpr int64_t kMostOperations = 10'000;

// Counts the numbers in one row of each of a program's values. Attributes alone can ask for any width, so
// beyond a small allowance the weights must be there to justify it.
class RowBudget {
 public:
  explicit RowBudget(const Tensors& constants) {
    constexpr int64_t kMost = int64_t{1} << 24;
    for (const Tensor& constant : constants) limit_ = std::min(limit_ + constant.size(), kMost);
  }

  void spend(std::string_view operation, const Tensor& rows) {
    const int64_t width = rows.rank() > 0 ? element_count(rows.shape().without(0)) : 1;
    if (width == 0) fail("cannot serve '{}' with empty rows", operation);
    if (width > limit_ - spent_) {
      fail("with '{}' the graph computes more than {} numbers for a row, the limit for a model of its size",
           operation, io::with_commas(limit_));
    }
    spent_ += width;
  }

 private:
  int64_t limit_ = int64_t{1} << 18;
  int64_t spent_ = 0;
};

// A program's values are its arguments, then its constants, and then the results of each operation.
class Writer {
 public:
  explicit Writer(const NamedTensors& known) {
    for (const auto& [name, value] : known) names_.emplace(value.identity(), name);
  }

  const NamedTensors& constants() const { return constants_; }

  Value write(const Graph& graph) {
    std::vector<int64_t> places(graph.values.size(), -1);
    int64_t count = 0;
    for (const size_t input : graph.inputs) places[input] = count++;
    Value::List constants;
    for (size_t value = 0; value < places.size(); ++value) {
      if (!graph.values[value].has_values()) continue;
      places[value] = count++;
      constants.emplace_back(place_of(graph.values[value]));
    }
    const auto listed = [&](const std::vector<size_t>& values) {
      Value::List list;
      for (const size_t value : values) list.emplace_back(places[value]);
      return list;
    };
    Value::List operations;
    for (const Graph::Node& node : graph.nodes) {
      operations.push_back(write(*node.operation, listed(node.inputs)));
      // An LSTM's other results are for its gradient.
      const size_t results = node.operation->name() == "split" ? node.results.size() : 1;
      for (size_t i = 0; i < results; ++i) places[node.results[i]] = count++;
    }
    return Value::Table{{"constants", std::move(constants)},
                        {"operations", std::move(operations)},
                        {"outputs", listed(graph.outputs)}};
  }

 private:
  Value write(const Operation& operation, Value::List inputs) {
    Value written = Value::Table{{"name", operation.name()}, {"inputs", std::move(inputs)}};
    Value& attributes = written.set("attributes", Value::Table());
    for (const auto& [name, number] : operation.attributes()) {
      Value* list = attributes.find(name);
      (list != nullptr ? *list : attributes.set(name, Value::List())).as<Value::List>()->emplace_back(number);
    }
    if (const auto* scan = dynamic_cast<const Scan*>(&operation)) written.set("step", write(scan->step()));
    return written;
  }

  int64_t place_of(const Tensor& constant) {
    const auto [entry, is_new] = places_.try_emplace(constant.identity(), std::ssize(constants_));
    if (!is_new) return entry->second;
    const auto name = names_.find(constant.identity());
    constants_.push_back(
        {name != names_.end() ? name->second : formatted("constant {}", entry->second), constant});
    return entry->second;
  }

  std::unordered_map<const void*, std::string> names_;
  std::unordered_map<const void*, int64_t> places_;
  NamedTensors constants_;
};

Attributes parse_attributes(const Value* table, const Settings& operation) {
  Attributes attributes;
  const auto require = [&](bool holds) {
    if (!holds) operation.reject("attributes", "expected a list of numbers for each attribute");
  };
  require(table != nullptr && table->as<Value::Table>() != nullptr);
  for (const auto& [name, list] : *table->as<Value::Table>()) {
    require(list.as<Value::List>() != nullptr);
    for (const Value& item : *list.as<Value::List>()) {
      const auto* integer = item.as<int64_t>();
      require(integer != nullptr || item.as<double>() != nullptr);
      attributes.push_back({name, integer != nullptr ? static_cast<double>(*integer) : *item.as<double>()});
    }
  }
  return attributes;
}

const Rule& parse_rule(Settings& operation) {
  const std::string name = operation.text("name");
  try {
    return rule_for(name);
  } catch (const Error&) {
    operation.reject("name", formatted("there is no operation {} to serve", io::in_quotes(name)));
  }
}

Tensors picked(const Tensors& values, const std::vector<int64_t>& places) {
  Tensors chosen;
  for (const int64_t place : places) {
    if (place >= std::ssize(values)) fail("the recorded graph reads the value {} before there is one", place);
    chosen.push_back(values[place]);
  }
  return chosen;
}

}  // namespace

struct StoredGraph::Program {
  struct Step {
    const Rule* rule;
    Attributes attributes;
    std::vector<int64_t> inputs;
    std::unique_ptr<const Program> step;
  };

  Program(Value& document, Settings settings, int64_t all_constants, int64_t& budget)
      : constants(settings.integers("constants", {0, all_constants - 1})),
        outputs(settings.integers("outputs", {})) {
    std::vector<Settings> operations = settings.tables("operations");
    budget -= std::ssize(operations);
    if (budget < 0)
      settings.reject("operations",
                      formatted("more operations than the limit of {}", io::with_commas(kMostOperations)));
    for (size_t index = 0; index < operations.size(); ++index) {
      Settings& operation = operations[index];
      Value& written = (*document.find("operations")->as<Value::List>())[index];
      operation.allow({"name", "inputs", "attributes", "step"});
      Step& step = steps.emplace_back(Step{&parse_rule(operation),
                                           parse_attributes(written.find("attributes"), operation),
                                           operation.integers("inputs", {})});
      if (!operation.has("step")) continue;
      const Settings inner = operation.table("step");
      step.step = std::make_unique<const Program>(*written.find("step"), inner, all_constants, budget);
    }
  }

  // A constant has the role that all its readers agree on.
  void find_roles(int64_t arguments, std::map<int64_t, Role>& roles) const {
    for (const Step& step : steps) {
      for (size_t input = 0; input < step.inputs.size(); ++input) {
        const int64_t own = step.inputs[input] - arguments;
        if (own < 0 || own >= std::ssize(constants)) continue;
        Role& role = roles.try_emplace(constants[own], step.rule->role(input)).first->second;
        if (role != step.rule->role(input)) role = Role::other;
      }
      if (step.step)
        step.step->find_roles(1 + std::ranges::count(step.attributes, "state_width", &Attribute::name),
                              roles);
    }
  }

  void require_operands(const Step& step, int64_t layouts, int64_t arguments) const {
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      if (step.inputs[input] < layouts && step.rule->operand(input) != 'l')
        fail("{}: expected rows, got the offsets of a layout", step.rule->name);
    }
    // A recorder would work it out at once, however large the result.
    const auto is_constant = [&](int64_t place) {
      return place >= arguments && place < arguments + std::ssize(constants);
    };
    if (std::ranges::all_of(step.inputs, is_constant))
      fail("{}: expected an input that is not a constant", step.rule->name);
  }

  Tensors run(const Arguments& arguments, const Tensors& all_constants, RowBudget budget) const {
    Tensors values = arguments.flat();
    const int64_t argument_count = std::ssize(values);
    for (const int64_t constant : constants) values.push_back(all_constants[constant]);
    for (const Step& step : steps) {
      const auto run_step = [&](const Tensor& x, Tensors state) {
        state.insert(state.begin(), x);
        RowBudget rest = budget;
        for (const Tensor& part : state) rest.spend(step.rule->name, part);
        return step.step->run({{}, std::move(state)}, all_constants, rest);
      };
      const ScanStep inner = run_step;
      require_operands(step, std::ssize(arguments.layouts), argument_count);
      for (const Tensor& result : apply({step.rule->name, step.attributes, picked(values, step.inputs),
                                         arguments.layouts, step.step ? &inner : nullptr})) {
        budget.spend(step.rule->name, result);
        values.push_back(result);
      }
    }
    return picked(values, outputs);
  }

  std::vector<int64_t> constants, outputs;
  std::vector<Step> steps;
};

StoredGraph::StoredGraph(Value document, const std::string& file) : document_(std::move(document)) {
  Settings root(document_, file, "the graph");
  root.allow({"arguments", "names", "constants", "operations", "outputs"});
  const io::Names names = root.texts("names");
  int64_t budget = kMostOperations;
  program_ = std::make_unique<const Program>(document_, root, std::ssize(names), budget);
  std::map<int64_t, Role> roles;
  program_->find_roles(root.integer("arguments", {}), roles);
  for (const std::string& name : names)
    constants_.push_back(add_variable(name, roles[std::ssize(constants_)]));
}

StoredGraph::~StoredGraph() = default;

std::shared_ptr<StoredGraph> StoredGraph::of(const RowGraph& model, const NamedTensors& known) {
  Writer writer(known);
  Value document = writer.write(model.graph);
  Value::List names;
  for (const NamedTensor& constant : writer.constants()) names.emplace_back(constant.name);
  document.set("arguments", std::ssize(model.graph.inputs));
  document.set("names", std::move(names));
  const auto stored = std::make_shared<StoredGraph>(std::move(document), "the recorded model");
  for (size_t place = 0; const NamedTensor& constant : writer.constants())
    stored->constants_[place++]->value = copy(constant.value);
  return stored;
}

Tensors StoredGraph::operator()(const Arguments& arguments) const {
  const Tensors constants = nn::Substitution::current(constants_);
  return program_->run(arguments, constants, RowBudget(constants));
}

}  // namespace plait::deploy
