#include "plait/tasks/onnx/export.h"

#include <limits>

#include "plait/deploy/onnx_writer.h"
#include "plait/io/json.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait::onnx {
namespace {

using deploy::PaddedSpace;
using io::OnnxGraph;
using io::Value;
using Name = OnnxGraph::Name;
using Integers = std::vector<int64_t>;

constexpr float kForbidden = -std::numeric_limits<float>::infinity();

Name argmax_of(OnnxGraph& graph, const Name& scores, bool keeps_axis) {
  return graph("ArgMax", {scores}, {{"axis", int64_t{-1}}, {"keepdims", int64_t{keeps_axis}}});
}

// From the best score of each tag so far to those after a token, and the tag that each came from. The edge of
// the sequence counts as a tag, and a token that is not tagged changes nothing.
OnnxGraph viterbi_step(OnnxGraph step, const Tensor& transitions) {
  const int64_t tags = transitions.shape(0);
  const Name before = step.input({}, DType::float32, {"batch", tags});
  const Name scores = step.input({}, DType::float32, {"batch", tags});
  const Name tagged = step.input({}, DType::boolean, {"batch", 1});
  const Name paths =
      step("Add", {step("Unsqueeze", {before, step.integers({1})}), step.constant(transpose(transitions))});
  const Name best =
      step("Add", {step("ReduceMax", {paths}, {{"axes", Integers{2}}, {"keepdims", int64_t{0}}}), scores});
  const Name after = step("Sub", {best, step("ReduceMax", {best}, {{"axes", Integers{1}}})});
  step.output({}, step("Where", {tagged, after, before}), DType::float32, {"batch", tags});
  step.output({}, step("Where", {tagged, argmax_of(step, paths, false), step.constant(arange(tags))}),
              DType::int64, {"batch", tags});
  return step;
}

OnnxGraph step_back(OnnxGraph step, int64_t tags) {
  const Name tag = step.input({}, DType::int64, {"batch", 1});
  const Name sources = step.input({}, DType::int64, {"batch", tags});
  step.output({}, step("GatherElements", {sources, tag}, {{"axis", int64_t{1}}}), DType::int64, {"batch", 1});
  step.output({}, tag, DType::int64, {"batch", 1});
  return step;
}

// Gives (batch, steps, 1).
Name viterbi(OnnxGraph& graph, const Name& scores, const Name& tagged, const Tensor& transitions) {
  const int64_t edge = transitions.shape(0) - 1;
  std::vector<float> at_edge(edge + 1, kForbidden);
  at_edge[edge] = 0;
  const Name start =
      graph("Expand",
            {graph.constant(asarray(at_edge)),
             graph("Concat", {graph("Shape", {scores}, {{"end", int64_t{1}}}), graph.integers({edge + 1})},
                   {{"axis", int64_t{0}}})});
  const Name padded = graph("Pad", {scores, graph.integers({0, 0, 0, 0, 0, 1}), graph.scalar(kForbidden)});
  const OnnxGraph forwards = viterbi_step(graph.body(), transitions);
  const auto ends = graph.with_results(
      2, "Scan", {start, padded, tagged},
      {{"body", &forwards}, {"num_scan_inputs", int64_t{2}}, {"scan_input_axes", Integers{1, 1}}});

  const Name leaving = graph.constant(transpose(slice(transitions, 1, edge, edge + 1)));
  const OnnxGraph backwards = step_back(graph.body(), edge + 1);
  const auto path =
      graph.with_results(2, "Scan", {argmax_of(graph, graph("Add", {ends[0], leaving}), true), ends[1]},
                         {{"body", &backwards},
                          {"num_scan_inputs", int64_t{1}},
                          {"scan_input_directions", Integers{1}},
                          {"scan_output_directions", Integers{1}}});
  return graph("Transpose", {path[1]}, {{"perm", Integers{1, 0, 2}}});
}

// False for padding and for the markers.
Name tagged_tokens(OnnxGraph& graph, const PaddedSpace& tokens, const text::Lexicon& lexicon) {
  const auto count = [&](int32_t marker) { return graph.scalar<int64_t>(marker == data::kNoId ? 0 : 1); };
  const Name tagged =
      graph("And", {graph("GreaterOrEqual", {tokens.positions, count(lexicon.begin())}),
                    graph("Less", {tokens.positions, graph("Sub", {tokens.lengths, count(lexicon.end())})})});
  return graph("Unsqueeze", {tagged, graph.integers({2})});
}

// Padding has the id -1, which reads the last row and gets the value 0.
Name mixed_with_ngrams(OnnxGraph& graph, const Model& model, const Name& scores) {
  const Tensor& table = model.ngrams->table();
  const Name ids = graph.input("ngrams", DType::int64, {"batch", "ngram_count"});
  const Name given = graph.input("ngram_values", DType::float32, {"batch", "ngram_count"});
  const Name values =
      graph("Where", {graph("Less", {ids, graph.scalar<int64_t>(0)}), graph.scalar(0.0F), given});
  const Name rows = graph("Gather", {graph.constant(table), ids});
  const Name sums = graph(
      "Squeeze",
      {graph("MatMul", {graph("Unsqueeze", {values, graph.integers({1})}), rows}), graph.integers({1})});
  const auto times = [&](const Name& x, double factor) {
    return graph("Mul", {x, graph.scalar(static_cast<float>(factor))});
  };
  const Name known = times(graph("ReduceSumSquare", {values}, {{"axes", Integers{1}}}),
                           1 / (static_cast<double>(text::Ngrams::kGroups) * Mix::kFamiliar));
  const Name factor =
      graph("Clip", {graph("Mul", {known, known}), graph.scalar(Mix::kLeastFactor), graph.scalar(1.0F)});
  const Name sum = graph("Add", {times(scores, model.mix.layers), times(sums, model.mix.ngrams)});
  const Name mixed = graph("Sub", {sum, times(graph.constant(model.ngrams->excess()), model.mix.excess)});
  const Name best = graph("ReduceMax", {mixed}, {{"axes", Integers{1}}});
  const Name gaps = graph("Pow", {times(graph("Sub", {best, mixed}), 1 / Mix::kPivot),
                                  graph.scalar(static_cast<float>(model.mix.power))});
  return graph("Mul", {graph("Sub", {best, times(gaps, Mix::kPivot)}), factor});
}

void write_head(OnnxGraph& graph, const Model& model, size_t head, Name scores, const PaddedSpace& tokens) {
  const std::string& target = model.target(head).name;
  const bool chained = model.recipe.is_chained(model.recipe.heads[head]);
  std::vector<OnnxGraph::Extent> shape = {"batch"};
  if (model.target(head).per == Per::sequence) {
    scores = graph("Squeeze", {scores, graph.integers({1})});
    if (model.ngrams && head == model.recipe.head_with_ngrams())
      scores = mixed_with_ngrams(graph, model, scores);
    graph.output(target + ".labels", argmax_of(graph, scores, false), DType::int64, shape);
  } else {
    shape.emplace_back("steps");
    const Name tagged = tagged_tokens(graph, tokens, model.lexicon);
    const Name best = chained ? viterbi(graph, scores, tagged,
                                        astype(model.network.head(head).transitions(), DType::float32))
                              : argmax_of(graph, scores, true);
    const Name labels = graph("Where", {tagged, best, graph.scalar<int64_t>(-1)});
    graph.output(target + ".labels", graph("Squeeze", {labels, graph.integers({2})}), DType::int64, shape);
  }
  shape.emplace_back(model.labels(head).size());
  graph.output(target + ".scores", scores, DType::float32, shape);
  if (chained) return;
  const Name tempered = graph("Div", {scores, graph.scalar(static_cast<float>(model.temperatures[head]))});
  graph.output(target + ".probabilities", graph("Softmax", {tempered}), DType::float32, shape);
}

Value::List pieces_of(const text::Subwords& subwords) {
  Value::List pieces;
  for (int32_t id = 0; id < subwords.size(); ++id) pieces.emplace_back(std::string(subwords.piece(id)));
  return pieces;
}

Value vocabularies_of(const Model& model) {
  Value description = features_of(model.vocabularies);
  description.set("words", Value::list_of(model.vocabularies.fields[kWordsField].names()));
  description.set("dotless_i", model.lexicon.capital_i() == text::CapitalI::dotless);
  description.set("normalized", model.lexicon.is_normalized());
  for (const auto& [name, id] : {std::pair{"begin", model.lexicon.begin()},
                                 {"end", model.lexicon.end()},
                                 {"unknown", model.lexicon.unknown()}}) {
    description.set(name, id);
  }
  if (model.ngrams) {
    description.set("ngram_keys", Value::list_of(model.ngrams->keys().to_vector<int64_t>()));
    description.set("ngram_weights", Value::list_of(model.ngrams->weights().to_vector<double>()));
  }
  if (const std::optional<Pretrained>& encoder = model.vocabularies.encoder) {
    description.set("pieces", pieces_of(encoder->subwords));
    description.set("begin_piece", encoder->subwords.begin());
    description.set("end_piece", encoder->subwords.end());
  }
  if (const std::optional<text::Subwords>& subwords = model.vocabularies.subwords)
    description.set("subwords", pieces_of(*subwords));
  Value& labels = description.set("labels", Value::Table());
  for (size_t head = 0; head < model.recipe.heads.size(); ++head)
    labels.set(model.target(head).name, Value::list_of(model.labels(head).names()));
  return description;
}

}  // namespace

std::string to_onnx(const Model& model) {
  OnnxGraph graph;
  const auto [scores, tokens] = deploy::write_onnx(graph, model.network.record());
  for (size_t head = 0; head < scores.size(); ++head) write_head(graph, model, head, scores[head], tokens);
  return graph.model({{"vocabularies", io::to_json(vocabularies_of(model))}});
}

}  // namespace plait::onnx
