#include "plait/recipe/recipe_changes.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/json.h"
#include "plait/io/toml.h"

namespace plait {
namespace {

using io::Value;

void merge(Value& table, const Value& changes) {
  for (const auto& [key, change] : *changes.as<Value::Table>()) {
    Value* present = table.find(key);
    if (present != nullptr && present->as<Value::Table>() != nullptr &&
        change.as<Value::Table>() != nullptr) {
      merge(*present, change);
    } else {
      table.set(key, change);
    }
  }
}

// The keys of one optimizer or schedule mean nothing to another.
void forget_replaced_keys(Value& optimizer, const Value& changes) {
  const auto replaces = [&](std::string_view key) {
    return changes.find(key) != nullptr && first_difference(*changes.find(key), *optimizer.find(key));
  };
  if (replaces("type")) {
    optimizer = Value::Table();
  } else if (replaces("schedule")) {
    optimizer.erase("warmup");
    optimizer.erase("decay");
  }
}

void drop_what_follows(const Recipe& recipe, std::vector<bool>& dropped) {
  const auto is_dropped = [&](size_t layer) -> bool { return dropped[layer]; };
  for (size_t index = 0; index < dropped.size(); ++index) {
    const LayerRecipe& layer = recipe.layers[index];
    if (layer.same_as && dropped[*layer.same_as]) dropped[index] = true;
    if (!layer.inputs.empty() && std::ranges::all_of(layer.inputs, is_dropped)) dropped[index] = true;
  }
  std::vector<bool> used(dropped.size());
  for (const HeadRecipe& head : recipe.heads) used[head.layer] = true;
  for (size_t index = dropped.size(); index-- > 0;) {
    if (!used[index]) dropped[index] = true;
    if (dropped[index]) continue;
    for (const size_t input : recipe.layers[index].inputs) used[input] = true;
    if (const std::optional<size_t> residual = recipe.layers[index].residual) used[*residual] = true;
  }
}

// Takes those layers out of the parameter groups and the frozen names.
void forget_mentions_of(const io::Names& layers, Value& document) {
  // Tells whether the key had names, and none is left.
  const auto prune = [&](Value& table, const char* key) {
    Value* given = table.find(key);
    if (given == nullptr) return false;
    if (given->as<Value::List>() == nullptr) *given = Value::List{*given};
    Value::List& names = *given->as<Value::List>();
    const auto is_gone = [&](const Value& name) {
      const std::string& path = *name.as<std::string>();
      return std::ranges::count(layers, path.substr(0, path.find('.'))) > 0;
    };
    return std::erase_if(names, is_gone) > 0 && names.empty();
  };
  if (prune(*document.find("training"), "frozen")) document.find("training")->erase("frozen");
  if (Value* groups = document.find("optimizer")->find("groups"))
    std::erase_if(*groups->as<Value::List>(), [&](Value& group) { return prune(group, "names"); });
}

std::string joined_path(const std::string& key, const std::string& rest) {
  return rest.empty() ? key : formatted("{}.{}", key, rest);
}

}  // namespace

std::string_view default_recipe_text() {
  return
#include "default.toml.inc"
      ;
}

Recipe default_recipe() {
  constexpr const char* kName = "the default recipe";
  return parse_recipe(io::parse_toml(default_recipe_text(), kName), kName);
}

std::string_view student_recipe_text() {
  return
#include "student.toml.inc"
      ;
}

Recipe student_recipe() {
  constexpr const char* kName = "the student's recipe";
  return parse_recipe(io::parse_toml(student_recipe_text(), kName), kName);
}

std::string_view encoder_recipe_text() {
  return
#include "encoder.toml.inc"
      ;
}

// The usual rates of small and large encoders are in inverse proportion to their width times their depth.
Recipe encoder_recipe(const nn::EncoderOptions& encoder) {
  constexpr const char* kName = "the encoder recipe";
  constexpr double kSizeInTheRecipe = 384 * 6;
  const double times_larger =
      std::max(static_cast<double>(encoder.width * encoder.layers) / kSizeInTheRecipe, 1.0);
  Value document = io::parse_toml(encoder_recipe_text(), kName);
  Value& optimizer = *document.find("optimizer");
  *optimizer.find("learning_rate")->as<double>() /= times_larger;
  for (Value& group : *optimizer.find("groups")->as<Value::List>()) {
    if (Value* factor = group.find("rate_factor")) *factor->as<double>() *= times_larger;
  }
  return parse_recipe(std::move(document), kName);
}

Recipe read_recipe_over(const Recipe& base, const std::filesystem::path& path) {
  Value changes = io::read_toml(path);
  if (changes.find("layers") != nullptr) return parse_recipe(std::move(changes), path.string());
  if (changes.find("defaults") != nullptr) {
    fail<FileError>(
        "{}: [defaults] needs the 'layers' that it applies to; `plait recipe` prints the default ones",
        path.string());
  }
  // JSON keeps no line numbers, which would be those of another file.
  Value document = io::parse_json(io::to_json(base.document), base.file);
  if (const Value* optimizer = changes.find("optimizer")) {
    forget_replaced_keys(*document.find("optimizer"), *optimizer);
  }
  merge(document, changes);
  return parse_recipe(std::move(document), path.string());
}

Recipe without_layers(const Recipe& recipe, std::vector<bool> dropped) {
  drop_what_follows(recipe, dropped);
  Value document = recipe.document;
  Value::List kept;
  io::Names gone;
  for (size_t index = 0; index < dropped.size(); ++index) {
    if (dropped[index]) {
      gone.push_back(recipe.layers[index].name);
      continue;
    }
    Value& layer = kept.emplace_back((*document.find("layers")->as<Value::List>())[index]);
    Value::List inputs;
    for (const size_t input : recipe.layers[index].inputs) {
      if (!dropped[input]) inputs.emplace_back(recipe.layers[input].name);
    }
    if (inputs.size() < recipe.layers[index].inputs.size()) layer.set("input", std::move(inputs));
    if (const std::optional<size_t> residual = recipe.layers[index].residual; residual && dropped[*residual])
      layer.erase("residual");
  }
  document.set("layers", std::move(kept));
  forget_mentions_of(gone, document);
  for (const HeadRecipe& head : recipe.heads) {
    if (dropped[head.layer]) document.find("data")->erase(recipe.fields[head.field].name);
  }
  return parse_recipe(std::move(document), recipe.file);
}

std::optional<std::string> first_difference(const Value& a, const Value& b) {
  if (a.as<Value::Table>() != nullptr && b.as<Value::Table>() != nullptr) {
    for (const auto& [key, value] : *b.as<Value::Table>()) {
      if (a.find(key) == nullptr) return key;
    }
    for (const auto& [key, value] : *a.as<Value::Table>()) {
      if (b.find(key) == nullptr) return key;
      if (const auto rest = first_difference(value, *b.find(key))) return joined_path(key, *rest);
    }
    return std::nullopt;
  }
  const auto* first = a.as<Value::List>();
  const auto* second = b.as<Value::List>();
  if (first != nullptr && second != nullptr && first->size() == second->size()) {
    for (size_t index = 0; index < first->size(); ++index) {
      if (const auto rest = first_difference((*first)[index], (*second)[index])) {
        return joined_path(std::to_string(index + 1), *rest);
      }
    }
    return std::nullopt;
  }
  return io::to_json(a) == io::to_json(b) ? std::nullopt : std::optional<std::string>("");
}

}  // namespace plait
