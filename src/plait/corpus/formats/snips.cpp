// The files of the Snips benchmark, and the datasets of snips-nlu. Both give an utterance as pieces of text.

#include <set>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/json_items.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using data::Glossary;
using io::Value;

data::LabelledSentence read_utterance(const Value& item, const std::string& intent) {
  if (find_any(item, {"data"}) == nullptr) fail("the utterance lacks the key 'data'");
  data::LabelledSentence sentence{.entities = std::vector<data::Entity>(), .intent = intent};
  int64_t length = 0;
  for (const Value& piece : list_at(item, "data")) {
    if (find_any(piece, {"text"}) == nullptr) fail("a piece of the utterance lacks the key 'text'");
    const std::string text = text_at(piece, "text");
    const int64_t start = std::exchange(length, length + io::count_code_points(text));
    sentence.text += text;
    // The entity is the slot's type, such as "snips/datetime".
    if (const Value* label = find_any(piece, {"slot_name", "entity"}))
      sentence.entities->push_back({start, length, text_of(*label)});
  }
  return sentence;
}

class SnipsReader final : public BasicReader {
 public:
  explicit SnipsReader(Source& source) : BasicReader(source), items_(std::move(*source.input)) {}

 private:
  bool read(Record& record) override {
    for (Value item; items_.next(item);) {
      move_to(items_.line());
      const std::vector<std::string>& keys = items_.keys();
      if (keys.empty()) fail("expected an object with a list of utterances for each intent");
      if (keys.size() == 3 && keys[0] == "entities" && keys[2] == "data") {
        add_value(keys[1], Glossary::Use::feature, text_at(item, "value"), texts_at(item, "synonyms"));
      } else if (keys.size() == 1 || (keys.size() == 3 && keys[0] == "intents" && keys[2] == "utterances")) {
        record = {read_utterance(item, keys[keys.size() / 2])};
        note_slots(item);
        return true;
      }
    }
    return false;
  }

  void note_slots(const Value& utterance) {
    for (const Value& piece : list_at(utterance, "data")) {
      const std::string entity = text_at(piece, "entity");
      const std::string slot = text_at(piece, "slot_name");
      if (!entity.empty() && !slot.empty() && slots_.emplace(entity, slot).second)
        add_entry(&Glossary::slots, {entity, {slot}});
    }
  }

  io::JsonItems items_;
  std::set<std::pair<std::string, std::string>> slots_;
};

}  // namespace

bool is_snips(const Head& head, const ReadOptions& /*options*/) {
  const JsonOutline& json = head.json;
  if (json.opening != "{\"" || json.has_several_values) return false;
  if (json.has(0, "intents") && json.has(2, "utterances")) return true;
  if (json.has(0, "entities") && json.has(2, "data") && json.has(3, "value")) return true;
  return json.has(1, "data") && json.keys[1].size() == 1 && json.has(2, "text");
}

std::unique_ptr<Reader> open_snips(Source& source) { return std::make_unique<SnipsReader>(source); }

}  // namespace plait::corpus
