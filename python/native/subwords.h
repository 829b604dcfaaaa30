#pragma once

#include "plait/text/subwords/subwords.h"
#include "python/native/define.h"

namespace plait::python {

PLAIT_CONVERT_CLASS(text::Subwords, "plait._core.subwords.Subwords");

void define_subwords(const Scope& scope);

}  // namespace plait::python
