#include "plait/recipe/recipe.h"

#include <algorithm>
#include <array>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/reader.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"
#include "plait/io/toml.h"

namespace plait {
namespace {

using io::in_quotes;
using io::Names;
using io::Settings;

constexpr const char* kWords = "words";
constexpr const char* kTags = "tags";
constexpr int64_t kMaxLayers = 1000;
constexpr int64_t kMaxDenseSize = 65536;
constexpr int64_t kMaxColumn = 1000;

Names joined(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Names become parts of the weights' names, where a dot separates.
bool is_valid_name(std::string_view name) {
  return name.size() <= 100 &&
         std::ranges::none_of(name, [](unsigned char c) { return c <= ' ' || c == '.' || c == 0x7F; });
}

DType parse_dtype(Settings& settings) {
  return settings.choice("dtype", {"float32", "float64"}, "float32") == 0 ? DType::float32 : DType::float64;
}

class LayerParser {
 public:
  explicit LayerParser(Recipe& recipe) : recipe_(recipe) {}

  // `document` is the table that `settings` reads.
  void parse(Settings& settings, io::Value& document) {
    LayerRecipe layer{.where = settings.where()};
    if (settings.has("same_as")) {
      parse_reuse(settings, layer);
    } else {
      parse_type(settings, document, layer);
    }
    layer.name = parse_name(settings, *layer.type);
    if (layer.type->takes_stream()) {
      parse_stream(settings, layer);
    } else if (layer.type->role == LayerRole::replays) {
      parse_recorded(settings, layer);
    } else {
      parse_inputs(settings, layer);
    }
    if (settings.has("residual")) parse_residual(settings, layer);
    if (layer.type->is_head()) parse_head(settings, layer);
    names_.push_back(layer.name);
    recipe_.layers.push_back(std::move(layer));
  }

 private:
  static Names common_keys() { return {"name", "input", "type", "same_as", "residual", "dtype"}; }

  void parse_type(Settings& settings, io::Value& document, LayerRecipe& layer) const {
    Names type_names;
    Names any_key = common_keys();
    for (const LayerType& type : layer_types()) {
      type_names.emplace_back(type.name);
      any_key = joined(std::move(any_key), type.keys);
    }
    // A misspelt "type" should be reported as that, and not as a missing key.
    if (!settings.has("type")) settings.allow(any_key);
    layer.type = &layer_types()[settings.choice("type", type_names)];
    const Names keys = joined(common_keys(), layer.type->keys);
    settings.allow(keys);
    for (const auto& [key, value] : *recipe_.document.find("defaults")->as<io::Value::Table>()) {
      if (!settings.has(key) && std::ranges::count(keys, key) > 0) document.set(key, value);
    }
    layer.dtype = parse_dtype(settings);
    layer.make = layer.type->parse(settings);
  }

  void parse_reuse(Settings& settings, LayerRecipe& layer) const {
    const size_t named = find_layer(settings, "same_as", settings.text("same_as"));
    const LayerRecipe& original = recipe_.layers[named];
    layer.same_as = original.same_as.value_or(named);
    layer.type = original.type;
    layer.dtype = original.dtype;
    layer.backwards = original.backwards;
    for (const std::string& key : settings.keys()) {
      if (key == "backwards" && std::ranges::count(layer.type->keys, key) > 0) {
        layer.backwards = settings.flag(key, false);
      } else if (key != "name" && key != "input" && key != "same_as" && key != "residual") {
        settings.reject(
            key,
            formatted("a layer with 'same_as' takes only 'name', 'input' and 'residual', and for an lstm "
                      "'backwards', not {}",
                      in_quotes(key)));
      }
    }
    if (layer.type->is_head()) {
      settings.reject("same_as", "a head cannot be shared; share the layers below it");
    }
  }

  std::string parse_name(Settings& settings, const LayerType& type) const {
    std::string fallback = type.name;
    for (int number = 2; is_taken(fallback); ++number) fallback = formatted("{}{}", type.name, number);
    std::string name = settings.text("name", fallback);
    if (is_taken(name)) settings.reject("name", formatted("the name {} is taken", in_quotes(name)));
    if (!is_valid_name(name)) {
      settings.reject("name",
                      formatted("expected a short name without dots or spaces, got {}", in_quotes(name)));
    }
    return name;
  }

  void parse_stream(Settings& settings, LayerRecipe& layer) const {
    if (settings.has("input") || layer.same_as) {
      settings.reject(
          layer.same_as ? "same_as" : "input",
          "a layer that reads a stream has no 'input', and cannot be shared; name it as the input of others");
    }
    const bool dense = layer.type->role == LayerRole::passes;
    const StreamRecipe stream{settings.text("stream"), dense,
                              settings.integer("size", {1, dense ? kMaxDenseSize : io::kMaxStreamWidth}),
                              static_cast<Per>(settings.choice("per", {"token", "sequence"}, "token"))};
    layer.per = stream.per;
    layer.stream =
        std::ranges::find(recipe_.streams, stream.name, &StreamRecipe::name) - recipe_.streams.begin();
    if (layer.stream == recipe_.streams.size()) recipe_.streams.push_back(stream);
    if (recipe_.streams[*layer.stream] != stream)
      settings.reject("stream",
                      formatted("an earlier layer reads {} in another way", in_quotes(stream.name)));
  }

  void parse_inputs(Settings& settings, LayerRecipe& layer) const {
    const LayerRole role = layer.type->role;
    const bool embeds = role == LayerRole::embeds;
    const Names inputs = settings.texts("input", embeds || names_.empty() ? kWords : names_.back());
    if (embeds) {
      if (inputs != Names{kWords}) {
        settings.reject("input", formatted("the input of {} must be 'words'", in_quotes(layer.name)));
      }
      layer.reads = {layer.type->feature};
      if (layer.type->feature != Feature::pieces) return;
      if (recipe_.reads(Feature::pieces)) settings.reject("type", "a model can have only one encoder");
      layer.per = Per::piece;
      return;
    }
    if (inputs.empty() || std::ssize(inputs) > kMaxLayers) {
      settings.reject("input", formatted("'input' must name from 1 to {} layers", kMaxLayers));
    }
    layer.per = Per::sequence;
    for (const std::string& input : inputs) {
      if (input == kWords) {
        settings.reject("input",
                        formatted("{} cannot take the words, which are ids; put an embedding before it",
                                  in_quotes(layer.name)));
      }
      layer.inputs.push_back(find_layer(settings, "input", input));
      if (recipe_.layers[layer.inputs.back()].per == Per::token) layer.per = Per::token;
    }
    parse_pieces(settings, layer);
    if (layer.per == Per::sequence && role != LayerRole::maps && role != LayerRole::predicts) {
      settings.reject("input",
                      formatted("{} needs a row for each token, but its input has one for each sequence",
                                in_quotes(layer.name)));
    }
    if (role == LayerRole::pools) layer.per = Per::sequence;
    if (role != LayerRole::aligns) return;
    layer.per = Per::token;
    layer.reads = {Feature::first_piece};
  }

  void parse_pieces(const Settings& settings, LayerRecipe& layer) const {
    const size_t of_pieces = std::ranges::count_if(
        layer.inputs, [&](size_t input) { return recipe_.layers[input].per == Per::piece; });
    if (of_pieces > 0 && (of_pieces < layer.inputs.size() || layer.type->is_head())) {
      settings.reject("input", formatted("{} cannot take an encoder's pieces; put 'first_piece' or a pooling "
                                         "layer before it",
                                         in_quotes(layer.name)));
    }
    if (of_pieces == 0 && layer.type->role == LayerRole::aligns)
      settings.reject("input", formatted("{} needs the rows of an encoder", in_quotes(layer.name)));
    if (of_pieces > 0) layer.per = Per::piece;
  }

  void parse_recorded(Settings& settings, LayerRecipe& layer) const {
    if (layer.same_as || (!names_.empty() && !recipe_.is_recorded()))
      settings.reject("type", "a layer of the type 'recorded' stands first, and cannot be shared");
    // Those of a TextBatch. The others come with layers of their own.
    const Names known(kFeatureNames.begin(), &kFeatureNames[static_cast<size_t>(Feature::characters) + 1]);
    for (const std::string& name : settings.texts("reads")) {
      const auto feature = std::ranges::find(known, name);
      if (feature == known.end()) settings.reject("reads", io::unknown_name("feature", name, known));
      layer.reads.push_back(static_cast<Feature>(feature - known.begin()));
    }
    layer.recorded_output = settings.integer("output", {0, kMaxLayers});
    layer.per = static_cast<Per>(settings.choice("per", {"token", "sequence"}));
  }

  void parse_residual(Settings& settings, LayerRecipe& layer) const {
    layer.residual = find_layer(settings, "residual", settings.text("residual"));
    if (layer.type->is_head()) settings.reject("residual", "a head takes no 'residual'");
    if (recipe_.layers[*layer.residual].per != layer.per) {
      settings.reject("residual",
                      formatted("the 'residual' of {} must have a row for each {}, as the layer has",
                                in_quotes(layer.name),
                                std::array{"token", "sequence", "piece"}[static_cast<size_t>(layer.per)]));
    }
  }

  void parse_head(Settings& settings, const LayerRecipe& layer) {
    const std::string target = settings.text("target", layer.per == Per::token ? kTags : "intent");
    if (std::ranges::find(recipe_.fields, target, &FieldRecipe::name) != recipe_.fields.end()) {
      settings.reject("target",
                      formatted("{} is already the input or another head's target", in_quotes(target)));
    }
    const bool has_ngrams = settings.has("ngrams") && settings.flag("ngrams", false);
    if (has_ngrams && (layer.per == Per::token || recipe_.first_target(Per::sequence)))
      settings.reject("ngrams", "'ngrams' is for the first head that labels whole sequences");
    recipe_.heads.push_back({.layer = names_.size(),
                             .field = recipe_.fields.size(),
                             .loss_weight = settings.number("loss_weight", kPositive, 1),
                             .optional = settings.flag("optional", false),
                             .has_ngrams = has_ngrams});
    recipe_.fields.push_back({.name = target, .where = layer.where, .per = layer.per});
  }

  bool is_taken(const std::string& name) const {
    return name == kWords || std::ranges::count(names_, name) > 0;
  }

  size_t find_layer(const Settings& settings, std::string_view key, const std::string& name) const {
    const auto found = std::ranges::find(names_, name);
    if (found == names_.end()) settings.reject(key, io::unknown_name("earlier layer", name, names_));
    return found - names_.begin();
  }

  Recipe& recipe_;
  Names names_;
};

void require_all_layers_used(const Recipe& recipe) {
  std::vector<bool> used(recipe.layers.size());
  for (const HeadRecipe& head : recipe.heads) used[head.layer] = true;
  for (size_t index = used.size(); index-- > 0;) {
    const LayerRecipe& layer = recipe.layers[index];
    if (!used[index])
      fail<FileError>("{}: no head depends on the layer {}", layer.where, in_quotes(layer.name));
    for (const size_t input : layer.inputs) used[input] = true;
    if (layer.residual) used[*layer.residual] = true;
  }
}

void parse_layers(Settings& root, Recipe& recipe) {
  std::vector<Settings> layers = root.tables("layers");
  if (std::ssize(layers) > kMaxLayers)
    root.reject("layers", formatted("more layers than the limit of {}", kMaxLayers));
  LayerParser parser(recipe);
  io::Value::List& documents = *recipe.document.find("layers")->as<io::Value::List>();
  for (size_t index = 0; index < layers.size(); ++index) parser.parse(layers[index], documents[index]);
  if (recipe.heads.empty())
    root.reject("layers", "the model has no head; end it with a layer of type 'softmax' or 'crf'");
  require_all_layers_used(recipe);
  std::ranges::stable_partition(
      recipe.heads, [&](const HeadRecipe& head) { return recipe.layers[head.layer].per == Per::token; });
}

std::string text_if_given(Settings& settings, std::string_view key) {
  return settings.has(key) ? settings.text(key) : "";
}

void parse_field(Settings& settings, FieldRecipe& field) {
  if (settings.has("column") || field.name == kWords || field.name == kTags) {
    field.column = settings.integer("column", {-kMaxColumn, kMaxColumn}, field.name == kWords ? 1 : -1);
    if (field.column == 0) settings.reject("column", "columns count from 1, or from -1 on the right; got 0");
  }
  if (settings.has("conllu") || field.name == kWords || field.name == kTags) {
    const Names columns(corpus::kConlluColumns.begin(), corpus::kConlluColumns.end());
    field.conllu_column =
        1 + static_cast<int64_t>(settings.choice("conllu", columns, field.name == kWords ? "form" : "upos"));
  }
  if (settings.has("stream") || settings.has("vocabulary")) {
    field.stream = settings.text("stream");
    field.word_list = settings.text("vocabulary");
  }
}

void parse_data(Settings data, Recipe& recipe) {
  Names names;
  for (const FieldRecipe& field : recipe.fields) names.push_back(field.name);
  for (const std::string& name : data.keys()) {
    if (std::ranges::count(names, name) > 0) continue;
    data.reject(name,
                formatted("no head has the target {}; {}", in_quotes(name), io::suggestion(name, names)));
  }
  const Names keys = {"column", "conllu", "stream", "vocabulary"};
  for (FieldRecipe& field : recipe.fields) {
    if (data.has(field.name)) field.where = data.where(field.name);
    Settings settings = data.table(field.name);
    settings.allow(field.name == kWords ? joined(keys, {"begin", "end", "unknown", "normalize"}) : keys);
    parse_field(settings, field);
    if (std::ranges::count(recipe.streams, field.stream, &StreamRecipe::name) > 0)
      settings.reject("stream", formatted("a layer already reads {} as numbers", in_quotes(field.stream)));
  }
  Settings words = data.table(kWords);
  recipe.markers = {text_if_given(words, "begin"), text_if_given(words, "end"),
                    text_if_given(words, "unknown")};
  recipe.normalizes_words = words.flag("normalize", false);
}

}  // namespace

bool Recipe::reads(Feature feature) const {
  return std::ranges::any_of(
      layers, [&](const LayerRecipe& layer) { return std::ranges::count(layer.reads, feature) > 0; });
}

bool Recipe::reads_words() const {
  return std::ranges::any_of(layers, [](const LayerRecipe& layer) { return !layer.reads.empty(); });
}

std::optional<size_t> Recipe::head_with_ngrams() const {
  const auto head = std::ranges::find(heads, true, &HeadRecipe::has_ngrams);
  return head == heads.end() ? std::nullopt : std::optional<size_t>(head - heads.begin());
}

std::optional<size_t> Recipe::first_target(Per per) const {
  for (const HeadRecipe& head : heads) {
    if (fields[head.field].per == per) return head.field;
  }
  return std::nullopt;
}

Recipe parse_recipe(io::Value document, std::string file) {
  Recipe recipe{.document = std::move(document), .file = std::move(file)};
  recipe.fields.push_back({.name = kWords, .where = recipe.file});
  Settings root(recipe.document, recipe.file, "the recipe");
  root.allow({"data", "defaults", "layers", "augment", "training", "optimizer"});
  root.table("defaults").allow({"initial_state", "peepholes", "self_stabilize", "dtype"});
  parse_layers(root, recipe);
  parse_data(root.table("data"), recipe);
  recipe.training = parse_training(root);
  return recipe;
}

Recipe read_recipe(const std::filesystem::path& path) {
  return parse_recipe(io::read_toml(path), path.string());
}

}  // namespace plait
