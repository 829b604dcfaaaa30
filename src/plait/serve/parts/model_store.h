#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "plait/serve/server.h"
#include "plait/tasks/tagger.h"

namespace plait::serve {

// One save of a model. A request keeps it alive, whatever happens to its folder meanwhile.
struct LoadedModel {
  std::string id;
  Tagger tagger;
  int64_t tags = 0;
  int64_t intents = 0;
  double seconds_per_byte = 0;  // of ordinary text, on one thread
};

// A folder, and the last good model that it has held.
class ServedModel {
 public:
  // Throws if the folder holds no good model.
  ServedModel(const std::filesystem::path& folder, const ServeOptions& options);

  const std::string& name() const { return name_; }
  std::shared_ptr<const LoadedModel> current() const;
  // Takes up a new model if the folder has one. Only one thread calls it.
  void refresh();

  std::atomic<int64_t> texts = 0;
  std::atomic<int64_t> batches = 0;
  std::atomic<int64_t> reloads = 0;
  std::atomic<bool> is_stale = false;  // the folder holds something that cannot be served

 private:
  const ServeOptions& options_;
  std::filesystem::path folder_;
  std::string name_;
  mutable std::mutex mutex_;
  std::shared_ptr<const LoadedModel> current_;
  std::string logged_problem_;
  std::string failed_id_;
  std::chrono::steady_clock::time_point next_attempt_;
};

// The models of a server, and the thread that watches their folders.
class ModelStore {
 public:
  // `options` must outlive this.
  explicit ModelStore(const ServeOptions& options);

  std::deque<ServedModel>& all() { return models_; }
  std::vector<std::string> names() const;
  void stop() { watcher_ = {}; }

 private:
  std::deque<ServedModel> models_;
  std::jthread watcher_;
};

}  // namespace plait::serve
