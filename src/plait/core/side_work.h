#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>

namespace plait {

// A loop whose results are not needed yet. Threads of the pool run its chunks whenever they would otherwise
// wait, and `finish` runs the rest. A chunk should be short, since a parallel loop may come meanwhile.
class SideWork {
 public:
  // `body` is destroyed after its last chunk, with what it holds.
  SideWork(int64_t count, std::function<void(int64_t)> body);
  SideWork(const SideWork&) = delete;
  SideWork& operator=(const SideWork&) = delete;
  // Drops the chunks that have not begun.
  ~SideWork();

  // Rethrows a chunk's exception. Any thread may call it, any number of times.
  void finish();

  // For an idle thread. Runs one chunk of any such loop, if there is one.
  static bool help();

 private:
  static bool run_a_chunk(SideWork* only);
  void count_as_done(int64_t chunks);
  void wait() const;

  std::function<void(int64_t)> body_;
  int64_t unclaimed_;
  std::atomic<int64_t> unfinished_;
  std::atomic<bool> done_;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
  std::thread::id maker_ = std::this_thread::get_id();
};

}  // namespace plait
