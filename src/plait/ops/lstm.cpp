#include "plait/ops/lstm.h"

#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/kernels/lstm.h"
#include "plait/kernels/time_major.h"
#include "plait/ops/attribute.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/lstm_over_words.h"
#include "plait/ops/matmul.h"
#include "plait/ops/rows.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// A pass less its tensors.
struct Course {
  bool backwards;
  double initial_state;
  bool peepholes, projection;
};

// Hands out a list of tensors in turn.
class Cursor {
 public:
  explicit Cursor(Inputs tensors) : rest_(tensors) {}

  // Undefined, and takes none, if it is not `present`.
  Tensor next(bool present = true) {
    return present ? std::exchange(rest_, rest_.subspan(1)).front() : Tensor();
  }

 private:
  Inputs rest_;
};

// Both operations take a tensor with a row for each token, the offsets, the words or an empty tensor, and the
// weights of each pass. The forward one gives the outputs and the saved tensors of each pass, which the
// backward one takes last.
constexpr int kFirstWeight = 3;

std::vector<LstmPass> take_passes(const std::vector<Course>& courses, Cursor& weights) {
  std::vector<LstmPass> passes;
  passes.reserve(courses.size());
  for (const Course& course : courses) {
    passes.push_back({weights.next(), weights.next(), weights.next(), course.backwards, course.initial_state,
                      weights.next(course.peepholes), weights.next(course.projection)});
  }
  return passes;
}

std::vector<LstmPass> passes_in(const std::vector<Course>& courses, Inputs inputs) {
  Cursor weights(inputs.subspan(kFirstWeight));
  return take_passes(courses, weights);
}

std::vector<kernels::LstmPass> kernel_passes(const std::vector<LstmPass>& passes, Cursor saved) {
  std::vector<kernels::LstmPass> all;
  all.reserve(passes.size());
  for (const LstmPass& pass : passes) {
    all.push_back({pass.input_weight, pass.recurrent_weight, pass.bias.compact(), pass.backwards,
                   pass.initial_state, pass.peepholes ? pass.peepholes.compact() : Tensor(), pass.projection,
                   saved.next(), saved.next(), saved.next(), saved.next(static_cast<bool>(pass.projection))});
  }
  return all;
}

int64_t width_of(const LstmPass& pass) { return pass.recurrent_weight.shape(0); }
int64_t cell_width_of(const LstmPass& pass) { return pass.bias.size() / 4; }

// Gives the gradient of x if that is wanted, and then those of the weights.
class LstmGradient final : public Operation {
 public:
  LstmGradient(std::vector<Course> courses, bool wants_x) : courses_(std::move(courses)), wants_x_(wants_x) {}

  std::string_view name() const override { return "lstm_gradient"; }
  Traits traits() const override { return {.makes_results = true}; }
  Specs infer(Inputs inputs) const override {
    const TensorSpec& like = inputs[0].spec();
    const int64_t features = inputs[kFirstWeight].shape(0);
    Specs specs;
    if (wants_x_) specs.push_back(like.with({like.shape[0], features}));
    for (const LstmPass& pass : passes_in(courses_, inputs)) {
      specs.insert(specs.end(), {pass.input_weight.spec(), pass.recurrent_weight.spec(), pass.bias.spec()});
      if (pass.peepholes) specs.push_back(pass.peepholes.spec());
      if (pass.projection) specs.push_back(pass.projection.spec());
    }
    return specs;
  }
  void run(Inputs inputs, Results results) const override {
    Cursor operands(inputs.subspan(kFirstWeight));
    const std::vector<LstmPass> weights = take_passes(courses_, operands);
    std::vector<kernels::LstmPass> passes = kernel_passes(weights, operands);
    const Tensor d_x = wants_x_ ? Tensor::empty(results[0].spec()) : Tensor();
    for (kernels::LstmPass& pass : passes) {
      if (pass.peepholes) pass.d_peepholes = Tensor::empty(pass.peepholes.spec());
      if (pass.projection) pass.d_projection = Tensor::empty(pass.projection.spec());
    }
    const auto made = kernels::lstm_backward(inputs[0].compact(), Layout::from_offsets(inputs[1]),
                                             inputs[2].to_vector<int64_t>(), passes, d_x);
    auto result = results.begin();
    if (d_x) *result++ = d_x;
    for (size_t i = 0; i < passes.size(); ++i) {
      for (const Tensor& gradient : {made[i].input_weight, made[i].recurrent_weight, made[i].bias,
                                     passes[i].d_peepholes, passes[i].d_projection}) {
        if (gradient) *result++ = gradient;
      }
    }
  }

 private:
  std::vector<Course> courses_;
  bool wants_x_;
};

class Lstm final : public Operation {
 public:
  explicit Lstm(std::vector<Course> courses) : courses_(std::move(courses)) {}

  std::string_view name() const override { return "lstm"; }
  Attributes attributes() const override {
    Attributes all;
    for (const Course& course : courses_) {
      all.insert(all.end(), {attribute("backwards", course.backwards),
                             {"initial_state", course.initial_state},
                             attribute("peepholes", course.peepholes),
                             attribute("projection", course.projection)});
    }
    return all;
  }
  Traits traits() const override { return {.keeps_inputs = true, .keeps_results = true, .fused = true}; }
  Specs infer(Inputs inputs) const override {
    const Tensor& x = inputs[0];
    const auto rows_of = [&](int64_t width) { return x.spec().with({x.shape(0), width}); };
    Specs specs{rows_of(0)};
    for (const LstmPass& pass : passes_in(courses_, inputs)) {
      const int64_t cell = cell_width_of(pass);
      specs[0].shape[1] += width_of(pass);
      specs.insert(specs.end(), {rows_of(x.shape(1) + width_of(pass) + 1), rows_of(4 * cell), rows_of(cell)});
      if (pass.projection) specs.push_back(rows_of(cell));
    }
    return specs;
  }
  void run(Inputs inputs, Results results) const override {
    kernels::lstm_forward(inputs[0].compact(), Layout::from_offsets(inputs[1]),
                          inputs[2].to_vector<int64_t>(),
                          kernel_passes(passes_in(courses_, inputs), Cursor(results.subspan(1))), results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    Tensors operands(backward.inputs.begin(), backward.inputs.end());
    operands[0] = backward.gradients[0];
    operands.insert(operands.end(), backward.results.begin() + 1, backward.results.end());
    Tensors gradients = dispatch(std::make_shared<LstmGradient>(courses_, backward.wanted[0]), operands);
    // The offsets and the words have no gradient, and x may have none.
    const int given = backward.wanted[0] ? 1 : 0;
    gradients.insert(gradients.begin() + given, kFirstWeight - given, Tensor());
    return gradients;
  }
  Tensors twin(Inputs inputs) const override {
    return {lstm_twin({inputs[0], Layout::from_offsets(inputs[1])}, passes_in(courses_, inputs)).values()};
  }

 private:
  std::vector<Course> courses_;
};

void check(const Tensor& x, std::span<const LstmPass> passes) {
  require_floating("lstm", "x", x);
  if (x.rank() != 2)
    fail("lstm: expected a row of features for each token, got the shape {}", to_string(x.shape()));
  if (passes.empty()) fail("lstm: expected at least one pass");
  for (const LstmPass& pass : passes) {
    const auto rows_of = [](const Tensor& weight) { return weight.rank() > 0 ? weight.shape(0) : 0; };
    const auto require = [&](std::string_view argument, const Tensor& weight, const Shape& shape) {
      require_spec("lstm", argument, weight, x.spec().with(shape));
    };
    const int64_t width = rows_of(pass.recurrent_weight);
    const int64_t cell = pass.projection ? rows_of(pass.projection) : width;
    require("the recurrent weight", pass.recurrent_weight, {width, 4 * cell});
    require("the input weight", pass.input_weight, {x.shape(1), 4 * cell});
    require("the bias", pass.bias, {4 * cell});
    if (pass.peepholes) require("the peepholes", pass.peepholes, {3, cell});
    if (pass.projection) require("the projection", pass.projection, {cell, width});
  }
}

Tensor plain_pass(const Ragged& x, const LstmPass& pass) {
  const kernels::TimeMajor order(x.layout(), pass.backwards);
  std::vector<int64_t> live;
  for (int64_t step = 0; step < order.steps(); ++step) live.push_back(order.live(step));
  const Tensor projected =
      matmul(take_rows(x.values(), asarray(order.tokens())), pass.input_weight) + pass.bias;
  Tensor h = full({order.live(0), width_of(pass)}, pass.initial_state, projected.dtype(), projected.device());
  if (live.empty()) return h;
  Tensor c =
      full({order.live(0), cell_width_of(pass)}, pass.initial_state, projected.dtype(), projected.device());
  const Tensors peepholes = pass.peepholes ? split(pass.peepholes, 3) : Tensors();
  const auto gate = [&](const Tensor& z, size_t peephole) {
    return sigmoid(peepholes.empty() ? z : z + peepholes[peephole] * c);
  };
  Tensors outputs;
  for (const Tensor& input : split(projected, live)) {
    const int64_t rows = input.shape(0);
    const Tensors z = split(input + matmul(slice(h, 0, 0, rows), pass.recurrent_weight), 4, 1);
    c = slice(c, 0, 0, rows);
    c = gate(z[2], 1) * c + gate(z[0], 0) * tanh(z[1]);
    h = gate(z[3], 2) * tanh(c);
    if (pass.projection) h = matmul(h, pass.projection);
    outputs.push_back(h);
  }
  return take_rows(concatenate(outputs), asarray(order.rows()));
}

Ragged fused(const Ragged& x, const Tensor& words, std::span<const LstmPass> passes) {
  check(x.values(), passes);
  Tensors inputs{x.values(), x.layout().offsets(), words};
  std::vector<Course> courses;
  for (const LstmPass& pass : passes) {
    inputs.insert(inputs.end(), {pass.input_weight, pass.recurrent_weight, pass.bias});
    if (pass.peepholes) inputs.push_back(pass.peepholes);
    if (pass.projection) inputs.push_back(pass.projection);
    courses.push_back({pass.backwards, pass.initial_state, static_cast<bool>(pass.peepholes),
                       static_cast<bool>(pass.projection)});
  }
  return x.with(dispatch(std::make_shared<Lstm>(std::move(courses)), inputs)[0]);
}

}  // namespace

Ragged lstm(const Ragged& x, std::span<const LstmPass> passes) {
  return fused(x, Tensor::empty({{0}, DType::int64}), passes);
}

Ragged lstm_over_words(const Ragged& x, const Tensor& words, std::span<const LstmPass> passes) {
  require_spec("lstm", "the words", words, {{x.layout().rows()}, DType::int64});
  return fused(x, words, passes);
}

Ragged lstm_twin(const Ragged& x, std::span<const LstmPass> passes) {
  check(x.values(), passes);
  Tensors outputs;
  for (const LstmPass& pass : passes) outputs.push_back(plain_pass(x, pass));
  return x.with(concatenate(outputs, 1));
}

}  // namespace plait
