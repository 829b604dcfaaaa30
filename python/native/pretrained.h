#pragma once

#include "python/native/define.h"

namespace plait::python {

// It also adds the layer type to `nn`, and makes the library call the hub's client in this interpreter.
void define_pretrained(const Scope& scope, const Scope& nn);

}  // namespace plait::python
