#include "plait/deploy/folding.h"

#include <algorithm>

#include "plait/deploy/rewrite.h"
#include "plait/kernels/narrow.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"

namespace plait::deploy {
namespace {

// A matrix as `rows * factor + shift`, column by column. Both are undefined if it is just `rows`.
struct Scaled {
  Tensor rows, factor, shift;

  Scaled spelled_out() const {
    return factor ? *this : Scaled{rows, ones({rows.shape(1)}), zeros({rows.shape(1)})};
  }
};

// A batch norm takes far fewer operations. A longer chain keeps its start, so that no graph exhausts the
// stack.
constexpr int kMostFolded = 16;

Scaled as_scaled(const Site& site, size_t value, int depth = 0);

Scaled scaled_join(const Site& site, const Graph::Node& join, int depth) {
  std::vector<Scaled> parts;
  for (const size_t input : join.inputs) parts.push_back(as_scaled(site, input, depth));
  if (std::ranges::none_of(parts, [](const Scaled& part) { return static_cast<bool>(part.factor); }))
    return {site.live[join.results[0]]};
  const auto joined = [&](Tensor Scaled::* member) {
    Tensors all;
    for (const Scaled& part : parts) all.push_back(part.spelled_out().*member);
    return concatenate(all, -1);
  };
  return {joined(&Scaled::rows), joined(&Scaled::factor), joined(&Scaled::shift)};
}

Scaled as_scaled(const Site& site, size_t value, int depth) {
  const Tensor& whole = site.live[value];
  const Graph::Node* node = site.producers[value];
  if (node == nullptr || depth == kMostFolded || site.by_word[value] || whole.dtype() != DType::float32)
    return {whole};
  const std::string_view name = node->operation->name();
  if (name == "concatenate") return scaled_join(site, *node, depth + 1);

  const bool commutes = name == "add" || name == "multiply";
  if (!commutes && name != "subtract" && name != "divide") return {whole};
  const size_t side = commutes && site.graph.values[node->inputs[0]].has_values() ? 0 : 1;
  const size_t rows = node->inputs[1 - side];
  if (!site.graph.values[node->inputs[side]].has_values() || site.live[rows].shape() != whole.shape())
    return {whole};

  Tensor number = reshape(site.live[node->inputs[side]], {-1});
  if (name == "subtract") number = -number;
  if (name == "divide") number = 1 / number;
  if (!all(isfinite(number)).item<bool>()) return {whole};
  const Scaled x = as_scaled(site, rows, depth + 1).spelled_out();
  if (name == "add" || name == "subtract") return {x.rows, x.factor, x.shift + number};
  return {x.rows, x.factor * number, x.shift * number};
}

void fold(const Scaled& x, Tensor& weight, Tensor& bias) {
  const Tensor wide = kernels::widened(weight);
  bias = bias ? bias + matmul(x.shift, wide) : matmul(x.shift, wide);
  weight = wide * expand_dims(x.factor, 1);
}

Tensors fold_into_product(const Site& site) {
  if (site.call.name != "linear" && site.call.name != "lstm") return {};
  const Scaled x = as_scaled(site, site.node.inputs[0]);
  if (!x.factor) return {};
  Call call = site.call;
  call.inputs[0] = x.rows;
  if (call.name == "linear") {
    call.inputs.resize(3);
    fold(x, call.inputs[1], call.inputs[2]);
    return apply(call);
  }
  std::vector<LstmPass> passes = lstm_passes(call);
  for (LstmPass& pass : passes) fold(x, pass.input_weight, pass.bias);
  return {lstm(call.ragged(), passes).values()};
}

Tensors fuse_residual(const Site& site) {
  if (site.call.name != "layer_norm" || site.call.optional(3)) return {};
  const size_t x = site.node.inputs[0];
  const Graph::Node* sum = site.producer(x, "add");
  const auto is_rows = [&](size_t term) {
    return !site.graph.values[term].has_values() && site.live[term].spec() == site.live[x].spec();
  };
  const auto reads_x = [&](const Graph::Node& node) { return std::ranges::count(node.inputs, x) > 0; };
  if (sum == nullptr || !std::ranges::all_of(sum->inputs, is_rows) ||
      std::ranges::count_if(site.graph.nodes, reads_x) > 1)
    return {};
  Call call = site.call;
  call.inputs[0] = site.live[sum->inputs[0]];
  call.inputs.push_back(site.live[sum->inputs[1]]);
  return apply(call);
}

}  // namespace

RowGraph with_scales_folded(const RowGraph& model) {
  return rewrite(model, [](const Site& site) { return fold_into_product(site); });
}

RowGraph with_residuals_fused(const RowGraph& model) {
  return rewrite(model, [](const Site& site) { return fuse_residual(site); });
}

}  // namespace plait::deploy
