#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "plait/train/metrics.h"

namespace plait {

// What some minibatches add up to.
struct Tally {
  int64_t minibatches = 0;
  int64_t tokens = 0;
  int64_t scored = 0;  // the positions that have a target
  int64_t wrong = 0;
  double summed_loss = 0;
  double seconds = 0;
  int64_t untimed_tokens = 0;  // those from before a checkpoint, whose seconds are not kept
  double learning_rate = 0;    // of the last minibatch

  double loss() const { return rate(summed_loss, scored); }
  double error() const { return rate(wrong, scored); }
  double tokens_per_second() const {
    return seconds > 0 ? static_cast<double>(tokens - untimed_tokens) / seconds : 0;
  }

  Tally& operator+=(const Tally& other);
};

struct Epoch {
  int64_t number = 0;  // from 1
  int64_t of = 0;
  int64_t planned_tokens = 0;
  Tally tally;  // so far
  // Set at its end. Epochs of a few minibatches are too many to report, so only some of them are milestones.
  bool milestone = false;
};

// Is told how training goes. This base class keeps silent. An exception from it stops the run.
class Progress {
 public:
  virtual ~Progress() = default;

  virtual void note(std::string_view /*line*/) {}
  virtual void minibatch_done(const Epoch& /*epoch*/, const Tally& /*minibatch*/) {}
  virtual void epoch_done(const Epoch& /*epoch*/) {}
};

// As in "1:05 left".
std::string time_left(double seconds);
// The line that tells how far a long job is.
std::string outlook_line(double share_done, double seconds_left);

// A line for each of the first 10 minibatches, then for every 100, and for the epoch.
std::unique_ptr<Progress> line_progress(std::FILE* stream);
// A bar that is redrawn in place, and a line for the epoch.
std::unique_ptr<Progress> bar_progress(std::FILE* stream);
// The bar on a terminal, and lines otherwise.
std::unique_ptr<Progress> progress_for(std::FILE* stream);

}  // namespace plait
