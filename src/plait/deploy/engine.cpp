#include "plait/deploy/engine.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "plait/deploy/cached_rows.h"
#include "plait/deploy/folding.h"
#include "plait/ops/creation.h"
#include "plait/ops/views.h"

namespace plait::deploy {
namespace {

constexpr int64_t kMostCachedBytes = int64_t{16} << 20;

// Which values the outputs need, if those that are `given` need nothing.
std::vector<bool> needed_for(const Graph& graph, const std::vector<size_t>& outputs,
                             const std::vector<bool>& given) {
  std::vector<bool> needed(graph.values.size());
  for (const size_t place : outputs) needed[place] = true;
  for (const Graph::Node& node : graph.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.results, [&](size_t place) { return needed[place] && !given[place]; }))
      continue;
    for (const size_t place : node.inputs) needed[place] = true;
  }
  return needed;
}

// The nodes that lead from these inputs to these outputs, with no other values.
Graph part_of(const Graph& graph, const std::vector<size_t>& inputs, const std::vector<size_t>& outputs) {
  std::vector<bool> given(graph.values.size());
  for (const size_t place : inputs) given[place] = true;
  const std::vector<bool> needed = needed_for(graph, outputs, given);

  Graph part;
  std::vector<size_t> places(graph.values.size(), SIZE_MAX);
  const auto moved = [&](std::vector<size_t> values) {
    for (size_t& value : values) {
      if (places[value] == SIZE_MAX) {
        places[value] = part.values.size();
        part.values.push_back(graph.values[value]);
      }
      value = places[value];
    }
    return values;
  };
  part.inputs = moved(inputs);
  for (const Graph::Node& node : graph.nodes) {
    if (std::ranges::any_of(node.results, [&](size_t place) { return needed[place] && !given[place]; }))
      part.nodes.push_back({node.operation, moved(node.inputs), moved(node.results)});
  }
  part.outputs = moved(outputs);
  return part;
}

std::vector<int64_t> columns_of(const Graph& graph) {
  std::vector<int64_t> columns = {0};
  for (const size_t place : graph.outputs)
    columns.push_back(columns.back() + element_count(graph.values[place].shape().without(0)));
  return columns;
}

}  // namespace

struct Engine::Halves {
  Signature signature;
  std::vector<int64_t> counts;
  // The second takes the model's inputs, the results of the first, and whether the markers' results are
  // wanted.
  Graph for_words, for_tokens;
  bool tokens_read_words = false;
};

Engine::Halves Engine::divide(const RowGraph& model, const PackingOptions& options) {
  const Tensor wants_markers = ones({}, DType::boolean);
  // Folding would round int8 weights a second time.
  const bool folds = options.precision == kernels::Precision::float32;
  RowGraph whole =
      packed(with_residuals_fused(folds ? with_scales_folded(model) : model), options, wants_markers);
  Graph& graph = whole.graph;

  const std::vector<bool> by_word = depends_on_word_alone(whole);
  std::vector<bool> can_be_kept(graph.values.size());
  for (const Graph::Node& node : graph.nodes) {
    for (const size_t place : node.results)
      can_be_kept[place] =
          by_word[place] && whole.space_of(place) == kTokens && graph.values[place].dtype() == DType::float32;
  }
  const std::vector<bool> needed = needed_for(graph, graph.outputs, can_be_kept);
  std::vector<size_t> kept;
  for (size_t place = 0; place < needed.size(); ++place) {
    if (needed[place] && can_be_kept[place]) kept.push_back(place);
  }

  Halves halves{whole.signature, whole.counts, part_of(graph, graph.inputs, kept)};
  halves.tokens_read_words =
      std::ranges::any_of(graph.inputs, [&](size_t place) { return by_word[place] && needed[place]; });
  std::vector<size_t> inputs = graph.inputs;
  inputs.insert(inputs.end(), kept.begin(), kept.end());
  // A model with no LSTM has not met the flag.
  graph.values.push_back(wants_markers);
  inputs.push_back(std::ranges::find(graph.values, wants_markers.identity(), &Tensor::identity) -
                   graph.values.begin());
  halves.for_tokens = part_of(graph, inputs, graph.outputs);
  return halves;
}

Engine::Engine(const RowGraph& model, const PackingOptions& options, const Words& markers)
    : Engine(divide(model, options), options, markers) {}

Engine::Engine(Halves halves, const PackingOptions& options, const Words& markers)
    : signature_(std::move(halves.signature)),
      for_words_(std::move(halves.for_words), halves.counts),
      for_tokens_(std::move(halves.for_tokens), halves.counts),
      columns_(columns_of(for_words_.graph)),
      tokens_read_words_(halves.tokens_read_words),
      cache_(options.word_keys, columns_.back(), kMostCachedBytes),
      yes_(ones({}, DType::boolean)),
      no_(zeros({}, DType::boolean)) {
  if (!markers.forms.empty()) open_with(markers, options);
}

void Engine::open_with(const Words& markers, const PackingOptions& options) const {
  std::vector<int64_t> keys(markers.forms.size(), -1);
  std::vector<const float*> rows(keys.size());
  const Buffer<float> memory = find_rows(markers, keys.data(), rows.data());
  const std::span kept =
      std::span(for_tokens_.graph.inputs).subspan(for_words_.graph.inputs.size(), columns_.size() - 1);
  for (const Graph::Node& node : for_tokens_.graph.nodes) {
    take_opening_steps(*node.operation, [&](size_t input, bool at_end) -> const float* {
      const auto found = std::ranges::find(kept, node.inputs[input]);
      if (found == kept.end() || !(at_end ? options.ends_with_marker : options.begins_with_marker))
        return nullptr;
      return (at_end ? rows.back() : rows.front()) + columns_[found - kept.begin()];
    });
  }
}

Buffer<float> Engine::find_rows(const Words& words, const int64_t* keys, const float** rows) const {
  if (columns_.back() == 0) return {};
  std::vector<int32_t> lacking;
  for (size_t i = 0; i < words.forms.size(); ++i) {
    rows[i] = cache_.find(keys[i]);
    if (rows[i] == nullptr) lacking.push_back(words.forms[i]);
  }
  if (lacking.empty()) return {};
  std::ranges::sort(lacking);
  lacking.erase(std::ranges::unique(lacking).begin(), lacking.end());

  const Arguments arguments = words.read(lacking);
  const Tensors results = for_words_.plan.run(for_words_.graph, arguments.flat(), arguments.counts());
  const int64_t width = columns_.back();
  Buffer<float> memory(std::ssize(lacking) * width);
  for (size_t part = 0; part < results.size(); ++part) {
    const Tensor matrix = results[part].compact();
    const int64_t columns = columns_[part + 1] - columns_[part];
    for (int64_t word = 0; word < std::ssize(lacking); ++word)
      std::copy_n(matrix.data<float>() + word * columns, columns,
                  memory.data() + word * width + columns_[part]);
  }
  for (size_t i = 0; i < words.forms.size(); ++i) {
    if (rows[i] != nullptr) continue;
    rows[i] = memory.data() + (std::ranges::lower_bound(lacking, words.forms[i]) - lacking.begin()) * width;
    cache_.offer(keys[i], rows[i]);
  }
  return memory;
}

Tensors Engine::run(Arguments batch, const Words& tokens, bool wants_markers) const {
  std::vector<int64_t> keys(tokens.forms.size());
  std::ranges::transform(tokens.forms, keys.begin(), tokens.key_of);
  std::vector<const float*> rows(keys.size());
  const Buffer<float> new_rows = find_rows(tokens, keys.data(), rows.data());

  if (tokens_read_words_) {
    const Arguments of_words = tokens.read(tokens.forms);
    std::ranges::copy(of_words.layouts | std::views::drop(1), batch.layouts.begin() + 1);
    for (size_t input = 0; input < batch.values.size(); ++input) {
      if (signature_.inputs[input].by_word) batch.values[input] = of_words.values[input];
    }
  }
  const Graph& graph = for_tokens_.graph;
  Tensors arguments = batch.flat();
  for (size_t part = 0; part + 1 < columns_.size(); ++part) {
    const Tensor& like = graph.values[graph.inputs[arguments.size()]];
    const int64_t width = columns_[part + 1] - columns_[part];
    auto storage =
        std::make_shared<Storage>(std::ssize(rows) * width * int64_t{sizeof(float)},
                                  std::make_unique<CachedRows>(rows, keys.data(), columns_[part], width));
    arguments.emplace_back(like.spec().with(like.shape().with(0, std::ssize(rows))), like.strides(),
                           std::move(storage));
  }
  arguments.push_back(wants_markers ? yes_ : no_);

  Tensors results = for_tokens_.plan.run(graph, arguments, batch.counts());
  for (Tensor& result : results) {
    // Such rows would not outlive the call.
    if (result.storage().source() != nullptr) result = copy(result);
  }
  return results;
}

}  // namespace plait::deploy
