#pragma once

#include <cstdint>
#include <vector>

#include "plait/transforms/plan.h"

namespace plait {

struct ScanOptions {
  std::vector<int64_t> state_widths;  // the first part of the state is the output
  bool backwards = false;
  double initial_state = 0;  // fills every part
};

// From a row for each sequence that is still running, and their state, to the next state.
using ScanStep = FunctionRef<Tensors(const Tensor& x, const Tensors& state)>;

// Takes a step for each position along the sequences. `prepare` maps all rows once, before the steps.
Ragged scan(const Ragged& x, const ScanOptions& options, FunctionRef<Tensor(const Tensor&)> prepare,
            ScanStep step);

// What `scan` is in a served graph. It takes the prepared rows and their offsets.
class Scan final : public Operation {
 public:
  // `step` takes x and the parts of the state, for any number of rows.
  Scan(Graph step, ScanOptions options);

  const Graph& step() const { return step_; }

  std::string_view name() const override { return "scan"; }
  Traits traits() const override { return {.makes_results = true}; }
  Attributes attributes() const override;
  Specs infer(Inputs inputs) const override;
  void run(Inputs inputs, Results results) const override;

 private:
  Graph step_;
  ScanOptions options_;
  ReplayPlan plan_;
};

}  // namespace plait
