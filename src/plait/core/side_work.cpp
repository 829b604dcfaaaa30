#include "plait/core/side_work.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "plait/core/memory.h"
#include "plait/core/one_thread.h"
#include "plait/core/waiting.h"

namespace plait {
namespace {

// The loops that have unclaimed chunks.
struct Backlog {
  std::mutex mutex;
  std::vector<SideWork*> loops;
  std::atomic<uint32_t> running_chunks = 0;
  std::atomic<uint32_t> finished_loops = 0;
};

std::atomic<bool> has_backlog = false;

// Never destroyed, since the pool's threads outlive static variables.
Backlog& backlog() {
  static Backlog* const made = [] {
    // A child of a fork would wait for ever on a chunk that another thread had begun. Chunks take memory, so
    // this must run before the memory pool's handler, and so be registered after it.
    memory_use(Device::cpu);
    const auto drain = [] {
      backlog().mutex.lock();
      while (backlog().running_chunks > 0) std::this_thread::yield();
    };
    const auto unlock = [] { backlog().mutex.unlock(); };
    pthread_atfork(drain, unlock, unlock);
    return new Backlog;
  }();
  return *made;
}

void withdraw(SideWork* loop) {
  std::erase(backlog().loops, loop);
  has_backlog = !backlog().loops.empty();
}

}  // namespace

SideWork::SideWork(int64_t count, std::function<void(int64_t)> body)
    : body_(std::move(body)), unclaimed_(count), unfinished_(count), done_(count == 0) {
  if (count == 0) return;
  {
    const std::lock_guard lock(backlog().mutex);
    backlog().loops.push_back(this);
    has_backlog = true;
  }
  wake_workers();
}

SideWork::~SideWork() {
  if (done_) return;
  std::unique_lock lock(backlog().mutex);
  withdraw(this);
  const int64_t dropped = std::exchange(unclaimed_, 0);
  lock.unlock();
  if (dropped > 0) count_as_done(dropped);
  wait();
}

void SideWork::finish() {
  while (!done_ && run_a_chunk(this)) {
  }
  wait();
  if (failure_) std::rethrow_exception(failure_);
}

bool SideWork::help() { return has_backlog && run_a_chunk(nullptr); }

bool SideWork::run_a_chunk(SideWork* only) {
  Backlog& all = backlog();
  std::unique_lock lock(all.mutex);
  if (only != nullptr ? only->unclaimed_ == 0 : all.loops.empty()) return false;
  // What this thread has made itself is still in its core's cache.
  const auto own = std::ranges::find(all.loops, std::this_thread::get_id(), &SideWork::maker_);
  SideWork& loop = *(only != nullptr ? only : own != all.loops.end() ? *own : all.loops.back());
  const int64_t chunk = --loop.unclaimed_;
  if (chunk == 0) withdraw(&loop);
  ++all.running_chunks;
  lock.unlock();
  try {
    const OneThread alone;
    loop.body_(chunk);
  } catch (...) {
    if (!loop.failed_.test_and_set()) loop.failure_ = std::current_exception();
  }
  loop.count_as_done(1);
  --all.running_chunks;
  return true;
}

void SideWork::count_as_done(int64_t chunks) {
  if (unfinished_.fetch_sub(chunks) != chunks) return;
  body_ = nullptr;
  done_ = true;  // from here on, the owner may destroy this
  ++backlog().finished_loops;
  backlog().finished_loops.notify_all();
}

void SideWork::wait() const {
  if (done_) return;
  const std::atomic<uint32_t>& finished = backlog().finished_loops;
  for (uint32_t seen = finished; !done_;) seen = help() ? finished.load() : wait_for_change(finished, seen);
}

}  // namespace plait
