#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "plait/nn/context.h"
#include "plait/nn/defaults.h"
#include "plait/nn/stabilizer.h"
#include "plait/ops/lstm.h"

namespace plait::nn {

// The optional ones fall back on the model's defaults; see WithDefaults.
struct LstmOptions {
  std::optional<double> initial_state = {};  // fills both h and c
  bool backwards = false;                    // when used alone; Bidirectional sets the direction itself
  std::optional<bool> peepholes = {};        // lets the gates see the cell
  // Puts a Stabilizer before the recurrent weight, the peepholes and the projection.
  std::optional<bool> self_stabilize = {};
  int64_t cell_width = 0;  // if not 0, the cell has this width, and its output is projected to the layer's
};

// A layer that is one call of `plait::lstm`.
class LstmLayer : public Layer {
 public:
  Ragged operator()(const Ragged& x, Context& context) const final;
  virtual std::vector<LstmPass> passes(const Ragged& x, Context& context) const = 0;
};

class LSTM final : public LstmLayer {
 public:
  explicit LSTM(int64_t width, const LstmOptions& options = {});
  std::vector<LstmPass> passes(const Ragged& x, Context& context) const override;

  // This cell's weights for the input `x`, in the form that `plait::lstm` takes.
  LstmPass pass(const Ragged& x, Context& context, bool backwards) const;

 private:
  int64_t width_;
  int64_t cell_width_;
  bool backwards_;
  double initial_state_ = 0;
  VariablePtr input_weight_ = add_variable("input_weight", Role::weight);
  VariablePtr recurrent_weight_ = add_variable("recurrent_weight", Role::weight);
  VariablePtr bias_ = add_variable("bias", Role::bias);
  // These are there only if the options call for them.
  std::vector<VariablePtr> peepholes_;
  VariablePtr projection_;
  std::shared_ptr<Stabilizer> hidden_stabilizer_, cell_stabilizer_, new_cell_stabilizer_,
      projection_stabilizer_;
};

// A forward and a backward pass, side by side. Giving one cell twice ties their weights.
class Bidirectional final : public LstmLayer {
 public:
  Bidirectional(std::shared_ptr<LSTM> forward, std::shared_ptr<LSTM> backward);
  std::vector<LstmPass> passes(const Ragged& x, Context& context) const override;

 private:
  std::shared_ptr<LSTM> forward_;
  std::shared_ptr<LSTM> backward_;
};

}  // namespace plait::nn
