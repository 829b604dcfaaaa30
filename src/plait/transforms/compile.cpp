#include "plait/transforms/compile.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>
#include <variant>

#include "plait/core/job.h"
#include "plait/transforms/program.h"

namespace plait {
namespace {

struct Recording {
  OperationPtr program;  // null in the entry that says to look again, with the lengths
  size_t tensors = 0;
  std::vector<std::variant<size_t, Layout>> layouts;  // each an argument's, or a constant
  std::any structure;
};

using RecordingPtr = std::shared_ptr<const Recording>;

void append(std::string& key, std::span<const int64_t> numbers) {
  key.append(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
}

std::string with_shapes(std::string key, const Leaves& arguments) {
  append(key,
         std::array<int64_t, 5>{std::ssize(key), std::ssize(arguments.tensors), std::ssize(arguments.layouts),
                                Level::rules_needed(), distributed::Sharing::first_sequence().has_value()});
  for (const Tensor& x : arguments.tensors) {
    append(key, std::array<int64_t, 3>{x.rank(), static_cast<int64_t>(x.dtype()),
                                       static_cast<int64_t>(x.device())});
    append(key, x.shape());
  }
  for (const Layout& layout : arguments.layouts) append(key, std::array{layout.sequences(), layout.rows()});
  return key;
}

std::string with_lengths(std::string key, const Leaves& arguments) {
  for (const Layout& layout : arguments.layouts)
    append(key, {layout.offsets().data<int64_t>(), static_cast<size_t>(layout.offsets().size())});
  return key;
}

struct Fresh {
  RecordingPtr recording;
  Tensors borrowed;  // from transforms that are running now, so a later call could not use them
  bool reads_lengths;
};

Fresh record(FunctionRef<Recordings::Outcome(const Leaves&)> function, const Leaves& arguments) {
  Recorder recorder(Level::rules_needed());
  Leaves traced;
  for (const Tensor& x : arguments.tensors) traced.tensors.push_back(recorder.add_input(x.spec()));
  for (const Layout& layout : arguments.layouts) traced.layouts.push_back(recorder.add_input(layout));
  const Level::Scope scope(&recorder);
  Recordings::Outcome outcome = function(traced);

  Recording recording{.tensors = outcome.leaves.tensors.size(), .structure = std::move(outcome.structure)};
  Tensors outputs = std::move(outcome.leaves.tensors);
  recorder.copy_constants(outputs);
  for (const Layout& layout : outcome.leaves.layouts) {
    const auto argument = std::ranges::find(traced.layouts, layout.offsets().identity(),
                                            [](const Layout& given) { return given.offsets().identity(); });
    if (argument != traced.layouts.end()) {
      recording.layouts.emplace_back(static_cast<size_t>(argument - traced.layouts.begin()));
    } else {
      recording.layouts.emplace_back(layout);
      outputs.push_back(layout.offsets());  // so that it counts as borrowed if it is
    }
  }
  Tensors borrowed;
  recording.program = make_program(recorder.finish(outputs, borrowed));
  return {std::make_shared<Recording>(std::move(recording)), std::move(borrowed),
          recorder.lengths_were_read()};
}

}  // namespace

class Recordings::Cache {
 public:
  RecordingPtr find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    recent_first_.splice(recent_first_.begin(), recent_first_, found->second);
    return found->second->second;
  }

  void add(std::string key, RecordingPtr recording) {
    Entries evicted;  // outlives the lock, since releasing a recording can run a user's code
    const std::lock_guard lock(mutex_);
    if (places_.contains(key)) return;
    recent_first_.emplace_front(std::move(key), std::move(recording));
    places_.emplace(recent_first_.front().first, recent_first_.begin());
    if (recent_first_.size() <= kCapacity) return;
    places_.erase(recent_first_.back().first);
    evicted.splice(evicted.begin(), recent_first_, std::prev(recent_first_.end()));
  }

 private:
  using Entries = std::list<std::pair<std::string, RecordingPtr>>;

  std::mutex mutex_;
  Entries recent_first_;
  std::unordered_map<std::string_view, Entries::iterator> places_;
};

Recordings::Recordings() : cache_(std::make_shared<Cache>()) {}

Recordings::Outcome Recordings::call(FunctionRef<Outcome(const Leaves&)> function, const Leaves& arguments,
                                     std::string facts) const {
  // A served graph is planned as a whole.
  if (Recorder::serving() != nullptr) return function(arguments);
  const std::string key = with_shapes(std::move(facts), arguments);
  Tensors inputs = arguments.tensors;
  for (const Layout& layout : arguments.layouts) inputs.push_back(layout.offsets());

  RecordingPtr recording = cache_->find(key);
  if (recording != nullptr && recording->program == nullptr)
    recording = cache_->find(with_lengths(key, arguments));
  if (recording == nullptr) {
    const Fresh fresh = record(function, arguments);
    recording = fresh.recording;
    inputs.insert(inputs.end(), fresh.borrowed.begin(), fresh.borrowed.end());
    if (fresh.borrowed.empty()) {
      if (fresh.reads_lengths) cache_->add(key, std::make_shared<Recording>());
      cache_->add(fresh.reads_lengths ? with_lengths(key, arguments) : key, recording);
    }
  }

  Outcome outcome{{dispatch(recording->program, inputs)}, recording->structure};
  outcome.leaves.tensors.resize(recording->tensors);
  for (const auto& layout : recording->layouts) {
    const size_t* argument = std::get_if<size_t>(&layout);
    outcome.leaves.layouts.push_back(argument != nullptr ? arguments.layouts[*argument]
                                                         : std::get<Layout>(layout));
  }
  return outcome;
}

}  // namespace plait
