#pragma once

#include <cstdint>

namespace plait {

// What one row of a layer's output, or one label of a field, stands for.
// Only layers have rows for the pieces of a pretrained encoder.
enum class Per : uint8_t { token, sequence, piece };

}  // namespace plait
