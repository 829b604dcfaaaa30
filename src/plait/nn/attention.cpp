#include "plait/nn/attention.h"

#include "plait/core/format.h"
#include "plait/nn/checks.h"
#include "plait/ops/attention.h"
#include "plait/ops/views.h"

namespace plait::nn {
namespace {

// Returns `heads`.
int64_t check_settings(std::string_view layer, int64_t width, int64_t heads, double dropout) {
  if (positive(layer, "the width", width) % positive(layer, "the number of heads", heads) != 0)
    fail("{}: the width {} does not divide into {} heads", layer, width, heads);
  if (!(dropout >= 0 && dropout <= 1)) fail("{}: expected a dropout from 0 to 1, got {}", layer, dropout);
  return heads;
}

struct Dropping {
  Dropping(double dropout, Context& context)
      : rate(context.training() ? dropout : 0), key(rate > 0 ? context.next_key() : Tensor()) {}

  double rate;
  Tensor key;
};

}  // namespace

SelfAttention::SelfAttention(int64_t width, int64_t heads, bool causal, double dropout)
    : heads_(check_settings("SelfAttention", width, heads, dropout)),
      causal_(causal),
      dropout_(dropout),
      input_(add_part("input", std::make_shared<Dense>(3 * width))),
      output_(add_part("output", std::make_shared<Dense>(width))) {}

Ragged SelfAttention::operator()(const Ragged& x, Context& context) const {
  feature_width("SelfAttention", x);
  const Tensors parts = split((*input_)(x.values(), context), 3, 1);
  const Dropping dropping(dropout_, context);
  const Tensor mixed =
      attention(parts[0], parts[1], parts[2], x.layout(), heads_, causal_, dropping.rate, dropping.key);
  return x.with((*output_)(mixed, context));
}

CrossAttention::CrossAttention(int64_t width, int64_t heads, double dropout)
    : heads_(check_settings("CrossAttention", width, heads, dropout)),
      dropout_(dropout),
      query_(add_part("query", std::make_shared<Dense>(width))),
      memory_(add_part("memory", std::make_shared<Dense>(2 * width))),
      output_(add_part("output", std::make_shared<Dense>(width))) {}

Ragged CrossAttention::operator()(const Ragged& x, const Ragged& memory, Context& context) const {
  feature_width("CrossAttention", x);
  feature_width("CrossAttention", memory);
  const Tensor queries = (*query_)(x.values(), context);
  const Tensors parts = split((*memory_)(memory.values(), context), 2, 1);
  const Dropping dropping(dropout_, context);
  const Tensor mixed = cross_attention(queries, parts[0], parts[1], x.layout(), memory.layout(), heads_,
                                       dropping.rate, dropping.key);
  return x.with((*output_)(mixed, context));
}

}  // namespace plait::nn
