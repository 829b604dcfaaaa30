#pragma once

#include "plait/core/ragged.h"

namespace plait::kernels {

// A sequence's weights draw for dropout as its values would in the shape (heads, bands, keys, kQueryBand),
// where the queries are cut into bands, and the last is padded. So a vector of queries reads one run of bits.
inline constexpr int64_t kQueryBand = 16;

// The three matrices have one width, a row for each token, and any strides.
struct Attention {
  Tensor queries, keys, values;
  Layout layout, key_layout;  // with as many sequences
  int64_t heads;
  bool causal;
  double dropout = 0;
  Tensor key;                  // for dropout
  int64_t first_sequence = 0;  // its place in the minibatch, by which it draws
};

// A query without keys gives zeros.
void attention(const Attention& job, const Tensor& result);
// Works the weights out again, and draws their dropout again.
void attention_gradient(const Attention& job, const Tensor& d_result, const Tensor& d_queries,
                        const Tensor& d_keys, const Tensor& d_values);

}  // namespace plait::kernels
