#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "plait/core/cuda/runtime.h"
#include "plait/core/tensor.h"

namespace plait::cuda {

// How often this thread has copied values to the device, and how often it has waited for values from there.
inline thread_local int64_t uploads = 0;
inline thread_local int64_t waits = 0;

// The one way to the runtime, whose calls it mirrors. Each runs with plait's card selected, and leaves the
// thread's card as it was. The work of all threads keeps one order, on which the memory pool relies.
class Queue {
 public:
  Queue(Runtime& runtime, int card);

  // Its number among those that CUDA_VISIBLE_DEVICES leaves.
  int card() const { return card_; }

  void* allocate(int64_t bytes);
  void release(void* memory);
  void upload(void* device, const void* host, int64_t bytes);
  void download(void* host, const void* device, int64_t bytes);
  void synchronize();

  int find_kernel(const char* name, size_t size) { return runtime_.find_kernel(name, size); }
  void launch(int kernel, const void* body, size_t size, int64_t count, int blocks, int threads);
  void multiply(const Gemm& gemm);

  // A tensor of the CPU's on the device, for the next launches to read. It should not outlive them.
  Tensor upload_briefly(const Tensor& x);

  // Copies the staged values in one piece, and then starts the work that was held back.
  void start_held_work();

 private:
  void submit(std::function<void()> work);
  // Where the values will lie in the staging area. Null if this thread holds no work, or there is no room.
  std::shared_ptr<std::byte> stage(const void* host, int64_t bytes);

  Runtime& runtime_;
  int card_;

  std::mutex mutex_;
  std::vector<std::function<void()>> held_;
  // Device memory that no held work writes to, so a copy to it may overtake that work. Its readers share it.
  std::shared_ptr<std::byte> staging_;
  int64_t bytes_sent_ = 0;         // at the start of that area
  std::vector<std::byte> unsent_;  // what follows them
};

// Loads the CUDA library on first use. Throws an Error that says what is missing.
Queue& queue();

// Holds this thread's work back, so that the many small uploads between its launches become one copy.
// Reading from the device starts the work early. Without CUDA it does nothing.
class JoinedUploads {
 public:
  JoinedUploads();
  ~JoinedUploads();
  JoinedUploads(const JoinedUploads&) = delete;
  JoinedUploads& operator=(const JoinedUploads&) = delete;

  // Work that this has not started goes with the next call to the device.
  void start() const;

 private:
  bool outer_;
};

}  // namespace plait::cuda
