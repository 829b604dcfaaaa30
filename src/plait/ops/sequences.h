#pragma once

#include "plait/core/ragged.h"

namespace plait {

// One row for each sequence; zeros for an empty one.
Tensor first_rows(const Ragged& x);
Tensor last_rows(const Ragged& x);

// Each row of `rows`, once for every token of its sequence.
Ragged repeat_rows(const Tensor& rows, const Layout& layout);

// For each row of `places`, the row of `x` at that int64 position in the same sequence.
Ragged take_within(const Ragged& x, const Ragged& places);

// For each token, the int64 number of its sequence, and its position within that.
Tensor sequence_ids(const Layout& layout);
Tensor positions(const Layout& layout);
// The int64 length of each sequence.
Tensor lengths(const Layout& layout);

// For each token, the row `offset` steps later in its sequence; zeros outside it.
Ragged shift_rows(const Ragged& x, int64_t offset);
// The same for `size` offsets from `first` on, along a new second axis.
Ragged window_rows(const Ragged& x, int64_t first, int64_t size);
// Each sequence, last token first.
Ragged reverse_rows(const Ragged& x);

// As (sequences, the longest length, ...), padded with zeros.
Tensor to_padded(const Ragged& x);
// From (sequences, steps, ...) and the real lengths. The padding is never read.
Ragged from_padded(const Tensor& padded, const Layout& layout);
// The same with a bool mask of (sequences, steps), in which no true may follow a false.
Ragged from_padded(const Tensor& padded, const Tensor& mask);

}  // namespace plait
