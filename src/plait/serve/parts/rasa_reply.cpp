#include "plait/serve/parts/rasa_reply.h"

#include <algorithm>
#include <utility>

#include "plait/core/error.h"
#include "plait/io/json.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::serve {
namespace {

using io::Value;

// In a payload. A label is repeated for each of its values, so this bounds the reply.
constexpr size_t kLongestName = 200;

Value intent_of(Value name, double confidence) {
  Value intent = Value::Table();
  intent.set("name", std::move(name));
  intent.set("confidence", confidence);
  return intent;
}

Value entity_of(const Span& span) {
  Value entity = Value::Table{{"entity", span.label},
                              {"start", span.start},
                              {"end", span.end},
                              {"value", span.value},
                              {"confidence_entity", span.confidence}};
  if (span.role) {
    entity.set("role", span.role->label);
    entity.set("confidence_role", span.role->confidence);
  }
  if (span.group) {
    entity.set("group", span.group->label);
    entity.set("confidence_group", span.group->confidence);
  }
  entity.set("extractor", "plait");
  return entity;
}

Value reply_of(std::string_view text, Value::List ranking, Value::List entities, Value::List tokens) {
  Value reply = Value::Table();
  reply.set("text", text);
  reply.set("intent", ranking.empty() ? intent_of({}, 0) : ranking[0]);
  reply.set("entities", std::move(entities));
  reply.set("text_tokens", std::move(tokens));
  reply.set("intent_ranking", std::move(ranking));
  return reply;
}

int64_t code_points_in(std::string_view text) { return std::ssize(io::code_point_starts(text)) - 1; }

// One for each value, and for each item of a value that is a list. As in Rasa, all lie where the whole object
// does.
Value::List entities_in(const Value::Table& object, int64_t start, int64_t end) {
  Value::List entities;
  for (const auto& [label, given] : object) {
    const Value::List* several = given.as<Value::List>();
    for (const Value& value : several == nullptr ? Value::List{given} : *several) {
      entities.emplace_back(Value::Table{{"entity", label},
                                         {"start", start},
                                         {"end", end},
                                         {"value", value},
                                         {"confidence_entity", 1.0},
                                         {"extractor", "plait"}});
    }
  }
  return entities;
}

}  // namespace

Value rasa_reply(const Prediction& prediction, double threshold) {
  Value::List ranking;
  ranking.reserve(kRasaRankingLength);
  // As in Rasa, the fallback's confidence is the threshold, so the ranking stays in order.
  if (!prediction.intent && !prediction.intents.empty())
    ranking.push_back(intent_of("nlu_fallback", threshold));
  for (const auto& [name, confidence] : prediction.intents) {
    if (std::ssize(ranking) < kRasaRankingLength) ranking.push_back(intent_of(name, confidence));
  }
  Value::List entities;
  for (const Span& span : prediction.spans) entities.push_back(entity_of(span));
  Value::List tokens;
  tokens.reserve(prediction.token_offsets.size());
  for (const auto& [start, end] : prediction.token_offsets) tokens.emplace_back(Value::List{start, end});
  return reply_of(prediction.sentence, std::move(ranking), std::move(entities), std::move(tokens));
}

std::optional<Value> rasa_payload_reply(std::string_view text, int64_t most_json_values) {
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

  Value::List entities;
  if (brace < payload.size()) {
    Value object;
    try {
      object =
          io::parse_json(payload.substr(brace), "the text", most_json_values, io::JsonNumbers::as_written);
    } catch (const FileError&) {
      return std::nullopt;
    }
    const Value::Table& values = *object.as<Value::Table>();
    if (std::ranges::any_of(values,
                            [](const Value::Member& named) { return named.key.size() > kLongestName; }))
      return std::nullopt;
    entities = entities_in(values, code_points_in(payload.substr(0, brace)), code_points_in(payload));
  }
  return reply_of(payload, {intent_of(intent, std::min(*confidence, 1.0))}, std::move(entities), {});
}

}  // namespace plait::serve
