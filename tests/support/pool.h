#pragma once

#include <cstdlib>

namespace plait::testing {

// Under a sanitizer the pool is off, and each block comes from the system.
inline bool pool_is_on() { return std::getenv("PLAIT_NO_POOL") == nullptr; }

}  // namespace plait::testing
