#include "plait/ops/collectives.h"

#include <algorithm>
#include <string>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/core/strided.h"
#include "plait/kernels/rank_sum.h"
#include "plait/ops/batching.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reductions.h"

namespace plait::distributed {
namespace {

// Without the device: values travel through the host.
std::string describe_step(std::string_view operation, Inputs inputs) {
  std::string place = formatted("{} of", operation);
  for (const Tensor& x : inputs) place += formatted(" {} {}", to_string(x.dtype()), to_string(x.shape()));
  return place;
}

int64_t bytes_of(const Tensor& x) { return x.size() * size_of(x.dtype()); }

class AllReduce final : public Operation {
 public:
  std::string_view name() const override { return "all_reduce"; }
  Traits traits() const override { return {.makes_results = true, .any_device = true}; }
  Specs infer(Inputs inputs) const override {
    Specs specs;
    for (const Tensor& x : inputs) specs.push_back(x.spec());
    return specs;
  }
  void run(Inputs inputs, Results results) const override {
    kernels::sum_over_ranks(Exchange(describe_step(name(), inputs)), inputs, results);
  }
  Tensors gradient(const Backward& backward) const override {
    Tensors gradients(backward.gradients.begin(), backward.gradients.end());
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i]) gradients[i] = zeros_like(backward.inputs[i]);
    }
    return all_reduce(gradients);
  }
  Tensors batch(const Lanes& lanes) const override { return all_reduce(all_with_lanes(lanes)); }
};

class AllGather final : public Operation {
 public:
  std::string_view name() const override { return "all_gather"; }
  Specs infer(Inputs inputs) const override {
    return {inputs[0].spec().with(Shape{size()} + inputs[0].shape())};
  }
  void run(Inputs inputs, Results results) const override {
    const Tensor own = inputs[0].compact_on(Device::cpu);
    const Tensor all = Tensor::empty(results[0].spec().with(Device::cpu));
    Exchange(describe_step(name(), inputs)).gather(own.bytes(), all.mutable_bytes(), bytes_of(own));
    copy_values(all, results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    return {squeeze(slice(all_reduce(backward.gradients[0]), 0, rank(), rank() + 1), 0)};
  }
  Tensors batch(const Lanes& lanes) const override { return {moveaxis(all_gather(lanes.inputs[0]), 1, 0)}; }
};

class BroadcastToRanks final : public Operation {
 public:
  explicit BroadcastToRanks(int root) : root_(root) {}

  std::string_view name() const override { return "broadcast"; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec()}; }
  void run(Inputs inputs, Results results) const override {
    const Tensor values = Tensor::empty(inputs[0].spec().with(Device::cpu));
    if (rank() == root_) copy_values(inputs[0], values);
    Exchange(describe_step(formatted("broadcast from rank {}", root_), inputs))
        .broadcast(values.mutable_bytes(), bytes_of(values), root_);
    copy_values(values, results[0]);
  }
  // The other ranks' zeros depend on the sum too, so that all ranks go on through the same collectives.
  Tensors gradient(const Backward& backward) const override {
    const Tensor total = all_reduce(backward.gradients[0]);
    return {where(full({}, rank() == root_, DType::boolean, total.device()), total, 0)};
  }
  Tensors batch(const Lanes& lanes) const override { return {broadcast(lanes.inputs[0], root_)}; }

 private:
  int root_;
};

}  // namespace

Tensor all_reduce(const Tensor& x, Combine combine) {
  if (combine == Combine::max) return max(all_gather(x), 0);
  if (combine == Combine::min) return min(all_gather(x), 0);
  const Tensor total = all_reduce(Tensors{x})[0];
  return combine == Combine::mean ? total / size() : total;
}

Tensors all_reduce(const Tensors& tensors) {
  if (std::ranges::count(tensors, DType::boolean, &Tensor::dtype) > 0)
    fail<TypeError>("all_reduce: cannot sum bools; take their max or min, or make them integers");
  return size() == 1 || tensors.empty() ? tensors : dispatch(std::make_shared<AllReduce>(), tensors);
}

Tensor all_gather(const Tensor& x) {
  return size() == 1 ? expand_dims(x, 0) : dispatch_one(AllGather(), {x});
}

Tensor all_concatenate(const Tensor& x) {
  if (x.rank() == 0) fail("all_concatenate: expected at least one axis, got a scalar");
  if (size() == 1) return x;
  const std::vector<int64_t> rows = all_gather(asarray({x.shape(0)})).to_vector<int64_t>();
  const Tensor padding = zeros(x.shape().with(0, std::ranges::max(rows) - x.shape(0)), x.dtype(), x.device());
  Tensors parts = unstack(all_gather(concatenate({x, padding})));
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = slice(parts[i], 0, 0, rows[i]);
  return concatenate(parts);
}

Tensor broadcast(const Tensor& x, int root) {
  if (root < 0 || root >= size()) fail("broadcast: expected a root from 0 to {}, got {}", size() - 1, root);
  return size() == 1 ? x : dispatch_one(BroadcastToRanks(root), {x});
}

}  // namespace plait::distributed
