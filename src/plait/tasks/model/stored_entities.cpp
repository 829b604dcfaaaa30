#include "plait/tasks/model/stored_entities.h"

#include <array>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/safetensors.h"
#include "plait/tasks/model/span_classifier.h"

namespace plait {
namespace {

using io::Value;

constexpr std::array kClassifiers = {std::pair("roles", &Model::roles), std::pair("groups", &Model::groups)};

Value lists_value(const std::vector<text::ValueList>& lists) {
  Value::List items;
  for (const auto& [labels, values, name, patterns] : lists) {
    Value& item = items.emplace_back(
        Value::Table{{"labels", Value::list_of(labels)}, {"values", Value::list_of(values)}});
    if (!name.empty()) item.set("name", name);
    if (!patterns.empty()) item.set("patterns", Value::list_of(patterns));
  }
  return items;
}

std::vector<text::ValueList> parse_lists(io::Settings& features, std::string_view key, bool needs_names) {
  std::vector<text::ValueList> lists;
  for (io::Settings& item : features.tables(key)) {
    lists.push_back({item.texts("labels"), item.texts("values"),
                     needs_names || item.has("name") ? item.text("name") : "",
                     item.has("patterns") ? item.texts("patterns") : io::Names()});
  }
  return lists;
}

SpanClassifier::Classes parse_classes(io::Settings settings) {
  SpanClassifier::Classes classes;
  for (const std::string& name : settings.texts("names")) classes.names.add(name);
  for (io::Settings& item : settings.tables("labels")) {
    const std::vector<int64_t> columns = item.integers("columns", {0, classes.names.size()});
    if (columns.empty()) item.reject("columns", "expected at least one column");
    classes.columns[item.text("label")].assign(columns.begin(), columns.end());
  }
  return classes;
}

}  // namespace

void describe_values(const Vocabularies& vocabularies, Value& features) {
  features.set("known_values", lists_value(vocabularies.value_lists));
  if (!vocabularies.entity_rules.empty())
    features.set("entity_rules", lists_value(vocabularies.entity_rules));
  Value::List tables;
  for (const auto& [label, entries] : vocabularies.synonyms) {
    Value::List texts, values;
    for (const auto& [text, value] : entries) {
      texts.emplace_back(text);
      values.emplace_back(value);
    }
    Value& table = tables.emplace_back(Value::Table());
    if (!label.empty()) table.set("label", label);
    table.set("texts", std::move(texts));
    table.set("values", std::move(values));
  }
  if (!tables.empty()) features.set("synonyms", std::move(tables));
}

void parse_values(io::Settings& features, Vocabularies& vocabularies) {
  vocabularies.value_lists = parse_lists(features, "known_values", /*needs_names=*/false);
  // From format version 6 on.
  if (features.has("entity_rules"))
    vocabularies.entity_rules = parse_lists(features, "entity_rules", /*needs_names=*/true);
  if (!features.has("synonyms")) return;
  for (io::Settings& table : features.tables("synonyms")) {
    const io::Names texts = table.texts("texts");
    const io::Names values = table.texts("values");
    if (texts.size() != values.size()) table.reject("values", "expected a value for each text");
    auto& entries = vocabularies.synonyms[table.has("label") ? table.text("label") : ""];
    for (size_t place = 0; place < texts.size(); ++place)
      entries.emplace_hint(entries.end(), texts[place], values[place]);
  }
}

NamedTensors describe_roles(const Model& model, Value& config) {
  NamedTensors weights;
  for (const auto& [key, member] : kClassifiers) {
    const SpanClassifier* classifier = (model.*member).get();
    if (classifier == nullptr) continue;
    Value::List labels;
    for (const auto& [label, columns] : classifier->classes().columns)
      labels.emplace_back(Value::Table{{"label", label}, {"columns", Value::list_of(columns)}});
    config.set(key, Value::Table{{"names", Value::list_of(classifier->classes().names.names())},
                                 {"labels", std::move(labels)}});
    weights.push_back({formatted("{}.keys", key), classifier->keys()});
    weights.push_back({formatted("{}.table", key), classifier->table()});
  }
  return weights;
}

void parse_roles(io::Settings& config, const io::ModelPart& weights, Model& model) {
  const NamedTensors tensors =
      weights.name.empty() ? NamedTensors() : io::parse_safetensors_in_place(weights.bytes, weights.file);
  for (const auto& [key, member] : kClassifiers) {
    if (!config.has(key)) continue;
    const Tensor* keys = find(tensors, formatted("{}.keys", key));
    const Tensor* table = find(tensors, formatted("{}.table", key));
    if (keys == nullptr || table == nullptr)
      config.reject(key, formatted("the model has {}, but does not hold their weights", key));
    SpanClassifier::Classes classes = parse_classes(config.table(key));
    try {
      model.*member =
          std::make_shared<const SpanClassifier>(std::move(classes), keys->compact(), table->compact());
    } catch (const Error& error) {
      fail<FileError>("{}: the weights do not fit the {}: {}", weights.file, key, error.what());
    }
  }
}

}  // namespace plait
