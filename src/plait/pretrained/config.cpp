#include "plait/pretrained/config.h"

#include <charconv>
#include <string>

#include "plait/core/format.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"
#include "plait/pretrained/files.h"

namespace plait::pretrained {
namespace {

// What a family calls its settings. One that is absent has Transformers' default.
struct Keys {
  std::string_view width, layers, heads, inner_width, activation, dropout, attention_dropout;
};

constexpr Keys kBertKeys = {
    "hidden_size", "num_hidden_layers",   "num_attention_heads",         "intermediate_size",
    "hidden_act",  "hidden_dropout_prob", "attention_probs_dropout_prob"};
constexpr Keys kDistilbertKeys = {"dim",        "n_layers", "n_heads",          "hidden_dim",
                                  "activation", "dropout",  "attention_dropout"};

Family family_of(io::Settings& settings) {
  const std::string type = settings.text("model_type");
  if (type == "bert") return Family::bert;
  if (type == "distilbert") return Family::distilbert;
  if (type == "roberta" || type == "xlm-roberta") return Family::roberta;
  settings.reject("model_type",
                  formatted("unknown architecture {}; plait reads bert, distilbert, roberta and xlm-roberta",
                            io::in_quotes(type)));
}

void refuse_variants(io::Settings& settings) {
  for (const char* key : {"is_decoder", "add_cross_attention"}) {
    if (settings.flag(key, false))
      settings.reject(key, formatted("'{}' makes the model a decoder; plait reads only encoders", key));
  }
  if (const std::string kind = settings.text("position_embedding_type", "absolute"); kind != "absolute") {
    settings.reject("position_embedding_type",
                    formatted("the positions are {}; plait reads only absolute ones", io::in_quotes(kind)));
  }
  if (settings.has("auto_map"))
    settings.reject("auto_map",
                    "'auto_map' says that the model needs code of its own, which plait never runs");
  if (settings.has("quantization_config"))
    settings.reject("quantization_config", "the weights are quantized; plait reads only floating-point ones");
}

Activation activation_of(io::Settings& settings, std::string_view key) {
  const std::string name = settings.text(key, "gelu");
  if (name == "gelu" || name == "gelu_python") return Activation::gelu;
  if (name == "relu") return Activation::relu;
  settings.reject(key, formatted("the activation is {}; plait has only gelu and relu", io::in_quotes(name)));
}

nn::EncoderOptions options_of(io::Settings& settings, Family family) {
  const bool distilled = family == Family::distilbert;
  const Keys& keys = distilled ? kDistilbertKeys : kBertKeys;
  constexpr io::NumberRange kRate = {.least = 0, .most = 1};
  nn::EncoderOptions options{
      .vocabulary_size = settings.integer("vocab_size", {1, kMaxVocabularySize}),
      .width = settings.integer(keys.width, {1, kMaxWidth}, 768),
      .layers = settings.integer(keys.layers, {1, kMaxLayers}, distilled ? 6 : 12),
      .heads = settings.integer(keys.heads, {1, kMaxWidth}, 12),
      .inner_width = settings.integer(keys.inner_width, {1, kMaxInnerWidth}, 3072),
      .positions = settings.integer("max_position_embeddings", {3, kMaxPositions}, 512),
      .activation = activation_of(settings, keys.activation),
      .epsilon = distilled ? 1e-12 : settings.number("layer_norm_eps", {0, 1, true, true}, 1e-12),
      .dropout = settings.number(keys.dropout, kRate, 0.1),
      .attention_dropout = settings.number(keys.attention_dropout, kRate, 0.1)};
  if (options.width % options.heads != 0) {
    settings.reject(keys.heads,
                    formatted("the width {} does not divide into {} heads", options.width, options.heads));
  }
  return options;
}

std::vector<std::string> labels_of(const io::Value& document, io::Settings& settings) {
  std::vector<std::string> labels;
  const io::Value* named = document.find("id2label");
  if (named == nullptr) {
    const int64_t count = settings.integer("num_labels", {1, kMaxLabels}, 2);
    for (int64_t id = 0; id < count; ++id) labels.push_back(formatted("LABEL_{}", id));
    return labels;
  }
  const auto* table = named->as<io::Value::Table>();
  if (table == nullptr || table->empty() || std::ssize(*table) > kMaxLabels)
    settings.reject("id2label", formatted("'id2label' must be a table of 1 to {} labels", kMaxLabels));
  labels.resize(table->size());
  for (const auto& [key, value] : *table) {
    size_t id = labels.size();
    const char* end = std::from_chars(key.data(), key.data() + key.size(), id).ptr;
    const auto* label = value.as<std::string>();
    if (end != key.data() + key.size() || id >= labels.size() || !labels[id].empty() || label == nullptr ||
        label->empty()) {
      settings.reject("id2label", formatted("'id2label' must give a name to each id from 0 to {}, but see {}",
                                            labels.size() - 1, io::in_quotes(key)));
    }
    labels[id] = *label;
  }
  return labels;
}

std::optional<Classifier> classifier_of(const io::Value& document, io::Settings& settings) {
  if (!settings.has("architectures")) return {};
  for (const std::string& name : settings.texts("architectures")) {
    if (name.ends_with("ForTokenClassification"))
      return Classifier{.of = Classifier::Of::tokens, .labels = labels_of(document, settings)};
    if (!name.ends_with("ForSequenceClassification")) continue;
    Classifier classifier{.of = Classifier::Of::sentences, .labels = labels_of(document, settings)};
    const io::Names problems = {"single_label_classification", "multi_label_classification", "regression"};
    const std::string& usual = classifier.labels.size() == 1 ? problems.back() : problems.front();
    classifier.problem = static_cast<Classifier::Problem>(settings.choice("problem_type", problems, usual));
    return classifier;
  }
  return {};
}

}  // namespace

Config parse_config(std::string_view json, std::string_view file) {
  io::Value document = parse_settings(json, file);
  io::Settings settings(document, std::string(file), "the config");
  Config config{.family = family_of(settings)};
  refuse_variants(settings);
  config.options = options_of(settings, config.family);
  if (config.family != Family::distilbert)
    config.token_types = settings.integer("type_vocab_size", {1, kMaxPositions}, 2);
  if (config.family == Family::roberta) {
    // What is left must hold a piece between the two special ones.
    config.first_position = settings.integer("pad_token_id", {0, config.options.positions - 4}, 1) + 1;
    config.options.positions -= config.first_position;
  }
  config.classifier = classifier_of(document, settings);
  return config;
}

Config read_config(const std::filesystem::path& folder) {
  if (!is_folder(folder)) fail<FileError>("{}: there is no such folder", folder.string());
  const std::filesystem::path path = folder / kConfigFile;
  if (!is_file(path))
    fail<FileError>("{}: expected a checkpoint of Transformers, but there is no {}", folder.string(),
                    kConfigFile);
  return parse_config(read_small_file(path), path.string());
}

nn::EncoderOptions read_encoder_options(const std::filesystem::path& folder) {
  return read_config(folder).options;
}

}  // namespace plait::pretrained
