#include "plait/nn/recurrent.h"

#include <string>
#include <utility>

#include "plait/nn/checks.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait::nn {

LSTM::LSTM(int64_t width, const LstmOptions& options)
    : width_(positive("LSTM", "the width", width)),
      cell_width_(options.cell_width == 0 ? width : positive("LSTM", "the cell's width", options.cell_width)),
      backwards_(options.backwards) {
  const LayerDefaults chosen =
      or_defaults({options.initial_state, options.peepholes, options.self_stabilize});
  initial_state_ = chosen.initial_state.value_or(0);
  const auto stabilizer = [&](const std::string& name) {
    if (!chosen.self_stabilize.value_or(false)) return std::shared_ptr<Stabilizer>();
    return add_part(name, std::make_shared<Stabilizer>());
  };
  hidden_stabilizer_ = stabilizer("hidden_stabilizer");
  if (chosen.peepholes.value_or(false)) {
    for (const char* gate : {"input", "forget", "output"})
      peepholes_.push_back(add_variable(std::string(gate) + "_peephole"));
    cell_stabilizer_ = stabilizer("cell_stabilizer");
    new_cell_stabilizer_ = stabilizer("new_cell_stabilizer");
  }
  if (options.cell_width != 0) {
    projection_ = add_variable("projection", Role::weight);
    projection_stabilizer_ = stabilizer("projection_stabilizer");
  }
}

Ragged LstmLayer::operator()(const Ragged& x, Context& context) const { return lstm(x, passes(x, context)); }

std::vector<LstmPass> LSTM::passes(const Ragged& x, Context& context) const {
  return {pass(x, context, backwards_)};
}

LstmPass LSTM::pass(const Ragged& x, Context& context, bool backwards) const {
  // A stabilizer scales what a weight multiplies, so it may scale the weight, once for all steps.
  const auto weight = [&](const VariablePtr& variable, const Shape& shape,
                          const std::shared_ptr<Stabilizer>& stabilizer) {
    const Tensor value = context.read(variable, shape, glorot_uniform());
    return stabilizer ? value * stabilizer->factor(context) : value;
  };
  const int64_t gates = 4 * cell_width_;
  LstmPass pass{weight(input_weight_, {feature_width("LSTM", x), gates}, nullptr),
                weight(recurrent_weight_, {width_, gates}, hidden_stabilizer_),
                context.read(bias_, {gates}, constant(0)), backwards, initial_state_};
  if (!peepholes_.empty()) {
    pass.peepholes = reshape(concatenate({weight(peepholes_[0], {cell_width_}, cell_stabilizer_),
                                          weight(peepholes_[1], {cell_width_}, cell_stabilizer_),
                                          weight(peepholes_[2], {cell_width_}, new_cell_stabilizer_)}),
                             {3, cell_width_});
  }
  if (projection_) pass.projection = weight(projection_, {cell_width_, width_}, projection_stabilizer_);
  return pass;
}

Bidirectional::Bidirectional(std::shared_ptr<LSTM> forward, std::shared_ptr<LSTM> backward)
    : forward_(add_part("forward", std::move(forward))),
      backward_(add_part("backward", std::move(backward))) {}

std::vector<LstmPass> Bidirectional::passes(const Ragged& x, Context& context) const {
  return {forward_->pass(x, context, false), backward_->pass(x, context, true)};
}

}  // namespace plait::nn
