// spaCy's pairs: ["text", {"entities": [[start, end, label]], "cats": {"label": 1.0}}].

#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/json_records.h"

namespace plait::corpus {
namespace {

using io::Value;

bool prepare_spacy(Value& item, const ReadOptions& /*options*/, const Tool::Warn& warn) {
  // The NER Annotator leaves null for a sentence that was skipped.
  if (item.is_null()) {
    warn("a record without text is skipped");
    return false;
  }
  auto* pair = item.as<Value::List>();
  if (pair == nullptr || pair->size() != 2 || pair->front().as<std::string>() == nullptr)
    fail(R"(expected a text and its labels, as in ["to Oslo", {{"entities": [[3, 7, "city"]]}}])");
  Value object = std::move(pair->back());
  if (object.as<Value::Table>() == nullptr) object = Value::Table{{"label", std::move(object)}};
  object.set("text", std::move(pair->front()));
  item = std::move(object);
  return true;
}

}  // namespace

bool is_spacy(const Head& head, const ReadOptions& /*options*/) {
  const JsonOutline& json = head.json;
  return head.is_json && (json.opening == "[\"" || json.opening == "[[\"" ||
                          (json.has_list_of_pairs && wraps_its_records(head)));
}

std::unique_ptr<Reader> open_spacy(Source& source) { return read_json_records(source, {prepare_spacy}); }

}  // namespace plait::corpus
