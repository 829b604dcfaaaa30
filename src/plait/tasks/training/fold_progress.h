#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include "plait/tasks/training/notes.h"

namespace plait {

// Follows folds that train on several threads. Only the thread that made it tells the user how far they are.
class FoldProgress final : public Progress {
 public:
  FoldProgress(Notes& notes, int64_t folds) : notes_(notes), folds_(folds) {}

  void minibatch_done(const Epoch& epoch, const Tally& minibatch) override;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kPeriod{5};

  Notes& notes_;
  int64_t folds_;
  std::atomic<double> done_ = 0;
  std::thread::id speaker_ = std::this_thread::get_id();
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_note_ = start_ + kPeriod;
};

}  // namespace plait
