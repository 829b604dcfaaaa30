// doccano's exports. Entities are triples under "label" or "labels", or objects with "start_offset".

#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/json_records.h"
#include "plait/corpus/parts/values.h"

namespace plait::corpus {
namespace {

bool prepare(io::Value& item, const ReadOptions& /*options*/, const Tool::Warn& warn) {
  if (!list_at(item, "relations").empty()) warn("relations between entities are not used");
  return true;
}

}  // namespace

bool is_doccano(const Head& head, const ReadOptions& /*options*/) {
  const JsonOutline& json = head.json;
  if (!head.is_json || !(json.has(0, "text") || json.has(0, "data"))) return false;
  return json.has(0, "Comments") || json.has(0, "annotation_approver") || json.has(1, "start_offset") ||
         (json.has(0, "id") && json.has(0, "label") && json.keys[0].size() == 3);
}

std::unique_ptr<Reader> open_doccano(Source& source) { return read_json_records(source, {prepare}); }

}  // namespace plait::corpus
