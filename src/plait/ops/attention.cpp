#include "plait/ops/attention.h"

#include <cmath>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/job.h"
#include "plait/core/operation.h"
#include "plait/kernels/attention.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/random.h"
#include "plait/ops/softmax.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// The inputs are queries, keys, values and offsets, then the keys' own offsets if they have any, and then the
// key if there is dropout.
struct Settings {
  int64_t heads;
  bool causal, cross;
  double dropout;

  std::string_view name() const { return cross ? "cross_attention" : "attention"; }

  kernels::Attention job(Inputs inputs) const {
    const Layout layout = Layout::from_offsets(inputs[3]);
    return {.queries = inputs[0],
            .keys = inputs[1],
            .values = inputs[2],
            .layout = layout,
            .key_layout = cross ? Layout::from_offsets(inputs[4]) : layout,
            .heads = heads,
            .causal = causal,
            .dropout = dropout,
            .key = dropout > 0 ? inputs[cross ? 5 : 4] : Tensor()};
  }
};

// After the forward pass's inputs, it takes what that saved and the result's gradient.
class AttentionGradient final : public Operation {
 public:
  explicit AttentionGradient(Settings settings) : settings_(settings) {}

  std::string_view name() const override { return "attention_gradient"; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec(), inputs[1].spec(), inputs[2].spec()}; }
  void run(Inputs inputs, Results results) const override {
    kernels::Attention job = settings_.job(inputs);
    if (job.dropout > 0) job.first_sequence = inputs[inputs.size() - 2].item<int64_t>();
    kernels::attention_gradient(job, inputs.back(), results[0], results[1], results[2]);
  }

 private:
  Settings settings_;
};

// For each sequence, its (heads, tokens, width of a head) part of `x`.
Tensors by_sequence(const Tensor& x, const Layout& layout, int64_t heads) {
  std::vector<int64_t> lengths;
  for (int64_t sequence = 0; sequence < layout.sequences(); ++sequence)
    lengths.push_back(layout.length(sequence));
  return split(transpose(reshape(x, {layout.rows(), heads, x.shape(1) / heads}), {1, 0, 2}), lengths, 1);
}

// For each sequence, the (heads, queries, keys) scales that dropout puts on its weights.
Tensors dropout_scales(const kernels::Attention& job) {
  using kernels::kQueryBand;
  const auto padded = [&](int64_t sequence) { return round_up(job.layout.length(sequence), kQueryBand); };
  std::vector<int64_t> sizes;
  for (int64_t i = 0; i < job.layout.sequences(); ++i)
    sizes.push_back(job.heads * padded(i) * job.key_layout.length(i));
  const Layout draws(sizes);
  const Ragged all(ones({draws.rows()}, job.queries.dtype(), job.queries.device()), draws);
  Tensors scales = split(random::dropout(job.key, all, job.dropout).values(), sizes);
  for (int64_t i = 0; i < job.layout.sequences(); ++i) {
    const int64_t keys = job.key_layout.length(i);
    const Tensor bands = reshape(scales[i], {job.heads, padded(i) / kQueryBand, keys, kQueryBand});
    scales[i] =
        slice(reshape(matrix_transpose(bands), {job.heads, padded(i), keys}), 1, 0, job.layout.length(i));
  }
  return scales;
}

class Attention final : public Operation {
 public:
  explicit Attention(Settings settings, bool saves_place = false)
      : settings_(settings), saves_place_(saves_place) {}

  std::string_view name() const override { return settings_.name(); }
  Traits traits() const override { return {.keeps_inputs = true, .fused = true}; }
  Attributes attributes() const override {
    Attributes all{{"heads", static_cast<double>(settings_.heads)}, {"causal", settings_.causal ? 1.0 : 0.0}};
    if (settings_.dropout > 0) all.push_back({"dropout", settings_.dropout});
    return all;
  }
  Specs infer(Inputs inputs) const override {
    if (saves_place_) return {inputs[0].spec(), {{}, DType::int64}};
    return {inputs[0].spec()};
  }
  void run(Inputs inputs, Results results) const override {
    kernels::Attention job = settings_.job(inputs);
    job.first_sequence = distributed::Sharing::first_sequence().value_or(0);
    if (saves_place_) *results[1].mutable_data<int64_t>() = job.first_sequence;
    kernels::attention(job, results[0]);
  }
  // The backward pass draws again, perhaps outside the scope that gave this rank's place in the minibatch.
  OperationPtr saving(const std::vector<bool>& /*wanted*/) const override {
    return settings_.dropout > 0 ? std::make_shared<Attention>(settings_, true) : nullptr;
  }
  Tensors gradient(const Backward& backward) const override {
    Tensors operands(backward.inputs.begin(), backward.inputs.end());
    if (saves_place_) operands.push_back(backward.results[1]);
    operands.push_back(backward.gradients[0]);
    return dispatch(std::make_shared<AttentionGradient>(settings_), operands);
  }
  Tensors twin(Inputs inputs) const override {
    if (inputs[0].size() == 0) return {inputs[0]};
    const kernels::Attention job = settings_.job(inputs);
    const Tensors queries = by_sequence(job.queries, job.layout, job.heads);
    const Tensors keys = by_sequence(job.keys, job.key_layout, job.heads);
    const Tensors values = by_sequence(job.values, job.key_layout, job.heads);
    const Tensors scales = job.dropout > 0 ? dropout_scales(job) : Tensors();
    Tensors outputs;
    for (size_t i = 0; i < queries.size(); ++i) {
      Tensor scores =
          matmul(queries[i], matrix_transpose(keys[i])) / std::sqrt(static_cast<double>(keys[i].shape(2)));
      if (job.causal) {
        const Tensor positions = to_device(arange(scores.shape(1)), scores.device());
        scores = where(less(expand_dims(positions, 1), positions), -INFINITY, scores);
      }
      outputs.push_back(matmul(scales.empty() ? softmax(scores) : softmax(scores) * scales[i], values[i]));
    }
    return {reshape(transpose(concatenate(outputs, 1), {1, 0, 2}), inputs[0].shape())};
  }

 private:
  Settings settings_;
  bool saves_place_;
};

Tensor attend(const Settings& settings, const Tensor& queries, const Tensor& keys, const Tensor& values,
              const Layout& layout, const Layout& key_layout, const Tensor& key) {
  const std::string_view name = settings.name();
  require_floating(name, "the queries", queries);
  if (queries.rank() != 2 || queries.shape(0) != layout.rows() || settings.heads < 1 ||
      queries.shape(1) % settings.heads != 0) {
    fail("{}: expected queries of {} rows that divide into {} heads, got the shape {}", name, layout.rows(),
         settings.heads, to_string(queries.shape()));
  }
  if (key_layout.sequences() != layout.sequences())
    fail("{}: expected keys for {} sequences, got {}", name, layout.sequences(), key_layout.sequences());
  require_spec(name, "the keys", keys, queries.spec().with({key_layout.rows(), queries.shape(1)}));
  require_spec(name, "the values", values, keys.spec());
  if (!(settings.dropout >= 0 && settings.dropout <= 1))
    fail("{}: expected a dropout from 0 to 1, got {}", name, settings.dropout);
  Tensors inputs{queries, keys, values, layout.offsets()};
  if (settings.cross) inputs.push_back(key_layout.offsets());
  if (settings.dropout > 0) {
    if (!key) fail("{}: dropout needs a random key", name);
    require_spec(name, "the random key", key, {{2}, DType::int64, key.device()});
    inputs.push_back(key);
  }
  return dispatch(std::make_shared<Attention>(settings), inputs)[0];
}

}  // namespace

Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const Layout& layout,
                 int64_t heads, bool causal, double dropout, const Tensor& key) {
  return attend({heads, causal, /*cross=*/false, dropout}, queries, keys, values, layout, layout, key);
}

Tensor cross_attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const Layout& layout,
                       const Layout& key_layout, int64_t heads, double dropout, const Tensor& key) {
  return attend({heads, /*causal=*/false, /*cross=*/true, dropout}, queries, keys, values, layout, key_layout,
                key);
}

}  // namespace plait
