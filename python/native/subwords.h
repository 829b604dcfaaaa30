#pragma once

#include "python/native/define.h"

namespace plait::python {

void define_subwords(const Scope& scope);

}  // namespace plait::python
