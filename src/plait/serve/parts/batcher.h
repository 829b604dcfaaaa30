#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "plait/serve/parts/model_store.h"

namespace plait::serve {

// The texts of one request.
struct Job {
  ServedModel* source = nullptr;
  std::shared_ptr<const LoadedModel> model;
  PredictOptions options;
  std::vector<std::string> texts;
  // Called once, on any thread, with a prediction for each text or else with the failure. It must not throw.
  std::function<void(std::span<const Prediction>, const std::exception_ptr&)> finish;

  // The tags that the options add to the reply.
  int64_t entries_per_token() const { return options.n_best + (options.probabilities ? model->tags : 0); }
  // An estimate of its time on one thread.
  double seconds() const;
};

// Runs jobs together where they can share a pass through their model, but never waits for company.
//
// A brief job runs on the thread that read it, since waking another would take as long. The others would hold
// up that thread's connections, so they queue, and the long ones in a queue of their own.
class Batcher {
 public:
  // `options` must outlive this.
  explicit Batcher(const ServeOptions& options) : ordinary_(options), long_(options) {}

  void submit(std::vector<Job> jobs);
  int64_t waiting() const { return ordinary_.size() + long_.size(); }
  // Finishes the queued jobs.
  void stop();

 private:
  // Its one thread spreads each batch over the cores.
  class Queue {
   public:
    explicit Queue(const ServeOptions& options);

    void push(Job job);
    int64_t size() const;
    void stop() { worker_ = {}; }

   private:
    std::vector<Job> take(const std::stop_token& stop);

    const ServeOptions& options_;
    mutable std::mutex mutex_;
    std::condition_variable_any has_jobs_;
    std::deque<Job> jobs_;
    double seconds_ = 0;  // of those
    std::jthread worker_;
  };

  Queue ordinary_;
  Queue long_;
};

}  // namespace plait::serve
