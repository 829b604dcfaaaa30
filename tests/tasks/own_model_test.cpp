#include "plait/tasks/own_model.h"

#include "plait/data/minibatches.h"
#include "plait/nn/basic.h"
#include "plait/nn/convolution.h"
#include "plait/nn/differentiate.h"
#include "plait/ops/losses.h"
#include "plait/ops/random.h"
#include "plait/optim/optimizer.h"
#include "support/files.h"

namespace plait {
namespace {

TEST(OwnModel, AModelOfLayersIsTrainedSavedAndLoaded) {
  const std::filesystem::path travel = PLAIT_SOURCE_DIR "/examples/travel";
  const TextCorpus corpus({travel / "train.tsv"});
  nn::Sequential layers({std::make_shared<nn::Embedding>(corpus.words().size(), 16),
                         std::make_shared<nn::Conv1d>(32, 5, Activation::relu),
                         std::make_shared<nn::Dense>(corpus.tags().size())});
  layers.build(random::key(1), corpus.batch({}).words);
  optim::AdamW optimizer(layers.parameters(), {.learning_rate = 0.02});
  data::Minibatches minibatches(corpus.sentences(), {.size = 200, .key = random::key(2)});
  for (int epoch = 0; epoch < 3; ++epoch) {
    for (data::Minibatch minibatch; minibatches.next(minibatch);) {
      const TextBatch batch = corpus.batch(minibatch.sequences);
      nn::Context context;
      const auto loss = [&](nn::Context& inner) -> Tensors {
        return {softmax_cross_entropy(layers(batch.words, inner).values(), batch.tags)};
      };
      optimizer.step(nn::value_and_grad(layers, context, loss).gradients, 1);
    }
  }

  const auto scores = [&](const TextBatch& batch) {
    nn::Context context;
    return TextScores{.tags = layers(batch.words, context).values()};
  };
  const testing::Scratch scratch;
  OwnModel{.scores = scores, .state = layers.state()}.to_tagger(corpus).save(scratch / "model");
  const Tagger loaded = load(scratch / "model");
  EXPECT_GT(loaded.evaluate({travel / "train.tsv"}).heads[0].scores.total.f1(), 0.9);
  EXPECT_GT(loaded.quantize().evaluate({travel / "train.tsv"}).heads[0].scores.total.f1(), 0.9);
}

}  // namespace
}  // namespace plait
