#include "plait/kernels/lstm.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/denormals.h"
#include "plait/kernels/cpu/gemm.h"
#include "plait/kernels/cpu/lstm_cell.h"
#include "plait/kernels/cpu/lstm_weight_gradients.h"
#include "plait/kernels/cpu/repeated_rows.h"
#include "plait/kernels/time_major.h"

namespace plait::kernels {
namespace {

template <class T>
Buffer<T> filled(int64_t count, double value) {
  Buffer<T> buffer(count);
  std::fill_n(buffer.data(), count, static_cast<T>(value));
  return buffer;
}

// `cost` is the work for one row, in simple element-wise steps.
template <class Body>
void for_each_row(int64_t rows, int64_t cost, const Body& body) {
  parallel_ranges(rows, rows_per_chunk(cost), [&](int64_t first, int64_t last) {
    const FlushDenormals flush;
    for (int64_t row = first; row < last; ++row) body(row);
  });
}

// With a pass for every thread, each has a core and its cache to itself and never waits for another. With
// more threads than that, they share each product of one pass after another.
void for_each_pass(std::span<const LstmPass> passes, FunctionRef<void(const LstmPass&, int64_t)> body) {
  const auto run = [&](int64_t index) { body(passes[index], index); };
  if (std::ssize(passes) * 2 > available_threads()) return parallel_for(std::ssize(passes), run);
  for (int64_t index = 0; index < std::ssize(passes); ++index) run(index);
}

int64_t width_of(const LstmPass& pass) { return pass.recurrent_weight.shape(0); }
int64_t cell_width_of(const LstmPass& pass) { return pass.cells.shape(1); }

template <class T>
const T* peepholes_of(const LstmPass& pass) {
  return pass.peepholes ? pass.peepholes.data<T>() : nullptr;
}

template <class T>
std::shared_ptr<const PackedMatrix<T>> packed(const Tensor& weight) {
  const auto kept = PackedMatrix<T>::kept_with(weight);
  return kept ? kept : std::make_shared<const PackedMatrix<T>>(Matrix<T>::of(weight));
}

// The cell that a sequence brings to a step.
template <class T>
const T* cell_before(const LstmPass& pass, const T* cells, const Buffer<T>& initial, const TimeMajor& order,
                     int64_t step, int64_t lane) {
  return step == 0 ? initial.data() : cells + (order.start(step - 1) + lane) * cell_width_of(pass);
}

// Where a pass's columns start among the outputs.
int64_t first_column(std::span<const LstmPass> passes, int64_t index) {
  int64_t column = 0;
  for (const LstmPass& earlier : passes.first(index)) column += width_of(earlier);
  return column;
}

template <class T>
void run_forward(const Matrix<T>& x, const TimeMajor& order, const LstmPass& pass,
                 const Destination<T>& hidden) {
  const int64_t width = width_of(pass);
  const int64_t cell_width = cell_width_of(pass);
  const int64_t stride = pass.operands.shape(1);
  T* operands = pass.operands.mutable_data<T>();
  T* gates = pass.gates.mutable_data<T>();
  T* cells = pass.cells.mutable_data<T>();
  T* unprojected = pass.projection ? pass.unprojected.mutable_data<T>() : nullptr;
  T* hidden_before = operands + x.columns;
  const T* peepholes = peepholes_of<T>(pass);
  const Buffer<T> initial = filled<T>(std::max(width, cell_width), pass.initial_state);

  for_each_row(x.rows, x.columns, [&](int64_t row) {
    std::copy_n(x.data + order.tokens()[row] * x.row_stride, x.columns, operands + row * stride);
    if (row < order.live(0)) std::copy_n(initial.data(), width, hidden_before + row * stride);
    operands[row * stride + stride - 1] = 1;
  });
  const Matrix<T> inputs{operands, x.rows, x.columns, stride};
  const auto repeated = RepeatedRows<T>::find(inputs);
  const Buffer<T> shared_gates(repeated ? repeated->distinct().rows * 4 * cell_width : 0);
  multiply(repeated ? repeated->distinct() : inputs, pass.input_weight,
           Destination<T>{repeated ? shared_gates.data() : gates, 4 * cell_width, pass.bias.data<T>()});

  const auto recurrent = packed<T>(pass.recurrent_weight);
  const auto projection = pass.projection ? packed<T>(pass.projection) : nullptr;
  const Buffer<T> projected = projection ? Buffer<T>(order.live(0) * width) : Buffer<T>();
  const Buffer<T> from_states(order.live(0) * 4 * cell_width);
  const LstmCell<T> cell = lstm_cell<T>(peepholes != nullptr);
  std::optional<RepeatedRows<T>> alike;
  for (int64_t step = 0; step < order.steps(); ++step) {
    const int64_t start = order.start(step);
    const int64_t live = order.live(step);
    const auto output = [&](int64_t lane) {
      return hidden.data + order.tokens()[start + lane] * hidden.stride;
    };
    const auto hand_on = [&](int64_t lane) {
      if (lane < order.live(step + 1))
        std::copy_n(output(lane), width, hidden_before + (start + live + lane) * stride);
    };
    // All sequences start in one state, and those that open with the same words stay alike.
    const Matrix<T> states{hidden_before + start * stride, live, width, stride};
    if (step == 0 || alike) alike = RepeatedRows<T>::find(states);
    multiply(alike ? alike->distinct() : states, *recurrent,
             Destination<T>{from_states.data(), 4 * cell_width});
    for_each_row(live, 24 * cell_width, [&](int64_t lane) {
      const int64_t row = start + lane;
      cell.forward({.width = cell_width,
                    .peepholes = peepholes,
                    .from_input = repeated ? &shared_gates[repeated->place_of(row) * 4 * cell_width]
                                           : gates + row * 4 * cell_width,
                    .from_state = &from_states[(alike ? alike->place_of(lane) : lane) * 4 * cell_width],
                    .gates = gates + row * 4 * cell_width,
                    .cell_before = cell_before(pass, cells, initial, order, step, lane),
                    .cell = cells + row * cell_width,
                    .hidden = projection ? unprojected + row * cell_width : output(lane)});
      if (!projection) hand_on(lane);
    });
    if (!projection) continue;
    multiply(Matrix<T>{unprojected + start * cell_width, live, cell_width, cell_width}, *projection,
             Destination<T>{projected.data(), width});
    for_each_row(live, width, [&](int64_t lane) {
      std::copy_n(&projected[lane * width], width, output(lane));
      hand_on(lane);
    });
  }
}

// Takes the gradient of h back through a projection, a step at a time.
template <class T>
class ProjectionBackward {
 public:
  ProjectionBackward(const TimeMajor& order, const LstmPass& pass)
      : order_(order),
        pass_(pass),
        weight_(Matrix<T>::of(pass.projection).transposed()),
        d_projected_(pass.cells.shape(0) * width_of(pass)),
        d_unprojected_(order.live(0) * cell_width_of(pass)) {}

  // Returns a row for each live sequence.
  const T* step(int64_t step, const Matrix<T>& d_output, const T* d_hidden) const {
    const int64_t width = width_of(pass_);
    T* sums = &d_projected_[order_.start(step) * width];
    for_each_row(order_.live(step), width, [&](int64_t lane) {
      const T* row = d_output.data + order_.tokens()[order_.start(step) + lane] * d_output.row_stride;
      std::transform(row, row + width, d_hidden + lane * width, sums + lane * width, std::plus());
    });
    multiply(Matrix<T>{sums, order_.live(step), width, width}, weight_,
             Destination<T>{d_unprojected_.data(), cell_width_of(pass_)});
    return d_unprojected_.data();
  }

  void write_weight_gradient() const {
    const int64_t width = width_of(pass_);
    multiply(Matrix<T>::of(pass_.unprojected).transposed(),
             Matrix<T>{d_projected_.data(), pass_.cells.shape(0), width, width},
             Destination<T>{pass_.d_projection.mutable_data<T>(), width});
  }

 private:
  const TimeMajor& order_;
  const LstmPass& pass_;
  PackedMatrix<T> weight_;
  Buffer<T> d_projected_, d_unprojected_;
};

template <class T>
void write_peephole_gradient(const TimeMajor& order, const LstmPass& pass, const Buffer<T>& initial,
                             const T* d_gates) {
  const FlushDenormals flush;
  const int64_t width = cell_width_of(pass);
  const T* cells = pass.cells.data<T>();
  T* sums = pass.d_peepholes.mutable_data<T>();
  std::fill_n(sums, 3 * width, T{0});
  const auto add = [&](int64_t peephole, const T* d_gate, const T* seen) {
    for (int64_t i = 0; i < width; ++i) sums[peephole * width + i] += d_gate[i] * seen[i];
  };
  for (int64_t step = 0; step < order.steps(); ++step) {
    for (int64_t lane = 0; lane < order.live(step); ++lane) {
      const int64_t row = order.start(step) + lane;
      const T* before = cell_before(pass, cells, initial, order, step, lane);
      add(0, d_gates + 4 * row * width, before);
      add(1, d_gates + (4 * row + 2) * width, before);
      add(2, d_gates + (4 * row + 3) * width, cells + row * width);
    }
  }
}

// Writes the gradients of the peepholes, the projection, and the gates before their activations.
template <class T>
void run_backward(const Matrix<T>& d_output, const TimeMajor& order, const LstmPass& pass, T* d_gates) {
  const int64_t width = width_of(pass);
  const int64_t cell_width = cell_width_of(pass);
  const T* gates = pass.gates.data<T>();
  const T* cells = pass.cells.data<T>();
  const T* peepholes = peepholes_of<T>(pass);
  const Buffer<T> initial = filled<T>(cell_width, pass.initial_state);
  // A sequence's lane stays zero until its last token is reached.
  const Buffer<T> d_hidden = filled<T>(order.live(0) * width, 0);
  const Buffer<T> d_cell = filled<T>(order.live(0) * cell_width, 0);

  const PackedMatrix<T> recurrent(Matrix<T>::of(pass.recurrent_weight).transposed());
  const auto projection = pass.projection ? std::make_unique<ProjectionBackward<T>>(order, pass) : nullptr;
  const Buffer<T> nothing = projection ? filled<T>(cell_width, 0) : Buffer<T>();
  const LstmCell<T> cell = lstm_cell<T>(peepholes != nullptr);
  for (int64_t step = order.steps() - 1; step >= 0; --step) {
    const int64_t start = order.start(step);
    const T* d_unprojected = projection ? projection->step(step, d_output, d_hidden.data()) : nullptr;
    for_each_row(order.live(step), 12 * cell_width, [&](int64_t lane) {
      const int64_t row = start + lane;
      cell.backward({.width = cell_width,
                     .peepholes = peepholes,
                     .gates = gates + row * 4 * cell_width,
                     .cell_before = cell_before(pass, cells, initial, order, step, lane),
                     .cell = cells + row * cell_width,
                     .d_output = projection ? d_unprojected + lane * cell_width
                                            : d_output.data + order.tokens()[row] * d_output.row_stride,
                     .d_hidden = projection ? nothing.data() : d_hidden.data() + lane * width,
                     .d_cell = d_cell.data() + lane * cell_width,
                     .d_gates = d_gates + row * 4 * cell_width});
    });
    if (step == 0) break;
    multiply(Matrix<T>{d_gates + start * 4 * cell_width, order.live(step), 4 * cell_width, 4 * cell_width},
             recurrent, Destination<T>{d_hidden.data(), width});
  }
  if (projection) projection->write_weight_gradient();
  if (pass.peepholes) write_peephole_gradient(order, pass, initial, d_gates);
}

template <class T>
std::vector<LstmWeightGradients> backward(const Tensor& d_hidden, const Layout& layout,
                                          std::span<const LstmPass> passes, const Tensor& d_x) {
  const int64_t tokens = layout.rows();
  const int64_t inputs = passes[0].input_weight.shape(0);
  std::vector<TimeMajor> orders;
  for (const LstmPass& pass : passes) orders.emplace_back(layout, pass.backwards);
  const Buffer<T> d_inputs(d_x ? std::ssize(passes) * tokens * inputs : 0);
  std::vector<LstmWeightGradients> gradients(passes.size());

  for_each_pass(passes, [&](const LstmPass& pass, int64_t index) {
    const int64_t gates = pass.gates.shape(1);
    const Tensor d_gates =
        Tensor::empty(pass.gates.spec().with({tokens + spare_gate_rows(orders[index]), gates}));
    run_backward(Matrix<T>::of(d_hidden).block(0, first_column(passes, index), tokens, width_of(pass)),
                 orders[index], pass, d_gates.mutable_data<T>());
    if (d_x) {
      multiply(Matrix<T>::of(d_gates).block(0, 0, tokens, gates),
               Matrix<T>::of(pass.input_weight).transposed(),
               Destination<T>{d_inputs.data() + index * tokens * inputs, inputs});
    }
    gradients[index] = lstm_weight_gradients(orders[index], pass, d_gates);
  });

  if (!d_x) return gradients;
  T* output = d_x.mutable_data<T>();
  for_each_row(tokens, 2 * inputs, [&](int64_t token) {
    T* total = output + token * inputs;
    std::fill_n(total, inputs, T{0});
    for (int64_t index = 0; index < std::ssize(passes); ++index) {
      const T* part = d_inputs.data() + (index * tokens + orders[index].rows()[token]) * inputs;
      for (int64_t i = 0; i < inputs; ++i) total[i] += part[i];
    }
  });
  return gradients;
}

}  // namespace

void cpu::lstm_forward(const Tensor& x, const Layout& layout, std::span<const LstmPass> passes,
                       const Tensor& hidden) {
  if (layout.rows() == 0) return;
  visit_floating(x.dtype(), [&]<class T>() {
    const Destination<T> outputs{hidden.mutable_data<T>(), hidden.shape(1)};
    for_each_pass(passes, [&](const LstmPass& pass, int64_t index) {
      run_forward(Matrix<T>::of(x), TimeMajor(layout, pass.backwards), pass,
                  outputs.from(0, first_column(passes, index)));
    });
  });
}

std::vector<LstmWeightGradients> cpu::lstm_backward(const Tensor& d_hidden, const Layout& layout,
                                                    std::span<const LstmPass> passes, const Tensor& d_x) {
  return visit_floating(d_hidden.dtype(),
                        [&]<class T>() { return backward<T>(d_hidden, layout, passes, d_x); });
}

}  // namespace plait::kernels
