#include "plait/tasks/model/model.h"

#include <array>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/json.h"
#include "plait/io/safetensors.h"
#include "plait/io/text.h"
#include "plait/tasks/model/quantization.h"
#include "plait/tasks/model/stored_encoder.h"
#include "plait/tasks/model/stored_entities.h"

namespace plait {
namespace {

using io::Value;

constexpr const char* kTask = "tagger";
constexpr const char* kConfigPart = "config.json";
constexpr const char* kVocabulariesPart = "vocabularies.json";
constexpr const char* kWeightsPart = "weights.safetensors";
constexpr const char* kFeaturesPart = "features.json";   // from format version 2 on
constexpr const char* kGraphPart = "graph.json";         // from format version 5 on
constexpr const char* kSubwordsPart = "subwords.bin";    // the same
constexpr const char* kRolesPart = "roles.safetensors";  // from format version 6 on
// No layer's name has a space.
constexpr const char* kVectorsName = "pretrained vectors";
constexpr std::array kCuts = {std::pair("always", text::Cut::always),
                              std::pair("in_unknown_words", text::Cut::in_unknown_words),
                              std::pair("at_known_words", text::Cut::at_known_words)};

io::ModelPart json_part(const char* name, const Value& document) {
  return {name, io::to_json(document, io::JsonStyle::indented) + '\n'};
}

data::Vocabulary parse_vocabulary(io::Settings& lists, const std::string& key, bool needed) {
  const io::Names names = lists.texts(key);
  data::Vocabulary vocabulary;
  for (const std::string& name : names) vocabulary.add(name);
  if ((needed && names.empty()) || vocabulary.size() != std::ssize(names) ||
      vocabulary.find("") != data::kNoId) {
    lists.reject(key, formatted("{} must be a list of distinct names", io::in_quotes(key)));
  }
  return vocabulary;
}

std::vector<data::Vocabulary> parse_fields(const io::ModelPart& part, const Recipe& recipe) {
  Value document = io::parse_json(part.bytes, part.file);
  io::Settings lists(document, part.file, "the file");
  std::vector<data::Vocabulary> fields;
  for (const FieldRecipe& field : recipe.fields) fields.push_back(parse_vocabulary(lists, field.name, true));
  return fields;
}

text::Splitting parse_splitting(io::Settings settings) {
  text::Splitting splitting;
  for (const auto& [name, cut] : kCuts) {
    if (!settings.has(name)) continue;
    for (const std::string& pattern : settings.texts(name)) splitting.add(pattern, cut);
  }
  splitting.passage_tokens = settings.integer("passage_tokens", {0}, 0);
  return splitting;
}

Value splitting_value(const text::Splitting& splitting) {
  Value table = Value::Table();
  for (const auto& [name, cut] : kCuts) {
    Value::List patterns;
    for (const auto& [pattern, rule] : splitting.rules()) {
      if (rule == cut) patterns.emplace_back(pattern);
    }
    table.set(name, std::move(patterns));
  }
  table.set("passage_tokens", splitting.passage_tokens);
  return table;
}

void parse_features(const io::ModelPart& part, const io::ModelPart& subwords, const Recipe& recipe,
                    Vocabularies& vocabularies) {
  Value document = io::parse_json(part.bytes, part.file);
  io::Settings features(document, part.file, "the file");
  vocabularies.lower_case = features.flag("lower_case", false);
  vocabularies.shapes = parse_vocabulary(features, "shapes", recipe.reads(Feature::shape));
  vocabularies.characters = parse_vocabulary(features, "characters", recipe.reads(Feature::characters));
  vocabularies.vector_words = parse_vocabulary(features, "vector_words", recipe.reads(Feature::vector));
  parse_values(features, vocabularies);
  // From format version 4 on.
  vocabularies.splitting = parse_splitting(features.table("splitting"));
  if (features.has("span_openers"))
    vocabularies.span_openers = parse_vocabulary(features, "span_openers", false);
  if (recipe.reads(Feature::pieces))
    vocabularies.encoder = parse_pretrained(features.table("encoder"), subwords);
  if (!recipe.reads(Feature::subwords)) return;
  if (subwords.name.empty()) features.reject({}, "the model reads subwords, but does not hold them");
  vocabularies.subwords = text::Subwords::in_place(subwords.bytes, subwords.file);
}

bool reads_more_than_words(const Recipe& recipe) {
  return std::ranges::any_of(recipe.layers, [](const LayerRecipe& layer) {
    return std::ranges::count(layer.reads, Feature::word) != std::ssize(layer.reads);
  });
}

void take_vectors(NamedTensors& state, Vocabularies& vocabularies) {
  const int64_t words = vocabularies.vector_words.size();
  if (words == 0) return;
  const Tensor* vectors = find(state, kVectorsName);
  if (vectors == nullptr || vectors->rank() != 2 || vectors->shape(0) != words || vectors->size() == 0 ||
      vectors->dtype() != DType::float32) {
    fail("expected {} in float32 for {}", kVectorsName, io::counted(words, "word"));
  }
  vocabularies.vectors = *vectors;
  std::erase_if(state, [](const NamedTensor& leaf) { return leaf.name == kVectorsName; });
}

std::vector<TensorWithRole> state_of(const Model& model) {
  std::vector<TensorWithRole> state = state_with_roles(model.network);
  if (model.vocabularies.vectors) state.push_back({kVectorsName, model.vocabularies.vectors, Role::table});
  if (model.ngrams) model.ngrams->add_to(state);
  return state;
}

NumberFormat parse_format(io::Settings& config) {
  // Up to format version 4, there was only a flag.
  const char* fallback = config.flag("int8", false) ? "int8" : "float32";
  return static_cast<NumberFormat>(
      config.choice("weights", {kNumberFormats.begin(), kNumberFormats.end()}, fallback));
}

std::shared_ptr<Model> with_state(Recipe recipe, Vocabularies vocabularies, const NamedTensors& stored,
                                  NumberFormat format, std::shared_ptr<deploy::StoredGraph> recorded) {
  NamedTensors state = from_stored(stored);
  take_vectors(state, vocabularies);
  auto model = std::make_shared<Model>(std::move(recipe), std::move(vocabularies), std::move(recorded));
  if (const std::optional<size_t> head = model->recipe.head_with_ngrams())
    model->ngrams = NgramPath::take(state, model->labels(*head).size());
  model->network.restore(state);
  require_format(state_of(*model), format);
  model->format = format;
  return model;
}

}  // namespace

Model::Model(Recipe its_recipe, Vocabularies its_vocabularies, std::shared_ptr<deploy::StoredGraph> recorded)
    : recipe(std::move(its_recipe)),
      vocabularies(std::move(its_vocabularies)),
      lexicon(vocabularies.fields[kWordsField], recipe.markers,
              recipe.normalizes_words && !vocabularies.has_ctf_ids),
      vector_lexicon(vocabularies.vector_words, {}),
      plain_shapes(text::Aliases::of_plain_forms(vocabularies.shapes)),
      plain_characters(text::Aliases::of_plain_forms(vocabularies.characters)),
      tokenizer(vocabularies.splitting, &lexicon),
      known_values(vocabularies.value_lists, tokenizer),
      entity_rules(vocabularies.entity_rules, tokenizer),
      synonyms(vocabularies.synonyms),
      network(recipe, vocabularies, std::move(recorded)),
      temperatures(recipe.heads.size(), 1) {
  for (const std::string& marker : {recipe.markers.begin, recipe.markers.end, recipe.markers.unknown}) {
    if (marker.empty() || vocabularies.fields[kWordsField].find(marker) != data::kNoId) continue;
    fail<FileError>("{}: the vocabulary of the words lacks the marker {}", recipe.fields[kWordsField].where,
                    io::in_quotes(marker));
  }
}

int64_t parameter_count(const Model& model) {
  return element_count(model.network.parameters()) + (model.ngrams ? model.ngrams->table().size() : 0);
}

Value features_of(const Vocabularies& vocabularies) {
  Value features = Value::Table{{"lower_case", vocabularies.lower_case},
                                {"shapes", Value::list_of(vocabularies.shapes.names())},
                                {"characters", Value::list_of(vocabularies.characters.names())},
                                {"vector_words", Value::list_of(vocabularies.vector_words.names())},
                                {"splitting", splitting_value(vocabularies.splitting)},
                                {"span_openers", Value::list_of(vocabularies.span_openers.names())}};
  describe_values(vocabularies, features);
  if (vocabularies.encoder) features.set("encoder", value_of(*vocabularies.encoder));
  return features;
}

std::shared_ptr<Model> quantized(const Model& model, NumberFormat format) {
  if (format == NumberFormat::float32) fail("quantize: expected int8, float16 or bfloat16, got float32");
  const deploy::StoredGraph* recorded = model.network.recorded();
  const std::shared_ptr<Model> copy =
      with_state(model.recipe, model.vocabularies, to_stored(state_of(model), format), format,
                 recorded != nullptr ? std::make_shared<deploy::StoredGraph>(recorded->document(), kGraphPart)
                                     : nullptr);
  copy->temperatures = model.temperatures;
  copy->mix = model.mix;
  copy->roles = model.roles;
  copy->groups = model.groups;
  return copy;
}

std::vector<io::ModelPart> parts_of(const Model& model) {
  Value temperatures = Value::Table();
  for (size_t head = 0; head < model.temperatures.size(); ++head) {
    temperatures.set(model.target(head).name, model.temperatures[head]);
  }
  Value fields = Value::Table();
  for (size_t index = 0; index < model.recipe.fields.size(); ++index) {
    fields.set(model.recipe.fields[index].name, Value::list_of(model.vocabularies.fields[index].names()));
  }

  std::vector<io::ModelPart> parts;
  Value config = Value::Table{{"task", kTask},
                              {"has_ctf_ids", model.vocabularies.has_ctf_ids},
                              {"weights", to_string(model.format)},
                              {"temperatures", temperatures},
                              {"recipe", model.recipe.document}};
  if (model.ngrams)
    config.set("mix", Value::Table{{"layers", model.mix.layers},
                                   {"ngrams", model.mix.ngrams},
                                   {"excess", model.mix.excess},
                                   {"power", model.mix.power}});
  if (!model.run.empty()) config.set("run", model.run);
  const NamedTensors role_weights = describe_roles(model, config);
  parts.push_back(json_part(kConfigPart, config));
  parts.push_back(json_part(kVocabulariesPart, fields));
  // Pretrained vectors stay narrow when a model is trained further.
  const auto widens = model.format == NumberFormat::float32 ? std::optional(model.format) : std::nullopt;
  parts.push_back(io::safetensors_part(kWeightsPart, to_stored(state_of(model), model.format), widens));
  parts.push_back(json_part(kFeaturesPart, features_of(model.vocabularies)));
  if (const deploy::StoredGraph* recorded = model.network.recorded())
    parts.push_back({kGraphPart, io::to_json(recorded->document()) + '\n'});
  if (const std::optional<Pretrained>& encoder = model.vocabularies.encoder)
    parts.push_back({kSubwordsPart, encoder->subwords.to_bytes()});
  else if (const std::optional<text::Subwords>& subwords = model.vocabularies.subwords)
    parts.push_back({kSubwordsPart, subwords->to_bytes()});
  if (!role_weights.empty()) parts.push_back(io::safetensors_part(kRolesPart, role_weights));
  return parts;
}

std::shared_ptr<Model> load_model(const std::filesystem::path& folder, io::LargeParts large) {
  constexpr std::array<std::string_view, 7> kParts = {
      kConfigPart, kVocabulariesPart, kWeightsPart, kFeaturesPart, kGraphPart, kSubwordsPart, kRolesPart};
  const std::vector<io::ModelPart> parts = io::load_parts(folder, kParts, /*required=*/3, large);
  const io::ModelPart& weights = parts[2];

  Value document = io::parse_json(parts[0].bytes, parts[0].file);
  io::Settings config(document, parts[0].file, "the configuration");
  config.choice("task", {kTask});
  config.allow(
      {"task", "has_ctf_ids", "int8", "weights", "temperatures", "mix", "run", "recipe", "roles", "groups"});
  config.table("recipe");
  Recipe recipe = parse_recipe(*document.find("recipe"), parts[0].file);
  Vocabularies vocabularies{parse_fields(parts[1], recipe), config.flag("has_ctf_ids", false)};
  if (!parts[3].name.empty()) {
    parse_features(parts[3], parts[5], recipe, vocabularies);
  } else if (reads_more_than_words(recipe)) {
    fail<FileError>("{}: the model is damaged: it has no {}", folder.string(), kFeaturesPart);
  }

  std::shared_ptr<deploy::StoredGraph> recorded;
  if (const io::ModelPart& graph = parts[4]; !graph.name.empty())
    recorded = std::make_shared<deploy::StoredGraph>(io::parse_json(graph.bytes, graph.file), graph.file);

  const NumberFormat format = parse_format(config);
  const NamedTensors state = io::parse_safetensors_in_place(weights.bytes, weights.file);
  std::shared_ptr<Model> model;
  try {
    model = with_state(std::move(recipe), std::move(vocabularies), state, format, std::move(recorded));
  } catch (const Error& error) {
    if (const io::ModelPart& graph = parts[4]; !graph.name.empty())
      fail<FileError>("{}: cannot run this graph with the model's weights: {}", graph.file, error.what());
    fail<FileError>("{}: the weights do not fit the configuration: {}", weights.file, error.what());
  }
  io::Settings temperatures = config.table("temperatures");
  for (size_t head = 0; head < model->temperatures.size(); ++head) {
    model->temperatures[head] = temperatures.number(model->target(head).name, kPositive, 1);
  }
  io::Settings mix = config.table("mix");
  model->mix = {mix.number("layers", kPositive, Mix().layers), mix.number("ngrams", kPositive, Mix().ngrams),
                mix.number("excess", kPositive, Mix().excess), mix.number("power", kPositive, 1)};
  if (config.has("run")) model->run = config.text("run");
  parse_roles(config, parts[6], *model);
  return model;
}

}  // namespace plait
