#include "plait/deploy/packing.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <utility>

#include "plait/core/threads.h"
#include "plait/deploy/cached_rows.h"
#include "plait/deploy/rewrite.h"
#include "plait/kernels/cpu/frozen_lstm.h"
#include "plait/kernels/narrow.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait::deploy {
namespace {

using kernels::FrozenWeight;
using kernels::Precision;

class PackedLinear final : public Operation {
 public:
  PackedLinear(std::shared_ptr<const FrozenWeight> weight, const Tensor& bias, Activation activation)
      : weight_(std::move(weight)),
        bias_(bias ? bias.to_vector<float>() : std::vector<float>()),
        activation_(activation) {}

  std::string_view name() const override { return "packed_linear"; }
  Specs infer(Inputs inputs) const override { return {{{inputs[0].shape(0), weight_->columns()}}}; }
  void run(Inputs inputs, Results results) const override {
    const Tensor x = inputs[0].compact();
    weight_->apply(
        x.data<float>(), x.shape(0),
        {results[0].mutable_data<float>(), weight_->columns(), bias_.empty() ? nullptr : bias_.data()},
        activation_);
  }

 private:
  std::shared_ptr<const FrozenWeight> weight_;
  std::vector<float> bias_;
  Activation activation_;
};

// Takes the input product of each pass, then the offsets, and whether the markers' outputs are wanted.
class PackedLstm final : public Operation {
 public:
  struct Pass {
    std::shared_ptr<kernels::FrozenLstm> lstm;
    int64_t column = 0;
    bool ends_at_unread_marker = false;
  };

  explicit PackedLstm(std::vector<Pass> passes) : passes_(std::move(passes)) {}

  const std::vector<Pass>& passes() const { return passes_; }

  std::string_view name() const override { return "packed_lstm"; }
  Specs infer(Inputs inputs) const override {
    return {{{inputs[0].shape(0), passes_.back().column + passes_.back().lstm->width()}}};
  }
  void run(Inputs inputs, Results results) const override {
    const Tensor& offsets = inputs[passes_.size()];
    const bool wants_markers = *inputs.back().data<bool>();
    auto* output = results[0].mutable_data<float>();
    parallel_for(std::ssize(passes_), [&](int64_t index) {
      const Pass& pass = passes_[index];
      const auto* cached = dynamic_cast<const CachedRows*>(inputs[index].storage().source());
      const float* rows = cached == nullptr ? inputs[index].data<float>() : nullptr;
      const int64_t stride = inputs[index].strides()[0];
      const auto input_of = [&](int64_t token) {
        return cached != nullptr ? cached->row(token) : rows + token * stride;
      };
      pass.lstm->run({.offsets = {offsets.data<int64_t>(), static_cast<size_t>(offsets.size())},
                      .input_of = input_of,
                      .keys = cached != nullptr ? cached->keys : nullptr,
                      .output = {output + pass.column, results[0].shape(1)},
                      .skips_last = pass.ends_at_unread_marker && !wants_markers});
    });
  }

 private:
  std::vector<Pass> passes_;
};

// Some columns of a product's input, with the rows of the weight that they meet.
struct Side {
  Tensors parts;
  std::vector<std::pair<int64_t, int64_t>> runs;

  void add(const Tensor& part, int64_t first) {
    parts.push_back(part);
    if (runs.empty() || runs.back().second != first) runs.emplace_back(first, first);
    runs.back().second += part.shape(1);
  }
  Tensor input() const { return parts.size() == 1 ? parts[0] : concatenate(parts, 1); }
  Tensor rows_of(const Tensor& weight) const {
    Tensors rows;
    for (const auto& [first, last] : runs) rows.push_back(kernels::rows_between(weight, first, last));
    return rows.size() == 1 ? rows[0] : concatenate(rows);
  }
};

struct Sides {
  Side of_word, others;
  int64_t columns = 0;

  void add(const Site& site, size_t value) {
    if (const Graph::Node* join = site.producer(value, "concatenate");
        join != nullptr && !site.by_word[value]) {
      for (const size_t part : join->inputs) add(site, part);
      return;
    }
    (site.by_word[value] ? of_word : others).add(site.live[value], columns);
    columns += site.live[value].shape(1);
  }
};

class Packer {
 public:
  Packer(const PackingOptions& options, Tensor wants_markers)
      : options_(options), wants_markers_(std::move(wants_markers)) {}

  Tensors operator()(const Site& site) {
    const Call& call = site.call;
    if (call.inputs[0].dtype() != DType::float32) return {};
    if (call.name == "lstm") return {recurrence(site)};
    if (call.name != "linear") return {};
    return {
        product(site, call.inputs[1], call.optional(2), static_cast<Activation>(call.integer("activation")))};
  }

 private:
  // What the cache keeps is worked out too seldom to gain from integers, unless the weight is too large to
  // hold twice.
  Precision precision_for(const Tensor& weight, bool by_word) const {
    constexpr int64_t kMostWidenedWeights = int64_t{1} << 20;
    return by_word && weight.size() <= kMostWidenedWeights ? Precision::float32 : options_.precision;
  }

  Tensor whole_product(const Tensor& x, bool by_word, const Tensor& weight, const Tensor& bias,
                       Activation activation) {
    const Precision precision = precision_for(weight, by_word);
    auto& [kept, frozen] = weights_[{weight.identity(), precision}];
    if (!frozen) {
      kept = weight;
      frozen = std::make_shared<const FrozenWeight>(weight, precision);
    }
    return dispatch_one(PackedLinear(frozen, bias, activation), {x});
  }

  // Of the node's first input.
  Tensor product(const Site& site, const Tensor& weight, const Tensor& bias,
                 Activation activation = Activation::none) {
    const size_t x = site.node.inputs[0];
    Sides sides;
    if (activation == Activation::none) sides.add(site, x);
    const auto& [of_word, others, columns] = sides;
    if (of_word.parts.empty() || others.parts.empty())
      return whole_product(site.live[x], site.by_word[x], weight, bias, activation);
    return whole_product(of_word.input(), true, of_word.rows_of(weight), bias, activation) +
           whole_product(others.input(), false, others.rows_of(weight), {}, activation);
  }

  Tensor recurrence(const Site& site) {
    const bool along_tokens = &site.call.layout(1) == site.call.layouts.data();
    const bool by_word = along_tokens && site.by_word[site.node.inputs[0]];
    const bool is_read_in_place = along_tokens && !site.reaches_other_rows[site.node.results[0]];
    std::vector<PackedLstm::Pass> passes;
    Tensors inputs;
    int64_t column = 0;
    for (const LstmPass& given : lstm_passes(site.call)) {
      inputs.push_back(product(site, given.input_weight, given.bias));
      const auto lstm = std::make_shared<kernels::FrozenLstm>(
          kernels::LstmPass{given.input_weight, given.recurrent_weight, given.bias, given.backwards,
                            given.initial_state, given.peepholes, given.projection},
          options_.precision, by_word ? options_.word_keys : 0);
      const bool ends_at_marker = given.backwards ? options_.begins_with_marker : options_.ends_with_marker;
      passes.push_back(
          {lstm, std::exchange(column, column + lstm->width()), ends_at_marker && is_read_in_place});
    }
    inputs.insert(inputs.end(), {site.call.inputs[1], wants_markers_});
    return dispatch(std::make_shared<PackedLstm>(std::move(passes)), inputs)[0];
  }

  const PackingOptions& options_;
  Tensor wants_markers_;
  // A weight is held so that no other takes its address.
  std::map<std::pair<const void*, Precision>, std::pair<Tensor, std::shared_ptr<const FrozenWeight>>>
      weights_;
};

}  // namespace

RowGraph packed(const RowGraph& model, const PackingOptions& options, const Tensor& wants_markers) {
  Packer packer(options, wants_markers);
  // The packed operations have no rules, so this is the last pass.
  return rewrite(
      model, [&](const Site& site) { return packer(site); }, [](const Operation&, Inputs, const Specs&) {});
}

void take_opening_steps(const Operation& operation,
                        FunctionRef<const float*(size_t input, bool at_end)> input_of) {
  const auto* recurrence = dynamic_cast<const PackedLstm*>(&operation);
  if (recurrence == nullptr) return;
  for (size_t input = 0; const PackedLstm::Pass& pass : recurrence->passes()) {
    if (const float* row = input_of(input++, pass.lstm->backwards())) pass.lstm->open_with(row);
  }
}

}  // namespace plait::deploy
