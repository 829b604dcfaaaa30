#include "plait/core/threads.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <exception>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "plait/core/cores.h"
#include "plait/core/format.h"
#include "plait/core/job.h"
#include "plait/core/one_thread.h"
#include "plait/core/side_work.h"
#include "plait/core/waiting.h"

namespace plait {
namespace {

using Body = FunctionRef<void(int64_t)>;

thread_local bool inside_loop = false;
// Rises whenever the workers have something new to look at.
alignas(64) std::atomic<uint32_t> calls_for_help = 0;

// One thread's unclaimed chunks. The owner takes from the front and the others from the back.
class alignas(64) Share {
 public:
  void assign(int64_t first, int64_t last) {
    range_.store({static_cast<uint32_t>(first), static_cast<uint32_t>(last)}, std::memory_order_release);
  }

  std::optional<uint32_t> claim(bool as_owner) {
    Range range = range_.load(std::memory_order_relaxed);
    while (range.first < range.last) {
      const Range rest = as_owner ? Range{range.first + 1, range.last} : Range{range.first, range.last - 1};
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire, std::memory_order_relaxed)) {
        return as_owner ? range.first : rest.last;
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Range {
    uint32_t first;
    uint32_t last;
  };
  std::atomic<Range> range_{Range{0, 0}};
};

class ThreadPool {
 public:
  explicit ThreadPool(int threads) : shares_(threads) {
    // Workers inherit this mask, which leaves signals to the program's own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      for (int self = 1; self < threads; ++self) workers_.emplace_back([this, self] { serve(self); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The others take a missing worker's share.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  ~ThreadPool() {
    stopping_ = true;
    wake_workers();
    for (std::thread& worker : workers_) worker.join();
  }

  int size() const { return static_cast<int>(shares_.size()); }

  void run(int64_t count, Body body) {
    body_ = &body;
    unfinished_.store(static_cast<uint32_t>(count), std::memory_order_relaxed);
    for (int self = 0; self < size(); ++self) {
      shares_[self].assign((count * self + size() - 1) / size(), (count * (self + 1) + size() - 1) / size());
    }
    wake_workers();
    work(0);
    for (uint32_t left = unfinished_.load(std::memory_order_acquire); left > 0;) {
      left =
          SideWork::help() ? unfinished_.load(std::memory_order_acquire) : wait_for_change(unfinished_, left);
    }
    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void serve(int self) {
    for (uint32_t seen = calls_for_help; !stopping_;) {
      work(self);
      seen = SideWork::help() ? calls_for_help.load() : wait_for_change(calls_for_help, seen);
    }
  }

  // A worker reads the body only after a claim, and the loop cannot end before that chunk is counted. So the
  // caller never waits for a worker that came too late to help.
  void work(int self) {
    inside_loop = true;
    uint32_t finished = 0;
    for (int distance = 0; distance < size(); ++distance) {
      Share& share = shares_[(self + distance) % size()];
      for (; const auto chunk = share.claim(distance == 0); ++finished) {
        try {
          (*body_)(*chunk);
        } catch (...) {
          if (!failed_.exchange(true)) failure_ = std::current_exception();
        }
      }
    }
    inside_loop = false;
    if (finished > 0 && unfinished_.fetch_sub(finished) == finished) unfinished_.notify_one();
  }

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  const Body* body_ = nullptr;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<uint32_t> unfinished_ = 0;
};

std::atomic<int> requested_threads = 0;
std::atomic<int> assumed_cores = 0;
std::atomic_flag pool_taken;
ThreadPool* pool = nullptr;  // belongs to whoever set pool_taken

// The child of a fork has none of the workers, so it abandons the pool and starts its own when needed.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  pool = nullptr;
  pool_taken.clear();
});

int cores() {
  static const int count = std::min(usable_cores(), kMaxThreads);
  return count;
}

}  // namespace

int thread_count() {
  const int requested = requested_threads.load(std::memory_order_relaxed);
  return requested > 0 ? requested : std::max(1, cores() / distributed::ranks_sharing_cores());
}

void set_thread_count(int count) {
  if (count < 0 || count > kMaxThreads)
    fail("set_thread_count: expected 0 to {}, got {}", kMaxThreads, count);
  requested_threads = count;
}

void wake_workers() {
  ++calls_for_help;
  calls_for_help.notify_all();
}

OneThread::OneThread() : was_alone_(std::exchange(inside_loop, true)) {}

OneThread::~OneThread() { inside_loop = was_alone_; }

void assume_cores(int count) { assumed_cores = count; }

int available_threads() {
  const int assumed = assumed_cores.load(std::memory_order_relaxed);
  return inside_loop ? 1 : std::min(thread_count(), assumed > 0 ? assumed : cores());
}

void parallel_for(int64_t count, Body body) {
  const int threads = count > 1 && count <= UINT32_MAX ? available_threads() : 1;
  if (threads == 1 || pool_taken.test_and_set(std::memory_order_acquire)) {
    for (int64_t chunk = 0; chunk < count; ++chunk) body(chunk);
    return;
  }
  const struct Release {
    ~Release() { pool_taken.clear(std::memory_order_release); }
  } release;
  if (pool == nullptr || pool->size() != threads) delete std::exchange(pool, new ThreadPool(threads));
  pool->run(count, body);
}

}  // namespace plait
