#include "plait/serve/parts/rasa_reply.h"

#include <algorithm>
#include <span>
#include <utility>

#include "plait/core/error.h"
#include "plait/io/json_writer.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::serve {
namespace {

using io::JsonWriter;
using io::Value;

// In a payload. A label is repeated for each of its values, so this bounds the reply.
constexpr size_t kLongestName = 200;

struct Ranked {
  std::string_view name;
  double confidence = 0;
};

void write_intent(JsonWriter& json, const Ranked& intent) {
  json.open_object().key("name").text(intent.name).key("confidence").number(intent.confidence).close_object();
}

void open_entity(JsonWriter& json, std::string_view label, int64_t start, int64_t end) {
  json.open_object().key("entity").text(label).key("start").integer(start).key("end").integer(end);
}

void close_entity(JsonWriter& json) { json.key("extractor").text("plait").close_object(); }

void write_entity(JsonWriter& json, const Span& span) {
  open_entity(json, span.label, span.start, span.end);
  json.key("value").text(span.value).key("confidence_entity").number(span.confidence);
  if (span.role) json.key("role").text(span.role->label).key("confidence_role").number(span.role->confidence);
  if (span.group)
    json.key("group").text(span.group->label).key("confidence_group").number(span.group->confidence);
  close_entity(json);
}

template <class WriteEntities>
std::string reply_of(std::string_view text, std::span<const Ranked> ranking,
                     std::span<const std::pair<int64_t, int64_t>> tokens,
                     const WriteEntities& write_entities) {
  JsonWriter json;
  json.open_object().key("text").text(text).key("intent");
  if (ranking.empty()) {
    json.value(Value::Table{{"name", Value()}, {"confidence", 0.0}});
  } else {
    write_intent(json, ranking[0]);
  }
  write_entities(json.key("entities").open_list());
  json.close_list().key("text_tokens").open_list();
  for (const auto& [start, end] : tokens) json.open_list().integer(start).integer(end).close_list();
  json.close_list().key("intent_ranking").open_list();
  for (const Ranked& intent : ranking) write_intent(json, intent);
  return json.close_list().close_object().take();
}

// One for each value, and for each item of a value that is a list. As in Rasa, all lie where the whole object
// does.
void write_entities_in(JsonWriter& json, const Value::Table& object, int64_t start, int64_t end) {
  for (const auto& [label, given] : object) {
    const Value::List* several = given.as<Value::List>();
    for (const Value& value : several == nullptr ? std::span(&given, 1) : std::span(*several)) {
      open_entity(json, label, start, end);
      json.key("value").value(value).key("confidence_entity").number(1);
      close_entity(json);
    }
  }
}

}  // namespace

std::string rasa_reply(const Prediction& prediction, double threshold) {
  std::vector<Ranked> ranking;
  ranking.reserve(kRasaRankingLength);
  // As in Rasa, the fallback's confidence is the threshold, so the ranking stays in order.
  if (!prediction.intent && !prediction.intents.empty()) ranking.push_back({"nlu_fallback", threshold});
  for (const auto& [name, confidence] : prediction.intents) {
    if (std::ssize(ranking) < kRasaRankingLength) ranking.push_back({name, confidence});
  }
  return reply_of(prediction.sentence, ranking, prediction.token_offsets, [&](JsonWriter& json) {
    for (const Span& span : prediction.spans) write_entity(json, span);
  });
}

std::optional<std::string> rasa_payload_reply(std::string_view text, int64_t most_json_values) {
  const std::string_view payload = io::trimmed(text);
  if (!payload.starts_with('/')) return std::nullopt;
  const size_t brace = std::min(payload.find('{'), payload.size());
  const std::string_view head = io::trimmed(payload.substr(0, brace)).substr(1);
  const size_t at = head.find('@');
  const std::string_view intent = head.substr(0, at);
  const std::optional<double> confidence = at == head.npos ? 1 : io::parse_double(head.substr(at + 1));
  if (intent.empty() || intent.size() > kLongestName || intent.find_first_of(" \t\r\n") != intent.npos ||
      !confidence || !(*confidence >= 0))
    return std::nullopt;

  Value object = Value::Table();
  try {
    if (brace < payload.size())
      object =
          io::parse_json(payload.substr(brace), "the text", most_json_values, io::JsonNumbers::as_written);
  } catch (const FileError&) {
    return std::nullopt;
  }
  const Value::Table& values = *object.as<Value::Table>();
  if (std::ranges::any_of(values, [](const Value::Member& named) { return named.key.size() > kLongestName; }))
    return std::nullopt;
  const Ranked named{intent, std::min(*confidence, 1.0)};
  return reply_of(payload, {&named, 1}, {}, [&](JsonWriter& json) {
    write_entities_in(json, values, io::count_code_points(payload.substr(0, brace)),
                      io::count_code_points(payload));
  });
}

}  // namespace plait::serve
