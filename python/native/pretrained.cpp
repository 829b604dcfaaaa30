#include "python/native/pretrained.h"

#include "plait/pretrained/hub.h"
#include "plait/pretrained/text_encoder.h"
#include "python/native/activation.h"
#include "python/native/layer.h"
#include "python/native/subwords.h"

namespace plait::python {
namespace {

using pretrained::SentencePooling;
using pretrained::TextEncoder;
using Texts = std::vector<std::string>;

// As plain values, which Python can pickle.
using Options =
    std::tuple<int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, Activation, double, double, double>;
using DenseLayer = std::tuple<Tensor, std::optional<Tensor>, Activation>;
using Pooling = std::tuple<std::string, bool, int64_t, int, std::vector<DenseLayer>, bool>;

Options as_values(const nn::EncoderOptions& options) {
  return {options.vocabulary_size, options.width,
          options.layers,          options.heads,
          options.inner_width,     options.positions,
          options.activation,      options.epsilon,
          options.dropout,         options.attention_dropout};
}

Pooling as_values(const SentencePooling& pooling) {
  std::vector<DenseLayer> layers;
  for (const auto& [weight, bias, activation] : pooling.layers) layers.emplace_back(weight, bias, activation);
  return {pooling.prompt, pooling.lowers_case, pooling.window, static_cast<int>(pooling.mode),
          layers,         pooling.normalizes};
}

SentencePooling from_values(const Pooling& values) {
  const auto& [prompt, lowers_case, window, mode, layers, normalizes] = values;
  SentencePooling pooling{prompt, lowers_case, window, static_cast<SentencePooling::Mode>(mode),
                          {},     normalizes};
  for (const auto& [weight, bias, activation] : layers)
    pooling.layers.push_back({weight, bias.value_or(Tensor()), activation});
  return pooling;
}

std::shared_ptr<nn::Encoder> body_of(const Layer& layer) {
  return as<nn::Encoder>(layer, "expected an Encoder");
}

pretrained::Download download_in_process(const std::string& name, const std::vector<std::string>& patterns) {
  using enum pretrained::Download::Outcome;
  const WithGil gil;
  const nb::object function = imported("plait._hub", "download");
  const auto answer = Callback({function, "download", "function"})
                          .call<std::optional<std::tuple<bool, Path>>>(name, patterns);
  if (!answer) return {no_client, ""};
  return {std::get<bool>(*answer) ? done : failed, std::get<Path>(*answer).bytes};
}

}  // namespace

void define_pretrained(const Scope& scope, const Scope& nn) {
  pretrained::set_hub_client(download_in_process);
  nn.def("Encoder(options)", "", [](const Options& options) {
    const auto to_struct = [](auto... values) { return nn::EncoderOptions{values...}; };
    return Layer{std::make_shared<nn::Encoder>(std::apply(to_struct, options))};
  });
  scope.def("read(name)", "The body's options and tensors, the tokenizer and the pooling.",
            [](const Path& name) {
              const TextEncoder encoder(name.bytes);
              return std::tuple(as_values(encoder.body()->options()), encoder.body()->state(),
                                encoder.subwords(), as_values(encoder.pooling()));
            });
  scope.def(
      "ids(subwords, body, pooling, texts)", "",
      [](const text::Subwords& subwords, const Layer& body, const Pooling& pooling, const Texts& texts) {
        return TextEncoder(subwords, body_of(body), from_values(pooling)).ids(texts);
      });
  scope.def(
      "embed(subwords, body, pooling, texts)", "",
      [](const text::Subwords& subwords, const Layer& body, const Pooling& pooling, const Texts& texts) {
        return TextEncoder(subwords, body_of(body), from_values(pooling)).embed(texts);
      });
  scope.def("embed_pieces(body, ids, context)", "",
            [](const Layer& body, const Ragged& ids, const Context& context) {
              return body_of(body)->embed(ids, *context.pointer);
            });
  scope.def("run_layers(body, x, first, last, context)", "",
            [](const Layer& body, const Ragged& x, int64_t first, int64_t last, const Context& context) {
              return body_of(body)->run_layers(x, first, last, *context.pointer);
            });
}

}  // namespace plait::python
