#pragma once

#include "plait/core/format.h"
#include "plait/nn/layer.h"
#include "python/native/convert.h"

namespace plait::python {

using Layer = Shared<nn::Layer>;
using Context = Shared<nn::Context>;

PLAIT_CONVERT_CLASS(Layer, "plait._core.nn.Layer");
PLAIT_CONVERT_CLASS(Context, "plait._core.nn.Context");

template <class T>
std::shared_ptr<T> as(const Layer& layer, std::string_view expected) {
  std::shared_ptr<T> found = std::dynamic_pointer_cast<T>(layer.pointer);
  if (!found) fail<TypeError>("{}", expected);
  return found;
}

}  // namespace plait::python
