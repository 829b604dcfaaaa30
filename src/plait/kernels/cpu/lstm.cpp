#include "plait/kernels/lstm.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/denormals.h"
#include "plait/kernels/cpu/gemm.h"
#include "plait/kernels/cpu/lstm_cell.h"
#include "plait/kernels/cpu/lstm_repeats.h"
#include "plait/kernels/cpu/lstm_weight_gradients.h"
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
void run_forward(const Matrix<T>& x, const TimeMajor& order, std::span<const int64_t> words,
                 const LstmPass& pass, const Destination<T>& hidden) {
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

  const auto copy_input = [&](int64_t row) {
    std::copy_n(x.row(order.tokens()[row]), x.columns, operands + row * stride);
  };
  if (words.empty()) for_each_row(x.rows, x.columns, copy_input);
  const LstmRepeats repeats(order, pass, words);
  const RowGroups* repeated = repeats.inputs();
  // Of a word that repeats, only the first row is ever read.
  if (!words.empty()) {
    for_each_row(repeated ? repeated->size() : x.rows, x.columns,
                 [&](int64_t group) { copy_input(repeated ? repeated->first_of(group) : group); });
  }
  for (int64_t lane = 0; lane < order.live(0); ++lane)
    std::copy_n(initial.data(), width, hidden_before + lane * stride);
  const Matrix<T> inputs{operands, x.rows, x.columns, stride};
  const Buffer<T> distinct_inputs(repeated ? repeated->size() * x.columns : 0);
  const Buffer<T> shared_gates(repeated ? repeated->size() * 4 * cell_width : 0);
  multiply(repeated ? repeated->distinct(inputs, distinct_inputs.data()) : inputs, pass.input_weight,
           Destination<T>{repeated ? shared_gates.data() : gates, 4 * cell_width, pass.bias.data<T>()});

  const auto recurrent = packed<T>(pass.recurrent_weight);
  const auto projection = pass.projection ? packed<T>(pass.projection) : nullptr;
  const Buffer<T> projected = projection ? Buffer<T>(order.live(0) * width) : Buffer<T>();
  const Buffer<T> from_states(order.live(0) * 4 * cell_width);
  const LstmCell<T> cell = lstm_cell<T>(peepholes != nullptr);
  const Buffer<T> distinct_states(order.live(0) * width);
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
    const Matrix<T> states{hidden_before + start * stride, live, width, stride};
    const RowGroups* alike = repeats.states(step);
    multiply(alike ? alike->distinct(states, distinct_states.data()) : states, *recurrent,
             Destination<T>{from_states.data(), 4 * cell_width});
    for_each_row(live, 24 * cell_width, [&](int64_t lane) {
      const int64_t row = start + lane;
      cell.forward({.width = cell_width,
                    .peepholes = peepholes,
                    .from_input = repeated ? &shared_gates[repeated->group_of(row) * 4 * cell_width]
                                           : gates + row * 4 * cell_width,
                    .from_state = &from_states[(alike ? alike->group_of(lane) : lane) * 4 * cell_width],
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
      const T* row = d_output.row(order_.tokens()[order_.start(step) + lane]);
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

// The first lane of each group takes the gradient of their common state, and the others get none.
template <class T>
void hand_to_firsts(const RowGroups& alike, int64_t lanes, int64_t width, T* d_hidden) {
  // No lane lies before its group's row, so going backwards overwrites only what has moved.
  for (int64_t lane = lanes - 1; lane >= 0; --lane) {
    const int64_t group = alike.group_of(lane);
    if (alike.first_of(group) != lane) {
      std::fill_n(d_hidden + lane * width, width, T{0});
    } else if (group != lane) {
      std::copy_n(d_hidden + group * width, width, d_hidden + lane * width);
    }
  }
}

// Writes the gradients of the peepholes, the projection, and the gates before their activations. In `d_gates`
// the rows of the tokens are followed by their sums for each state of the opening steps. With `pooled`, the
// rows are right only in their sums over equal inputs and states.
template <class T>
void run_backward(const Matrix<T>& d_output, const TimeMajor& order, const LstmPass& pass,
                  const LstmRepeats& repeats, bool pooled, T* d_gates) {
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
      cell.backward(
          {.width = cell_width,
           .peepholes = peepholes,
           .gates = gates + row * 4 * cell_width,
           .cell_before = cell_before(pass, cells, initial, order, step, lane),
           .cell = cells + row * cell_width,
           .d_output = projection ? d_unprojected + lane * cell_width : d_output.row(order.tokens()[row]),
           .d_hidden = projection ? nothing.data() : d_hidden.data() + lane * width,
           .d_cell = d_cell.data() + lane * cell_width,
           .d_gates = d_gates + row * 4 * cell_width});
    });
    const RowGroups* alike = repeats.states(step);
    Matrix<T> slopes{d_gates + start * 4 * cell_width, order.live(step), 4 * cell_width, 4 * cell_width};
    if (alike) {
      const Matrix<T> sums =
          alike->add_up(slopes, d_gates + (d_output.rows + repeats.states_before(step)) * 4 * cell_width);
      if (pooled) slopes = sums;
    }
    if (step == 0) break;
    multiply(slopes, recurrent, Destination<T>{d_hidden.data(), width});
    if (alike && pooled) hand_to_firsts(*alike, order.live(step), width, d_hidden.data());
  }
  if (projection) projection->write_weight_gradient();
  if (pass.peepholes) write_peephole_gradient(order, pass, initial, d_gates);
}

// One pass's share of the gradient of x.
template <class T>
struct InputGradient {
  static constexpr int64_t kNoRow = -1;

  Buffer<T> values;
  std::vector<int64_t> rows;  // of each token
};

// With `pooled`, `d_gates` has a row for each group, whose first token takes the gradient of all.
template <class T>
InputGradient<T> input_gradient(const TimeMajor& order, const LstmPass& pass, const Matrix<T>& d_gates,
                                const RowGroups* pooled) {
  const int64_t inputs = pass.input_weight.shape(0);
  InputGradient<T> gradient{Buffer<T>(d_gates.rows * inputs), order.rows()};
  multiply(d_gates, Matrix<T>::of(pass.input_weight).transposed(),
           Destination<T>{gradient.values.data(), inputs});
  if (pooled == nullptr) return gradient;
  for (int64_t& row : gradient.rows) {
    const int64_t group = pooled->group_of(row);
    row = pooled->first_of(group) == row ? group : gradient.kNoRow;
  }
  return gradient;
}

template <class T>
void add_up(std::span<const InputGradient<T>> shares, const Tensor& d_x) {
  const int64_t inputs = d_x.shape(1);
  T* output = d_x.mutable_data<T>();
  const RowAdder<T> add_to;
  for_each_row(d_x.shape(0), 2 * inputs, [&](int64_t token) {
    T* total = output + token * inputs;
    std::fill_n(total, inputs, T{0});
    for (const InputGradient<T>& share : shares) {
      if (share.rows[token] == share.kNoRow) continue;
      add_to(total, share.values.data() + share.rows[token] * inputs, inputs);
    }
  });
}

template <class T>
std::vector<LstmWeightGradients> backward(const Tensor& d_hidden, const Layout& layout,
                                          std::span<const int64_t> words, std::span<const LstmPass> passes,
                                          const Tensor& d_x) {
  const int64_t tokens = layout.rows();
  const bool pooled = !d_x || !words.empty();
  const bool has_helpers = available_threads() > 1;
  std::vector<InputGradient<T>> shares(passes.size());
  std::vector<LstmWeightGradients> gradients(passes.size());
  for_each_pass(passes, [&](const LstmPass& pass, int64_t index) {
    const TimeMajor order(layout, pass.backwards);
    const LstmRepeats repeats(order, pass, words);
    const int64_t gates = pass.gates.shape(1);
    const Tensor all = Tensor::empty(pass.gates.spec().with({tokens + repeats.opening_states(), gates}));
    run_backward(Matrix<T>::of(d_hidden).columns_of(first_column(passes, index), width_of(pass)), order, pass,
                 repeats, pooled, all.mutable_data<T>());

    const auto rows = [&](int64_t first, int64_t last) {
      return all.view({last - first, gates}, all.strides(), first * gates);
    };
    const Tensor by_token = rows(0, tokens);
    GateGradients d_gates{by_token, rows(order.start(repeats.opening_steps()), all.shape(0))};
    if (const RowGroups* equal = repeats.inputs()) {
      d_gates.by_input = Tensor::empty(all.spec().with({equal->size(), gates}));
      equal->add_up(Matrix<T>::of(by_token), d_gates.by_input.mutable_data<T>());
    }
    if (d_x) {
      shares[index] = input_gradient(order, pass, Matrix<T>::of(pooled ? d_gates.by_input : by_token),
                                     pooled ? repeats.inputs() : nullptr);
    }
    gradients[index] = lstm_weight_gradients(order, pass, repeats, d_gates, has_helpers);
  });
  if (d_x) add_up<T>(shares, d_x);
  return gradients;
}

}  // namespace

void cpu::lstm_forward(const Tensor& x, const Layout& layout, std::span<const int64_t> words,
                       std::span<const LstmPass> passes, const Tensor& hidden) {
  if (layout.rows() == 0) return;
  visit_floating(x.dtype(), [&]<class T>() {
    const Destination<T> outputs{hidden.mutable_data<T>(), hidden.shape(1)};
    for_each_pass(passes, [&](const LstmPass& pass, int64_t index) {
      run_forward(Matrix<T>::of(x), TimeMajor(layout, pass.backwards), words, pass,
                  outputs.from(0, first_column(passes, index)));
    });
  });
}

std::vector<LstmWeightGradients> cpu::lstm_backward(const Tensor& d_hidden, const Layout& layout,
                                                    std::span<const int64_t> words,
                                                    std::span<const LstmPass> passes, const Tensor& d_x) {
  return visit_floating(d_hidden.dtype(),
                        [&]<class T>() { return backward<T>(d_hidden, layout, words, passes, d_x); });
}

}  // namespace plait::kernels
