#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/core/named.h"
#include "plait/core/selection.h"
#include "plait/kernels/update.h"
#include "plait/optim/schedule.h"

namespace plait::optim {

// Settings of their own for some parameters. Of the groups that select a parameter, each setting comes from
// the last that has it.
struct Group {
  Selection parameters;
  std::optional<double> rate_factor = {};   // on the learning rate
  std::optional<double> weight_decay = {};  // in place of AdamW's own; no other optimizer has one
};

// What every optimizer can do around its own formula.
struct StepOptions {
  Schedule schedule = constant_schedule();
  // If above 0, the mean gradient for each token is scaled down to this norm, taken over all parameters.
  double max_norm = 0;
  // If above 0, keeps a moving average of the parameters, in which a step counts this much less than the
  // next.
  double average_decay = 0;
  // A step then costs only the rows of a table that have a gradient. The others keep their values and their
  // moments: no momentum moves them, and no weight decay.
  bool lazy = false;
  std::vector<Group> groups = {};
  NamedRoles roles = {};  // which groups that go by role need: `nn::roles_of(model)`
};

// Updates parameters in place, in one pass over all of them. Unless it is lazy, rows of a table that have no
// gradient still decay and move by their momentum.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  // `gradients` are those of the loss summed over the minibatch's `tokens` tokens, named and ordered as the
  // parameters are. Throws, and changes nothing, if they do not match.
  void step(const NamedTensors& gradients, int64_t tokens = 1);

  int64_t steps() const { return steps_.item<int64_t>(); }
  // That of the next step, before the factors of groups.
  double learning_rate() const;

  // The moving averages, named as the parameters are; the parameters themselves if there are none. The next
  // step overwrites them.
  const NamedTensors& averages() const;

  // The moments, averages and counters. With these, the parameters and the same options, a run resumes bit
  // for bit. The next step overwrites them.
  NamedTensors state() const;
  // Throws, and changes nothing, unless names, shapes and types all match.
  void load_state(const NamedTensors& state);

 protected:
  enum class Moments : uint8_t { first, first_and_second };
  Optimizer(std::string_view name, NamedTensors parameters, Moments moments, double learning_rate,
            StepOptions options, std::optional<double> weight_decay = {});

  struct Step {
    int64_t number;  // from 1
    int64_t tokens;
    double learning_rate;
    double weight_decay;
  };
  // Advances the optimizer's own counters, before a step.
  virtual void advance(int64_t /*tokens*/) {}
  // The formula for the parameters with these settings.
  virtual kernels::UpdateRule rule(const Step& step) const = 0;

  // A scalar that starts at 0 and is part of the state.
  Tensor add_counter(std::string name, DType dtype);

 private:
  struct OwnSettings {
    double rate_factor, weight_decay;

    friend bool operator==(const OwnSettings&, const OwnSettings&) = default;
  };

  void apply_groups(std::string_view name, std::optional<double> weight_decay);
  std::vector<kernels::UpdateTarget> targets_for(const NamedTensors& gradients) const;
  double missed_decay(int64_t since) const;
  void catch_up(size_t parameter) const;
  void note_touched_rows(std::span<kernels::UpdateTarget> targets) const;
  void note_written(const Tensor& tensor);

  NamedTensors parameters_;
  double learning_rate_;
  StepOptions options_;
  std::vector<OwnSettings> settings_;  // for each parameter
  NamedTensors first_moments_, second_moments_, averages_, counters_;
  // For lazy averages: the step up to which each row's average is complete.
  NamedTensors averaged_until_;
  Tensor steps_ = add_counter("steps", DType::int64);
  std::vector<const Storage*> written_;  // sorted
};

struct FSAdagradOptions {
  double learning_rate = 0.003;  // for each token
  double momentum = 0.9;         // for each `momentum_tokens` tokens
  double momentum_tokens = 70;
  double variance_time_constant = 720000;  // in tokens
  double clip = 15;                        // the largest gradient for each token
};

// CNTK's learner, whose settings are counted in tokens and so carry over between minibatch sizes.
class FSAdagrad final : public Optimizer {
 public:
  explicit FSAdagrad(NamedTensors parameters, const FSAdagradOptions& options = {}, StepOptions step = {});

 private:
  void advance(int64_t tokens) override;
  kernels::UpdateRule rule(const Step& step) const override;

  FSAdagradOptions options_;
  Tensor smoothed_tokens_ = add_counter("smoothed_tokens", DType::float64);
};

struct SGDOptions {
  double learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
};

// With g the mean gradient for each token: m = momentum m + g, and p moves by -learning_rate m, or with
// `nesterov` by -learning_rate (g + momentum m).
class SGD final : public Optimizer {
 public:
  explicit SGD(NamedTensors parameters, const SGDOptions& options = {}, StepOptions step = {});

 private:
  kernels::UpdateRule rule(const Step& step) const override;

  SGDOptions options_;
};

struct AdamOptions {
  double learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

struct AdamWOptions {
  double learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;  // each step first shrinks the parameters by this times its learning rate
};

// Adam with decoupled weight decay, on the mean gradient for each token.
class AdamW : public Optimizer {
 public:
  explicit AdamW(NamedTensors parameters, const AdamWOptions& options = {}, StepOptions step = {});

 protected:
  AdamW(std::string_view name, NamedTensors parameters, const AdamOptions& options, StepOptions step,
        std::optional<double> weight_decay);

 private:
  kernels::UpdateRule rule(const Step& step) const final;

  AdamOptions options_;
};

// The same with no decay.
class Adam final : public AdamW {
 public:
  explicit Adam(NamedTensors parameters, const AdamOptions& options = {}, StepOptions step = {});
};

}  // namespace plait::optim
