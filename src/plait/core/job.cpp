#include "plait/core/job.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/mpi/launch.h"
#include "plait/core/mpi/runtime.h"

namespace plait::distributed {
namespace {

std::atomic<mpi::Runtime*> joined = nullptr;
std::atomic<int64_t> sent = 0;
std::mutex messages;
pid_t joined_process = 0;
thread_local std::optional<int64_t> shared_from;

// Meets the other ranks, and says where they are if that is not `place`.
std::optional<std::string> disagreement(mpi::Runtime& job, std::string_view place) {
  if (job.meet(std::hash<std::string_view>()(place))) return std::nullopt;
  using Text = std::array<char, 400>;
  Text own{};
  place.copy(own.data(), own.size() - 1);
  std::vector<Text> places(job.size());
  job.gather(own.data(), places.data(), sizeof own);
  const auto other = std::ranges::find_if(places, [&](const Text& text) { return text != places[0]; });
  if (other == places.end()) return formatted("the ranks disagree on the rest of {}...", own.data());
  return formatted("the ranks are out of step: rank 0 is at {}, but rank {} is at {}", places[0].data(),
                   other - places.begin(), other->data());
}

void leave(int status, void* /*unused*/) {
  if (::getpid() != joined_process) return;  // a child of `fork`
  std::fflush(nullptr);
  mpi::Runtime& job = *joined;
  const std::unique_lock turn(messages, std::try_to_lock);
  if (status != 0 || !turn) return job.abort(status != 0 ? status : 1);
  // A rank that still counts on this one gets an error.
  while (disagreement(job, "the end of its program")) {
  }
  job.finish();
}

std::string described(const mpi::Launch& launch) {
  return formatted("this is one of {}{} ranks, as {} says", launch.exact ? "" : "at least ", launch.ranks,
                   launch.variable);
}

// Null if there is no MPI and this may be the only rank. Any other rank then ends the job with the cause.
mpi::Runtime* load(const mpi::Launch& launch) {
  const char* chosen = std::getenv("PLAIT_MPI_LIBRARY");
  const char* name = chosen != nullptr ? chosen : "libplait_mpi.so";
  // MPI's own plug-ins look for its symbols among the global ones.
  void* library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
  void* entry = library != nullptr ? dlsym(library, "plait_mpi_runtime") : nullptr;
  if (entry == nullptr) {
    if (launch.ranks == 1) return nullptr;
    fail(
        "{}, but MPI is not available: {}. Build plait with -DPLAIT_MPI=ON, or set PLAIT_SINGLE_PROCESS=1 "
        "for "
        "runs that have nothing to do with each other",
        described(launch), dlerror());
  }
  mpi::Runtime* job = reinterpret_cast<decltype(&plait_mpi_runtime)>(entry)(mpi::Runtime::kInterface);
  if (job == nullptr) fail("MPI is not available: {} belongs to another build of plait", name);
  return job;
}

mpi::Runtime* join() {
  const std::optional<mpi::Launch> launch = mpi::find_launch();
  if (!launch) return nullptr;
  mpi::Runtime* job = load(*launch);
  if (job == nullptr) return nullptr;
  if (launch->exact ? job->size() != launch->ranks : job->size() < launch->ranks) {
    fail("{}, but MPI sees {}; use the mpirun of plait's MPI, or srun --mpi=pmix", described(*launch),
         job->size());
  }
  joined_process = ::getpid();
  joined = job;
  if (job->owns_mpi()) ::on_exit(leave, nullptr);
  return job;
}

// Null for a process on its own.
mpi::Runtime* runtime() {
  static mpi::Runtime* const job = join();
  return job;
}

}  // namespace

int rank() { return runtime() != nullptr ? runtime()->rank() : 0; }

int size() { return runtime() != nullptr ? runtime()->size() : 1; }

bool has_joined() { return joined != nullptr; }

void meet(std::string_view place) {
  if (size() == 1) return;
  const Exchange nothing_more(place);
}

int64_t bytes_sent() { return sent; }

int ranks_sharing_cores() { return has_joined() ? joined.load()->ranks_sharing_cores() : 1; }

Sharing::Sharing(int64_t first_sequence) : outer_(shared_from) {
  if (first_sequence < 0) fail("Sharing: expected a place of at least 0, got {}", first_sequence);
  if (size() > 1) shared_from = first_sequence;
}

Sharing::~Sharing() { shared_from = outer_; }

std::optional<int64_t> Sharing::first_sequence() { return shared_from; }

Exchange::Exchange(std::string_view place) : turn_(messages) {
  if (size() == 1) fail("{}: there are no other ranks", place);
  sent += 2 * sizeof(uint64_t);
  if (const std::optional<std::string> problem = disagreement(*runtime(), place)) throw Error(*problem);
}

void Exchange::sum(void* values, int64_t count, DType dtype) const {
  sent += count * size_of(dtype);
  runtime()->sum(values, count, dtype);
}

void Exchange::gather(const void* own, void* all, int64_t bytes_each) const {
  sent += bytes_each;
  runtime()->gather(own, all, bytes_each);
}

void Exchange::broadcast(void* values, int64_t bytes, int root) const {
  if (root == rank()) sent += bytes;
  runtime()->broadcast(values, bytes, root);
}

}  // namespace plait::distributed
