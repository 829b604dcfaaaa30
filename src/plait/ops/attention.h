#pragma once

#include "plait/core/ragged.h"

namespace plait {

// Scaled dot-product attention within each sequence. The three matrices have a row for each token, cut into
// `heads` equal parts. With `causal`, a token sees none after it.
//
// `dropout` zeroes that share of the weights and scales the others up, and needs a random `key`. A sequence's
// draws depend on its place in the batch, and not on the other sequences.
Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const Layout& layout,
                 int64_t heads, bool causal = false, double dropout = 0, const Tensor& key = {});

// The queries of each sequence attend to the keys and values of the same sequence of `key_layout`. Where that
// is empty, they give zeros.
Tensor cross_attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const Layout& layout,
                       const Layout& key_layout, int64_t heads, double dropout = 0, const Tensor& key = {});

}  // namespace plait
