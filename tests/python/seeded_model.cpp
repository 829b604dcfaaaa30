// Writes a model's first weights and the outputs of three calls in training, as safetensors on the standard
// output. seeds_test.py makes the same model in Python.

#include <iostream>

#include "plait/io/safetensors.h"
#include "plait/nn/attention.h"
#include "plait/nn/basic.h"
#include "plait/nn/batch_norm.h"
#include "plait/nn/convolution.h"
#include "plait/nn/recurrence.h"
#include "plait/nn/recurrent.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/random.h"

namespace plait::nn {
namespace {

using std::make_shared;

class Noisy final : public Layer {
 public:
  Ragged operator()(const Ragged& x, Context& context) const override {
    const Tensor gain = context.read(gain_, {x.values().shape(1)}, normal(0.5));
    const Tensor noise = random::normal(context.next_key(), x.values().shape());
    return (*dense_)(x.with(x.values() * gain + noise), context);
  }

 private:
  VariablePtr gain_ = add_variable("gain");
  std::shared_ptr<Dense> dense_ = add_part("dense", make_shared<Dense>(4));
};

class Elman final : public Cell {
 public:
  std::vector<int64_t> state_widths() const override { return {4}; }
  Tensor prepare(const Tensor& x, Context& context) const override {
    return (*input_)(dropout_(x, context), context);
  }
  Tensors step(const Tensor& x, const Tensors& state, Context& context) const override {
    const Tensor weight = context.read(weight_, {4, 4}, glorot_uniform());
    return {tanh(x + matmul(dropout_(state[0], context), weight))};
  }

 private:
  std::shared_ptr<Dense> input_ = add_part("input", make_shared<Dense>(4));
  VariablePtr weight_ = add_variable("weight");
  Dropout dropout_{0.25};
};

NamedTensors weights_and_outputs() {
  const auto lstm = [] { return make_shared<LSTM>(3, LstmOptions{.peepholes = true, .cell_width = 5}); };
  const std::vector<LayerPtr> inner = {make_shared<Conv1d>(4, 3), make_shared<Dropout>(0.5),
                                       make_shared<LayerNorm>(), make_shared<SelfAttention>(4, 2)};
  Sequential model({make_shared<Embedding>(9, 6, normal(1)), make_shared<BatchNorm>(),
                    make_shared<Sequential>(inner), make_shared<Bidirectional>(lstm(), lstm()),
                    make_shared<Noisy>(), make_shared<GRU>(4), make_shared<Recurrence>(make_shared<Elman>()),
                    make_shared<Recurrence>(make_shared<Elman>(), RecurrenceOptions{.compiled = false}),
                    make_shared<Dropout>(0.25), make_shared<Dense>(7)});
  const Ragged words(asarray<int64_t>({4, 1, 7, 2, 5, 5}), {3, 1, 2});
  model.build(random::key(7), words);
  NamedTensors all = model.state();
  Context context(Mode::training, random::key(8));
  for (const char* name : {"first", "second", "third"}) all.push_back({name, model(words, context).values()});
  return all;
}

}  // namespace
}  // namespace plait::nn

int main() try {
  std::cout << plait::io::to_safetensors(plait::nn::weights_and_outputs());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
