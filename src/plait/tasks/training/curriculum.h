#pragma once

#include <memory>

#include "plait/tasks/training/augmenter.h"
#include "plait/tasks/training/checkpoint.h"

namespace plait {

// What a run trains on at each step, from a corpus in memory or from one that streams.
class Curriculum {
 public:
  // `setup` must outlive the result.
  static std::unique_ptr<Curriculum> of(Setup& setup);
  virtual ~Curriculum() = default;

  const Plan& plan() const { return plan_; }
  virtual data::MinibatchSource& minibatches() = 0;
  // For the sequences of the last minibatch.
  virtual const Augmenter& augmenter() = 0;

  // Notes where it stands, if the trainer's position does not tell.
  virtual void mark(Checkpoint& /*checkpoint*/) const {}
  // Brings itself and the trainer to the checkpoint's position.
  virtual void resume(const Checkpoint& checkpoint, Trainer& trainer) = 0;

 protected:
  // A small corpus needs smaller minibatches and more epochs to get enough steps.
  Curriculum(const Recipe& recipe, int64_t tokens);
  void plan_epochs(int64_t epoch_steps);
  data::MinibatchOptions minibatch_options() const;

 private:
  const TrainingRecipe& training_;
  bool has_tags_;
  bool has_intents_;
  Plan plan_;
};

}  // namespace plait
