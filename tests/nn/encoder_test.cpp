// What the encoder promises as a layer. tests/python/encoder_test.py compares its numbers with Transformers'.

#include "plait/nn/encoder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plait/deploy/engine.h"
#include "plait/ops/random.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait::nn {
namespace {

using testing::FailsWith;
using testing::Near;

constexpr EncoderOptions kOptions = {
    .vocabulary_size = 11, .width = 8, .layers = 3, .heads = 2, .inner_width = 12, .positions = 5};

Ragged drawn_ids(const Layout& layout) {
  std::vector<int64_t> ids;
  for (int64_t row = 0; row < layout.rows(); ++row) ids.push_back((7 * row + 3) % kOptions.vocabulary_size);
  return {asarray(ids), layout};
}

class EncoderTest : public ::testing::Test {
 protected:
  EncoderTest() { encoder.build(random::key(1), drawn_ids({2})); }

  Encoder encoder{kOptions};
  Context context;
  const Ragged ids = drawn_ids({5, 0, 1, 3});
};

TEST_F(EncoderTest, TheHalvesOfACallMakeTheWhole) {
  const Tensor whole = encoder(ids, context).values();
  for (int64_t cut = 0; cut <= kOptions.layers; ++cut) {
    const Ragged lower = encoder.run_layers(encoder.embed(ids, context), 0, cut, context);
    EXPECT_TRUE(Near(encoder.run_layers(lower, cut, kOptions.layers, context).values(), whole));
  }
  EXPECT_THAT([&] { encoder.run_layers(ids, 2, 4, context); }, FailsWith<IndexError>("3 layers"));
}

TEST_F(EncoderTest, ItIsMadeAroundTheTensorsThatItIsGiven) {
  const Encoder again(kOptions, encoder.state());
  EXPECT_TRUE(Near(again(ids, context).values(), encoder(ids, context).values()));
  EXPECT_EQ(again.state()[0].value.bytes(), encoder.state()[0].value.bytes());

  NamedTensors state = encoder.state();
  state.push_back({"pooler", state[0].value});
  EXPECT_THAT([&] { Encoder(kOptions, state); }, FailsWith("expected 40 tensors, got 41"));
  state.pop_back();
  state.back().value = state[0].value;
  EXPECT_THAT([&] { Encoder(kOptions, state); }, FailsWith("layers.2.output_norm.bias"));
  state.pop_back();
  EXPECT_THAT([&] { Encoder(kOptions, state); }, FailsWith("lacks layers.2.output_norm.bias"));
}

TEST_F(EncoderTest, ASequenceLongerThanTheWindowIsRefused) {
  EXPECT_THAT([&] { encoder(drawn_ids({2, 6}), context); },
              FailsWith<IndexError>("at most 5 pieces", "got 6"));
}

TEST_F(EncoderTest, ItIsServedForBatchesOfAnySize) {
  const deploy::RowGraph graph =
      deploy::record({.inputs = {{.name = "pieces", .by_word = true}}}, [&](const deploy::Arguments& given) {
        return Tensors{encoder({given.values[0], given.layouts[0]}, context).values()};
      });
  const auto key_of = [](int32_t form) { return int64_t{form}; };
  const auto read = [](std::span<const int32_t> forms) -> deploy::Arguments {
    return {{{std::ssize(forms)}}, {asarray(std::vector<int64_t>(forms.begin(), forms.end()))}};
  };
  const deploy::Engine engine(graph, {.word_keys = kOptions.vocabulary_size}, {{}, key_of, read});
  for (const Ragged& batch : {ids, drawn_ids({1}), drawn_ids({4, 4, 5, 2, 3})}) {
    const std::vector<int32_t> forms = batch.values().to_vector<int32_t>();
    const Tensor served = engine.run({{batch.layout()}, {Tensor()}}, {forms, key_of, read}, true)[0];
    EXPECT_TRUE(Near(served, encoder(batch, context).values(), 1e-5));
  }
}

}  // namespace
}  // namespace plait::nn
