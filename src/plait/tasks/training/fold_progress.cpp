#include "plait/tasks/training/fold_progress.h"

#include <algorithm>

namespace plait {

void FoldProgress::minibatch_done(const Epoch& epoch, const Tally& minibatch) {
  const double done = done_ += rate(minibatch.tokens, folds_ * epoch.of * epoch.planned_tokens);
  const Clock::time_point now = Clock::now();
  if (std::this_thread::get_id() != speaker_ || now < next_note_ || done <= 0 || done >= 1) return;
  next_note_ = now + std::max<Clock::duration>(kPeriod, (now - start_) / 10);
  notes_.note(outlook_line(done, std::chrono::duration<double>(now - start_).count() * (1 - done) / done));
}

}  // namespace plait
