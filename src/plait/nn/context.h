#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "plait/nn/layer.h"

namespace plait::nn {

enum class Mode : uint8_t { inference, training };

// Makes a variable's first value.
using Initializer = std::function<Tensor(const Tensor& key, const Shape& shape, DType dtype)>;

// Uniform within ±sqrt(6 / (rows + columns)).
Initializer glorot_uniform();
Initializer normal(double deviation);
Initializer constant(double value);

// What a layer saw in a minibatch, with the way to fold that into its running statistics.
struct Observation {
  Tensors values;
  std::function<void(const Tensors& values)> record;

  template <class Visitor>
  void walk(Visitor& visitor) {
    visitor(values);
  }
};

// Makes layers on this thread read other values for some variables, until the end of the scope. This is how
// a transform's own tensors get into a model.
class Substitution {
 public:
  Substitution(const std::vector<VariablePtr>& variables, const Tensors& values);
  // For the model's parameters, in their order.
  Substitution(const Module& model, const Tensors& parameters);
  Substitution(const Substitution&) = delete;
  Substitution& operator=(const Substitution&) = delete;
  ~Substitution();

  // The value that layers read now.
  static Tensor current(const VariablePtr& variable);
  static Tensors current(const std::vector<VariablePtr>& variables);

 private:
  std::unordered_map<const Variable*, Tensor> values_;
  const Substitution* outer_;
};

// Everything about one call of a model that is neither its input nor its structure. It is a tree, so a
// function under `compile` can take one, and return it with what the layers observed.
class Context {
 public:
  // `key` feeds the layers that draw random numbers.
  explicit Context(Mode mode = Mode::inference, Tensor key = {});
  // A call in this context makes the variables that it meets, in inference mode, on the key's device.
  static Context for_building(Tensor key, DType dtype = DType::float32);

  // For a call under a Recorder, which then computes nothing. Each variable that has no value yet is added to
  // `sizes`, and reads as a placeholder.
  using Sizes = std::unordered_map<const Variable*, int64_t>;
  static Context for_sizing(Sizes& sizes, DType dtype = DType::float32);

  Mode mode() const { return mode_; }
  bool training() const { return mode_ == Mode::training; }
  bool building() const { return building_; }
  // That of the variables that a building context makes.
  DType dtype() const { return dtype_; }
  const Tensor& key() const { return key_; }
  uint64_t keys_made() const { return keys_made_; }
  // A new key at each call. Throws if the context has none.
  Tensor next_key();

  // The value to compute with. `shape` is what the layer's input calls for; another one is an error.
  Tensor read(const VariablePtr& variable, const Shape& shape, const Initializer& initializer);

  void observe(Observation observation) { observations_.push_back(std::move(observation)); }
  std::vector<Observation>& observations() { return observations_; }
  // Folds the observations into the running statistics and forgets them. Call it outside every transform.
  void update_statistics();

  template <class Visitor>
  void walk(Visitor& visitor) {
    visitor(mode_);
    visitor(building_);
    visitor(keys_made_);
    visitor(key_);
    visitor(observations_);
  }

 private:
  Mode mode_;
  Tensor key_;
  bool building_ = false;
  DType dtype_ = DType::float32;
  Sizes* sizes_ = nullptr;
  uint64_t keys_made_ = 0;
  std::vector<Observation> observations_;
};

}  // namespace plait::nn
