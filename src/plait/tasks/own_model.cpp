#include "plait/tasks/own_model.h"

#include <algorithm>
#include <array>
#include <utility>

#include "plait/core/format.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"
#include "plait/tasks/training/calibration.h"

namespace plait {
namespace {

using io::Value;

constexpr const char* kName = "to_tagger";
// Stands for a move that is forbidden, since stored weights are finite.
constexpr double kLeastTransition = -1e4;

void require_scores(const Tensor& scores, int64_t rows, const data::Vocabulary& labels, std::string_view what,
                    std::string_view unit) {
  if (labels.size() == 0) fail("{}: the model scores {}, but the corpus has none", kName, what);
  if (!is_floating(scores.dtype()) || scores.shape() != Shape{rows, labels.size()}) {
    fail("{}: expected the scores of the {} to have a row for each {} and {} columns, got {}", kName, what,
         unit, labels.size(), to_string(scores.spec()));
  }
}

// Leaves out the shapes and the characters if no operation reads them, so that no caller has to make them.
void drop_unread_inputs(deploy::RowGraph& model) {
  std::vector<size_t>& inputs = model.graph.inputs;
  const auto is_read = [&](size_t input) {
    return std::ranges::any_of(model.graph.nodes, [&](const Graph::Node& node) {
      return std::ranges::count(node.inputs, inputs[input]) > 0;
    });
  };
  deploy::Signature& signature = model.signature;
  for (auto input = std::ssize(signature.inputs) - 1; input > 0; --input) {
    const size_t space = signature.inputs[input].space;
    const bool has_own_space = space != deploy::kTokens;
    const auto place = std::ssize(signature.spaces) - 1 + input;
    if (is_read(place) || (has_own_space && is_read(space - 1))) continue;
    inputs.erase(inputs.begin() + place);
    signature.inputs.erase(signature.inputs.begin() + input);
    if (!has_own_space) continue;
    inputs.erase(inputs.begin() + std::ssize(signature.spaces) - 2);
    signature.spaces.pop_back();
  }
}

// A head for each result of the graph.
Recipe recipe_for(const deploy::Signature& signature, std::span<const Per> results, bool has_crf,
                  const Recipe& reading) {
  Value::List reads;
  for (const deploy::Signature::Input& input : signature.inputs) reads.emplace_back(input.name);
  Value::List layers;
  const auto scores_name = [](Per per) { return per == Per::token ? "tag_scores" : "intent_scores"; };
  for (const Per per : results) {
    layers.emplace_back(Value::Table{{"name", scores_name(per)},
                                     {"type", "recorded"},
                                     {"reads", reads},
                                     {"output", std::ssize(layers)},
                                     {"per", per == Per::token ? "token" : "sequence"}});
  }
  for (const Per per : results) {
    layers.emplace_back(Value::Table{{"name", per == Per::token ? "slots" : "intents"},
                                     {"type", per == Per::token && has_crf ? "crf" : "softmax"},
                                     {"input", scores_name(per)}});
  }
  return parse_recipe(
      Value::Table{{"layers", std::move(layers)},
                   {"data", Value::Table{{"words", *reading.document.find("data")->find("words")}}}},
      kName);
}

Vocabularies vocabularies_for(const Recipe& recipe, const Model& reader) {
  Vocabularies known = reader.vocabularies;
  known.fields.resize(1);
  for (const HeadRecipe& head : recipe.heads) {
    known.fields.push_back(
        reader.vocabularies.fields[reader.recipe.first_target(recipe.fields[head.field].per).value()]);
  }
  if (!recipe.reads(Feature::shape)) known.shapes = {};
  if (!recipe.reads(Feature::characters)) known.characters = {};
  return known;
}

void set_transitions(const Model& model, const Tensor& transitions) {
  const int64_t tags = model.labels(0).size();
  if (model.target(0).per != Per::token || transitions.shape() != Shape{tags + 1, tags + 1}) {
    fail("{}: expected scores of tags, and transitions with a row and a column more, got {}", kName,
         to_string(transitions.shape()));
  }
  model.network.head(0).learned_variables()[0]->value =
      copy(maximum(astype(to_device(transitions, Device::cpu), DType::float32), kLeastTransition));
}

}  // namespace

Tagger OwnModel::to_tagger(const TextCorpus& corpus, const std::optional<CorpusSource>& dev) const {
  const Model& reader = *corpus.reader_;
  const NetworkInputs& inputs = reader.network.inputs();
  std::vector<Per> results;
  deploy::RowGraph graph = deploy::record(inputs.signature(), [&](const deploy::Arguments& arguments) {
    const Batch batch = inputs.batch_of(arguments);
    const TextScores given = scores(
        {batch[Feature::word].value(), batch[Feature::shape].value(), batch[Feature::characters].value()});
    results.clear();
    Tensors outputs;
    if (given.tags) {
      require_scores(given.tags, batch.layout.rows(), corpus.tags(), "tags", "token");
      results.push_back(Per::token);
      outputs.push_back(given.tags);
    }
    if (given.intents) {
      require_scores(given.intents, batch.layout.sequences(), corpus.intents(), "intents", "sentence");
      results.push_back(Per::sequence);
      outputs.push_back(given.intents);
    }
    if (outputs.empty()) fail("{}: the model gave no scores", kName);
    return outputs;
  });
  drop_unread_inputs(graph);

  Recipe recipe = recipe_for(graph.signature, results, static_cast<bool>(transitions), reader.recipe);
  Vocabularies known = vocabularies_for(recipe, reader);
  const auto model =
      std::make_shared<Model>(std::move(recipe), std::move(known), deploy::StoredGraph::of(graph, state));
  if (transitions) set_transitions(*model, transitions);
  if (dev) {
    data::Corpus unseen =
        read_corpus(model->recipe, model->vocabularies, *dev, {model->vocabularies.splitting});
    calibrate(std::array{Probe{model, encode_for_scoring(*model, std::move(unseen))}},
              Calibration::of(*model));
  }
  return Tagger(model);
}

}  // namespace plait
