#include "plait/tasks/training/fold_progress.h"

#include <algorithm>

#include "plait/core/format.h"

namespace plait {

void FoldProgress::minibatch_done(const Epoch& epoch, const Tally& minibatch) {
  const double done = done_ += rate(minibatch.tokens, folds_ * epoch.of * epoch.planned_tokens);
  const Clock::time_point now = Clock::now();
  if (std::this_thread::get_id() != speaker_ || now < next_note_ || done <= 0 || done >= 1) return;
  next_note_ = now + std::max<Clock::duration>(kPeriod, (now - start_) / 10);
  const auto seconds =
      static_cast<int64_t>(std::chrono::duration<double>(now - start_).count() * (1 - done) / done);
  notes_.note(formatted("  {:.0f}% done, {}:{:02} left", 100 * done, seconds / 60, seconds % 60));
}

}  // namespace plait
