#pragma once

#include <string>
#include <utility>

#include "plait/core/operation.h"

namespace plait {

// From an integer, a flag or an enumerator.
template <class T>
Attribute attribute(std::string name, T value) {
  return {std::move(name), static_cast<double>(static_cast<int64_t>(value))};
}

}  // namespace plait
