#include "plait/nn/encoder.h"

#include <string>
#include <string_view>
#include <unordered_map>

#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/nn/attention.h"
#include "plait/nn/checks.h"
#include "plait/ops/sequences.h"

namespace plait::nn {
namespace {

constexpr double kTableDeviation = 0.02;

EncoderOptions checked(const EncoderOptions& options) {
  positive("Encoder", "the vocabulary's size", options.vocabulary_size);
  positive("Encoder", "the width", options.width);
  positive("Encoder", "the number of layers", options.layers);
  positive("Encoder", "the inner width", options.inner_width);
  positive("Encoder", "the number of positions", options.positions);
  return options;
}

// Attention and then a feed-forward part. Each is added to its input, and the sum is normalized.
class EncoderLayer final : public Layer {
 public:
  explicit EncoderLayer(const EncoderOptions& options)
      : dropout_(options.dropout),
        attention_(add_part("attention", std::make_shared<SelfAttention>(options.width, options.heads, false,
                                                                         options.attention_dropout))),
        attention_norm_(add_part("attention_norm", std::make_shared<LayerNorm>(options.epsilon))),
        inner_(add_part("inner", std::make_shared<Dense>(options.inner_width, options.activation))),
        output_(add_part("output", std::make_shared<Dense>(options.width))),
        output_norm_(add_part("output_norm", std::make_shared<LayerNorm>(options.epsilon))) {}

  Ragged operator()(const Ragged& x, Context& context) const override {
    const Ragged attended = dropout_((*attention_)(x, context), context);
    const Ragged mixed = x.with((*attention_norm_)(attended.values(), x.values(), context));
    const Ragged fed = dropout_((*output_)((*inner_)(mixed, context), context), context);
    return x.with((*output_norm_)(fed.values(), mixed.values(), context));
  }

 private:
  Dropout dropout_;
  std::shared_ptr<SelfAttention> attention_;
  std::shared_ptr<LayerNorm> attention_norm_;
  std::shared_ptr<Dense> inner_;
  std::shared_ptr<Dense> output_;
  std::shared_ptr<LayerNorm> output_norm_;
};

Shape shape_of(std::string_view name, const EncoderOptions& options) {
  const int64_t width = options.width;
  if (name == "pieces.table") return {options.vocabulary_size, width};
  if (name == "positions.table") return {options.positions, width};
  const bool is_weight = name.ends_with(".weight");
  const std::string_view part = name.substr(0, name.rfind('.'));
  const int64_t inputs =
      part.ends_with(".output") && !part.ends_with(".attention.output") ? options.inner_width : width;
  const int64_t outputs = part.ends_with(".input")   ? 3 * width
                          : part.ends_with(".inner") ? options.inner_width
                                                     : width;
  return is_weight ? Shape{inputs, outputs} : Shape{outputs};
}

// Reading the lengths would tie a recording to them. There the look-up of a position fails instead.
void require_fit(const Layout& layout, int64_t positions) {
  const Tensor& offsets = layout.offsets();
  if (offsets.tracer() != nullptr || !offsets.has_values() || layout.longest() <= positions) return;
  fail<IndexError>("Encoder: expected at most {} pieces in a sequence, got {}; split it into windows",
                   positions, layout.longest());
}

}  // namespace

Encoder::Encoder(const EncoderOptions& options)
    : options_(checked(options)),
      dropout_(options.dropout),
      pieces_(add_part("pieces", std::make_shared<Embedding>(options.vocabulary_size, options.width,
                                                             normal(kTableDeviation)))),
      positions_(add_part("positions", std::make_shared<Embedding>(options.positions, options.width,
                                                                   normal(kTableDeviation)))),
      norm_(add_part("norm", std::make_shared<LayerNorm>(options.epsilon))) {
  for (int64_t layer = 0; layer < options.layers; ++layer)
    layers_.push_back(add_part(formatted("layers.{}", layer), std::make_shared<EncoderLayer>(options)));
}

Encoder::Encoder(const EncoderOptions& options, const NamedTensors& state) : Encoder(options) {
  require_no_transform("Encoder");
  const std::vector<NamedVariable> own = variables();
  std::unordered_map<std::string_view, Tensor> given;
  for (const auto& [name, value] : state) given[name] = value;
  for (const auto& [name, variable] : own) {
    const Tensor& value = given[name];
    if (!value) fail("Encoder: the state lacks {}", name);
    require_floating("Encoder", name, value);
    require_spec("Encoder", name, value, given[own[0].name].spec().with(shape_of(name, options)));
    variable->value = value.compact();
  }
  if (state.size() != own.size()) fail("Encoder: expected {} tensors, got {}", own.size(), state.size());
}

Ragged Encoder::operator()(const Ragged& ids, Context& context) const {
  return run_layers(embed(ids, context), 0, options_.layers, context);
}

Ragged Encoder::embed(const Ragged& ids, Context& context) const {
  if (ids.values().rank() != 1 || !is_integer(ids.values().dtype()))
    fail<TypeError>("Encoder: expected an integer id for each piece, got {}", to_string(ids.values().spec()));
  require_fit(ids.layout(), options_.positions);
  const Tensor pieces = (*pieces_)(ids, context).values();
  const Tensor places = (*positions_)(ids.with(positions(ids.layout())), context).values();
  return dropout_(ids.with((*norm_)(pieces, places, context)), context);
}

Ragged Encoder::run_layers(const Ragged& x, int64_t first, int64_t last, Context& context) const {
  if (first < 0 || last < first || last > options_.layers)
    fail<IndexError>("Encoder: it has {} layers, so none from {} up to {}", options_.layers, first, last);
  Ragged rows = x;
  for (int64_t layer = first; layer < last; ++layer) rows = (*layers_[layer])(rows, context);
  return rows;
}

}  // namespace plait::nn
