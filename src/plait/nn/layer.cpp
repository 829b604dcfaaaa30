#include "plait/nn/layer.h"

#include <algorithm>
#include <unordered_set>

#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/core/load_state.h"
#include "plait/nn/context.h"
#include "plait/ops/views.h"

namespace plait::nn {
namespace {

constexpr int kMaxDepth = 100;

NamedTensors values_of(const Module& module, bool only_learned) {
  NamedTensors values;
  for (auto& [name, variable] : module.variables()) {
    if (!variable->value) fail("the variable {} has no value yet; build the model first", name);
    if (variable->learned || !only_learned)
      values.push_back({std::move(name), Substitution::current(variable)});
  }
  return values;
}

}  // namespace

void Variable::move_to(Device device) {
  require_no_transform("move_to");
  if (is_floating(value.dtype())) value = to_device(value, device);
}

NamedTensors Module::parameters() const { return values_of(*this, true); }

NamedTensors Module::state() const { return values_of(*this, false); }

void Module::load_state(const NamedTensors& state) { load_state_into("model", this->state(), state); }

void Module::move_to(Device device) {
  state();  // throws unless the model is built
  for (const NamedVariable& named : variables()) named.variable->move_to(device);
}

std::vector<NamedVariable> Module::variables() const {
  std::vector<NamedVariable> all = variables_;
  std::unordered_set<const Variable*> seen;
  for (const auto& [prefix, part] : parts_) {
    for (auto& [name, variable] : part->variables()) {
      if (seen.insert(variable.get()).second)
        all.push_back({formatted("{}.{}", prefix, name), std::move(variable)});
    }
  }
  return all;
}

std::vector<VariablePtr> Module::learned_variables() const {
  std::vector<VariablePtr> learned;
  for (NamedVariable& named : variables()) {
    if (named.variable->learned) learned.push_back(std::move(named.variable));
  }
  return learned;
}

VariablePtr Module::add_variable(std::string name, bool learned) {
  return variables_
      .emplace_back(NamedVariable{std::move(name), std::make_shared<Variable>(Variable{{}, learned})})
      .variable;
}

VariablePtr Module::add_variable(std::string name, Role role) {
  VariablePtr variable = add_variable(std::move(name));
  variable->role = role;
  return variable;
}

void Module::adopt(std::string name, std::shared_ptr<const Module> part) {
  if (!part) fail("the part {} is null", name);
  depth_ = std::max(depth_, part->depth_ + 1);
  if (depth_ > kMaxDepth) fail("modules nest at most {} deep", kMaxDepth);
  if (std::ranges::any_of(parts_, [&](const auto& other) { return other.first == name; })) {
    fail("two parts have the name {}", name);
  }
  parts_.emplace_back(std::move(name), std::move(part));
}

void Layer::build(const Tensor& key, const Ragged& example, DType dtype) {
  Context context = Context::for_building(key, dtype);
  (*this)(example, context);
}

}  // namespace plait::nn
