#pragma once

#include <vector>

#include "plait/ops/creation.h"

// Operations that make a tensor larger, as NumPy's do.
namespace plait {

// Whole copies side by side, so many along each axis. The shorter of `counts` and the shape gains leading 1s.
Tensor tile(const Tensor& x, const Dims& counts);

// Each position along an axis, `count` times in a row, or as often as its own count says.
Tensor repeat(const Tensor& x, int64_t count, int axis = 0);
Tensor repeat(const Tensor& x, const std::vector<int64_t>& counts, int axis = 0);

// What stands before a b c.
enum class PadMode : uint8_t {
  constant,
  edge,       // a a
  reflect,    // c b
  symmetric,  // b a
  wrap        // b c
};

struct Margins {
  int64_t before = 0;
  int64_t after = 0;
};

// Takes the margins of each axis. `value` is what the mode `constant` fills them with.
Tensor pad(const Tensor& x, const std::vector<Margins>& margins, PadMode mode = PadMode::constant,
           Scalar value = 0);

}  // namespace plait
