#include <cmath>

#include "plait/core/memory.h"
#include "plait/nn/basic.h"
#include "plait/nn/batch_norm.h"
#include "plait/nn/differentiate.h"
#include "plait/nn/recurrent.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/losses.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"
#include "plait/optim/optimizer.h"
#include "support/errors.h"
#include "support/pool.h"
#include "support/tensors.h"

namespace plait::nn {
namespace {

using namespace plait::testing;
using std::make_shared;

std::unique_ptr<Sequential> tagger(int64_t words, int64_t embedding, int64_t hidden, int64_t tags) {
  const LstmOptions options{.initial_state = 0.1};
  return std::make_unique<Sequential>(std::vector<LayerPtr>{
      make_shared<Embedding>(words, embedding), make_shared<BatchNorm>(),
      make_shared<Bidirectional>(make_shared<LSTM>(hidden, options), make_shared<LSTM>(hidden, options)),
      make_shared<BatchNorm>(), make_shared<Dense>(tags)});
}

Ragged words() { return {asarray({0, 3, 1, 3, -1, 2, 4}), {4, 0, 3}}; }

Tensors tagging_loss(const Layer& model, Context& context) {
  return {softmax_cross_entropy(model(words(), context).values(), asarray({0, 1, 2, 1, 0, 0, 2}),
                                {.reduction = Reduction::sum})};
}

TEST(Layers, TheReferenceTaggerHasItsPublishedSizeAndGlorotWeights) {
  const auto model = tagger(943, 150, 300, 129);
  model->build(random::key(1), words());
  const NamedTensors parameters = model->parameters();
  EXPECT_EQ(element_count(parameters), 1'302'879);
  const Tensor& recurrent = *find(parameters, "2.forward.recurrent_weight");
  EXPECT_NEAR(max(recurrent).item(), std::sqrt(6.0 / 1500), 1e-5);
  EXPECT_NEAR(max(-recurrent).item(), std::sqrt(6.0 / 1500), 1e-5);
  EXPECT_FALSE(SameBits(recurrent, *find(parameters, "2.backward.recurrent_weight")));
}

TEST(Layers, TheWholeTaggersGradientMatchesFiniteDifferences) {
  const auto model = tagger(5, 3, 2, 3);
  model->build(random::key(1), words(), DType::float64);
  const Function loss = [&](const Tensors& parameters) {
    Context context(Mode::training);
    const Substitution substitution(*model, parameters);
    return tagging_loss(*model, context);
  };
  const Tensors parameters = leaves(model->parameters());
  EXPECT_TRUE(MatchesFiniteDifferences(loss, parameters));

  Context context(Mode::training);
  const NamedTensors found =
      value_and_grad(*model, context, [&](Context& c) { return tagging_loss(*model, c); }).gradients;
  const Tensors expected = gradient_of(loss)(parameters);
  for (size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(SameBits(found[i].value, expected[i]));
}

TEST(Layers, TrainingLowersTheLossAndThenAsksTheSystemForNoMemory) {
  const WithThreads one(1);
  const auto model = tagger(5, 8, 8, 3);
  model->build(random::key(1), words());
  optim::Adam optimizer(model->parameters(), {.learning_rate = 0.05});
  const auto step = [&] {
    Context context(Mode::training);
    const ModelGradients found =
        value_and_grad(*model, context, [&](Context& c) { return tagging_loss(*model, c); });
    context.update_statistics();
    optimizer.step(found.gradients, 7);
    return found.results[0].item();
  };
  EXPECT_GT(step(), 3);
  step();
  const int64_t allocations = memory_use().system_allocations;
  for (int i = 0; i < 40; ++i) step();
  EXPECT_LT(step(), 0.05);
  if (testing::pool_is_on()) {
    EXPECT_EQ(memory_use().system_allocations, allocations);
  }
}

TEST(Layers, ASequentialOverRepeatedWordsHasTheGradientsOfItsLayersInTurn) {
  const Ragged words(remainder(arange(24), 3), {6, 3, 6, 4, 5});
  for (const LayerPtr& between :
       std::vector<LayerPtr>{make_shared<BatchNorm>(), make_shared<Dropout>(0.5), make_shared<LSTM>(3)}) {
    const std::vector<LayerPtr> layers{make_shared<Embedding>(3, 4), between, make_shared<LSTM>(3)};
    Sequential model(layers);
    model.build(random::key(1), words, DType::float64);
    const auto gradients = [&](const std::vector<const Layer*>& steps) {
      Context context(Mode::training, random::key(2));
      const auto loss = [&](Context& c) {
        Ragged x = words;
        for (const Layer* step : steps) x = (*step)(x, c);
        return Tensors{sum(x.values() * x.values())};
      };
      return value_and_grad(model, context, loss).gradients;
    };
    const auto expected = gradients({layers[0].get(), layers[1].get(), layers[2].get()});
    const auto actual = gradients({&model});
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(Near(actual[i].value, expected[i].value));
  }
}

TEST(Layers, ASharedLayerCountsOnceAndItsGradientsAddUp) {
  const auto dense = make_shared<Dense>(1);
  Sequential twice({dense, dense});
  const Ragged x(asarray<float>({3}, {1, 1}), {1});
  twice.build(random::key(1), x);
  twice.load_state({{"0.weight", full({1, 1}, 2)}, {"0.bias", ones({1})}});
  Context context;
  // w (w x + b) + b
  const ModelGradients found =
      value_and_grad(twice, context, [&](Context& c) { return Tensors{sum(twice(x, c).values())}; });
  ASSERT_EQ(found.gradients.size(), 2U);
  EXPECT_EQ(found.results[0].item(), 15);
  EXPECT_EQ(found.gradients[0].value.item(), 13);
  EXPECT_EQ(found.gradients[1].value.item(), 3);
}

TEST(Layers, MisuseIsAnErrorThatChangesNothing) {
  Dense dense(2);
  const Ragged x(ones({1, 3}), {1});
  Context context;
  EXPECT_THAT([&] { dense(x, context); }, FailsWith("build"));
  dense.build(random::key(1), x);
  EXPECT_THAT([&] { dense(x.with(ones({1, 4})), context); }, FailsWith("(3, 2)", "(4, 2)"));
  const Tensor before = copy(dense.parameters()[0].value);
  EXPECT_THAT(([&] { dense.load_state({{"weight", ones({3, 2})}, {"bias", ones({5})}}); }),
              FailsWith("bias", "(2)", "(5)"));
  EXPECT_TRUE(SameBits(dense.parameters()[0].value, before));
  EXPECT_THAT([] { LayerNorm(128); }, FailsWith("epsilon", "128", "the width comes from the input"));
  EXPECT_THAT([] { LSTM(0); }, FailsWith("LSTM", "width", "0"));
}

Ragged column(const std::vector<double>& values) {
  return {asarray(values, {std::ssize(values), 1}), {std::ssize(values)}};
}

void train_on(const Layer& layer, const Ragged& x) {
  Context context(Mode::training);
  value_and_grad(layer, context, [&](Context& c) { return Tensors{sum(layer(x, c).values())}; });
  context.update_statistics();
}

double statistic(const Module& module, std::string_view name) {
  const NamedTensors state = module.state();
  return find(state, name)->item();
}

TEST(BatchNorm, PaddingTouchesNeitherStatisticsNorGradients) {
  Tensors gradients;
  for (const int64_t steps : {3, 10}) {
    std::vector<double> values(2 * steps, NAN);
    std::ranges::copy(std::array{2, 4, 6}, values.begin());
    values[steps] = 8;
    const Tensor padded = asarray(values, {2, steps, 1});
    BatchNorm norm;
    norm.build(random::key(1), column({0}), DType::float64);
    train_on(norm, from_padded(padded, Layout{3, 1}));
    EXPECT_EQ(statistic(norm, "mean"), 5);
    EXPECT_EQ(statistic(norm, "variance"), 5);

    const Tensor gradient = gradient_of(scalar_of([&](const Tensors& x) {
      Context context(Mode::training);
      return Tensors{norm(from_padded(x[0], Layout{3, 1}), context).values()};
    }))({padded})[0];
    EXPECT_EQ(sum(not_equal(gradient, 0)).item(), 4);
    gradients.push_back(from_padded(gradient, Layout{3, 1}).values());
  }
  EXPECT_TRUE(SameBits(gradients[0], gradients[1]));
}

TEST(BatchNorm, RunningStatisticsFollowTheTimeConstantAndServeInference) {
  BatchNorm norm({.time_constant = 10});
  norm.build(random::key(1), column({0}), DType::float64);
  train_on(norm, column({}));
  train_on(norm, column({2, 4, 6, 8}));
  train_on(norm, column({9, 11}));
  const double weight = 1 - std::exp(-2.0 / 10);
  const double mean = 5 + weight * (10 - 5);
  const double variance = 5 + weight * (1 - 5);
  Context context;
  EXPECT_TRUE(Near(norm(column({7}), context).values(), {(7 - mean) / std::sqrt(variance + 1e-5)}));
  EXPECT_TRUE(context.observations().empty());
}

TEST(BatchNorm, ThreadsChangeNoBitAndALargeMeanLosesNoPrecision) {
  const Ragged x(sample(1, {400, 75}, 9999, 10001, DType::float32), {400});
  BatchNorm norm;
  norm.build(random::key(1), x);
  const Function normalize = [&](const Tensors& values) {
    Context context(Mode::training);
    return Tensors{norm(x.with(values[0]), context).values()};
  };
  const WithThreads one(1);
  const Tensor y = normalize({x.values()})[0];
  const Tensor gradient = gradient_of(scalar_of(normalize))({x.values()})[0];
  EXPECT_TRUE(Near(mean(y, 0), zeros({75}), 2e-3));
  EXPECT_TRUE(Near(mean(y * y, 0), ones({75}), 1e-3));
  set_thread_count(3);
  EXPECT_TRUE(SameBits(normalize({x.values()})[0], y));
  EXPECT_TRUE(SameBits(gradient_of(scalar_of(normalize))({x.values()})[0], gradient));
}

}  // namespace
}  // namespace plait::nn
