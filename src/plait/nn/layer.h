#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "plait/core/named.h"
#include "plait/core/ragged.h"
#include "plait/core/role.h"

namespace plait::nn {

class Context;

// A tensor that a layer owns. It is undefined until the model is built.
struct Variable {
  Tensor value;
  bool learned = true;  // false for running statistics
  Role role = Role::other;

  // Integers are counts that the host reads, and stay on the CPU.
  void move_to(Device device);
};

using VariablePtr = std::shared_ptr<Variable>;

struct NamedVariable {
  std::string name;
  VariablePtr variable;
};

// A tree of named variables. A part may stand in several places: its variables count once, under the first
// name.
class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  // These throw before the model is built. The tensors are the model's own, so optimizers write to them.
  NamedTensors parameters() const;
  // The parameters and the running statistics: all that a saved model needs.
  NamedTensors state() const;
  // Replaces the values of a built model. Throws, and changes nothing, unless names, shapes and types all
  // match.
  void load_state(const NamedTensors& state);
  // Gives a built model new tensors on `device`, so make its optimizer afterwards.
  virtual void move_to(Device device);

  // Virtual for modules that keep their parts elsewhere, as Python's do.
  virtual std::vector<NamedVariable> variables() const;
  std::vector<VariablePtr> learned_variables() const;

 protected:
  VariablePtr add_variable(std::string name, bool learned = true);
  VariablePtr add_variable(std::string name, Role role);
  template <class Part>
  std::shared_ptr<Part> add_part(std::string name, std::shared_ptr<Part> part) {
    adopt(std::move(name), part);
    return part;
  }

 private:
  void adopt(std::string name, std::shared_ptr<const Module> part);

  std::vector<NamedVariable> variables_;
  std::vector<std::pair<std::string, std::shared_ptr<const Module>>> parts_;
  int depth_ = 1;
};

// A module that maps one batch of sequences to another. Calls change nothing, so threads may share a layer.
class Layer : public Module {
 public:
  virtual Ragged operator()(const Ragged& x, Context& context) const = 0;
  // Makes the variables, with the widths that `example` leads to.
  void build(const Tensor& key, const Ragged& example, DType dtype = DType::float32);
};

using LayerPtr = std::shared_ptr<Layer>;

}  // namespace plait::nn
