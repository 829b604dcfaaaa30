#include "plait/serve/parts/rasa_reply.h"

#include <utility>

namespace plait::serve {
namespace {

using io::Value;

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

  Value reply = Value::Table();
  reply.set("text", prediction.sentence);
  reply.set("intent", ranking.empty() ? intent_of({}, 0) : ranking[0]);
  reply.set("entities", std::move(entities));
  reply.set("text_tokens", std::move(tokens));
  reply.set("intent_ranking", std::move(ranking));
  return reply;
}

}  // namespace plait::serve
