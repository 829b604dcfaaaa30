#pragma once

#include "python/native/define.h"

namespace plait::python {

void define_server(const Scope& scope);

}  // namespace plait::python
