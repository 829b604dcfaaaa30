// What a loaded model holds of its weights.

#include "plait/core/memory.h"
#include "plait/core/storage.h"
#include "plait/io/safetensors.h"
#include "plait/ops/matmul.h"
#include "plait/tasks/train.h"
#include "support/files.h"
#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;

// Two million parameters, spread over each kind of layer that has a weight.
constexpr const char* kRecipe = R"(
layers = [{type = 'embedding', width = 256}, {type = 'bilstm', width = 144}, {type = 'layer_norm'},
          {type = 'attention', width = 288, heads = 4}, {type = 'convolution', width = 288},
          {type = 'gru', width = 288}, {type = 'highway'}, {type = 'dense', width = 1024, activation = 'relu'},
          {type = 'crf'}]
optimizer.type = 'sgd'
)";

TEST(WeightMemory, ALoadedModelHoldsNoFloat32CopyOfNarrowWeights) {
  const Scratch scratch;
  const Tagger exact = train({.train = scratch.write("two.txt", "to O\nOslo B-city\n"),
                              .config = scratch.write("recipe.toml", kRecipe),
                              .epochs = 1})
                           .tagger;
  const auto held_by = [&](const Tagger& saved, const std::string& name) {
    saved.save(scratch / name);
    release_pooled_memory();
    const int64_t before = memory_use().live_bytes;
    const Tagger loaded = load(scratch / name);
    loaded.predict("to Oslo");
    return static_cast<double>(memory_use().live_bytes - before);
  };
  const double whole = held_by(exact, "float32");
  // The weights that meet the word alone are float32 in any model, and are a seventh of these.
  EXPECT_LT(held_by(exact.quantize(), "int8") / whole, 0.45);
  EXPECT_LT(held_by(exact.quantize(NumberFormat::float16), "float16") / whole, 0.6);
}

TEST(WeightMemory, ALoadedWeightIsPackedOnce) {
  const Scratch scratch;
  const Tensor x = sample(1, {3, 600}, -1, 1, DType::float32);
  const NamedTensors saved = {{"weight", sample(2, {600, 500}, -1, 1, DType::float32)}};
  io::write_safetensors(scratch / "file", saved);
  for (const NamedTensors& loaded : {io::read_safetensors(scratch / "file"),
                                     io::parse_safetensors_in_place(io::to_safetensors(saved), "file")}) {
    const Tensor& weight = loaded[0].value;
    // The second use keeps the packing.
    for (int use = 0; use < 2; ++use) matmul(x, weight);
    const auto kept = weight.storage().derived();
    ASSERT_NE(kept, nullptr);
    EXPECT_TRUE(SameBits(matmul(x, weight), matmul(x, saved[0].value)));
    EXPECT_EQ(weight.storage().derived(), kept);
  }
}

}  // namespace
}  // namespace plait
