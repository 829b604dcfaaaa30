#pragma once

#include <cstdint>

namespace plait {

// What one row of a layer's output, or one label of a field, stands for.
enum class Per : uint8_t { token, sequence };

}  // namespace plait
