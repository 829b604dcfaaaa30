// The C++ that the manual of release 0.1.0 shows, with the headers that it names. It only has to compile.

#include <plait/core/ragged.h>
#include <plait/core/tensor.h>
#include <plait/io/matrix_market.h>
#include <plait/nn/differentiate.h>
#include <plait/nn/layer.h>
#include <plait/nn/recurrence.h>
#include <plait/nn/sampled.h>
#include <plait/ops/collectives.h>
#include <plait/ops/losses.h>
#include <plait/ops/reductions.h>
#include <plait/ops/sampling.h>
#include <plait/ops/sparse.h>
#include <plait/ops/subscript.h>
#include <plait/ops/views.h>
#include <plait/optim/optimizer.h>
#include <plait/tasks/tagger.h>
#include <plait/tasks/train.h>
#include <plait/train/data_parallel.h>
#include <plait/transforms/compile.h>
#include <plait/transforms/grad.h>
#include <plait/transforms/vmap.h>

namespace plait {

double taggers(const std::vector<LabelledSentence>& sentences) try {
  train({.train = "train.conll", .out = "model"});
  train({.train = sentences, .dev = sentences, .interrupted = [] { return false; }});
  const Tagger tagger = load("model");
  const std::vector<Span> spans = tagger.predict("flights to denver", {.n_best = 3}).spans;
  tagger.quantize().export_onnx("model.onnx");
  load("model", Device::cuda).evaluate({sentences});
  return tagger.evaluate({"test.conll"}).heads[0].scores.total.f1();
} catch (const Interrupted&) {
  return 1;
} catch (const OutOfMemory&) {
  return 2;
} catch (const Error&) {
  return 3;
}

void tensors(const Tensor& x, const Tensor& t) {
  asarray<float>({1, 2});
  subscript(x, {0, Slice{1}});
  split(x, {2, 3});
  softmax_cross_entropy(x, t, {.reduction = Reduction::sum});
  const auto f = [](const Tensor& a) { return sum(a, 1, true); };
  grad(f)(x);
  compile(f)(x);
  vmap([](const Tensor& a, const Tensor& /*b*/) { return a; }, {std::nullopt, 0})(x, t);
  to_device(x, Device::cuda);
  synchronize(Device::cuda);
}

struct OwnCell : nn::Cell {
  std::vector<int64_t> state_widths() const override { return {2}; }
  Tensors step(const Tensor& x, const Tensors& /*state*/, nn::Context& /*context*/) const override {
    return {x};
  }
};

struct OwnLayer : nn::Layer {
  Ragged operator()(const Ragged& x, nn::Context& context) const override { return (*part)(x, context); }
  nn::LayerPtr part = add_part("part", std::make_shared<nn::Recurrence>(std::make_shared<OwnCell>()));
  nn::VariablePtr gain = add_variable("gain");
};

void models(OwnLayer& model, nn::Context& context, const Tensor& values) {
  const auto loss = [&](nn::Context& inner) -> Tensors {
    return {sum(model(Ragged(values, {3, 1}), inner).values())};
  };
  nn::value_and_grad(model, context, loss);
  model.move_to(Device::cuda);
  const optim::AdamW decaying(model.parameters(), {.learning_rate = 0.01});
  const optim::Adam lazy(model.parameters(), {}, {.lazy = true});
}

void sparse_and_sampled(const Tensor& x, const Tensor& key, const Tensor& ids) {
  const sparse::Matrix a = sparse::Matrix(x).to(sparse::Format::csr);
  matmul(a.transposed(), x);
  io::read_matrix_market("a.mtx");
  sampling::uniform(key, ids, 5, 9, {.unique = true});
  const nn::CandidateSampler sampler(sampling::Sampler::uniform(5, 9));
  const nn::NCE output(sampling::Sampler::uniform(5, 9));
}

int64_t ranks(const Tensor& x) {
  distributed::all_reduce(x);
  distributed::all_reduce(Tensors{x, x});
  distributed::all_gather(x);
  distributed::all_concatenate(x);
  distributed::broadcast(x);
  distributed::barrier();
  return distributed::rank() + distributed::size() + distributed::bytes_sent();
}

}  // namespace plait
