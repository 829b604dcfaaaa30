#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace plait {

// A bit for each index of a product of tensors.
using IndexSet = uint64_t;
using IndexExtents = std::array<int64_t, 64>;

// Multiplies two factors, and sums the indices that no other factor needs. The product takes the place of the
// first, which comes before the second.
struct Contraction {
  size_t first, second;
};

// The steps that bring `factors` down to one, in the first place. Of up to eight factors they take the fewest
// multiplications. More are first brought down to eight, by the steps that shrink them most.
std::vector<Contraction> contraction_order(std::vector<IndexSet> factors, IndexSet result,
                                           const IndexExtents& extents);

}  // namespace plait
