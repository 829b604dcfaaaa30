#include "plait/nn/recurrence.h"

#include <tuple>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/nn/basic.h"
#include "plait/nn/checks.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/random.h"
#include "plait/ops/views.h"
#include "plait/transforms/scan.h"

namespace plait::nn {
namespace {

class GruCell final : public Cell {
 public:
  explicit GruCell(int64_t width)
      : width_(positive("GRU", "the width", width)),
        input_(add_part("input", std::make_shared<Dense>(3 * width))),
        recurrent_(add_part("recurrent", std::make_shared<Dense>(3 * width))) {}

  std::vector<int64_t> state_widths() const override { return {width_}; }
  Tensor prepare(const Tensor& x, Context& context) const override { return (*input_)(x, context); }
  Tensors step(const Tensor& x, const Tensors& state, Context& context) const override {
    const Tensors from_x = split(x, 3, 1);
    const Tensors from_h = split((*recurrent_)(state[0], context), 3, 1);
    const Tensor candidate = tanh(from_x[2] + sigmoid(from_x[0] + from_h[0]) * from_h[2]);
    return {candidate + sigmoid(from_x[1] + from_h[1]) * (state[0] - candidate)};
  }

 private:
  int64_t width_;
  std::shared_ptr<Dense> input_;
  std::shared_ptr<Dense> recurrent_;
};

// Frozen ones too, so that a recording serves whatever is frozen. Integers are counts that the host reads.
std::vector<VariablePtr> floating_variables(const Cell& cell) {
  std::vector<VariablePtr> variables;
  for (const auto& [name, variable] : cell.variables()) {
    if (variable->value && is_floating(variable->value.dtype())) variables.push_back(variable);
  }
  return variables;
}

// The cell's variables are arguments, so that one recording serves whatever transforms are around the call.
Tensors compiled_step(const Recordings& recordings, const Cell& cell,
                      const std::vector<VariablePtr>& variables, const Tensors& current, const Tensor& x,
                      const Tensors& state, Context& context) {
  Context own(context.mode(), context.training() && context.key() ? context.next_key() : Tensor());
  const auto step = [&](const Tensors& values, const Tensor& input, const Tensors& before, Context inner) {
    const Substitution substitution(variables, values);
    Tensors after = cell.step(input, before, inner);
    return std::pair(std::move(after), std::move(inner.observations()));
  };
  auto [next, observations] = recordings.call_with_trees(step, current, x, state, own);
  for (Observation& observation : observations) context.observe(std::move(observation));
  return std::move(next);
}

}  // namespace

Recurrence::Recurrence(std::shared_ptr<Cell> cell, const RecurrenceOptions& options)
    : cell_(add_part("cell", std::move(cell))), options_(options) {}

Ragged Recurrence::operator()(const Ragged& x, Context& context) const {
  feature_width("Recurrence", x);
  const bool compiled = options_.compiled && !context.building();
  const std::vector<VariablePtr> variables =
      compiled ? floating_variables(*cell_) : std::vector<VariablePtr>();
  const Tensors current = Substitution::current(variables);
  const auto prepare = [&](const Tensor& rows) { return cell_->prepare(rows, context); };
  const auto step = [&](const Tensor& input, const Tensors& state) {
    return compiled ? compiled_step(steps_, *cell_, variables, current, input, state, context)
                    : cell_->step(input, state, context);
  };
  return scan(x, {cell_->state_widths(), options_.backwards, options_.initial_state}, prepare, step);
}

GRU::GRU(int64_t width, const RecurrenceOptions& options)
    : Recurrence(std::make_shared<GruCell>(width), options) {}

}  // namespace plait::nn
