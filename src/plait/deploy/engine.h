#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plait/deploy/packing.h"
#include "plait/kernels/row_cache.h"
#include "plait/transforms/plan.h"

namespace plait::deploy {

// Some words, as the ids that a caller has for their spellings.
struct Words {
  std::span<const int32_t> forms;
  // Equal for forms that the model cannot tell apart, or -1 for one whose rows should not be kept.
  FunctionRef<int64_t(int32_t form)> key_of;
  // The model's inputs that depend on the word alone, for one sequence of forms.
  FunctionRef<Arguments(std::span<const int32_t> forms)> read;
};

// Runs a model on the CPU, as two planned graphs. The first finds all that depends on a word alone, and a
// cache keeps that. The second starts from there. Any number of threads may use one engine, and no result
// depends on what else is in its batch.
class Engine {
 public:
  // `markers` are those that the options tell of, the opening one first.
  Engine(const RowGraph& model, const PackingOptions& options, const Words& markers);

  // `batch` has the layout of the tokens, and the inputs that depend on more than the word. Unless the
  // markers' results are wanted, they are any numbers.
  Tensors run(Arguments batch, const Words& tokens, bool wants_markers) const;

  // What a run needs for its values, beside the cache.
  int64_t working_bytes(std::span<const int64_t> counts) const {
    return for_tokens_.plan.block_bytes(counts);
  }

 private:
  struct Stage {
    Stage(Graph its_graph, std::span<const int64_t> counts)
        : graph(std::move(its_graph)), plan(graph, counts) {}
    Graph graph;
    ReplayPlan plan;
  };
  struct Halves;

  Engine(Halves halves, const PackingOptions& options, const Words& markers);
  static Halves divide(const RowGraph& model, const PackingOptions& options);
  // Fills `rows` for each form. Some may lie in the memory that is returned.
  Buffer<float> find_rows(const Words& words, const int64_t* keys, const float** rows) const;
  void open_with(const Words& markers, const PackingOptions& options) const;

  Signature signature_;
  Stage for_words_, for_tokens_;
  std::vector<int64_t>
      columns_;             // where each result of the first stage starts in a word's row, and then the end
  bool tokens_read_words_;  // the second stage also takes inputs of the first
  kernels::RowCache cache_;
  Tensor yes_, no_;
};

}  // namespace plait::deploy
