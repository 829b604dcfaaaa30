#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/core/tensor.h"

namespace plait {

using Inputs = std::span<const Tensor>;
using Results = std::span<Tensor>;
using Specs = std::vector<TensorSpec>;

class Operation;
using OperationPtr = std::shared_ptr<const Operation>;

// A part of a gradient, in a form that is cheaper to add up than the tensor that it stands for.
struct Term {
  enum class Form : uint8_t {
    dense,    // `values` itself
    product,  // the transpose of the matrix `by`, times `values`
    rows      // zeros, with each row of `values` added at its index in `by`
  };

  Form form = Form::dense;
  Tensor values;
  Tensor by;
};

// What a gradient rule is given. Floating values that the operation did not ask to keep are placeholders.
struct Backward {
  Inputs inputs;
  Inputs results;
  Inputs gradients;                 // of the results; undefined where zero
  const std::vector<bool>& wanted;  // for each input
  // Adds to an input's gradient, beside what the rule returns.
  FunctionRef<void(size_t input, Term term)> add;
};

// What a batching rule is given. A batched input has the lanes on an extra first axis.
struct Lanes {
  Inputs inputs;
  const std::vector<bool>& batched;  // for each input; at least one is
  int64_t count;
};

// A setting of an operation, such as an axis. A list repeats its name.
struct Attribute {
  std::string name;
  double value = 0;

  friend bool operator==(const Attribute&, const Attribute&) = default;
};
using Attributes = std::vector<Attribute>;

// One computation, with everything that the transforms need to know about it. Rules are written with public
// operations, which is what lets transforms nest.
class Operation {
 public:
  struct Traits {
    bool keeps_inputs = false;   // the gradient rule reads the inputs' values
    bool keeps_results = false;  // the gradient rule reads the results' values
    bool makes_results = false;  // `run` assigns the results itself, as a view does
    bool fused = false;          // the gradient rule serves one `grad` only, and there is a `twin`
    bool constant = false;       // no gradient flows through it
    bool any_device = false;     // its inputs need not be where its results are
  };

  virtual ~Operation() = default;

  virtual std::string_view name() const = 0;
  virtual Traits traits() const { return {}; }
  // What a served model must know of it besides its name, inputs and results. None may hold a row count.
  virtual Attributes attributes() const { return {}; }
  // Checks the inputs' shapes and types, and gives those of the results.
  virtual Specs infer(Inputs inputs) const = 0;
  // The results arrive allocated in C order, or as placeholders if the operation makes them.
  virtual void run(Inputs inputs, Results results) const = 0;
  // The gradient of each input. One that is zero or not wanted may be undefined, or left off the end.
  virtual Tensors gradient(const Backward& backward) const;
  // The same computation in plain operations, less the results that only the gradient rule reads.
  virtual Tensors twin(Inputs inputs) const;
  // The results of all lanes, on an extra first axis. Without any, `vmap` takes the twin or else loops.
  virtual Tensors batch(const Lanes& /*lanes*/) const { return {}; }
  // What `grad` runs in place of a fused operation, if not null: the same results, then any that it saves.
  virtual OperationPtr saving(const std::vector<bool>& /*wanted*/) const { return nullptr; }
};

// `infer`, with the check that the inputs are on the results' device. Integers and bools after the first
// input are bookkeeping, such as indices and offsets, and may stay on the CPU.
Specs checked_specs(const Operation& operation, Inputs inputs);

// The entry point of every operation: hands it to the innermost active transform, or runs it.
Tensors dispatch(const OperationPtr& operation, Inputs inputs);

template <class Op>
Tensor dispatch_one(Op operation, std::initializer_list<Tensor> inputs) {
  return std::move(dispatch(std::make_shared<Op>(std::move(operation)), inputs)[0]);
}

// Throws an Error that names the operation and both devices.
void require_device(std::string_view operation, const Tensor& tensor, Device device);
// Throws a TypeError that names the operation and the argument.
void require_floating(std::string_view operation, std::string_view argument, const Tensor& tensor);
// Throws an Error that names the operation, the argument and both specs.
void require_spec(std::string_view operation, std::string_view argument, const Tensor& tensor,
                  const TensorSpec& expected);

}  // namespace plait
