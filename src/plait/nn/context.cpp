#include "plait/nn/context.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/nn/key_count.h"
#include "plait/ops/creation.h"
#include "plait/ops/random.h"
#include "plait/ops/views.h"

namespace plait::nn {
namespace {

thread_local const Substitution* innermost_substitution = nullptr;

}  // namespace

Initializer glorot_uniform() {
  return [](const Tensor& key, const Shape& shape, DType dtype) {
    const int64_t columns = shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1);
    const int64_t rows = element_count(shape) / columns;
    const double bound = std::sqrt(6 / static_cast<double>(rows + columns));
    return random::uniform(key, shape, -bound, bound, dtype);
  };
}

Initializer normal(double deviation) {
  return [deviation](const Tensor& key, const Shape& shape, DType dtype) {
    return random::normal(key, shape, 0, deviation, dtype);
  };
}

Initializer constant(double value) {
  return
      [value](const Tensor& /*key*/, const Shape& shape, DType dtype) { return full(shape, value, dtype); };
}

Substitution::Substitution(const std::vector<VariablePtr>& variables, const Tensors& values)
    : outer_(innermost_substitution) {
  if (variables.size() != values.size())
    fail("expected values for {} parameters, got {}", variables.size(), values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    require_spec("substitution", "a parameter", values[i], current(variables[i]).spec());
    values_[variables[i].get()] = values[i];
  }
  innermost_substitution = this;
}

Substitution::Substitution(const Module& model, const Tensors& parameters)
    : Substitution(model.learned_variables(), parameters) {}

Substitution::~Substitution() { innermost_substitution = outer_; }

Tensor Substitution::current(const VariablePtr& variable) {
  for (const Substitution* scope = innermost_substitution; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->values_.find(variable.get()); found != scope->values_.end())
      return found->second;
  }
  if (!variable->value) fail("a layer was used before it was built; build the model first");
  return variable->value;
}

Tensors Substitution::current(const std::vector<VariablePtr>& variables) {
  Tensors values;
  values.reserve(variables.size());
  for (const VariablePtr& variable : variables) values.push_back(current(variable));
  return values;
}

Context::Context(Mode mode, Tensor key) : mode_(mode), key_(std::move(key)) {}

Context Context::for_building(Tensor key, DType dtype) {
  require_no_transform("build");
  if (!is_floating(dtype)) fail<TypeError>("build: expected float32 or float64, got {}", to_string(dtype));
  Context context(Mode::inference, std::move(key));
  context.building_ = true;
  context.dtype_ = dtype;
  return context;
}

Context Context::for_sizing(Sizes& sizes, DType dtype) {
  Context context;
  context.building_ = true;
  context.dtype_ = dtype;
  context.sizes_ = &sizes;
  return context;
}

Tensor Context::next_key() {
  if (!key_) fail("a layer needs random numbers, but its context has no key");
  Tensor key = KeyCount::next_key(*this);
  ++keys_made_;
  return key;
}

Tensor Context::read(const VariablePtr& variable, const Shape& shape, const Initializer& initializer) {
  if (!variable->value && sizes_ != nullptr) {
    (*sizes_)[variable.get()] = element_count(shape);
    return Tensor::placeholder({shape, dtype_});
  }
  if (!variable->value && building_) {
    require_no_transform("build");
    // The copy gives the variable storage of its own, in C order, which optimizers rely on.
    variable->value = copy(initializer(next_key(), shape, dtype_));
    variable->move_to(key_.device());
  }
  Tensor value = Substitution::current(variable);
  if (value.shape() != shape) {
    fail("a layer was built with weights of the shape {}, but this input needs {}", to_string(value.shape()),
         to_string(shape));
  }
  return value;
}

void Context::update_statistics() {
  require_no_transform("update_statistics");
  for (const Observation& observation : std::exchange(observations_, {}))
    observation.record(observation.values);
}

}  // namespace plait::nn
