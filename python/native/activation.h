#pragma once

#include <algorithm>
#include <array>

#include "plait/core/format.h"
#include "plait/kernels/activation.h"
#include "python/native/convert.h"

namespace plait::python {

template <>
struct Convert<Activation> {
  // In the order of the enum, after `none`.
  static constexpr std::array<std::string_view, 4> kNames = {"relu", "tanh", "sigmoid", "gelu"};

  static Hints hints() { return {"plait._types.Activation", "plait._types.Activation"}; }
  static Activation from(const Argument& argument) {
    if (argument.value.is_none()) return Activation::none;
    const auto name = from_python<std::string>(argument);
    const auto found = std::ranges::find(kNames, name);
    if (found != kNames.end()) return static_cast<Activation>(found - kNames.begin() + 1);
    fail("{}: expected the activation 'relu', 'tanh', 'sigmoid', 'gelu' or None, got '{}'", argument.function,
         name);
  }
  static nb::object to(Activation activation) {
    if (activation == Activation::none) return nb::none();
    return to_python(std::string(kNames.at(static_cast<size_t>(activation) - 1)));
  }
};

}  // namespace plait::python
