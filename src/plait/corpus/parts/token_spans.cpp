#include "plait/corpus/parts/token_spans.h"

#include <optional>

#include "plait/core/format.h"
#include "plait/corpus/parts/entities.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

int64_t end_after(const data::Entity& entity, TokenEnd end) {
  return entity.end + (end == TokenEnd::last ? 1 : 0);
}

bool fits(const data::Entity& entity, TokenEnd end, int64_t tokens) {
  return entity.start < end_after(entity, end) && end_after(entity, end) <= tokens;
}

}  // namespace

TokenEnd find_token_end(std::span<const io::Value* const> sample, const std::string& tokens_key,
                        const std::string& entities_key, const ReadOptions& options) {
  EntityReader reader(options);
  bool may_be_last = true, may_be_after = true;
  for (const io::Value* object : sample) {
    const std::optional<io::Value> tokens = list_in(object->find(tokens_key));
    const std::optional<io::Value> items = list_in(object->find(entities_key));
    if (!items) continue;
    const int64_t count =
        tokens ? std::ssize(*tokens->as<io::Value::List>()) : count_words(text_at(*object, tokens_key));
    for (const data::Entity& entity : reader.read(*items->as<io::Value::List>(), "", 0)) {
      may_be_last = may_be_last && fits(entity, TokenEnd::last, count);
      may_be_after = may_be_after && fits(entity, TokenEnd::after, count);
    }
  }
  if (may_be_last == may_be_after) {
    fail(
        "{} has no text to count in, and token offsets are not read {}; give a tag for each token under "
        "'tags', or a 'text' with offsets in characters",
        io::in_quotes(entities_key),
        may_be_last ? "where an end could be the last token or the one after it"
                    : "where they do not fit the tokens");
  }
  return may_be_last ? TokenEnd::last : TokenEnd::after;
}

void join_tokens(data::LabelledSentence& sentence, TokenEnd end) {
  std::vector<int64_t> starts = {0};
  sentence.text.clear();
  for (const std::string& token : sentence.tokens) {
    sentence.text.append(starts.size() > 1 ? " " : "").append(token);
    starts.push_back(starts.back() + io::count_code_points(token) + 1);
  }
  for (data::Entity& entity : *sentence.entities) {
    if (!fits(entity, end, std::ssize(sentence.tokens)))
      fail("the entity from token {} to {} does not fit {}", entity.start, entity.end,
           io::counted(std::ssize(sentence.tokens), "token"));
    entity.end = starts[end_after(entity, end)] - 1;
    entity.start = starts[entity.start];
  }
  sentence.tokens.clear();
}

}  // namespace plait::corpus
