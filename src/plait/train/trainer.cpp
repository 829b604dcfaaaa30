#include "plait/train/trainer.h"

#include <array>
#include <chrono>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "plait/core/cuda/queue.h"
#include "plait/core/format.h"
#include "plait/core/profile.h"
#include "plait/ops/creation.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "plait/train/data_parallel.h"

namespace plait {
namespace {

using Clock = std::chrono::steady_clock;

// The host reads a device's results only this often, and meanwhile runs ahead of it.
constexpr size_t kStepsAhead = 32;

void count_errors(std::span<const int64_t> guesses, const Tensor& targets, Tally& tally) {
  const std::vector<int64_t> truths = targets.to_vector<int64_t>();
  for (size_t i = 0; i < truths.size(); ++i) {
    if (truths[i] == data::kNoId) continue;
    ++tally.scored;
    if (guesses[i] != truths[i]) ++tally.wrong;
  }
}

bool deal(data::MinibatchSource& minibatches, data::Minibatch& minibatch) {
  const Profiler::Scope timed("batching");
  return minibatches.next(minibatch);
}

}  // namespace

Trainer::Trainer(const nn::Module& model, optim::Optimizer& optimizer, Objective objective, Tensor key,
                 Scope scope)
    : model_(model),
      optimizer_(optimizer),
      objective_(std::move(objective)),
      key_(std::move(key)),
      sums_over_ranks_(scope == Scope::share && distributed::size() > 1) {}

// The counts travel with the gradients, so they cost no wait of their own.
void Trainer::sum_over_ranks(Started& step, NamedTensors& gradients) {
  const Profiler::Scope timed("exchange");
  Tally& tally = step.tally;
  count_errors(step.outcome.predicted.to_vector<int64_t>(), step.outcome.targets, tally);
  nn::ModelGradients sums{{step.outcome.loss, asarray({tally.scored, tally.wrong})}, std::move(gradients)};
  distributed::sum_over_ranks(sums);
  gradients = std::move(sums.gradients);
  tally.scored = sums.results[1].data<int64_t>()[0];
  tally.wrong = sums.results[1].data<int64_t>()[1];
  const Tensor none = zeros({0}, DType::int64);
  step.outcome = {sums.results[0].compact_on(Device::cpu), none, none};
}

nn::ModelGradients Trainer::differentiate(const data::Minibatch& minibatch, nn::Context& context) const {
  std::optional<Profiler::Scope> timed(std::in_place, "forward", Profiler::Split::by_operation);
  return nn::value_and_grad(model_, context, [&](nn::Context& inner) -> Tensors {
    Outcome outcome = objective_(minibatch, inner);
    timed.emplace("backward", Profiler::Split::by_operation);
    return {std::move(outcome.loss), std::move(outcome.predicted), std::move(outcome.targets)};
  });
}

Trainer::Started Trainer::start_step(const data::Minibatch& minibatch) {
  const cuda::JoinedUploads device_work;
  nn::Context context(nn::Mode::training, random::fold_in(key_, position_.steps++));
  auto [results, gradients] = differentiate(minibatch, context);
  Started started{
      {results[0], results[1], results[2]},
      {.minibatches = 1, .tokens = minibatch.tokens, .learning_rate = optimizer_.learning_rate()}};
  if (results[1].size() != results[2].size()) {
    fail("train: expected {} predictions, one for each target, got {}", results[2].size(), results[1].size());
  }
  if (sums_over_ranks_) sum_over_ranks(started, gradients);
  if (const Tensor& loss = started.outcome.loss; loss.device() == Device::cpu && !std::isfinite(loss.item()))
    fail_diverged("the loss", position_.steps);
  context.update_statistics();
  const Profiler::Scope timed("optimizer");
  optimizer_.step(gradients, minibatch.tokens);
  device_work.start();
  return started;
}

std::vector<Tally> Trainer::settle(std::span<const Started> steps) const {
  Tensors losses;
  Tensors predicted;
  for (const Started& step : steps) {
    losses.push_back(step.outcome.loss);
    predicted.push_back(reshape(step.outcome.predicted, {step.outcome.predicted.size()}));
  }
  const std::vector<double> loss = stack(losses).to_vector<double>();
  const std::vector<int64_t> guesses = concatenate(predicted).to_vector<int64_t>();
  std::vector<Tally> tallies;
  for (size_t i = 0, first = 0; i < steps.size(); first += predicted[i++].size()) {
    if (!std::isfinite(loss[i]))
      fail_diverged("the loss", position_.steps + 1 - static_cast<int64_t>(steps.size() - i));
    Tally& tally = tallies.emplace_back(steps[i].tally);
    tally.summed_loss = loss[i];
    count_errors(std::span(guesses).subspan(first), steps[i].outcome.targets, tally);
  }
  return tallies;
}

Tally Trainer::step(const data::Minibatch& minibatch) { return settle(std::array{start_step(minibatch)})[0]; }

bool Trainer::take_steps(data::MinibatchSource& minibatches, std::vector<Tally>& tallies) {
  const auto start = Clock::now();
  std::vector<Started> steps;
  bool more = true;
  for (data::Minibatch minibatch; (more = deal(minibatches, minibatch));) {
    const Device device = steps.emplace_back(start_step(minibatch)).outcome.loss.device();
    if (device == Device::cpu || steps.size() == kStepsAhead) break;
  }
  tallies = steps.empty() ? std::vector<Tally>() : settle(steps);
  const std::chrono::duration<double> time = Clock::now() - start;
  for (Tally& tally : tallies) tally.seconds = time.count() / static_cast<double>(tallies.size());
  return more;
}

Tally Trainer::fit(data::MinibatchSource& minibatches, int64_t epochs, Progress& progress,
                   const FitOptions& options) {
  std::vector<Tally> tallies;
  while (position_.epochs < epochs) {
    Epoch epoch{position_.epochs + 1, epochs, minibatches.epoch_tokens(), position_.this_epoch};
    for (bool more = true; more;) {
      more = take_steps(minibatches, tallies);
      for (const Tally& tally : tallies) {
        position_.this_epoch = epoch.tally += tally;
        progress.minibatch_done(epoch, tally);
      }
      if (options.after_steps && !tallies.empty()) options.after_steps(tallies);
    }
    ++position_.epochs;
    position_.last_epoch = std::exchange(position_.this_epoch, {});
    epoch.milestone = position_.steps >= position_.next_milestone || epoch.number == epochs;
    progress.epoch_done(epoch);
    if (!epoch.milestone) continue;
    position_.next_milestone = position_.steps + options.milestone_steps;
    require_finite_state();
    if (options.at_milestone) options.at_milestone(epoch);
  }
  return position_.last_epoch;
}

void Trainer::resume(const Position& position, data::Minibatches& minibatches) {
  position_ = position;
  // Dealing costs next to nothing beside training.
  data::Minibatch minibatch;
  int64_t dealt = 0;
  for (int64_t epoch = 0; epoch < position.epochs; ++epoch) {
    while (minibatches.next(minibatch)) ++dealt;
  }
  while (dealt < position.steps && minibatches.next(minibatch)) ++dealt;
  if (dealt != position.steps)
    fail("cannot resume: step {} does not lie in epoch {} of this data", position.steps, position.epochs + 1);
}

void Trainer::require_finite_state() const {
  for (const auto& [name, value] : model_.state()) {
    if (!std::isfinite(sum(value).item())) fail_diverged(name, position_.steps);
  }
}

void Trainer::fail_diverged(std::string_view what, int64_t step) {
  fail<Diverged>("training diverged: {} is not finite at step {}; try a lower learning_rate", what, step);
}

}  // namespace plait
