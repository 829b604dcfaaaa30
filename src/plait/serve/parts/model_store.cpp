#include "plait/serve/parts/model_store.h"

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/one_thread.h"
#include "plait/io/text.h"
#include "plait/serve/parts/background.h"
#include "plait/tasks/model/model.h"

namespace plait::serve {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kWatchPeriod = 100ms;
// A model that is still being copied becomes whole with no change to its manifest.
constexpr auto kRetryPeriod = 1s;

// Of this thread's own work, so that a busy machine does not count.
double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// This also finds a model that loads and cannot answer, before any request does.
double time_a_byte(const Tagger& tagger) {
  constexpr std::string_view kSample = "Please book a table for two in Paris at seven tomorrow";
  const OneThread alone;
  double least = 1;
  for (int turn = 0; turn < 3; ++turn) {
    const double start = thread_seconds();
    tagger.predict(kSample);
    least = std::min(least, thread_seconds() - start);
  }
  return least / kSample.size();
}

std::shared_ptr<const LoadedModel> load_newest(const fs::path& folder, Device device) {
  const auto save = [&] {
    std::error_code absent;
    return std::pair(io::model_id(folder), fs::last_write_time(folder / io::kManifestName, absent));
  };
  while (true) {
    const auto before = save();
    const Tagger tagger = load(folder, device, io::LargeParts::copied);
    if (save() != before) continue;
    return std::make_shared<const LoadedModel>(
        LoadedModel{before.first, tagger, tagger.model().labels(0).size(), std::ssize(tagger.intents()),
                    time_a_byte(tagger)});
  }
}

std::string name_of(const fs::path& folder) {
  return io::printable((folder / "").lexically_normal().parent_path().filename().string());
}

}  // namespace

// Links stay unresolved, since pointing one elsewhere is a way to swap models.
ServedModel::ServedModel(const fs::path& folder, const ServeOptions& options)
    : options_(options),
      folder_(fs::current_path() / folder),
      name_(name_of(folder_)),
      current_(load_newest(folder, options.device)) {}

std::shared_ptr<const LoadedModel> ServedModel::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

void ServedModel::refresh() {
  const auto now = std::chrono::steady_clock::now();
  std::string id;
  try {
    id = io::model_id(folder_);
    if (id == failed_id_ && now < next_attempt_) return;
    if (id != current_->id) {
      std::shared_ptr<const LoadedModel> model = load_newest(folder_, options_.device);
      {
        const std::lock_guard lock(mutex_);
        current_.swap(model);
      }
      ++reloads;
      options_.log(formatted("{}: now serving the model {}", name_, current_->id));
    }
    is_stale = false;
    logged_problem_.clear();
  } catch (const std::exception& error) {
    is_stale = true;
    failed_id_ = id;
    next_attempt_ = now + kRetryPeriod;
    if (std::exchange(logged_problem_, error.what()) != error.what())
      options_.log(formatted("{}: keeping the model {}: {}", name_, current_->id, error.what()));
  }
}

ModelStore::ModelStore(const ServeOptions& options) {
  if (options.models.empty()) fail("expected at least one model to serve");
  for (const fs::path& folder : options.models) {
    const std::string& name = models_.emplace_back(folder, options).name();
    if (std::ranges::count(models_, name, &ServedModel::name) > 1) {
      fail(
          "two models are in folders named {}, and a request could not tell them apart; rename one, or link "
          "to it under another name",
          io::in_quotes(name));
    }
  }
  watcher_ = in_background([this](const std::stop_token& stop) {
    const OneThread leaves_the_cores_to_requests;
    std::mutex mutex;
    std::condition_variable_any wake;
    std::unique_lock lock(mutex);
    while (!wake.wait_for(lock, stop, kWatchPeriod, [&] { return stop.stop_requested(); }))
      std::ranges::for_each(models_, &ServedModel::refresh);
  });
}

std::vector<std::string> ModelStore::names() const {
  std::vector<std::string> names;
  for (const ServedModel& model : models_) names.push_back(model.name());
  return names;
}

}  // namespace plait::serve
