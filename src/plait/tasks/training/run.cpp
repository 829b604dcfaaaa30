#include "plait/tasks/training/run.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/checksum.h"
#include "plait/io/json.h"
#include "plait/io/text.h"
#include "plait/ops/random.h"
#include "plait/ops/views.h"
#include "plait/tasks/report.h"
#include "plait/tasks/training/tutor.h"
#include "plait/train/data_parallel.h"

namespace plait {
namespace {

constexpr int64_t kMostMilestones = 30;
// On less dev data, a model from before the last fifth of a run would win only by luck. After --init
// it would win by what the saved model knew, before it had learned what is new.
constexpr int64_t kTrustedDevSequences = 200;
constexpr const char* kLastGoodFolder = "last-good";

std::array<bool, 2> on_any_rank(bool first, bool second) {
  if (distributed::size() == 1) return {first, second};
  const Tensor any = distributed::all_reduce(asarray({first, second}), distributed::Combine::max);
  return {any.data<bool>()[0], any.data<bool>()[1]};
}

// What is frozen needs no copy. Running statistics have no role.
NamedTensors snapshot_of(const Network& network) {
  NamedTensors state;
  for (const auto& [name, variable] : network.variables()) {
    const bool changes = variable->learned || variable->role == Role::other;
    state.push_back({name, changes ? copy(variable->value) : variable->value});
  }
  return state;
}

std::unique_ptr<nn::Freeze> freeze(const Network& network) {
  const Selection frozen = network.frozen();
  return frozen.names.empty() ? nullptr : std::make_unique<nn::Freeze>(network, frozen);
}

}  // namespace

Run::Run(const TrainOptions& options, Setup& setup, Notes& notes, Lineage lineage)
    : options_(options),
      setup_(setup),
      notes_(notes),
      lineage_(std::move(lineage)),
      model_(*setup.model),
      training_(model_.recipe.training),
      curriculum_(Curriculum::of(setup)),
      plan_(curriculum_->plan()),
      freeze_(freeze(model_.network)),
      optimizer_(training_.make_optimizer(model_.network.parameters(), plan_, nn::roles_of(model_.network))),
      trainer_(model_.network, *optimizer_, std::bind_front(&Run::objective, this),
               random::key(training_.seed, kStepsStream), Trainer::Scope::share) {}

void Run::resume(Checkpoint checkpoint) {
  const std::string folder = options_.out.value().string();
  const Trainer::Position& position = checkpoint.position;
  if (const int64_t begun = position.epochs + (position.this_epoch.minibatches > 0 ? 1 : 0);
      begun > plan_.epochs) {
    fail("the run in {} has reached epoch {}, so it cannot end after {}", folder, begun,
         io::counted(plan_.epochs, "epoch"));
  }
  optimizer_->load_state(checkpoint.optimizer);
  curriculum_->resume(checkpoint, trainer_);
  best_ = std::move(checkpoint.best);
  has_checkpoint_ = true;
  propose_fallback();
  notes_.note(position.epochs == plan_.epochs
                  ? "the run has taken all its steps; a higher --epochs would lengthen it"
                  : formatted("resuming after {}, in epoch {}", io::counted(position.steps, "step"),
                              position.epochs + 1));
  if (checkpoint.planned_epochs != plan_.epochs && training_.schedule_spans_the_run) {
    notes_.warn(
        formatted("the learning rate was planned for {}, so the model will differ from one planned for {}",
                  io::counted(checkpoint.planned_epochs, "epoch"), plan_.epochs));
  }
}

RunFigures Run::finish() {
  align_ranks();
  if (options_.tensorboard && distributed::rank() == 0)
    curves_.emplace(*options_.tensorboard, trainer_.position().steps);
  const int64_t steps_before = trainer_.position().steps;
  const int64_t sent_before = distributed::bytes_sent();
  const Tally last_epoch = fit();
  const int64_t steps = trainer_.position().steps - steps_before;
  const int64_t bytes_per_step = (distributed::bytes_sent() - sent_before) / std::max<int64_t>(steps, 1);
  if (curves_) curves_->flush();
  save();

  model_.network.load_state(best_.epoch > 0 ? best_.state : averaged_state());
  if (best_.epoch > 0)
    notes_.note(formatted("keeping the model of epoch {}, which did best on dev", best_.epoch));
  return {.epochs = plan_.epochs,
          .kept_epoch = best_.epoch > 0 ? best_.epoch : plan_.epochs,
          .last_epoch = last_epoch,
          .ranks = distributed::size(),
          .bytes_per_step = bytes_per_step,
          .steps = steps,
          .profile = std::move(profile_)};
}

Tally Run::fit() {
  FitOptions hooks{.at_milestone = std::bind_front(&Run::at_milestone, this),
                   .after_steps = std::bind_front(&Run::after_steps, this)};
  hooks.milestone_steps = std::max(hooks.milestone_steps, plan_.steps() / kMostMilestones);
  std::optional<Profiler> profiler;
  if (options_.profile) profiler.emplace(options_.device);
  try {
    Progress silence;
    const Tally last_epoch = trainer_.fit(curriculum_->minibatches(), plan_.epochs,
                                          notes_.progress != nullptr ? *notes_.progress : silence, hooks);
    if (profiler) profile_ = profiler->profile();
    return last_epoch;
  } catch (const Diverged& divergence) {
    const std::string kept = saves() ? ". " + keep_last_good_model() : "";
    distributed::meet(
        "the end of a run that diverged");  // the first rank to end would end the one that saves
    throw Diverged(divergence.what() + kept);
  }
}

// Each rank reads its own files, which on several hosts may be stale copies.
void Run::align_ranks() {
  if (distributed::size() == 1) return;
  distributed::meet(formatted("step {} of a run on the data {} with the settings {:016x}",
                              trainer_.position().steps, fingerprint_of(setup_),
                              io::crc64(io::to_json(model_.recipe.document))));
  // Another kind of processor may round the first weights in another way.
  distributed::copy_from_first_rank(model_.network);
}

Outcome Run::objective(const data::Minibatch& minibatch, nn::Context& context) const {
  const Augmenter::Lesson lesson = [&] {
    const Profiler::Scope timed("batching");
    return curriculum_->augmenter()(minibatch.sequences, context.next_key());
  }();
  const distributed::Sharing sharing(lesson.first);
  const Guesses guesses = setup_.tutor != nullptr ? setup_.tutor->guess(model_, lesson, context)
                                                  : guess(model_, lesson.batch, lesson.examples, context);
  const auto& [scores, targets] = guesses.heads[0];
  return {guesses.loss, model_.network.head(0).decode(scores, context), targets.gather().values()};
}

void Run::after_steps(std::span<const Tally> minibatches) {
  fallback_.judge(minibatches.front().loss());
  for (const Tally& minibatch : minibatches) {
    if (curves_) curves_->add_step(minibatch);
  }
  const std::chrono::duration<double> unsaved = Clock::now() - last_saved_;
  const auto [stops, is_due] =
      on_any_rank(options_.interrupted && options_.interrupted(),
                  saves() && unsaved.count() >= static_cast<double>(options_.checkpoint_seconds));
  if (stops || is_due) {
    save();
    propose_fallback();
  }
  if (!stops) return;
  if (curves_) curves_->flush();
  distributed::meet("the end of an interrupted run");  // the first rank to end would end the one that saves
  fail<Interrupted>("interrupted after {}{}", io::counted(trainer_.position().steps, "step"),
                    options_.out ? "; to go on, train again with --resume" : "");
}

void Run::at_milestone(const Epoch& epoch) {
  // What was held out is scored at the end anyway, and an encoder takes long over it.
  const bool is_idle = model_.vocabularies.encoder && !options_.dev && !training_.keeps_best;
  if (setup_.dev && !is_idle) score_dev(epoch);
  propose_fallback();
}

void Run::score_dev(const Epoch& epoch) {
  const Profiler::Scope timed("dev");
  const NamedTensors averaged = averaged_state();
  const auto identity = [](const NamedTensor& leaf) { return leaf.value.identity(); };
  const bool averages = !std::ranges::equal(averaged, model_.network.state(), {}, identity, identity);
  const NamedTensors current = averages ? snapshot_of(model_.network) : NamedTensors();
  if (averages) model_.network.load_state(averaged);
  const Evaluation evaluation = evaluate_tokens(model_, *setup_.dev);
  double score = 0;
  for (const HeadScores& head : evaluation.heads) score += head.scores.total.f1();
  const bool eligible = 5 * epoch.number > 4 * epoch.of ||
                        (setup_.dev->corpus.size() >= kTrustedDevSequences && !setup_.origin);
  if (training_.keeps_best && eligible && score >= best_.score) {
    best_ = {epoch.number, score, snapshot_of(model_.network)};
  }
  if (averages) model_.network.load_state(current);

  notes_.note("  dev: " + headline(evaluation) +
              (model_.recipe.head_with_ngrams() ? " (without n-grams)" : ""));
  if (!curves_) return;
  curves_->add("dev/loss", evaluation.loss);
  curves_->add("dev/error", evaluation.error());
  for (const HeadScores& head : evaluation.heads) {
    curves_->add(formatted("dev/{}_{}", head.target, head.scores.by_spans ? "f1" : "accuracy"),
                 head.scores.total.f1());
  }
}

// The optimizer's averages, with the running statistics of the moment.
NamedTensors Run::averaged_state() const {
  NamedTensors state = model_.network.state();
  for (NamedTensor& leaf : state) {
    if (const Tensor* average = find(optimizer_->averages(), leaf.name)) leaf.value = *average;
  }
  return state;
}

void Run::save() {
  const Profiler::Scope timed("checkpoints");
  trainer_.require_finite_state();  // on all ranks, so that they stop together
  if (!saves()) return;
  Checkpoint checkpoint{fingerprint_of(setup_), plan_.epochs, trainer_.position(),
                        optimizer_->state(),    best_,        setup_.window()};
  checkpoint.cuts_at_entities = setup_.cuts_at_entities;
  checkpoint.lineage = lineage_;
  curriculum_->mark(checkpoint);
  const std::filesystem::path folder = checkpoint_folder(*options_.out);
  try {
    save_checkpoint(folder, model_, checkpoint);
  } catch (const FileError& error) {
    fail<FileError>("{}{}", error.what(),
                    has_checkpoint_ ? "; --resume goes on from the checkpoint before" : "");
  }
  has_checkpoint_ = true;
  last_saved_ = Clock::now();
}

// Not the averages: reading those of a lazy optimizer changes how they round.
void Run::propose_fallback() {
  if (saves() && best_.epoch == 0)
    fallback_.propose({trainer_.position().steps, snapshot_of(model_.network)});
}

std::string Run::keep_last_good_model() {
  const std::optional<Fallback::Weights>& good = fallback_.good();
  if (best_.epoch == 0 && !good) return "It had no good model yet";
  model_.network.load_state(best_.epoch > 0 ? best_.state : good->state);
  // A run that failed must not replace a model.
  const std::filesystem::path folder =
      io::holds_model(*options_.out) ? *options_.out / kLastGoodFolder : *options_.out;
  try {
    io::save_parts(folder, parts_of(model_), io::Overwrite::yes);
  } catch (const FileError& error) {
    return formatted("The last good model is lost: {}", error.what());
  }
  return formatted("The last good model, from {}, is in {}",
                   best_.epoch > 0 ? formatted("epoch {}", best_.epoch) : formatted("step {}", good->steps),
                   folder.string());
}

bool Run::saves() const { return options_.out && distributed::rank() == 0; }

}  // namespace plait
