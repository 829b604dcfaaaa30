// doccano's exports. Entities are triples under "label" or "labels", or objects with "start_offset".

#include <algorithm>
#include <set>

#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/json_records.h"
#include "plait/corpus/parts/names.h"
#include "plait/corpus/parts/values.h"

namespace plait::corpus {
namespace {

bool prepare_doccano(io::Value& item, const ReadOptions& /*options*/, const Tool::Warn& warn) {
  if (!list_at(item, "relations").empty()) warn("relations between entities are not used");
  return true;
}

// Older exports give a class as an annotation without offsets.
bool prepare_classes(io::Value& item, const ReadOptions& options, const Tool::Warn& warn) {
  const std::span<const io::Value> annotations = list_at(item, "annotations");
  const auto is_class = [](const io::Value& annotation) {
    return find_any(annotation, {"label"}) != nullptr && !looks_like_entity(annotation);
  };
  if (item.find("annotations") != nullptr && item.find("label") == nullptr &&
      std::ranges::all_of(annotations, is_class)) {
    // Several users may have given the same class.
    std::set<std::string> classes;
    for (const io::Value& annotation : annotations) classes.insert(text_at(annotation, "label"));
    item.erase("annotations");
    item.set(field_of(options, "intent") == "annotations" ? "annotations" : "label",
             io::Value::list_of(classes));
  }
  return prepare_doccano(item, options, warn);
}

bool has_old_classes(const JsonOutline& json) {
  return json.has(0, "annotations") && json.has(1, "label") && !json.has(1, "start_offset");
}

}  // namespace

bool is_doccano(const Head& head, const ReadOptions& /*options*/) {
  const JsonOutline& json = head.json;
  if (!head.is_json || !(json.has(0, "text") || json.has(0, "data"))) return false;
  return json.has(0, "Comments") || json.has(0, "annotation_approver") || json.has(1, "start_offset") ||
         (has_old_classes(json) && json.has(1, "user")) ||
         (json.has(0, "id") && json.has(0, "label") && json.keys[0].size() == 3);
}

std::unique_ptr<Reader> open_doccano(Source& source) {
  return read_json_records(source, {has_old_classes(source.head.json) ? prepare_classes : prepare_doccano});
}

}  // namespace plait::corpus
