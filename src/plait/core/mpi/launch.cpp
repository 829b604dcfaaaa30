#include "plait/core/mpi/launch.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace plait::mpi {
namespace {

std::string_view text_of(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? text : "";
}

std::optional<int> number_in(const char* variable) {
  const std::string_view text = text_of(variable);
  return text.empty() ? std::nullopt : std::optional(std::max(std::atoi(text.data()), 0));
}

std::optional<Launch> launch_by(const char* size_variable, const char* place_variable) {
  const std::optional<int> ranks = number_in(size_variable);
  if (!ranks) return std::nullopt;
  return Launch{*ranks, number_in(place_variable).value_or(0), size_variable};
}

// After `srun -n 4 --pty bash` the environment tells of four tasks, but a command typed there runs once. The
// terminal's port alone does not show that, since the tasks of an srun typed there inherit it. But a task's
// program stays in the task's process group, whereas an interactive shell gives each command a new one.
bool typed_in_slurms_terminal() {
  if (!number_in("SLURM_PTY_PORT") || number_in("SLURM_PROCID") > 0) return false;
  const std::optional<int> task = number_in("SLURM_TASK_PID");
  return !task || ::getpgid(*task) != ::getpgrp();
}

// PMIx gives only the rank. That stands in for the place on the host, since launchers fill a host at a time.
std::optional<Launch> launch_by_pmix() {
  const std::optional<int> rank = number_in("PMIX_RANK");
  const bool slurm_tells_more =
      text_of("PMIX_NAMESPACE").starts_with("slurm.") && number_in("SLURM_STEP_NUM_TASKS");
  if (!rank || slurm_tells_more || number_in("PMI_SIZE")) return std::nullopt;
  return Launch{*rank + 1, *rank, "PMIX_RANK", /*exact=*/false};
}

// The other launchers may run inside a step of Slurm's, so they come first.
std::optional<Launch> innermost_launch() {
  if (auto open_mpi = launch_by("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK")) return open_mpi;
  if (number_in("MPI_LOCALRANKID")) {
    if (auto mpich = launch_by("PMI_SIZE", "MPI_LOCALRANKID")) return mpich;
  }
  if (auto pmix = launch_by_pmix()) return pmix;
  if (typed_in_slurms_terminal()) return std::nullopt;
  if (auto pmi = launch_by("PMI_SIZE", "SLURM_LOCALID")) return pmi;
  // SLURM_NTASKS would not do: it is also set in a batch script, which is one process.
  return launch_by("SLURM_STEP_NUM_TASKS", "SLURM_LOCALID");
}

}  // namespace

std::optional<Launch> find_launch() {
  if (number_in("PLAIT_SINGLE_PROCESS") == 1) return std::nullopt;
  const std::optional<Launch> launch = innermost_launch();
  return launch && launch->exact && launch->ranks < 2 ? std::nullopt : launch;
}

}  // namespace plait::mpi
