#include <algorithm>
#include <span>
#include <vector>

#include "plait/core/format.h"
#include "plait/io/json.h"
#include "plait/io/text.h"
#include "plait/tasks/report.h"

namespace plait {
namespace {

using io::counted;
using io::with_commas;
using Row = std::vector<std::string>;
using Names = std::span<const std::string>;

constexpr size_t kConfusionsShown = 15;
constexpr size_t kSuspectsShown = 15;
constexpr double kLeastShareShown = 0.005;
constexpr const char* kNone = "(none)";

std::string percent(double rate) { return formatted("{:.2f}%", 100 * rate); }

// The first `text_columns` are set to the left, and the numbers after them to the right.
std::string table_of(std::vector<Row> rows, size_t text_columns) {
  std::vector<int64_t> widths(rows[0].size());
  for (Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = io::printable(row[column]);
      widths[column] = std::max(widths[column], io::display_width(row[column]));
    }
  }
  constexpr int64_t kWidestColumn = 60;  // one long name must not pad every row
  std::string text;
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const int64_t room = std::min(widths[column], kWidestColumn) - io::display_width(row[column]);
      const std::string padding(std::max<int64_t>(room, 0), ' ');
      text += column < text_columns ? row[column] + padding : padding + row[column];
      text += column + 1 < row.size() ? "  " : "\n";
    }
  }
  return text;
}

Row row_of(const std::string& label, const Matches& matches) {
  return {label, percent(matches.precision()), percent(matches.recall()), percent(matches.f1()),
          with_commas(matches.gold)};
}

// As Rasa's training data has it.
std::string annotation_of(const Span& span) {
  const bool has_value = span.value != span.text;
  if (!span.role && !span.group && !has_value) return formatted("({})", span.label);
  if (!span.role && !span.group && span.value.find_first_of("()") == std::string::npos)
    return formatted("({}:{})", span.label, span.value);
  io::Value object = io::Value::Table{{"entity", span.label}};
  if (has_value) object.set("value", span.value);
  if (span.role) object.set("role", span.role->label);
  if (span.group) object.set("group", span.group->label);
  return io::to_json(object);
}

std::string with_spans_marked(std::string_view rest, std::span<const Span> spans) {
  int64_t position = 0;
  const auto take_until = [&](int64_t end) {
    const std::string_view from = rest;
    for (; position < end; ++position) io::take_code_point(rest);
    return from.substr(0, from.size() - rest.size());
  };
  std::string text;
  for (const Span& span : spans) {
    text += take_until(span.start);
    text += formatted("[{}]{}", take_until(span.end), annotation_of(span));
  }
  text += rest;
  std::ranges::replace_if(text, [](char each) { return each == '\t' || each == '\n' || each == '\r'; }, ' ');
  return text;
}

std::string with_tags_marked(Names tokens, Names tags) {
  std::string text;
  for (size_t i = 0; i < tags.size(); ++i) text += formatted("{}{}/{}", i > 0 ? " " : "", tokens[i], tags[i]);
  return text;
}

std::string marked(const Prediction& prediction, Names tags, std::span<const Span> spans) {
  const bool by_token = !prediction.has_spans && !tags.empty();
  return io::printable(by_token ? with_tags_marked(prediction.tokens, tags)
                                : with_spans_marked(prediction.sentence, spans));
}

std::string joined(Names names, std::string_view separator) {
  std::string text;
  for (const std::string& name : names) text.append(&name == names.data() ? "" : separator).append(name);
  return text;
}

std::string with_brackets(Row tokens, Names tags) {
  data::Field field;
  for (const std::string& tag : tags) field.append(tag);
  const TagScheme scheme(field.vocabulary, /*spans=*/true);
  for (const auto& [first, last, label] : scheme.decode(field.sequences.ids)) {
    tokens[first].insert(0, 1, '[');
    tokens[last - 1] += formatted("]({})", scheme.labels()[label]);
  }
  return joined(tokens, " ");
}

std::string text_of(const Mistake& mistake, const HeadScores& head) {
  const auto line = [&](Names labels) { return io::printable(labelled(mistake, head, labels)); };
  const std::string sentence =
      head.per == Per::sequence ? ' ' + io::printable(joined(mistake.tokens, " ")) : "";
  return formatted("line {}, {}:{}\n  gold       {}\n  predicted  {}\n", mistake.line,
                   io::printable(head.target), sentence, line(mistake.gold), line(mistake.predicted));
}

std::string confusions_of(const HeadScores& head) {
  std::vector<Row> rows = {{head.target, "taken for", "times"}};
  for (const auto& [gold, predicted, count] : head.scores.confusions) {
    if (rows.size() > kConfusionsShown) break;
    const std::string other = predicted == gold ? "(the same, with other ends)" : predicted;
    rows.push_back({gold.empty() ? kNone : gold, other.empty() ? kNone : other, with_commas(count)});
  }
  return table_of(std::move(rows), 2);
}

std::string text_of(Names notes, Names warnings) {
  std::string text;
  for (const std::string& note : notes) text += formatted("note: {}\n", io::printable(note));
  for (const std::string& warning : warnings) text += formatted("warning: {}\n", io::printable(warning));
  return text;
}

std::string counts_of(const std::string& what, const std::vector<NamedCount>& counts) {
  if (counts.empty()) return "";
  std::vector<Row> rows = {{what, "count"}};
  for (const auto& [name, count] : counts) rows.push_back({name, with_commas(count)});
  return '\n' + table_of(std::move(rows), 1);
}

std::string illegal_tags_of(const TextSummary& summary) {
  if (summary.illegal_tags == 0) return "";
  std::vector<Row> rows = {{"tag", "after", "token", "sentence at line"}};
  for (const auto& [line, token, previous, tag] : summary.first_illegal_tags) {
    rows.push_back({tag, previous.empty() ? "(the start)" : previous, token, std::to_string(line)});
  }
  return formatted("\n{} for {}{}:\n{}", counted(summary.illegal_tags, "illegal tag"),
                   to_string(summary.notation.value()),
                   summary.illegal_tags > std::ssize(summary.first_illegal_tags) ? ", such as" : "",
                   table_of(std::move(rows), 3));
}

std::string text_of(const TextSummary& summary) {
  std::string text =
      formatted("{}, {}, {}", counted(summary.sequences, "sentence"), counted(summary.tokens, "token"),
                counted(summary.distinct_words, "distinct word"));
  if (summary.notation) text += formatted(", spans in {}", to_string(*summary.notation));
  text += '\n' + counts_of("label", summary.labels) + counts_of("span", summary.spans) +
          counts_of("intent", summary.intents);
  text += counts_of(formatted("rare label (under {})", TextSummary::kRare), summary.rare_labels);
  return text + illegal_tags_of(summary) + text_of(summary.notes, summary.warnings);
}

std::string text_of(const CtfSummary& summary) {
  std::vector<Row> rows = {{"stream", "kind", "least width", "samples"}};
  for (const auto& [spec, samples] : summary.streams) {
    rows.push_back(
        {spec.name, std::string(to_string(spec.kind)), with_commas(spec.width), with_commas(samples)});
  }
  return formatted("{}, {}\n\n{}", counted(summary.sequences, "sequence"), counted(summary.tokens, "token"),
                   table_of(rows, 2));
}

std::string text_of(const ModelSummary& summary) {
  std::vector<Row> layers = {{"layer", "type", "input", "width", "parameters"}};
  for (const ModelSummary::Layer& layer : summary.layers) {
    layers.push_back({layer.name, layer.same_as.empty() ? layer.type : "same as " + layer.same_as,
                      joined(layer.inputs, ", "), with_commas(layer.width), with_commas(layer.parameters)});
  }
  std::vector<Row> vocabularies = {{"vocabulary", "size"}};
  for (const auto& [name, count] : summary.vocabularies) vocabularies.push_back({name, with_commas(count)});
  return formatted(
      "{}{}\n\n{}\n{}", counted(summary.parameters, "parameter"),
      summary.weights == NumberFormat::float32 ? "" : formatted(", in {}", to_string(summary.weights)),
      table_of(layers, 3), table_of(vocabularies, 1));
}

std::string text_of(const Profile& profile, int64_t steps) {
  std::vector<Row> rows = {{"a mean step of " + with_commas(steps), "ms", "share", "calls"}};
  const auto add = [&](std::string_view indent, const Profile::Part& part) {
    rows.push_back({formatted("{}{}", indent, part.name),
                    formatted("{:.3f}", rate(1000 * part.seconds, steps)),
                    percent(part.seconds / profile.seconds),
                    part.calls > 0 ? formatted("{:.2f}", rate(part.calls, steps)) : ""});
  };
  for (const Profile::Stage& stage : profile.stages) {
    add("", stage);
    Profile::Part rest{std::string(Profile::kRest)};
    for (const Profile::Part& operation : stage.operations) {
      if (operation.name == rest.name || operation.seconds < kLeastShareShown * profile.seconds) {
        rest.seconds += operation.seconds;
      } else {
        add("  ", operation);
      }
    }
    if (!stage.operations.empty()) add("  ", rest);
  }
  add("", {"(all)", 0, profile.seconds});
  return table_of(std::move(rows), 1);
}

std::string score_of(double score, const Interval* interval) {
  if (interval == nullptr) return percent(score);
  return formatted("{:.1f}% ({:.1f} to {:.1f})", 100 * score, 100 * interval->low, 100 * interval->high);
}

std::string main_scores(const Evaluation& evaluation, bool with_intervals) {
  std::string text;
  for (const HeadScores& head : evaluation.heads) {
    const bool first = &head == evaluation.heads.data();
    text += formatted("{}{} {}, ", first && head.per == Per::token ? "" : io::printable(head.target) + " ",
                      head.scores.by_spans ? "F1" : "accuracy",
                      score_of(head.scores.by_spans ? head.scores.total.f1() : 1 - head.scores.error(),
                               with_intervals ? &head.interval : nullptr));
  }
  if (evaluation.roles) text += formatted("roles F1 {}, ", percent(evaluation.roles->total.f1()));
  if (evaluation.groups) text += formatted("groups F1 {}, ", percent(evaluation.groups->total.f1()));
  return text + "sentences wholly right " +
         score_of(evaluation.sentence_accuracy, with_intervals ? &evaluation.sentence_interval : nullptr);
}

std::string table_of(const std::string& title, const TagScores& scores) {
  std::vector<Row> rows = {{title, "precision", "recall", "F1", "support"}};
  for (const auto& [label, matches] : scores.labels) rows.push_back(row_of(label, matches));
  rows.push_back(row_of("(all)", scores.total));
  return table_of(std::move(rows), 1);
}

std::string table_of(const HeadScores& head) { return table_of(head.target, head.scores); }

std::string role_tables(const Evaluation& evaluation) {
  return (evaluation.roles ? table_of("roles", *evaluation.roles) + '\n' : "") +
         (evaluation.groups ? table_of("groups", *evaluation.groups) + '\n' : "");
}

std::string suspects_of(const CrossValidation& result) {
  if (result.suspects.empty()) return "";
  const size_t shown = std::min(result.suspects.size(), kSuspectsShown);
  std::string text = formatted("The likeliest to be mislabelled ({} of {}; --json lists all):\n", shown,
                               with_commas(std::ssize(result.suspects)));
  for (const Mistake& suspect : std::span(result.suspects).first(shown)) {
    const HeadScores& head = result.evaluation.heads[suspect.head];
    text += formatted("{}:{}: {}\n  gold       {}\n  predicted  {}  {:.2f}\n", io::printable(suspect.file),
                      suspect.line, io::printable(suspect.text),
                      io::printable(labelled(suspect, head, suspect.gold)),
                      io::printable(labelled(suspect, head, suspect.predicted)), suspect.confidence);
  }
  return text + '\n';
}

}  // namespace

std::string labelled(const Mistake& mistake, const HeadScores& head, Names labels) {
  if (head.per == Per::sequence) return labels[0];
  return head.scores.by_spans ? with_brackets(mistake.tokens, labels)
                              : with_tags_marked(mistake.tokens, labels);
}

std::string headline(const Evaluation& evaluation) {
  return formatted("loss {:.4f}, error {}, {}", evaluation.loss, percent(evaluation.error()),
                   main_scores(evaluation, /*with_intervals=*/false));
}

std::string to_text(const CrossValidation& result) {
  const Evaluation& evaluation = result.evaluation;
  const HeadScores& main = evaluation.heads[result.head];
  std::string text;
  for (const HeadScores& head : evaluation.heads) text += table_of(head) + '\n';
  text += role_tables(evaluation);
  if (!main.scores.confusions.empty()) text += confusions_of(main) + '\n';
  std::vector<Row> rows = {{main.target + " threshold", "answered", "right among those"}};
  for (const auto& [threshold, answered, accuracy] : result.thresholds)
    rows.push_back({formatted("{:.2f}", threshold), percent(answered), accuracy ? percent(*accuracy) : "-"});
  return formatted("{}{}\n{}{} scored in {}, with 95% intervals:\n{}\n", text, table_of(std::move(rows), 1),
                   suspects_of(result), counted(evaluation.sequences, "sentence"),
                   counted(result.folds, "fold"), main_scores(evaluation, /*with_intervals=*/true));
}

std::string to_text(const TrainResult& result) {
  const Tally& epoch = result.last_epoch;
  std::string text = formatted("{} in all, {}\nlast epoch: loss {:.4f}, error {}, {}, {} tokens/s\n",
                               counted(result.parameters, "parameter"), counted(result.epochs, "epoch"),
                               epoch.loss(), percent(epoch.error()), counted(epoch.tokens, "token"),
                               with_commas(static_cast<int64_t>(epoch.tokens_per_second())));
  if (result.dev) {
    text += formatted("{}: {}\n",
                      result.folds > 0      ? "cross-validation"
                      : result.held_out > 0 ? "held out"
                                            : "dev",
                      main_scores(*result.dev, /*with_intervals=*/true));
  }
  if (result.profile) text += '\n' + text_of(*result.profile, result.steps);
  return text;
}

std::string to_text(const Distillation& result) {
  std::vector<Row> rows = {{"", "teacher", "student"}};
  const auto add = [&](const std::string& name, const auto& cell) {
    rows.push_back({name, cell(result.teacher), cell(result.student)});
  };
  for (const HeadScores& head : result.student.dev ? result.student.dev->heads : std::vector<HeadScores>()) {
    add(formatted("dev: {} {}", head.target, head.scores.by_spans ? "F1" : "accuracy"),
        [&](const ModelFigures& model) {
          const std::vector<HeadScores>& heads = model.dev.value().heads;
          const auto same = std::ranges::find(heads, head.per, &HeadScores::per);
          return same != heads.end() ? percent(same->scores.total.f1()) : kNone;
        });
  }
  add("parameters", [](const ModelFigures& model) { return with_commas(model.parameters); });
  add("size", [](const ModelFigures& model) { return formatted("{:.1f} MB", rate(model.bytes, 1'000'000)); });
  add("one sentence", [](const ModelFigures& model) { return formatted("{:.2f} ms", model.milliseconds); });
  const auto& [sentences, intents, tags] = result.agreement;
  return table_of(std::move(rows), 1) +
         formatted("agreement on {} that the student has not learned:{}{}{}\n",
                   counted(sentences, "sentence"), tags ? " tags " + percent(*tags) : "",
                   tags && intents ? "," : "", intents ? " intents " + percent(*intents) : "");
}

std::string to_text(const Evaluation& evaluation) {
  std::string text;
  for (const Mistake& mistake : evaluation.mistakes) text += text_of(mistake, evaluation.heads[mistake.head]);
  if (!text.empty()) text += '\n';
  for (const HeadScores& head : evaluation.heads) {
    text += table_of(head) + '\n';
    if (evaluation.options.confusions) text += confusions_of(head) + '\n';
  }
  text += role_tables(evaluation) + text_of(evaluation.notes, evaluation.warnings);
  return formatted("{}{}, {}\n{}\n", text, counted(evaluation.sequences, "sentence"),
                   counted(evaluation.tokens, "token"), headline(evaluation));
}

std::string to_text(const Prediction& prediction) {
  std::string text = marked(prediction, prediction.tags, prediction.spans);
  if (!prediction.intents.empty())
    text += '\t' + io::printable(prediction.intent ? prediction.intent->label : kNone);
  text += '\n';
  if (!prediction.n_best || prediction.tokens.empty()) return text;
  for (const auto& [tags, spans, confidence] : *prediction.n_best) {
    text += formatted("  {:.4f}  {}\n", confidence, marked(prediction, tags, spans));
  }
  return text;
}

std::string to_text(const Reply& reply) {
  if (reply.error) return "\n";
  std::string text;
  if (const auto* fields = reply.record ? reply.record->as<io::Value::Table>() : nullptr) {
    for (const auto& [key, value] : *fields)
      text +=
          io::printable(value.as<std::string>() != nullptr ? *value.as<std::string>() : io::to_json(value)) +
          '\t';
  }
  return text + to_text(reply.prediction);
}

std::string to_columns(const Prediction& prediction) {
  std::string text;
  for (size_t i = 0; i < prediction.tokens.size(); ++i) {
    text += io::printable(prediction.tokens[i]);
    if (prediction.has_intents)
      text += '\t' + io::printable(prediction.intent ? prediction.intent->label : kNone);
    if (!prediction.tags.empty()) text += '\t' + io::printable(prediction.tags[i]);
    text += '\n';
  }
  return text + '\n';
}

std::string to_text(const Written& written) {
  return formatted("wrote {} to {}\n", counted(written.bytes, "byte"), io::printable(written.path.string()));
}

std::string to_text(const Summary& summary) {
  return std::visit([](const auto& each) { return text_of(each); }, summary);
}

}  // namespace plait
