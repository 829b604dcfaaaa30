#include "plait/transforms/plan.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "plait/core/interrupt.h"
#include "plait/core/storage.h"
#include "plait/ops/formula_operation.h"

namespace plait {
namespace {

using Node = Graph::Node;

constexpr size_t kForever = std::numeric_limits<size_t>::max();

// Whole groups of 16 rows start each value on a cache line.
int64_t units_of(size_t region, std::span<const int64_t> counts) {
  return region == 0 ? 1 : round_up(counts[region - 1], 16);
}

size_t find_or_add(std::vector<size_t>& places, size_t place) {
  const size_t index = std::ranges::find(places, place) - places.begin();
  if (index == places.size()) places.push_back(place);
  return index;
}

// Orders a graph's nodes, gathering those that are element-wise into chains. A chain takes the nodes of one
// shape, and stays open until something outside it needs a result.
class Scheduler {
 public:
  explicit Scheduler(const Graph& graph) : graph_(graph), readers_(graph.values.size()) {
    for (const size_t place : graph.outputs) ++readers_[place];
    for (const Node& node : graph.nodes) {
      for (const size_t place : node.inputs) ++readers_[place];
    }
  }

  std::vector<ReplayPlan::Instruction> schedule() && {
    for (const Node& node : graph_.nodes) add(node);
    close_if([](const Chain& /*chain*/) { return true; });
    return std::move(instructions_);
  }

 private:
  static constexpr size_t kMaxOpenChains = 8;

  struct Chain {
    TensorSpec domain;  // the shape and the device
    std::vector<const Node*> nodes;
    std::vector<size_t> inputs;
    std::vector<size_t> results;  // of each node

    bool makes(size_t place) const { return std::ranges::find(results, place) != results.end(); }
    bool is_full() const { return inputs.size() + results.size() + 4 > kernels::kMaxChainValues; }
  };

  static const FormulaOperation* formula_of(const Node& node) {
    return dynamic_cast<const FormulaOperation*>(node.operation.get());
  }

  void add(const Node& node) {
    std::optional<TensorSpec> domain;
    if (formula_of(node) != nullptr) domain = graph_.values[node.results[0]].spec().with(DType::boolean);
    close_if([&](const Chain& chain) {
      if (chain.domain == domain) return chain.is_full();
      return std::ranges::any_of(node.inputs, [&](size_t place) { return chain.makes(place); });
    });
    if (!domain) return instructions_.push_back({node});
    Chain& chain = chain_for(*domain);
    chain.nodes.push_back(&node);
    for (const size_t place : node.inputs) {
      if (!chain.makes(place)) find_or_add(chain.inputs, place);
    }
    chain.results.push_back(node.results[0]);
  }

  Chain& chain_for(const TensorSpec& domain) {
    if (const auto found = std::ranges::find(open_, domain, &Chain::domain); found != open_.end())
      return *found;
    if (open_.size() == kMaxOpenChains) close_if([](const Chain& /*chain*/) { return true; });
    return open_.emplace_back(Chain{domain});
  }

  // An open chain reads only what has been emitted, so chains may close in any order.
  template <class Test>
  void close_if(const Test& test) {
    for (auto chain = open_.begin(); chain != open_.end();) {
      if (test(*chain)) {
        emit(*chain);
        chain = open_.erase(chain);
      } else {
        ++chain;
      }
    }
  }

  void emit(const Chain& chain) {
    ReplayPlan::Instruction instruction{.node = {.inputs = chain.inputs}};
    std::vector<size_t> numbered = chain.inputs;
    for (const Node* node : chain.nodes) {
      kernels::Step step{formula_of(*node)->formula(),
                         graph_.values[node->inputs.back()].dtype(),
                         graph_.values[node->results[0]].dtype(),
                         {},
                         kernels::Step::kNoOutput};
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        step.operands[i] = static_cast<uint8_t>(find_or_add(numbered, node->inputs[i]));
        --readers_[node->inputs[i]];
      }
      instruction.chain.push_back(step);
      numbered.push_back(node->results[0]);
    }
    for (size_t i = 0; i < chain.results.size(); ++i) {
      if (readers_[chain.results[i]] == 0) continue;
      instruction.chain[i].output =
          static_cast<int8_t>(find_or_add(instruction.node.results, chain.results[i]));
    }
    instructions_.push_back(std::move(instruction));
  }

  const Graph& graph_;
  std::vector<int64_t> readers_;  // of each value, less those in chains that have closed
  std::vector<Chain> open_;
  std::vector<ReplayPlan::Instruction> instructions_;
};

}  // namespace

ReplayPlan::ReplayPlan(const Graph& graph, std::span<const int64_t> free_counts)
    : instructions_(Scheduler(graph).schedule()),
      homes_(graph.values.size()),
      region_sizes_(free_counts.size() + 1) {
  place_values(graph, free_counts);
}

// Gives the last instruction that reads each value, or a view of it.
std::vector<size_t> ReplayPlan::release_values(const Graph& graph) {
  std::vector<size_t> last_use(graph.values.size());
  for (const size_t place : graph.outputs) last_use[place] = kForever;
  for (size_t index = instructions_.size(); index-- > 0;) {
    const Instruction& instruction = instructions_[index];
    size_t inputs_until = index;
    for (const size_t place : instruction.node.results) {
      last_use[place] = std::max(last_use[place], index);
      if (last_use[place] != kForever) instructions_[last_use[place]].released.push_back(place);
      if (instruction.makes_results()) inputs_until = std::max(inputs_until, last_use[place]);
    }
    for (const size_t place : instruction.node.inputs)
      last_use[place] = std::max(last_use[place], inputs_until);
  }

  return last_use;
}

void ReplayPlan::place_values(const Graph& graph, std::span<const int64_t> free_counts) {
  const std::vector<size_t> last_use = release_values(graph);
  for (const Tensor& value : graph.values) device_ = std::max(device_, value.device());

  std::vector<std::multimap<int64_t, int64_t>> vacancies(region_sizes_.size());  // from size to offset
  std::vector<int64_t> sizes(graph.values.size());
  for (const Instruction& instruction : instructions_) {
    for (const size_t place : instruction.node.results) {
      const Tensor& value = graph.values[place];
      Home& home = homes_[place];
      const auto count =
          value.rank() > 0 ? std::ranges::find(free_counts, value.shape(0)) : free_counts.end();
      if (count != free_counts.end()) home.region = count - free_counts.begin() + 1;
      if (instruction.makes_results() || last_use[place] == kForever || value.device() != device_) continue;

      const int64_t bytes = value.size() * size_of(value.dtype());
      sizes[place] = home.region == 0 ? round_up(bytes, 64) : round_up(bytes / *count, 4);
      auto& vacant = vacancies[home.region];
      int64_t& end = region_sizes_[home.region];
      if (const auto fit = vacant.lower_bound(sizes[place]);
          fit != vacant.end() && fit->first / 2 <= sizes[place]) {
        std::tie(sizes[place], home.offset) = *fit;
        vacant.erase(fit);
      } else {
        home.offset = std::exchange(end, element_count(Shape{end + sizes[place]}));
      }
    }
    for (const size_t place : instruction.released) {
      if (const Home& home = homes_[place]; home.offset != kOwnMemory)
        vacancies[home.region].emplace(sizes[place], home.offset);
    }
  }
}

int64_t ReplayPlan::start_of(size_t region, std::span<const int64_t> counts) const {
  int64_t start = 0;
  for (size_t before = 0; before < region; ++before)
    start += region_sizes_[before] * units_of(before, counts);
  return start;
}

int64_t ReplayPlan::block_bytes(std::span<const int64_t> counts) const {
  return start_of(region_sizes_.size(), counts);
}

Tensors ReplayPlan::run(const Graph& graph, Inputs arguments, std::span<const int64_t> counts) const {
  Tensors live = graph.start(arguments);
  const auto block = std::make_shared<Storage>(block_bytes(counts), device_);
  Tensors inputs;
  Tensors results;
  for (const Instruction& instruction : instructions_) {
    check_interrupt();
    const Node& node = instruction.node;
    for (const size_t place : node.inputs) inputs.push_back(live[place]);
    for (const size_t place : node.results) {
      const Tensor& like = graph.values[place];
      const auto [region, offset] = homes_[place];
      TensorSpec spec = like.spec();
      if (region > 0) spec.shape[0] = counts[region - 1];
      if (offset != kOwnMemory) {
        const int64_t start = start_of(region, counts) + offset * units_of(region, counts);
        results.emplace_back(spec, like.strides(), block, start / size_of(spec.dtype));
      } else if (instruction.makes_results()) {
        results.push_back(region == 0 ? like : Tensor::placeholder(spec));
      } else {
        results.push_back(Tensor::empty(spec));
      }
    }
    if (node.operation != nullptr) {
      node.operation->run(inputs, results);
    } else {
      kernels::elementwise(instruction.chain, inputs, results);
    }
    for (size_t i = 0; i < results.size(); ++i) live[node.results[i]] = std::move(results[i]);
    for (const size_t place : instruction.released) live[place] = {};
    inputs.clear();
    results.clear();
  }
  return pick(live, graph.outputs);
}

}  // namespace plait
