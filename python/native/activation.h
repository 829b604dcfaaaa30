#pragma once

#include "plait/core/format.h"
#include "plait/kernels/activation.h"
#include "python/native/convert.h"

namespace plait::python {

template <>
struct Convert<Activation> {
  static Hints hints() { return {"plait._types.Activation", ""}; }
  static Activation from(const Argument& argument) {
    if (argument.value.is_none()) return Activation::none;
    const auto name = from_python<std::string>(argument);
    if (name == "relu") return Activation::relu;
    if (name == "tanh") return Activation::tanh;
    if (name == "sigmoid") return Activation::sigmoid;
    if (name == "gelu") return Activation::gelu;
    fail("{}: expected the activation 'relu', 'tanh', 'sigmoid', 'gelu' or None, got '{}'", argument.function,
         name);
  }
};

}  // namespace plait::python
