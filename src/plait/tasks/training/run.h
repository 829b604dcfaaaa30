#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "plait/nn/selecting.h"
#include "plait/tasks/training/curriculum.h"
#include "plait/tasks/training/fallback.h"
#include "plait/train/curves.h"

namespace plait {

// Trains a model that is set up: it scores dev, keeps the best weights, logs and saves checkpoints.
class Run {
 public:
  // The first three must outlive this.
  Run(const TrainOptions& options, Setup& setup, Notes& notes, Lineage lineage = {});

  // The checkpoint is of a run on the same data.
  void resume(Checkpoint checkpoint);
  // Leaves the model's layers with their final weights. If the run diverges, this saves the last good model
  // and throws.
  RunFigures finish();

 private:
  using Clock = std::chrono::steady_clock;

  void align_ranks();
  Tally fit();
  Outcome objective(const data::Minibatch& minibatch, nn::Context& context) const;
  void after_steps(std::span<const Tally> minibatches);
  void at_milestone(const Epoch& epoch);
  void score_dev(const Epoch& epoch);
  NamedTensors averaged_state() const;
  void save();
  void propose_fallback();
  // Says what it kept, and where.
  std::string keep_last_good_model();
  bool saves() const;

  const TrainOptions& options_;
  Setup& setup_;
  Notes& notes_;
  Lineage lineage_;
  Model& model_;
  const TrainingRecipe& training_;
  std::unique_ptr<Curriculum> curriculum_;
  Plan plan_;
  std::unique_ptr<nn::Freeze> freeze_;  // before the optimizer, which must not see what it covers
  std::unique_ptr<optim::Optimizer> optimizer_;
  Trainer trainer_;
  BestModel best_;
  Fallback fallback_;
  std::optional<Profile> profile_;
  std::optional<Curves> curves_;
  bool has_checkpoint_ = false;  // of this run
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace plait
