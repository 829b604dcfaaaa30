#include "plait/optim/optimizer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/core/load_state.h"
#include "plait/core/strided.h"
#include "plait/kernels/rows.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait::optim {
namespace {

void require_positive(std::string_view optimizer, std::string_view setting, double value) {
  if (!(value > 0)) fail("{}: expected {} to be above 0, got {}", optimizer, setting, value);
}

void require_not_negative(std::string_view optimizer, std::string_view setting, double value) {
  if (!(value >= 0)) fail("{}: expected {} to be at least 0, got {}", optimizer, setting, value);
}

void require_decay(std::string_view optimizer, std::string_view setting, double value) {
  if (!(value >= 0 && value < 1)) fail("{}: expected {} from 0 up to 1, got {}", optimizer, setting, value);
}

void require_valid(std::string_view optimizer, const Group& group, bool decays) {
  if (!std::isfinite(group.rate_factor.value_or(0)) || group.rate_factor.value_or(0) < 0)
    fail("{}: expected a finite rate_factor of at least 0, got {}", optimizer, group.rate_factor.value_or(0));
  if (group.weight_decay && !decays)
    fail("{}: a group has a weight_decay, which only AdamW takes", optimizer);
  require_not_negative(optimizer, "weight_decay", group.weight_decay.value_or(0));
}

NamedTensors zeros_for(NamedTensors tree) {
  for (NamedTensor& leaf : tree) leaf.value = zeros_like(leaf.value);
  return tree;
}

Tensor leaf_or_none(const NamedTensors& tree, size_t index) {
  return tree.empty() ? Tensor() : tree[index].value;
}

}  // namespace

Optimizer::Optimizer(std::string_view name, NamedTensors parameters, Moments moments, double learning_rate,
                     StepOptions options, std::optional<double> weight_decay)
    : parameters_(std::move(parameters)), learning_rate_(learning_rate), options_(std::move(options)) {
  require_positive(name, "learning_rate", learning_rate);
  require_not_negative(name, "max_norm", options_.max_norm);
  require_decay(name, "average_decay", options_.average_decay);
  if (!options_.schedule) fail("{}: expected a schedule, got an empty function", name);
  for (const auto& [path, value] : parameters_) {
    require_floating(name, path, value);
    require_device(name, value, parameters_[0].value.device());
    if (!value.is_contiguous() || std::ranges::binary_search(written_, &value.storage()))
      fail("{}: expected {} to be in C order, with storage of its own; copy it first", name, path);
    if (find(parameters_, path) != &value) fail("{}: two parameters have the name {}", name, path);
    note_written(value);
  }
  apply_groups(name, weight_decay);
  first_moments_ = zeros_for(parameters_);
  if (moments == Moments::first_and_second) second_moments_ = zeros_for(parameters_);
  if (options_.average_decay > 0) averages_ = zeros_for(parameters_);
  for (const auto& [path, value] : options_.lazy ? averages_ : NamedTensors())
    averaged_until_.push_back({path, zeros({value.rank() > 0 ? value.shape(0) : 1}, DType::int64)});
  for (const NamedTensor& leaf : state()) note_written(leaf.value);
}

void Optimizer::apply_groups(std::string_view name, std::optional<double> weight_decay) {
  require_not_negative(name, "weight_decay", weight_decay.value_or(0));
  settings_.assign(parameters_.size(), {1, weight_decay.value_or(0)});
  // With the roles come the names of frozen variables, which a group may well cover.
  NamedRoles known = options_.roles;
  for (const NamedTensor& parameter : parameters_) known.push_back({parameter.name});
  for (const Group& group : options_.groups) {
    require_valid(name, group, weight_decay.has_value());
    group.parameters.require_names_among(name, known);
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const auto found = std::ranges::find(known, parameters_[i].name, &NamedRole::name);
      if (!group.parameters.roles.empty() && found - known.begin() >= std::ssize(options_.roles))
        fail("{}: a group goes by role, but no role was given for {}", name, found->name);
      if (!group.parameters.takes(found->name, found->role)) continue;
      settings_[i] = {group.rate_factor.value_or(settings_[i].rate_factor),
                      group.weight_decay.value_or(settings_[i].weight_decay)};
    }
  }
}

void Optimizer::note_written(const Tensor& tensor) {
  written_.insert(std::ranges::upper_bound(written_, &tensor.storage()), &tensor.storage());
}

Tensor Optimizer::add_counter(std::string name, DType dtype) {
  return counters_.emplace_back(NamedTensor{std::move(name), zeros({}, dtype)}).value;
}

double Optimizer::learning_rate() const {
  const double factor = options_.schedule(steps());
  if (!(factor >= 0 && std::isfinite(factor)))
    fail("step: expected the schedule to give a factor of at least 0, got {} at step {}", factor, steps());
  return learning_rate_ * factor;
}

std::vector<kernels::UpdateTarget> Optimizer::targets_for(const NamedTensors& gradients) const {
  if (gradients.size() != parameters_.size()) {
    fail("step: expected {} gradients, got {}", parameters_.size(), gradients.size());
  }
  std::vector<kernels::UpdateTarget> targets;
  targets.reserve(gradients.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    const auto& [name, parameter] = parameters_[i];
    const Tensor& gradient = gradients[i].value;
    if (gradients[i].name != name)
      fail("step: expected the gradient of {}, got that of {}", name, gradients[i].name);
    require_spec("step", name, gradient, parameter.spec());
    // A gradient may be a view of something that this pass overwrites.
    const bool overwritten = std::ranges::binary_search(written_, &gradient.storage());
    targets.push_back({{},
                       parameter,
                       overwritten ? copy(gradient) : gradient,
                       first_moments_[i].value,
                       leaf_or_none(second_moments_, i),
                       leaf_or_none(averages_, i)});
    targets.back().lazy = options_.lazy && kernels::RowSet::of(targets.back().gradient) != nullptr;
  }
  return targets;
}

// The product of the average's decays in the steps after `since`. A row that those steps left alone has not
// moved, so one step with this decay does what they would have done.
double Optimizer::missed_decay(int64_t since) const {
  const auto power = [&](int64_t count) {
    return std::pow(options_.average_decay, static_cast<double>(count));
  };
  return since >= steps() ? 1 : power(steps() - since) * (1 - power(since)) / (1 - power(steps()));
}

void Optimizer::catch_up(size_t parameter) const {
  const Tensor& marks = averaged_until_[parameter].value;
  const std::span until(marks.mutable_data<int64_t>(), marks.size());
  if (std::ranges::count(until, steps()) == marks.size()) return;
  std::vector<double> decays(until.size());
  std::ranges::transform(until, decays.begin(), [&](int64_t since) { return missed_decay(since); });
  const Level::Scope outside(nullptr);
  const Tensor& average = averages_[parameter].value;
  const Tensor decay =
      to_device(astype(asarray(decays, {marks.size(), 1}), average.dtype()), average.device());
  const Tensor rows = average.compact({marks.size(), average.size() / marks.size()});
  copy_values(decay * rows + (1 - decay) * parameters_[parameter].value.compact(rows.shape()), rows);
  std::ranges::fill(until, steps());
}

void Optimizer::note_touched_rows(std::span<kernels::UpdateTarget> targets) const {
  for (size_t i = 0; i < averaged_until_.size(); ++i) {
    const Tensor& marks = averaged_until_[i].value;
    auto* until = marks.mutable_data<int64_t>();
    if (!targets[i].lazy) {
      catch_up(i);
      std::fill_n(until, marks.size(), steps() + 1);
      continue;
    }
    std::vector<double> decays;
    for (const int64_t row : kernels::RowSet::of(targets[i].gradient)->indices().to_vector<int64_t>())
      decays.push_back(missed_decay(std::exchange(until[row], steps() + 1)));
    targets[i].missed_decays = asarray(decays);
  }
}

const NamedTensors& Optimizer::averages() const {
  for (size_t i = 0; i < averaged_until_.size(); ++i) catch_up(i);
  return averages_.empty() || steps() == 0 ? parameters_ : averages_;
}

void Optimizer::step(const NamedTensors& gradients, int64_t tokens) {
  require_no_transform("step");
  if (tokens < 1) fail("step: expected at least 1 token, got {}", tokens);
  std::vector<kernels::UpdateTarget> targets = targets_for(gradients);
  const int64_t number = steps() + 1;
  const double rate = learning_rate();
  note_touched_rows(targets);
  advance(tokens);
  for (size_t i = 0; i < targets.size(); ++i) {
    const OwnSettings& own = settings_[i];
    targets[i].rule = i > 0 && own == settings_[i - 1]
                          ? targets[i - 1].rule
                          : rule({number, tokens, rate * own.rate_factor, own.weight_decay});
  }
  // The weights of the steps so far add up to 1, so an average owes nothing to its starting value.
  const double decay = options_.average_decay;
  const double newest = (1 - decay) / (1 - std::pow(decay, static_cast<double>(number)));
  kernels::update({1 - newest, options_.max_norm * static_cast<double>(tokens)}, targets);
  *steps_.mutable_data<int64_t>() = number;
}

NamedTensors Optimizer::state() const {
  NamedTensors all = counters_;
  for (const auto& [prefix, tree] : {std::pair{"first_moment.", &first_moments_},
                                     {"second_moment.", &second_moments_},
                                     {"average.", &averages_},
                                     {"averaged_until.", &averaged_until_}}) {
    for (const auto& [name, value] : *tree) all.push_back({prefix + name, value});
  }
  return all;
}

void Optimizer::load_state(const NamedTensors& state) { load_state_into("optimizer", this->state(), state); }

FSAdagrad::FSAdagrad(NamedTensors parameters, const FSAdagradOptions& options, StepOptions step)
    : Optimizer("FSAdagrad", std::move(parameters), Moments::first_and_second, options.learning_rate,
                std::move(step)),
      options_(options) {
  require_decay("FSAdagrad", "momentum", options.momentum);
  require_positive("FSAdagrad", "momentum_tokens", options.momentum_tokens);
  require_positive("FSAdagrad", "variance_time_constant", options.variance_time_constant);
  require_positive("FSAdagrad", "clip", options.clip);
}

void FSAdagrad::advance(int64_t tokens) {
  const auto count = static_cast<double>(tokens);
  const double decay = std::exp(-count / options_.variance_time_constant);
  double& smoothed_tokens = *smoothed_tokens_.mutable_data<double>();
  smoothed_tokens = decay * smoothed_tokens + (1 - decay) * count;
}

kernels::UpdateRule FSAdagrad::rule(const Step& step) const {
  const auto count = static_cast<double>(step.tokens);
  return kernels::FSAdagradRule{.gradient_scale = 1,
                                .learning_rate = step.learning_rate,
                                .momentum = std::pow(options_.momentum, count / options_.momentum_tokens),
                                .decay = std::exp(-count / options_.variance_time_constant),
                                .smoothed_tokens = smoothed_tokens_.item(),
                                .clip = options_.clip * count};
}

SGD::SGD(NamedTensors parameters, const SGDOptions& options, StepOptions step)
    : Optimizer("SGD", std::move(parameters), Moments::first, options.learning_rate, std::move(step)),
      options_(options) {
  require_decay("SGD", "momentum", options.momentum);
}

kernels::UpdateRule SGD::rule(const Step& step) const {
  return kernels::SGDRule{.gradient_scale = 1 / static_cast<double>(step.tokens),
                          .momentum = options_.momentum,
                          .gradient_rate = options_.nesterov ? step.learning_rate : 0,
                          .moment_rate = step.learning_rate * (options_.nesterov ? options_.momentum : 1)};
}

AdamW::AdamW(NamedTensors parameters, const AdamWOptions& options, StepOptions step)
    : AdamW("AdamW", std::move(parameters),
            {options.learning_rate, options.beta1, options.beta2, options.epsilon}, std::move(step),
            options.weight_decay) {}

AdamW::AdamW(std::string_view name, NamedTensors parameters, const AdamOptions& options, StepOptions step,
             std::optional<double> weight_decay)
    : Optimizer(name, std::move(parameters), Moments::first_and_second, options.learning_rate,
                std::move(step), weight_decay),
      options_(options) {
  require_decay(name, "beta1", options.beta1);
  require_decay(name, "beta2", options.beta2);
  require_positive(name, "epsilon", options.epsilon);
}

kernels::UpdateRule AdamW::rule(const Step& step) const {
  const auto steps = static_cast<double>(step.number);
  const double root_correction = std::sqrt(1 - std::pow(options_.beta2, steps));
  return kernels::AdamRule{
      .gradient_scale = 1 / static_cast<double>(step.tokens),
      .beta1 = options_.beta1,
      .beta2 = options_.beta2,
      .shrink = 1 - step.learning_rate * step.weight_decay,
      .step_size = step.learning_rate * root_correction / (1 - std::pow(options_.beta1, steps)),
      .epsilon = options_.epsilon * root_correction};
}

Adam::Adam(NamedTensors parameters, const AdamOptions& options, StepOptions step)
    : AdamW("Adam", std::move(parameters), options, std::move(step), /*weight_decay=*/std::nullopt) {}

}  // namespace plait::optim
