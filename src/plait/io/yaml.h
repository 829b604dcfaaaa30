#pragma once

#include <vector>

#include "plait/io/line_reader.h"
#include "plait/io/value.h"

namespace plait::io {

// The documents of a YAML file, with aliases and merge keys resolved. A scalar is text or null, so that `yes`
// and `007` stay as they were typed. The line of a block of text is that of its first line.
std::vector<Value> read_yaml(LineReader lines);

}  // namespace plait::io
