#include <utility>

#include "plait/tasks/report.h"

namespace plait {
namespace {

using io::Value;

void add_matches(Value& table, const Matches& matches) {
  table.set("precision", matches.precision());
  table.set("recall", matches.recall());
  table.set("f1", matches.f1());
}

void add_scores(Value& table, const TagScores& scores) {
  table.set("error", scores.error());
  if (scores.by_spans) add_matches(table, scores.total);
  Value::Table labels;
  for (const auto& [label, matches] : scores.labels) {
    labels.push_back({label, Value::Table()});
    add_matches(labels.back().value, matches);
    labels.back().value.set("support", matches.gold);
  }
  table.set("labels", std::move(labels));
}

void add_notes(Value& table, const std::vector<std::string>& notes) {
  if (!notes.empty()) table.set("notes", Value::list_of(notes));
}

void add_warnings(Value& table, const std::vector<std::string>& warnings) {
  if (!warnings.empty()) table.set("warnings", Value::list_of(warnings));
}

Value text_or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

Value value_of(const std::vector<Confusion>& confusions) {
  Value::List list;
  for (const auto& [gold, predicted, count] : confusions) {
    list.emplace_back(
        Value::Table{{"gold", text_or_null(gold)}, {"predicted", text_or_null(predicted)}, {"count", count}});
  }
  return list;
}

void add_head(Value& table, const HeadScores& head, const EvaluateOptions& options) {
  add_scores(table, head.scores);
  if (head.confidence) {
    table.set("confidence", Value::Table{{"error", head.confidence->error},
                                         {"confident_error", head.confidence->confident_error},
                                         {"calibration_error", head.confidence->calibration_error}});
  }
  if (options.confusions) table.set("confusions", value_of(head.scores.confusions));
}

Value value_of(const Interval& interval) { return Value::List{interval.low, interval.high}; }

// Under the keys of their scores.
Value intervals_of(const Evaluation& evaluation) {
  Value table = Value::Table();
  for (const HeadScores& head : evaluation.heads) {
    if (head.per == Per::sequence && table.find("intent_accuracy") == nullptr)
      table.set("intent_accuracy", value_of(head.interval));
    if (&head != evaluation.heads.data()) continue;
    if (head.scores.by_spans) {
      table.set("f1", value_of(head.interval));
    } else {
      table.set("error", value_of(Interval{1 - head.interval.high, 1 - head.interval.low}));
    }
  }
  table.set("sentence_accuracy", value_of(evaluation.sentence_interval));
  return table;
}

Value mistakes_of(const Evaluation& evaluation) {
  Value::List list;
  for (const Mistake& mistake : evaluation.mistakes) {
    const HeadScores& head = evaluation.heads[mistake.head];
    const auto labels = [&](const std::vector<std::string>& names) {
      return head.per == Per::token ? Value::list_of(names) : Value(names[0]);
    };
    list.emplace_back(Value::Table{{"line", mistake.line},
                                   {"target", head.target},
                                   {"tokens", Value::list_of(mistake.tokens)},
                                   {"gold", labels(mistake.gold)},
                                   {"predicted", labels(mistake.predicted)}});
  }
  return list;
}

Value value_of(const std::vector<Span>& spans, bool with_confidence = true) {
  Value::List list;
  list.reserve(spans.size());
  for (const Span& span : spans) {
    list.emplace_back(Value::Table()).set("label", span.label);
    list.back().set("text", span.text);
    list.back().set("start", span.start);
    list.back().set("end", span.end);
    if (with_confidence) list.back().set("confidence", span.confidence);
    list.back().set("value", span.value);
    if (span.role) {
      list.back().set("role", span.role->label);
      list.back().set("role_confidence", span.role->confidence);
    }
    if (span.group) {
      list.back().set("group", span.group->label);
      list.back().set("group_confidence", span.group->confidence);
    }
  }
  return list;
}

Value value_of(const std::vector<RankedLabel>& ranking) {
  Value::List list;
  list.reserve(ranking.size());
  for (const auto& [label, confidence] : ranking) {
    list.emplace_back(Value::Table()).set("label", label);
    list.back().set("confidence", confidence);
  }
  return list;
}

Value value_of(const std::vector<Tagging>& taggings) {
  Value::List list;
  for (const auto& [tags, spans, confidence] : taggings) {
    list.emplace_back(Value::Table{{"tags", Value::list_of(tags)},
                                   {"spans", value_of(spans, /*with_confidence=*/false)},
                                   {"confidence", confidence}});
  }
  return list;
}

Value value_of(const std::vector<std::vector<RankedLabel>>& tag_probabilities) {
  Value::List list;
  for (const std::vector<RankedLabel>& ranking : tag_probabilities) {
    Value::Table table;
    for (const auto& [tag, probability] : ranking) table.push_back({tag, probability});
    list.emplace_back(std::move(table));
  }
  return list;
}

Value value_of(const std::vector<NamedCount>& counts) {
  Value::Table table;
  for (const auto& [name, count] : counts) table.push_back({name, count});
  return table;
}

Value value_of(const TextSummary& summary) {
  Value table = Value::Table{{"sequences", summary.sequences},
                             {"tokens", summary.tokens},
                             {"distinct_words", summary.distinct_words},
                             {"labels", value_of(summary.labels)}};
  if (!summary.intents.empty()) table.set("intents", value_of(summary.intents));
  if (summary.notation) {
    table.set("scheme", to_string(*summary.notation));
    table.set("spans", value_of(summary.spans));
    table.set("illegal_tags", summary.illegal_tags);
    Value::List first;
    for (const auto& [line, token, previous, tag] : summary.first_illegal_tags) {
      first.emplace_back(
          Value::Table{{"line", line}, {"token", token}, {"previous", text_or_null(previous)}, {"tag", tag}});
    }
    table.set("first_illegal_tags", std::move(first));
  }
  Value::List rare;
  for (const auto& [name, count] : summary.rare_labels)
    rare.emplace_back(Value::Table{{"label", name}, {"count", count}});
  table.set("rare_labels", std::move(rare));
  add_notes(table, summary.notes);
  add_warnings(table, summary.warnings);
  return table;
}

Value value_of(const CtfSummary& summary) {
  Value::Table streams;
  for (const auto& [spec, samples] : summary.streams) {
    streams.push_back(
        {spec.name,
         Value::Table{{"kind", to_string(spec.kind)}, {"width", spec.width}, {"samples", samples}}});
  }
  return Value::Table{{"sequences", summary.sequences}, {"tokens", summary.tokens}, {"streams", streams}};
}

Value value_of(const ModelSummary& summary) {
  Value::List layers;
  for (const ModelSummary::Layer& layer : summary.layers) {
    Value& row = layers.emplace_back(Value::Table{{"name", layer.name},
                                                  {"type", layer.type},
                                                  {"inputs", Value::list_of(layer.inputs)},
                                                  {"width", layer.width},
                                                  {"parameters", layer.parameters}});
    if (!layer.same_as.empty()) row.set("same_as", layer.same_as);
  }
  return Value::Table{{"parameters", summary.parameters},
                      {"weights", to_string(summary.weights)},
                      {"int8", summary.weights == NumberFormat::int8},
                      {"layers", layers},
                      {"vocabularies", value_of(summary.vocabularies)}};
}

Value value_of(const Profile& profile, int64_t steps) {
  const auto value_of_part = [&](const Profile::Part& part) -> Value {
    return Value::Table{{"name", part.name},
                        {"calls", part.calls},
                        {"seconds", part.seconds},
                        {"share", part.seconds / profile.seconds}};
  };
  Value::List stages;
  for (const Profile::Stage& stage : profile.stages) {
    Value::List operations;
    for (const Profile::Part& operation : stage.operations) operations.push_back(value_of_part(operation));
    stages.emplace_back(value_of_part(stage)).set("operations", std::move(operations));
  }
  return Value::Table{{"steps", steps}, {"seconds", profile.seconds}, {"stages", std::move(stages)}};
}

}  // namespace

Value to_value(const TrainResult& result) {
  const Tally& epoch = result.last_epoch;
  Value table =
      Value::Table{{"parameters", result.parameters}, {"epochs", result.epochs},
                   {"tokens", epoch.tokens},          {"loss", epoch.loss()},
                   {"error", epoch.error()},          {"tokens_per_second", epoch.tokens_per_second()}};
  table.set("kept_epoch", result.kept_epoch);
  if (result.folds > 0) table.set("folds", result.folds);
  if (result.held_out > 0) table.set("held_out", result.held_out);
  if (result.ranks > 1) {
    table.set("ranks", result.ranks);
    table.set("bytes_per_step", result.bytes_per_step);
  }
  if (result.dev) table.set("dev", to_value(*result.dev));
  if (result.profile) table.set("profile", value_of(*result.profile, result.steps));
  add_warnings(table, result.warnings);
  return table;
}

Value to_value(const Distillation& result) {
  const auto figures_of = [](const ModelFigures& model) {
    Value figures = Value::Table{
        {"parameters", model.parameters}, {"bytes", model.bytes}, {"milliseconds", model.milliseconds}};
    if (model.dev) figures.set("dev", to_value(*model.dev));
    return figures;
  };
  Value agreement = Value::Table{{"sentences", result.agreement.sentences}};
  if (result.agreement.tags) agreement.set("tags", *result.agreement.tags);
  if (result.agreement.intents) agreement.set("intents", *result.agreement.intents);
  Value table = Value::Table{{"teacher", figures_of(result.teacher)},
                             {"student", figures_of(result.student)},
                             {"agreement", std::move(agreement)},
                             {"labelled", result.labelled},
                             {"unlabelled", result.unlabelled},
                             {"variations", result.variations},
                             {"epochs", result.epochs}};
  add_warnings(table, result.warnings);
  return table;
}

Value to_value(const Evaluation& evaluation) {
  Value table = Value::Table{
      {"sequences", evaluation.sequences}, {"tokens", evaluation.tokens}, {"loss", evaluation.loss}};
  add_head(table, evaluation.heads[0], evaluation.options);
  Value heads = Value::Table();
  for (const HeadScores& head : evaluation.heads) {
    if (head.per == Per::sequence && table.find("intent_accuracy") == nullptr) {
      table.set("intent_accuracy", 1 - head.scores.error());
    }
    if (&head != evaluation.heads.data())
      add_head(heads.set(head.target, Value::Table()), head, evaluation.options);
  }
  table.set("sentence_accuracy", evaluation.sentence_accuracy);
  table.set("intervals", intervals_of(evaluation));
  if (evaluation.heads.size() > 1) table.set("other_heads", std::move(heads));
  for (const auto& [key, scores] : {std::pair("roles", &evaluation.roles), {"groups", &evaluation.groups}}) {
    if (!*scores) continue;
    Value& own = table.set(key, to_value(**scores));
    own.erase("error");
  }
  if (evaluation.options.mistakes) table.set("mistakes", mistakes_of(evaluation));
  add_notes(table, evaluation.notes);
  add_warnings(table, evaluation.warnings);
  return table;
}

Value to_value(const CrossValidation& result) {
  const Evaluation& evaluation = result.evaluation;
  Value table = to_value(evaluation);
  table.set("folds", result.folds);
  table.set("confusions", value_of(evaluation.heads[result.head].scores.confusions));
  Value::List thresholds;
  for (const auto& [threshold, answered, accuracy] : result.thresholds) {
    thresholds.emplace_back(Value::Table{{"threshold", threshold},
                                         {"answered", answered},
                                         {"accuracy", accuracy ? Value(*accuracy) : Value()}});
  }
  table.set("thresholds", std::move(thresholds));
  Value::List suspects;
  for (const Mistake& suspect : result.suspects) {
    const HeadScores& head = evaluation.heads[suspect.head];
    suspects.emplace_back(Value::Table{{"file", suspect.file},
                                       {"line", suspect.line},
                                       {"target", head.target},
                                       {"text", suspect.text},
                                       {"gold", labelled(suspect, head, suspect.gold)},
                                       {"predicted", labelled(suspect, head, suspect.predicted)},
                                       {"confidence", suspect.confidence}});
  }
  table.set("suspects", std::move(suspects));
  return table;
}

Value to_value(const TagScores& scores) {
  Value table = Value::Table();
  add_scores(table, scores);
  return table;
}

Value to_value(const Prediction& prediction) {
  Value table = Value::Table();
  table.set("tokens", Value::list_of(prediction.tokens));
  table.set("tags", Value::list_of(prediction.tags));
  table.set("spans", value_of(prediction.spans));
  table.set("intent", prediction.intent ? Value(prediction.intent->label) : Value());
  table.set("intent_confidence", prediction.intent ? Value(prediction.intent->confidence) : Value());
  table.set("intents", value_of(prediction.intents));
  if (prediction.n_best) table.set("n_best", value_of(*prediction.n_best));
  if (prediction.tag_probabilities) table.set("tag_probabilities", value_of(*prediction.tag_probabilities));
  if (prediction.other_heads.empty()) return table;
  Value& heads = table.set("other_heads", Value::Table());
  for (const HeadPrediction& head : prediction.other_heads) {
    heads.set(head.target, Value::Table{{"tags", Value::list_of(head.tags)},
                                        {"spans", value_of(head.spans)},
                                        {"ranking", value_of(head.ranking)}});
  }
  return table;
}

Value to_value(const Reply& reply) {
  Value table = reply.error ? Value(Value::Table()) : to_value(reply.prediction);
  if (reply.error) {
    table.set("error", *reply.error);
    table.set("line", reply.line);
  }
  if (reply.record) table.set("record", *reply.record);
  return table;
}

Value to_value(const Written& written) {
  return Value::Table{{"path", written.path.string()}, {"bytes", written.bytes}};
}

Value to_value(const Summary& summary) {
  return std::visit([](const auto& each) { return value_of(each); }, summary);
}

}  // namespace plait
