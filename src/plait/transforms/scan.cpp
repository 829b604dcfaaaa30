#include "plait/transforms/scan.h"

#include <array>
#include <utility>

#include "plait/core/format.h"
#include "plait/kernels/time_major.h"
#include "plait/ops/attribute.h"
#include "plait/ops/creation.h"
#include "plait/ops/rows.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

Tensor checked_rows(const Tensor& prepared, int64_t rows) {
  if (prepared.rank() == 0 || prepared.shape(0) != rows)
    fail("Recurrence: expected the cell to prepare {} rows, got the shape {}", rows,
         to_string(prepared.shape()));
  return prepared;
}

Tensors checked_step(ScanStep step, const Tensor& x, const Tensors& state) {
  Tensors next = step(x, state);
  if (next.size() != state.size())
    fail("Recurrence: expected the cell to give {} parts of its state, got {}", state.size(), next.size());
  for (size_t i = 0; i < next.size(); ++i)
    require_spec("Recurrence", "the cell's next state", next[i], state[i].spec());
  return next;
}

Tensor scan_recorded(const Ragged& x, const Tensor& prepared, const ScanOptions& options, ScanStep step) {
  Graph graph;
  {
    Recorder recorder(Recorder::serving()->check());
    const Level::Scope recording(&recorder);
    const Tensor input = recorder.add_input(prepared.spec());
    Tensors state;
    for (const int64_t width : options.state_widths)
      state.push_back(recorder.add_input(x.values().spec().with({x.layout().rows(), width})));
    Tensors borrowed;
    graph = recorder.finish(checked_step(step, input, state), borrowed);
    if (!borrowed.empty())
      fail("Recurrence: a served cell's step can read only its x, its state and weights");
  }
  return dispatch_one(Scan(std::move(graph), options), {prepared, x.layout().offsets()});
}

}  // namespace

Ragged scan(const Ragged& x, const ScanOptions& options, FunctionRef<Tensor(const Tensor&)> prepare,
            ScanStep step) {
  if (options.state_widths.empty()) fail("Recurrence: expected the cell to have a state");
  const int64_t rows = x.layout().rows();
  if (Recorder::serving() != nullptr)
    return x.with(scan_recorded(x, checked_rows(prepare(x.values()), rows), options, step));

  const kernels::TimeMajor order(x.layout(), options.backwards);
  const Tensor inputs = checked_rows(prepare(take_rows(x.values(), asarray(order.tokens()))), rows);
  Tensors state;
  for (const int64_t width : options.state_widths)
    state.push_back(
        full({order.live(0), width}, options.initial_state, x.values().dtype(), x.values().device()));

  // A batch without tokens takes one step of no rows, which builds a cell.
  std::vector<int64_t> live{order.live(0)};
  for (int64_t position = 1; position < order.steps(); ++position) live.push_back(order.live(position));
  Tensors outputs;
  for (const Tensor& input : split(inputs, live)) {
    for (Tensor& part : state) part = slice(part, 0, 0, input.shape(0));
    state = checked_step(step, input, state);
    outputs.push_back(state[0]);
  }
  return x.with(take_rows(concatenate(outputs), asarray(order.rows())));
}

Scan::Scan(Graph step, ScanOptions options)
    : step_(std::move(step)),
      options_(std::move(options)),
      plan_(step_, std::array{step_.values[step_.inputs[0]].shape(0)}) {}

Attributes Scan::attributes() const {
  Attributes all = {attribute("backwards", options_.backwards), {"initial_state", options_.initial_state}};
  for (const int64_t width : options_.state_widths) all.push_back(attribute("state_width", width));
  return all;
}

Specs Scan::infer(Inputs /*inputs*/) const { return {step_.values[step_.inputs[1]].spec()}; }

void Scan::run(Inputs inputs, Results results) const {
  const auto take_step = [&](const Tensor& x, Tensors arguments) {
    arguments.insert(arguments.begin(), x);
    return plan_.run(step_, arguments, std::array{x.shape(0)});
  };
  results[0] =
      scan({inputs[0], Layout::from_offsets(inputs[1])}, options_, std::identity(), take_step).values();
}

}  // namespace plait
