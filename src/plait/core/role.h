#pragma once

#include <cstdint>

namespace plait {

// What a variable is to its layer. Quantization and parameter groups go by this, never by a name.
enum class Role : uint8_t {
  other,
  table,   // its rows are looked up
  weight,  // it multiplies rows from the right
  bias,
  norm,  // the scale of a normalization
};

}  // namespace plait
