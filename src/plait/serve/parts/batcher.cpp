#include "plait/serve/parts/batcher.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "plait/core/one_thread.h"
#include "plait/serve/parts/background.h"
#include "plait/serve/parts/refusal.h"

namespace plait::serve {
namespace {

constexpr double kBriefSeconds = 0.001;
constexpr double kBatchSeconds = 0.1;  // and a job that takes more is a long one

auto pass_of(const Job& job) {
  const auto& [n_best, probabilities, intent_threshold, tokenized, top] = job.options;
  return std::tuple(job.model.get(), n_best, probabilities, intent_threshold, tokenized, top);
}

void run_in_one_pass(std::span<Job> jobs) {
  std::vector<Prediction> predictions;
  try {
    std::vector<std::string> texts;
    for (const Job& job : jobs) texts.insert(texts.end(), job.texts.begin(), job.texts.end());
    predictions = jobs[0].model->tagger.predict(texts, jobs[0].options);
  } catch (const std::exception&) {
    if (jobs.size() == 1) return jobs[0].finish({}, std::current_exception());
    // Only the job at fault may fail.
    for (Job& job : jobs) run_in_one_pass({&job, 1});
    return;
  }
  ++jobs[0].source->batches;
  jobs[0].source->texts += std::ssize(predictions);
  for (size_t first = 0; const Job& job : jobs)
    job.finish(
        std::span(predictions).subspan(std::exchange(first, first + job.texts.size()), job.texts.size()),
        nullptr);
}

void run(std::span<Job> jobs) {
  while (!jobs.empty()) {
    const auto shares_pass = [pass = pass_of(jobs[0])](const Job& job) { return pass_of(job) == pass; };
    const auto count =
        static_cast<size_t>(std::partition(jobs.begin(), jobs.end(), shares_pass) - jobs.begin());
    run_in_one_pass(jobs.first(count));
    jobs = jobs.subspan(count);
  }
}

}  // namespace

double Job::seconds() const {
  constexpr size_t kBytesLikeAnEmptyText = 8;
  size_t bytes = 0;
  for (const std::string& text : texts) bytes += text.size() + kBytesLikeAnEmptyText;
  // A tag that the options add to each token costs about so much for a byte, most of it to be written out.
  constexpr double kSecondsPerEntry = 1e-7;
  const auto entries = static_cast<double>(entries_per_token());
  return static_cast<double>(bytes) * (model->seconds_per_byte + kSecondsPerEntry * entries);
}

void Batcher::submit(std::vector<Job> jobs) {
  std::vector<Job> brief;
  for (Job& job : jobs) {
    if (const double seconds = job.seconds(); seconds <= kBriefSeconds) {
      brief.push_back(std::move(job));
    } else {
      (seconds <= kBatchSeconds ? ordinary_ : long_).push(std::move(job));
    }
  }
  const OneThread since_each_core_has_its_connections;
  run(brief);
}

void Batcher::stop() {
  ordinary_.stop();
  long_.stop();
}

Batcher::Queue::Queue(const ServeOptions& options)
    : options_(options), worker_(in_background([this](const std::stop_token& stop) {
        while (true) {
          std::vector<Job> jobs = take(stop);
          if (jobs.empty()) return;
          run(jobs);
        }
      })) {}

void Batcher::Queue::push(Job job) {
  std::unique_lock lock(mutex_);
  if (std::ssize(jobs_) >= options_.max_waiting || seconds_ > static_cast<double>(options_.timeout_seconds)) {
    lock.unlock();
    return job.finish({}, std::make_exception_ptr(Refusal(http::Status::too_many_requests,
                                                          "the server has too much work; try again later")));
  }
  seconds_ += job.seconds();
  jobs_.push_back(std::move(job));
  lock.unlock();
  has_jobs_.notify_one();
}

int64_t Batcher::Queue::size() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(jobs_);
}

// None once it is stopped and empty.
std::vector<Job> Batcher::Queue::take(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  has_jobs_.wait(lock, stop, [&] { return !jobs_.empty(); });
  std::vector<Job> jobs;
  double seconds = 0;
  for (; !jobs_.empty() && seconds < kBatchSeconds; jobs_.pop_front())
    seconds += jobs.emplace_back(std::move(jobs_.front())).seconds();
  seconds_ = jobs_.empty() ? 0 : seconds_ - seconds;
  return jobs;
}

}  // namespace plait::serve
