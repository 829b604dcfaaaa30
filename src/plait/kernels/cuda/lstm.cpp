#include "plait/kernels/cuda/lstm.h"

#include <vector>

#include "plait/kernels/cuda/host.h"
#include "plait/kernels/time_major.h"

namespace plait::kernels {
namespace gpu {
namespace {

Tensor transposed(const Tensor& x) {
  return x.view({x.shape(1), x.shape(0)}, {x.strides()[1], x.strides()[0]});
}

// The steps, and on the device each pass's token of each row, then each pass's row of each token.
class Order {
 public:
  Order(const Layout& layout, std::span<const LstmPass> passes)
      : steps(layout, false), size_(layout.rows() * std::ssize(passes)) {
    const TimeMajor reversed(layout, true);
    std::vector<int64_t> lists;
    for (const auto list : {&TimeMajor::tokens, &TimeMajor::rows}) {
      for (const LstmPass& pass : passes) {
        const std::vector<int64_t>& part = ((pass.backwards ? reversed : steps).*list)();
        lists.insert(lists.end(), part.begin(), part.end());
      }
    }
    lists_ = uploaded(asarray(lists));
  }

  const int64_t* tokens() const { return in<int64_t>(lists_); }
  const int64_t* rows() const { return tokens() + size_; }

  const TimeMajor steps;

 private:
  int64_t size_;
  Tensor lists_;
};

// One step's launch for up to two passes, with the memory that it points to.
template <class T>
class Stepper {
 public:
  using Product = TileProduct<T>;

  Stepper(const Order& order, std::span<const LstmPass> all, size_t first, const Tensor& hidden)
      : passes(all.subspan(first, std::min<size_t>(kPassesPerLaunch, all.size() - first))),
        steps_(order.steps) {
    // The backward pass only reads these, and must not count as a write.
    const auto memory = [](const Tensor& x) { return const_cast<T*>(in<T>(x)); };
    int64_t column = 0;
    for (size_t i = 0; i < first + passes.size(); column += all[i++].recurrent_weight.shape(0)) {
      if (i < first) continue;
      const LstmPass& pass = all[i];
      body.passes[i - first] = {pass.input_weight.shape(0),
                                pass.recurrent_weight.shape(0),
                                pass.cells.shape(1),
                                static_cast<T>(pass.initial_state),
                                order.tokens() + i * hidden.shape(0),
                                in<T>(pass.bias),
                                in<T>(pass.peepholes),
                                memory(pass.operands),
                                memory(pass.gates),
                                memory(pass.cells),
                                memory(pass.unprojected),
                                memory(hidden) + column,
                                hidden.shape(1)};
    }
  }

  // Lives as long as this does.
  Tensor keep(const Tensor& x) { return kept_.emplace_back(x); }

  // `choose(i)` gives pass i's stage and product.
  template <class Choose>
  void run(int64_t step, const Choose& choose) {
    body.start = steps_.start(step);
    body.live = steps_.live(step);
    body.start_before = step > 0 ? steps_.start(step - 1) : -1;
    body.live_after = steps_.live(step + 1);
    body.strips = 0;
    for (size_t i = 0; i < passes.size(); ++i) {
      std::tie(body.stages[i], body.products[i]) = choose(i);
      if (body.stages[i] != Stage::none)
        body.strips = std::max(body.strips, divide_up(body.products[i].units, Product::kUnits));
    }
    // Taller groups read the weights less often, but there must be enough of them to fill a card.
    constexpr int64_t kEnoughGroups = 384;
    const auto groups = [&] {
      return std::ssize(passes) * body.strips *
             (body.bands = divide_up(body.live, Product::rows_per_group(body.splits)));
    };
    body.splits = 4;
    while (groups() < kEnoughGroups && body.splits < Product::kTeams) body.splits *= 2;
    launch(body, groups());
  }

  const std::span<const LstmPass> passes;
  LstmStep<T> body{};

 private:
  const TimeMajor& steps_;
  Tensors kept_;
};

template <class T>
void forward(const Tensor& x, const TimeMajor& order, Stepper<T> stepper) {
  using Product = TileProduct<T>;
  GatherOperands<T> gather{.x = in<T>(x), .rows = x.shape(0), .first_step_rows = order.live(0)};
  const T* recurrent[kPassesPerLaunch] = {};
  const T* projection[kPassesPerLaunch] = {};
  for (size_t i = 0; i < stepper.passes.size(); ++i) {
    const LstmPass& pass = stepper.passes[i];
    gather.passes[i] = stepper.body.passes[i];
    gather.stride = std::max(gather.stride, pass.operands.shape(1));
    recurrent[i] = in<T>(stepper.keep(uploaded(pass.recurrent_weight)));
    projection[i] = in<T>(stepper.keep(uploaded(pass.projection)));
  }
  launch(gather, std::ssize(stepper.passes) * gather.rows * gather.stride);
  for (const LstmPass& pass : stepper.passes)
    gpu::matmul(pass.operands.view(x.shape(), pass.operands.strides()), pass.input_weight, pass.gates);

  for (int64_t step = 0; step < order.steps(); ++step) {
    const int64_t start = order.start(step);
    stepper.run(step, [&](size_t i) {
      const Pass<T>& pass = stepper.body.passes[i];
      const T* hidden = pass.operands + start * pass.operand_stride() + pass.inputs;
      return std::pair(Stage::gates, Product::of_gates(hidden, pass.operand_stride(), order.live(step),
                                                       recurrent[i], pass.width, pass.cell));
    });
    stepper.run(step, [&](size_t i) {
      const Pass<T>& pass = stepper.body.passes[i];
      if (projection[i] == nullptr) return std::pair(Stage::none, Product());
      return std::pair(Stage::projection,
                       Product::of_columns(pass.unprojected + start * pass.cell, pass.cell, order.live(step),
                                           projection[i], pass.cell, pass.width));
    });
  }
}

// What one pass needs on the way back.
struct Workspace {
  Workspace(const LstmPass& pass, int64_t lanes)
      : recurrent(transposed(pass.recurrent_weight).compact()),
        d_gates(Tensor::empty(pass.gates.spec())),
        d_cell(scratch({lanes, pass.cells.shape(1)}, d_gates.dtype())) {
    const int64_t tokens = pass.cells.shape(0);
    if (pass.peepholes) peephole_terms = scratch({1, tokens, pass.peepholes.size()}, d_gates.dtype());
    if (!pass.projection) return;
    projection = transposed(pass.projection).compact();
    d_projected = scratch({tokens, projection.shape(0)}, d_gates.dtype());
  }

  Tensor recurrent, d_gates, d_cell, peephole_terms, projection, d_projected;
};

template <class T>
void backward(const TimeMajor& order, Stepper<T> stepper, std::span<const Workspace> spaces) {
  using Product = TileProduct<T>;
  const T* recurrent[kPassesPerLaunch] = {};
  const T* projection[kPassesPerLaunch] = {};
  for (size_t i = 0; i < stepper.passes.size(); ++i) {
    Pass<T>& pass = stepper.body.passes[i];
    pass.d_gates = out<T>(spaces[i].d_gates);
    pass.d_cell = out<T>(spaces[i].d_cell);
    pass.d_projected = out<T>(spaces[i].d_projected);
    pass.d_peepholes = out<T>(spaces[i].peephole_terms);
    recurrent[i] = in<T>(spaces[i].recurrent);
    projection[i] = in<T>(spaces[i].projection);
  }
  for (int64_t step = order.steps() - 1; step >= 0; --step) {
    stepper.run(step, [&](size_t i) {
      const Pass<T>& pass = stepper.body.passes[i];
      const T* later = pass.d_gates + order.start(step + 1) * 4 * pass.cell;
      return std::pair(projection[i] != nullptr ? Stage::d_projected : Stage::d_hidden,
                       Product::of_columns(later, 4 * pass.cell, order.live(step + 1), recurrent[i],
                                           4 * pass.cell, pass.width));
    });
    stepper.run(step, [&](size_t i) {
      const Pass<T>& pass = stepper.body.passes[i];
      if (projection[i] == nullptr) return std::pair(Stage::none, Product());
      return std::pair(Stage::d_hidden,
                       Product::of_columns(pass.d_projected + order.start(step) * pass.width, pass.width,
                                           order.live(step), projection[i], pass.width, pass.cell));
    });
  }
}

// One product gives all three, one below another.
LstmWeightGradients weight_gradients(const LstmPass& pass, const Tensor& d_gates) {
  const Tensor stacked = scratch({pass.operands.shape(1), d_gates.shape(1)}, d_gates.dtype());
  gpu::matmul(transposed(pass.operands), d_gates, stacked);
  const auto like = [&](const Tensor& weight, int64_t offset) {
    return stacked.view(weight.shape(), contiguous_strides(weight.shape()), offset);
  };
  return {like(pass.input_weight, 0), like(pass.recurrent_weight, pass.input_weight.size()),
          like(pass.bias, stacked.size() - pass.bias.size())};
}

}  // namespace
}  // namespace gpu

void gpu::lstm_forward(const Tensor& x, const Layout& layout, std::span<const int64_t> /*words*/,
                       std::span<const LstmPass> passes, const Tensor& hidden) {
  const Order order(layout, passes);
  visit_floating(x.dtype(), [&]<class T>() {
    for (size_t first = 0; first < passes.size(); first += kPassesPerLaunch)
      forward(x, order.steps, Stepper<T>(order, passes, first, hidden));
  });
}

std::vector<LstmWeightGradients> gpu::lstm_backward(const Tensor& d_hidden, const Layout& layout,
                                                    std::span<const int64_t> /*words*/,
                                                    std::span<const LstmPass> passes, const Tensor& d_x) {
  const Order order(layout, passes);
  std::vector<Workspace> spaces;
  for (const LstmPass& pass : passes) spaces.emplace_back(pass, order.steps.live(0));
  const Tensor d_inputs = d_x ? scratch(Shape{std::ssize(passes)} + d_x.shape(), d_x.dtype()) : Tensor();
  std::vector<LstmWeightGradients> gradients;
  visit_floating(d_hidden.dtype(), [&]<class T>() {
    for (size_t first = 0; first < passes.size(); first += kPassesPerLaunch) {
      backward(order.steps, Stepper<T>(order, passes, first, d_hidden), std::span(spaces).subspan(first));
    }
    for (size_t i = 0; i < passes.size(); ++i) {
      const LstmPass& pass = passes[i];
      const Workspace& space = spaces[i];
      gradients.push_back(weight_gradients(pass, space.d_gates));
      if (pass.peepholes) gpu::reduce(Reducer::sum, space.peephole_terms, pass.d_peepholes);
      if (pass.projection) gpu::matmul(transposed(pass.unprojected), space.d_projected, pass.d_projection);
      if (d_x)
        gpu::matmul(space.d_gates, transposed(pass.input_weight),
                    d_inputs.view(d_x.shape(), d_x.strides(), static_cast<int64_t>(i) * d_x.size()));
    }
    if (d_x)
      launch(SumPasses<T>{in<T>(d_inputs), order.rows(), out<T>(d_x), std::ssize(passes), d_x.shape(0),
                          d_x.shape(1)},
             d_x.size());
  });
  return gradients;
}

}  // namespace plait::kernels
