#pragma once

#include <cstdint>

namespace plait {

// Stored models hold these numbers, so a new one goes last.
enum class Activation : uint8_t { none, relu, tanh, sigmoid, gelu };

}  // namespace plait
