// Objects with a sentence each, as plait, Hugging Face, MASSIVE and people's own scripts write them.

#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/json_records.h"

namespace plait::corpus {

bool is_jsonl(const Head& head, const ReadOptions& /*options*/) {
  return head.is_json && is_json_lines(head);
}

bool is_json(const Head& head, const ReadOptions& /*options*/) { return head.is_json; }

std::unique_ptr<Reader> open_json(Source& source) {
  return read_json_records(source, {.keys = Schema::Keys::json});
}

}  // namespace plait::corpus
