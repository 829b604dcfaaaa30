#include "plait/tasks/import.h"

#include <utility>

#include "plait/core/format.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"
#include "plait/ops/creation.h"
#include "plait/ops/views.h"
#include "plait/recipe/recipe_changes.h"
#include "plait/tasks/training/pretrained_start.h"

namespace plait {
namespace {

using io::Value;
using pretrained::Classifier;

const Classifier& classifier_of(const LoadedEncoder& encoder, const std::string& name) {
  if (!encoder.classifier) {
    fail<FileError>(
        "{} is an encoder without a classifier; to train one on it, pass it to `plait train --encoder`",
        io::in_quotes(name));
  }
  if (encoder.classifier->problem != Classifier::Problem::single_label) {
    fail<FileError>("{} gives {}, but plait's models choose one label", io::in_quotes(name),
                    encoder.classifier->problem == Classifier::Problem::regression
                        ? "numbers"
                        : "several labels at once");
  }
  return *encoder.classifier;
}

data::Vocabulary classifier_labels(const Classifier& classifier, const std::string& name) {
  data::Vocabulary labels;
  for (const std::string& label : classifier.labels) {
    const int32_t next = labels.size();
    if (label.empty() || labels.add(io::composed(label)) != next)
      fail<FileError>("{}: the label {} is empty, or stands twice", io::in_quotes(name),
                      io::in_quotes(label));
  }
  return labels;
}

// The recipe's layers for a classifier. Their weights are added to `state`.
Value::List layers_for(const Classifier& classifier, NamedTensors& state) {
  const bool of_tokens = classifier.of == Classifier::Of::tokens;
  Value::List layers = {Value::Table{{"type", "encoder"}},
                        Value::Table{{"type", of_tokens ? "first_piece" : "first"}}};
  for (const pretrained::DenseLayer& dense : classifier.layers) {
    const int64_t width = dense.weight.shape(1);
    std::string name = of_tokens ? "slots" : "intents";
    if (&dense == &classifier.layers.back()) {
      layers.emplace_back(Value::Table{{"name", name}, {"type", "softmax"}});
    } else {
      name = formatted("hidden{}", layers.size() - 1);
      layers.emplace_back(
          Value::Table{{"name", name},
                       {"type", "dense"},
                       {"width", width},
                       {"activation", kActivationNames.at(static_cast<size_t>(dense.activation))}});
    }
    state.push_back({name + ".weight", copy(dense.weight)});
    state.push_back({name + ".bias", dense.bias ? dense.bias : zeros({width})});
  }
  return layers;
}

}  // namespace

Tagger import_tagger(const std::string& name) {
  LoadedEncoder encoder = load_encoder(name);
  const Classifier& classifier = classifier_of(encoder, name);
  NamedTensors state;
  for (const auto& [path, value] : encoder.body) state.push_back({"encoder." + path, value});

  // With the settings for --init, but for those that would change the tags' scheme.
  const Recipe usual = encoder_recipe(encoder.description.options);
  Value document = usual.document;
  document.set("layers", layers_for(classifier, state));
  document.set("data", Value::Table{{"words", *usual.document.find("data")->find("words")}});
  document.erase("augment");
  document.find("optimizer")->erase("groups");
  Recipe recipe = parse_recipe(std::move(document), name);

  Vocabularies known{.fields = {{}, classifier_labels(classifier, name)}, .encoder = encoder.description};
  known.fields[kWordsField].add(recipe.markers.unknown);
  known.encoder->is_imported = true;
  // Transformers gives it each text whole.
  known.splitting.passage_tokens = io::kMaxSequenceLength;
  // A word has one tag, so "anti-Trump" would hide a name, and "Merkel's" would be one.
  if (classifier.of == Classifier::Of::tokens) {
    for (const char* pattern : {"a'a", "a-a", "a/a"}) known.splitting.add(pattern, text::Cut::always);
  }
  const auto model = std::make_shared<Model>(std::move(recipe), std::move(known));
  model->network.restore(state);
  return Tagger(model);
}

}  // namespace plait
