// The export of a LUIS application, of any schema, and the lists of its batch tests. Also that of its
// successor, CLU.

#include <algorithm>
#include <iterator>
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
using Use = Glossary::Use;

class LuisReader final : public BasicReader {
 public:
  explicit LuisReader(Source& source) : BasicReader(source, Unit::utf16), items_(std::move(*source.input)) {}

 private:
  bool read(Record& record) override {
    for (Value item; items_.next(item);) {
      move_to(items_.line());
      const std::string section = items_.keys().empty() ? "utterances" : items_.keys().back();
      if (section == "utterances" || section == "LabeledTestSetUtterances") {
        record = {read_utterance(item)};
        return true;
      }
      read_definition(section, item);
    }
    return false;
  }

  data::LabelledSentence read_utterance(const Value& item) {
    if (find_any(item, {"text"}) == nullptr) fail("the utterance lacks the key 'text'");
    data::LabelledSentence sentence{.text = text_at(item, "text")};
    if (const Value* intent = find_any(item, {"intent", "intentName"})) sentence.intent = text_of(*intent);
    const std::span<const Value> labels =
        list_at(item, item.find("entityLabels") != nullptr ? "entityLabels" : "entities");
    sentence.entities = entities_.read(labels, sentence.text, line());
    keep_longest(*sentence.entities);
    for (const Value& label : labels) {
      for (size_t child = list_at(label, "children").size(); child > 0; --child) warn(kNestedEntity);
    }
    if (text_at(item, "dataset") == "Test") warn("an utterance of the test set is read like the others");
    return sentence;
  }

  void read_definition(std::string_view section, const Value& item) {
    const std::string name = text_at(item, "name");
    if (section == "closedLists") {
      for (const Value& list : list_at(item, "subLists"))
        add_value(name, Use::entity, text_at(list, "canonicalForm"), texts_at(list, "list"));
    } else if (section == "regex_entities" || section == "regex_features") {
      if (const Value* pattern = find_any(item, {"regexPattern", "pattern"}))
        add_entry(&Glossary::patterns,
                  {name, {text_of(*pattern)}, section == "regex_entities" ? Use::entity : Use::feature});
    } else if (section == "phraselists" || section == "model_features") {
      const std::string words = text_at(item, "words");
      for (std::string_view rest = words; !rest.empty();) {
        const size_t size = std::min(rest.find(','), rest.size());
        if (size > 0)
          add_entry(&Glossary::lookups,
                    {name, {std::string(io::trimmed(rest.substr(0, size)))}, Use::feature});
        rest.remove_prefix(std::min(size + 1, rest.size()));
      }
    } else if (section == "entities") {
      read_components(text_at(item, "category"), item);
    } else if (section == "patterns") {
      warn("a template of LUIS is no example, and is not used");
    }
  }

  // Of an entity of CLU.
  void read_components(const std::string& name, const Value& entity) {
    if (const Value* lists = find_any(entity, {"list"})) {
      for (const Value& list : list_at(*lists, "sublists")) {
        std::vector<std::string> synonyms;
        for (const Value& language : list_at(list, "synonyms"))
          std::ranges::move(texts_at(language, "values"), std::back_inserter(synonyms));
        add_value(name, Use::entity, text_at(list, "listKey"), std::move(synonyms));
      }
    }
    if (const Value* regex = find_any(entity, {"regex"})) {
      for (const Value& expression : list_at(*regex, "expressions"))
        add_entry(&Glossary::patterns, {name, {text_at(expression, "regexPattern")}, Use::entity});
    }
  }

  io::JsonItems items_;
};

}  // namespace

bool is_luis(const Head& head, const ReadOptions& /*options*/) {
  const JsonOutline& json = head.json;
  if (json.opening == "[{\"") return json.has(1, "startPos") || json.has(1, "startCharIndex");
  if (json.has(0, "assets") && json.has(1, "utterances")) return true;
  return json.has(0, "luis_schema_version") || json.has(0, "closedLists") ||
         json.has(0, "LabeledTestSetUtterances") || (json.has(0, "utterances") && json.has(2, "startPos"));
}

std::unique_ptr<Reader> open_luis(Source& source) { return std::make_unique<LuisReader>(source); }

}  // namespace plait::corpus
