#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plait/kernels/elementwise.h"
#include "plait/transforms/graph.h"

namespace plait {

// How to run a graph: element-wise chains are single passes, and values that do not outlive the call share
// one block of memory.
class ReplayPlan {
 public:
  // A value whose first extent is one of the distinct `free_counts` has as many rows as a run gives for that.
  explicit ReplayPlan(const Graph& graph, std::span<const int64_t> free_counts = {});

  // `graph` is the one that this was made for. No transform may be active.
  Tensors run(const Graph& graph, Inputs arguments, std::span<const int64_t> counts = {}) const;
  // The size of the block for those counts.
  int64_t block_bytes(std::span<const int64_t> counts) const;

  struct Instruction {
    Graph::Node node;  // without an operation if this is a chain
    std::vector<kernels::Step> chain;
    std::vector<size_t> released;  // the values that are dead after it

    // Its results may then be views of its inputs.
    bool makes_results() const { return node.operation != nullptr && node.operation->traits().makes_results; }
  };

 private:
  static constexpr int64_t kOwnMemory = -1;
  // The block has a region for the values of a fixed size, and then one for each free count. There sizes and
  // offsets are bytes for each row.
  struct Home {
    size_t region = 0;
    int64_t offset = kOwnMemory;
  };

  std::vector<size_t> release_values(const Graph& graph);
  void place_values(const Graph& graph, std::span<const int64_t> free_counts);
  int64_t start_of(size_t region, std::span<const int64_t> counts) const;

  std::vector<Instruction> instructions_;
  std::vector<Home> homes_;
  std::vector<int64_t> region_sizes_;
  Device device_ = Device::cpu;  // of the block
};

}  // namespace plait
