#include "plait/core/number_format.h"

#include <algorithm>

#include "plait/core/format.h"

namespace plait {

NumberFormat number_format(std::string_view name) {
  const auto* found = std::ranges::find(kNumberFormats, name);
  if (found == kNumberFormats.end()) fail("expected float32, float16, bfloat16 or int8, got '{}'", name);
  return static_cast<NumberFormat>(found - kNumberFormats.begin());
}

}  // namespace plait
