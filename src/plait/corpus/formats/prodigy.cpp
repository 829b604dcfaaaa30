// Prodigy's exports, where each task and each span may have an answer of its own.

#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/json_records.h"
#include "plait/corpus/parts/object_parser.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using io::Value;

bool is_accepted(const Value& task) {
  return find_any(task, {"answer"}) == nullptr ||
         io::ascii_lower(stripped(text_at(task, "answer"))) == "accept";
}

bool prepare_prodigy(Value& task, const ReadOptions& /*options*/, const Tool::Warn& warn) {
  require_object(task);
  if (!is_accepted(task)) {
    warn("a task whose answer is not 'accept' is skipped");
    return false;
  }
  if (!list_at(task, "relations").empty()) warn("relations between entities are not used");
  if (!list_at(task, "spans").empty()) {
    if (std::erase_if(*task.find("spans")->as<Value::List>(),
                      [](const Value& span) { return !is_accepted(span); }) > 0)
      warn("a span whose answer is not 'accept' is left out");
  } else if (const std::string view = text_at(task, "_view_id");
             view.starts_with("ner") || view.starts_with("spans")) {
    task.set("spans", Value::List());
  }
  for (const char* key : {"tokens", "options", "answer", "versions"}) task.erase(key);
  return true;
}

}  // namespace

bool is_prodigy(const Head& head, const ReadOptions& /*options*/) {
  if (!head.is_json || !head.json.has(0, "text")) return false;
  const auto has_answer = [&](std::string_view answer) {
    return head.bytes.find(answer) != std::string::npos;
  };
  return head.json.has(0, "_task_hash") || head.json.has(0, "_input_hash") ||
         (head.json.has(0, "answer") &&
          (has_answer("\"accept\"") || has_answer("\"reject\"") || has_answer("\"ignore\"")));
}

std::unique_ptr<Reader> open_prodigy(Source& source) { return read_json_records(source, {prepare_prodigy}); }

}  // namespace plait::corpus
