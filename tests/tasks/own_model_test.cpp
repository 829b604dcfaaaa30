#include "plait/tasks/own_model.h"

#include <array>

#include "plait/data/minibatches.h"
#include "plait/io/json.h"
#include "plait/nn/basic.h"
#include "plait/nn/convolution.h"
#include "plait/nn/differentiate.h"
#include "plait/ops/losses.h"
#include "plait/ops/random.h"
#include "plait/optim/optimizer.h"
#include "support/errors.h"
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

// A stored model, changed by hand and saved with valid checksums.
class EditedGraph : public ::testing::Test {
 protected:
  // Values of its graph.
  static constexpr int kTagWeight = 22, kTagBias = 23, kHidden = 51, kTagScores = 52, kFirstNew = 60;

  void append(const char* name, const std::vector<int>& inputs, const char* attributes = "{}") {
    operations().emplace_back(io::Value::Table{{"name", name},
                                               {"inputs", io::Value::list_of(inputs)},
                                               {"attributes", io::parse_json(attributes, "attributes")}});
    ++last_;
  }
  void score_tags_from(int value) {
    append("linear", {value, kTagWeight, kTagBias}, R"({"activation": [0]})");
    (*graph_.find("outputs")->as<io::Value::List>())[0] = last_;
  }
  io::Value::List& operations() { return *graph_.find("operations")->as<io::Value::List>(); }

  Tagger loaded() {
    parts_[0] = {"graph.json", io::to_json(graph_)};
    parts_[1] = {"config.json", io::to_json(config_)};
    io::save_parts(scratch_ / "model", parts_, io::Overwrite::yes);
    return load(scratch_ / "model");
  }
  void expect_refusal(const char* why) {
    EXPECT_THAT([&] { loaded(); }, testing::FailsWith<FileError>("graph-", why));
  }

  testing::Scratch scratch_;
  std::vector<io::ModelPart> parts_ =
      io::load_parts(PLAIT_SOURCE_DIR "/tests/tasks/model-v5-own",
                     std::to_array<std::string_view>({"graph.json", "config.json", "features.json",
                                                      "vocabularies.json", "weights.safetensors"}));
  io::Value graph_ = io::parse_json(parts_[0].bytes, "graph");
  io::Value config_ = io::parse_json(parts_[1].bytes, "config");
  int last_ = kFirstNew - 1;
};

TEST_F(EditedGraph, ConstantsCannotGrow) {
  append("concatenate", {kTagBias, kTagBias}, R"({"axis": [0]})");
  expect_refusal("concatenate: expected an input that is not a constant");
}

TEST_F(EditedGraph, RowsCannotOutgrowTheWeights) {
  append("sum", {kTagScores}, R"({"axis": [1]})");
  append("broadcast_to", {last_}, R"({"extent": [100000]})");
  append("exp", {last_});
  EXPECT_NO_THROW(loaded());
  append("tanh", {last_});
  expect_refusal("with 'tanh' the graph computes more than");
}

TEST_F(EditedGraph, NorCanAStateThatNoOperationReads) {
  append("scan", {kHidden, 0}, R"({"backwards": [0], "initial_state": [0], "state_width": [3, 1000000]})");
  operations().back().set(
      "step", io::parse_json(R"({"constants": [], "operations": [], "outputs": [1, 2]})", "step"));
  expect_refusal("with 'scan' the graph computes more than");
}

// Joins of these could double without end.
TEST_F(EditedGraph, RowsCannotBeEmpty) {
  append("slice", {kHidden}, R"({"axis": [1], "start": [0], "step": [1], "count": [0]})");
  expect_refusal("cannot serve 'slice' with empty rows");
}

TEST_F(EditedGraph, TheLongestChainBeforeAProductIsServed) {
  constexpr int kRow = 15;  // a constant as wide as the hidden rows
  constexpr const char* kText = "fly to Oslo";
  const auto best = [&] {
    return loaded().predict(kText, {.probabilities = true}).tag_probabilities.value()[2][0];
  };
  const RankedLabel before = best();
  append("copy", {kHidden});
  while (operations().size() < 9900) {
    append("add", {last_, kRow});
    append("subtract", {last_, kRow});
  }
  score_tags_from(last_);
  EXPECT_NEAR(best().confidence, before.confidence, 1e-4);
  while (operations().size() <= 10'000) append("exp", {last_});
  expect_refusal("more operations than the limit of 10,000");
}

TEST_F(EditedGraph, ItReadsOnlyWhatACorpusGives) {
  io::Value& layer = config_.find("recipe")->find("layers")->as<io::Value::List>()->front();
  layer.find("reads")->as<io::Value::List>()->emplace_back("first_pieces");
  EXPECT_THAT([&] { loaded(); }, testing::FailsWith<FileError>("config-", "feature", "first_pieces"));
}

}  // namespace
}  // namespace plait
