#pragma once

#include <optional>
#include <string>

// What a launcher such as mpirun or srun has told this process through its environment.
namespace plait::mpi {

struct Launch {
  int ranks = 0;
  int rank_on_host = 0;
  std::string variable;  // the one that gave `ranks`
  bool exact = true;     // or else there may be more ranks
};

// None for a process on its own, or with PLAIT_SINGLE_PROCESS=1.
std::optional<Launch> find_launch();

}  // namespace plait::mpi
