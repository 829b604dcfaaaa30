#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "plait/core/level.h"
#include "plait/core/ragged.h"

namespace plait {

// Recorded operations. Values are named by their place in `values`.
struct Graph {
  struct Node {
    OperationPtr operation;
    std::vector<size_t> inputs;
    std::vector<size_t> results;
  };

  Tensors values;  // a constant itself, or else a placeholder
  std::vector<Node> nodes;
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;

  // `values`, with the inputs filled in.
  Tensors start(Inputs arguments) const;
  // Dispatches the operations one by one, so that the active transforms see each.
  Tensors replay(Inputs arguments) const;
};

Tensors pick(const Tensors& values, const std::vector<size_t>& places);

// The level that writes a graph instead of computing.
class Recorder final : public Level {
 public:
  // `rules_needed` says whether the graph may be replayed under grad or vmap.
  explicit Recorder(bool rules_needed) : rules_needed_(rules_needed) {}
  // For a graph that is to serve batches of any size. What depends on no input is worked out at once, reading
  // lengths is an error, and `check` may refuse an operation.
  using Check = std::function<void(const Operation& operation, Inputs inputs, const Specs& results)>;
  explicit Recorder(Check check) : rules_needed_(false), check_(std::move(check)) {}
  // The innermost level if it is such a recorder, or else null.
  static const Recorder* serving();
  const Check& check() const { return check_; }

  Tensor add_input(const TensorSpec& spec);
  // Its lengths can be read, but then the graph holds for no others.
  Layout add_input(const Layout& layout);
  bool lengths_were_read() const { return *lengths_read_; }

  Tensors handle(const OperationPtr& operation, Inputs inputs) override;

  // Records a copy of each output that is a constant or a view of one, so that a caller who writes to a
  // result cannot change later results.
  void copy_constants(Tensors& outputs);

  // Keeps what the outputs need. Tensors that belong to other transforms are no constants: they become
  // further inputs, and are appended to `borrowed`.
  Graph finish(Inputs outputs, Tensors& borrowed);

 private:
  bool applies_rules() const override { return rules_needed_; }
  size_t add_value(Tensor value);
  Tensor traced(const Tensor& stand_in, size_t place) const;
  size_t place_of(const Tensor& tensor);

  bool rules_needed_;
  Check check_;
  Graph graph_;
  std::unordered_map<const void*, size_t> captured_;
  std::shared_ptr<bool> lengths_read_ = std::make_shared<bool>(false);
};

}  // namespace plait
