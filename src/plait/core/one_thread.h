#pragma once

namespace plait {

// Until the end of the scope, this thread's parallel loops run inline. For callers that keep the cores busy
// themselves.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();

 private:
  bool was_alone_;
};

}  // namespace plait
