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

// The cell's parameters are arguments, so that one recording serves whatever transforms are around the call.
Tensors compiled_step(const Recordings& recordings, const Cell& cell, const Tensors& parameters,
                      const Tensor& x, const Tensors& state, Context& context) {
  Context own(context.mode(), context.training() && context.key() ? context.next_key() : Tensor());
  const auto step = [&cell](const Tensors& values, const Tensor& input, const Tensors& before,
                            Context inner) {
    const Substitution substitution(cell, values);
    Tensors after = cell.step(input, before, inner);
    return std::pair(std::move(after), std::move(inner.observations()));
  };
  auto [next, observations] = recordings.call_with_trees(step, parameters, x, state, own);
  for (Observation& observation : observations) context.observe(std::move(observation));
  return std::move(next);
}

}  // namespace

Recurrence::Recurrence(std::shared_ptr<Cell> cell, const RecurrenceOptions& options)
    : cell_(add_part("cell", std::move(cell))), options_(options) {}

Ragged Recurrence::operator()(const Ragged& x, Context& context) const {
  feature_width("Recurrence", x);
  const bool compiled = options_.compiled && !context.building();
  const Tensors parameters = compiled ? Substitution::current(cell_->learned_variables()) : Tensors();
  const auto prepare = [&](const Tensor& rows) { return cell_->prepare(rows, context); };
  const auto step = [&](const Tensor& input, const Tensors& state) {
    return compiled ? compiled_step(steps_, *cell_, parameters, input, state, context)
                    : cell_->step(input, state, context);
  };
  return scan(x, {cell_->state_widths(), options_.backwards, options_.initial_state}, prepare, step);
}

GRU::GRU(int64_t width, const RecurrenceOptions& options)
    : Recurrence(std::make_shared<GruCell>(width), options) {}

}  // namespace plait::nn
