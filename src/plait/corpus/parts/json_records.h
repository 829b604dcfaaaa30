#pragma once

#include <memory>

#include "plait/corpus/parts/object_reader.h"

namespace plait::corpus {

// As in {"data": [...]}.
bool wraps_its_records(const Head& head);
// Whether the file has a record on each line, and so is not one document.
bool is_json_lines(const Head& head);

// Reads records from JSON Lines, from a list, from objects one after another, or from a list in an object.
std::unique_ptr<Reader> read_json_records(Source& source, const Tool& tool);

}  // namespace plait::corpus
