#include "plait/tasks/model/stored_encoder.h"

#include "plait/recipe/layer_types.h"

namespace plait {
namespace {

constexpr int64_t kLargestExtent = 1 << 24;
constexpr int64_t kMostLayers = 1000;

}  // namespace

io::Value value_of(const Pretrained& encoder) {
  const nn::EncoderOptions& options = encoder.options;
  return io::Value::Table{{"vocabulary_size", options.vocabulary_size},
                          {"width", options.width},
                          {"layers", options.layers},
                          {"heads", options.heads},
                          {"inner_width", options.inner_width},
                          {"positions", options.positions},
                          {"activation", kActivationNames.at(static_cast<size_t>(options.activation))},
                          {"epsilon", options.epsilon},
                          {"imported", encoder.is_imported}};
}

Pretrained parse_pretrained(io::Settings settings, const io::ModelPart& subwords) {
  if (subwords.name.empty()) settings.reject({}, "the model has an encoder, but not its subwords");
  const text::Subwords pieces = text::Subwords::in_place(subwords.bytes, subwords.file);
  const nn::EncoderOptions options{
      .vocabulary_size = settings.integer("vocabulary_size", {pieces.size(), kLargestExtent}),
      .width = settings.integer("width", {1, kLargestExtent}),
      .layers = settings.integer("layers", {1, kMostLayers}),
      .heads = settings.integer("heads", {1, kLargestExtent}),
      .inner_width = settings.integer("inner_width", {1, kLargestExtent}),
      .positions = settings.integer("positions", {Pretrained::kFewestPositions, kLargestExtent}),
      .activation = static_cast<Activation>(
          settings.choice("activation", {kActivationNames.begin(), kActivationNames.end()})),
      .epsilon = settings.number("epsilon", kPositive)};
  return {options, pieces, settings.flag("imported", false)};
}

}  // namespace plait
