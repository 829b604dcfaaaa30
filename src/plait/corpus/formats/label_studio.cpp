// Label Studio's exports: JSON, with each task's annotations and their results, and the flat JSON-MIN.

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/json_records.h"
#include "plait/corpus/parts/names.h"
#include "plait/corpus/parts/object_parser.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using io::Value;

// The one marked as the ground truth, or else the last.
const Value* choose_annotation(const Value& task, const Tool::Warn& warn) {
  const Value* chosen = nullptr;
  int64_t count = 0;
  for (const Value& annotation :
       list_at(task, task.find("annotations") != nullptr ? "annotations" : "completions")) {
    if (text_at(annotation, "was_cancelled") == "true" || text_at(annotation, "skipped") == "true") continue;
    ++count;
    if (chosen == nullptr || text_at(*chosen, "ground_truth") != "true") chosen = &annotation;
  }
  if (count == 0) warn("a task without an annotation, or with only cancelled ones, is skipped");
  if (count > 1) warn("of a task's several annotations, only the ground truth or else the last is used");
  return chosen;
}

// A path of a taxonomy is one class.
Value classes_of(const Value& value) {
  Value::List classes;
  for (const Value& choice : list_at(value, "choices")) classes.push_back(choice);
  for (const Value& path : list_at(value, "taxonomy")) {
    std::string name;
    for (const Value& step :
         path.as<Value::List>() != nullptr ? *path.as<Value::List>() : std::span(&path, 1))
      name += (name.empty() ? "" : "/") + text_of(step);
    classes.emplace_back(std::move(name));
  }
  return classes;
}

// What was imported with a task may hold labels that the annotation corrects.
Value texts_of(const Value& task, const ReadOptions& options) {
  const Value* data = task.find("data");
  if (data == nullptr || data->as<Value::Table>() == nullptr) fail("the task lacks the object 'data'");
  const auto& members = *data->as<Value::Table>();
  Value::Table texts;
  for (const Value::Member& member : members) {
    const bool is_wanted = member.key == field_of(options, "text") || meaning_of(member.key).may_be_words();
    if (member.value.as<std::string>() != nullptr && is_wanted) texts.push_back(member);
  }
  if (!texts.empty()) return texts;
  const auto is_text = [](const Value::Member& member) { return member.value.as<std::string>() != nullptr; };
  if (std::ranges::count_if(members, is_text) != 1)
    fail("no key of 'data' is known to hold the text; pass --fields text=KEY");
  return Value::Table{{"text", std::ranges::find_if(members, is_text)->value}};
}

// The key of 'data' that a result is about. Empty if "to_name" names none.
std::string target_of(const Value& result, const Value& task) {
  const std::string name = text_at(result, "to_name");
  const Value* data = task.find("data");
  const Value* text = data != nullptr ? data->find(name) : nullptr;
  const Value* value = result.find("value");
  const bool has_labels = value != nullptr && find_any(*value, {"labels", "choices", "taxonomy"}) != nullptr;
  return has_labels && text != nullptr && text->as<std::string>() != nullptr ? name : "";
}

// What earlier tasks have shown, as one without results names no key.
struct Target {
  std::string key;
  std::string guess;  // the best key of a task that came before any was named
};

Value choose_texts(const Value& task, const Value& annotation, const ReadOptions& options, Target& target) {
  if (!field_of(options, "text").empty()) return texts_of(task, options);
  std::string named;
  for (const Value& result : list_at(annotation, "result")) {
    const std::string key = target_of(result, task);
    if (key.empty()) continue;
    const std::string rival = named.empty() ? std::exchange(target.guess, {}) : named;
    if (!rival.empty() && rival != key)
      fail("both {} and {} could hold the text; pass --fields text={}", io::in_quotes(rival),
           io::in_quotes(key), io::in_quotes(key));
    target.key = named = key;
  }
  const Value* data = task.find("data");
  if (const Value* text = data != nullptr && !target.key.empty() ? data->find(target.key) : nullptr)
    return Value::Table{{meaning_of(target.key).text != Rank::none ? target.key : "text", *text}};
  Value texts = texts_of(task, options);
  const auto best = std::ranges::min_element(
      *texts.as<Value::Table>(), {}, [](const Value::Member& member) { return meaning_of(member.key).text; });
  if (target.key.empty() && data->find(best->key) != nullptr) target.guess = best->key;
  return texts;
}

bool prepare_full(Value& task, const ReadOptions& options, const Tool::Warn& warn, Target& target) {
  const Value* annotation = choose_annotation(task, warn);
  if (annotation == nullptr) return false;
  Value object = choose_texts(task, *annotation, options, target);
  const std::string_view text_key = field_of(options, "text");
  const std::string_view wanted = field_of(options, "intent");
  Value::List entities;
  std::optional<std::string> control;
  for (const Value& result : list_at(*annotation, "result")) {
    const std::string type = text_at(result, "type");
    const std::string name = text_at(result, "from_name");
    const Value* value = find_any(result, {"value"});
    const std::string about = target_of(result, task);
    // Classes may be given beside any text, but offsets hold in only one.
    if (!text_key.empty() && !about.empty() && about != text_key && value->find("labels") != nullptr) {
      warn(formatted("an entity in {} is not used", io::in_quotes(about)));
    } else if (value != nullptr && value->find("labels") != nullptr) {
      entities.push_back(*value);
    } else if (value == nullptr || value->find("start") != nullptr ||
               find_any(*value, {"choices", "taxonomy"}) == nullptr) {
      warn(formatted("a result of the type {} is not used", io::in_quotes(type)));
    } else if (wanted.empty() && control && control != name) {
      fail("both {} and {} could hold the intents; pass --fields intent={}", io::in_quotes(*control),
           io::in_quotes(name), io::in_quotes(*control));
    } else if (wanted.empty() || wanted == name) {
      control = name;
      object.set(wanted.empty() ? "intent" : wanted, classes_of(*value));
    }
  }
  if (!entities.empty()) object.set("entities", std::move(entities));
  task = std::move(object);
  return true;
}

bool prepare_task(Value& task, const ReadOptions& options, const Tool::Warn& warn, Target& target) {
  require_object(task);
  if (find_any(task, {"annotations", "completions"}) != nullptr)
    return prepare_full(task, options, warn, target);
  const bool is_annotated = !text_at(task, "annotation_id").empty() || !text_at(task, "annotator").empty();
  if (is_annotated && text_at(task, "was_cancelled") != "true") return true;
  warn("a task without an annotation, or with only cancelled ones, is skipped");
  return false;
}

}  // namespace

bool is_label_studio(const Head& head, const ReadOptions& /*options*/) {
  const JsonOutline& json = head.json;
  const bool is_full = json.has(0, "annotations") || json.has(0, "completions");
  return head.is_json &&
         (is_full ? json.has(1, "result") || (json.has(0, "data") && json.has(0, "predictions"))
                  : (json.has(0, "annotation_id") && json.has(0, "annotator")) ||
                        (json.has(0, "data") && json.has(0, "predictions") && json.has(1, "result")));
}

std::unique_ptr<Reader> open_label_studio(Source& source) {
  const auto prepare_next = [target = Target()](Value& task, const ReadOptions& options,
                                                const Tool::Warn& warn) mutable {
    return prepare_task(task, options, warn, target);
  };
  return read_json_records(
      source, {.prepare = prepare_next,
               .without_examples =
                   "the tasks have no annotations, or only cancelled ones; predictions are not read"});
}

}  // namespace plait::corpus
