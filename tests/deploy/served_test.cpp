// Models written as plain functions, recorded, and then served or stored.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "plait/deploy/engine.h"
#include "plait/deploy/folding.h"
#include "plait/deploy/onnx_writer.h"
#include "plait/deploy/stored_graph.h"
#include "plait/io/json.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linear.h"
#include "plait/ops/matmul.h"
#include "plait/ops/normalization.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/segments.h"
#include "plait/ops/sequences.h"
#include "plait/ops/softmax.h"
#include "plait/ops/views.h"
#include "plait/transforms/compile.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait::deploy {
namespace {

using testing::FailsWith;
using testing::Near;
using Function = std::function<Tensor(const Ragged& rows)>;

constexpr int64_t kWords = 9;
constexpr int64_t kWidth = 4;

Tensor drawn(const Shape& shape, int64_t seed) { return random::normal(random::key(seed), shape); }
const Tensor& table() {
  static const Tensor values = drawn({kWords, kWidth}, 1);
  return values;
}

Signature signature() { return {.inputs = {{.name = "words", .by_word = true}}}; }

Tensors run_plainly(const Function& function, const Arguments& given) {
  return {function({take_rows(table(), given.values[0]), given.layouts[0]})};
}

RowGraph recorded(const Function& function) {
  return record(signature(), [&](const Arguments& given) { return run_plainly(function, given); });
}

class Served {
 public:
  explicit Served(const RowGraph& graph) : engine_(graph, {.word_keys = kWords}, words({})) {}

  const Engine& engine() const { return engine_; }
  Tensor operator()(const Arguments& given) const {
    return engine_.run({given.layouts, {Tensor()}}, words(given.values[0].to_vector<int32_t>()), true)[0];
  }

 private:
  Words words(std::span<const int32_t> forms) const { return {forms, key_of_, read_}; }

  std::function<int64_t(int32_t)> key_of_ = [](int32_t form) { return form; };
  std::function<Arguments(std::span<const int32_t>)> read_ = [](std::span<const int32_t> forms) -> Arguments {
    return {{{std::ssize(forms)}}, {asarray(std::vector<int64_t>(forms.begin(), forms.end()))}};
  };
  Engine engine_;
};

Arguments random_batch(uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<int64_t> lengths(random() % 7);
  for (int64_t& length : lengths) length = random() % 8;
  const Layout layout(lengths);
  std::vector<int64_t> ids(layout.rows());
  for (int64_t& id : ids) id = static_cast<int64_t>(random() % (kWords + 1)) - 1;
  return {{layout}, {asarray(ids)}};
}

int64_t count_of(const RowGraph& model, std::string_view name) {
  return std::ranges::count(model.graph.nodes, name,
                            [](const Graph::Node& node) { return node.operation->name(); });
}

std::vector<Function> functions() {
  const Tensor weight = drawn({kWidth, kWidth}, 2);
  const Tensor wide = drawn({2 * kWidth, 3}, 3);
  const Tensor vector = drawn({kWidth}, 4);
  const auto squash = compile([](const Tensor& x) { return tanh(x) * 2; });
  const auto cell = [=](const Tensor& x, const Tensors& state) -> Tensors {
    return {tanh(x + matmul(state[1], weight)), state[0] - state[1]};
  };
  return {
      [](const Ragged& x) { return x.values(); },
      [=](const Ragged& x) { return matmul(gelu(x.values()), weight) / vector; },
      [=](const Ragged& x) { return matmul(x.values(), vector); },
      [](const Ragged& x) { return where(greater(x.values(), 0), exp(x.values()), elu(x.values())); },
      [](const Ragged& x) { return softmax(x.values()) + logsumexp(x.values(), 1, true); },
      [](const Ragged& x) { return slice(x.values(), 1, 3, -1, -2); },
      [](const Ragged& x) { return max(window_rows(x, -2, 3).values(), 1); },
      [](const Ragged& x) { return segment_softmax(reverse_rows(x)).values(); },
      [](const Ragged& x) { return segment_mean(x) + first_rows(x) * last_rows(x); },
      [](const Ragged& x) { return astype(positions(x.layout()), DType::float32); },
      [=](const Ragged& x) { return squash(shift_rows(x, -1).values()); },
      [=](const Ragged& x) {
        return linear(concatenate({shift_rows(x, 1).values() * vector - 1, x.values()}, 1) / 3, wide);
      },
      [=](const Ragged& x) { return layer_norm(x.values() + shift_rows(x, 1).values(), vector, vector); },
      [=](const Ragged& x) { return scan(x, {{kWidth, kWidth}, true, 0.5}, std::identity(), cell).values(); },
  };
}

TEST(Served, GivesWhatTheFunctionGivesForAnyBatch) {
  for (size_t index = 0; const Function& function : functions()) {
    SCOPED_TRACE(index++);
    const Served served(recorded(function));
    for (uint32_t seed = 0; seed < 12; ++seed)
      ASSERT_TRUE(Near(served(random_batch(seed)), run_plainly(function, random_batch(seed))[0], 2e-5));
  }
}

TEST(Stored, GivesWhatTheFunctionGivesAfterATripThroughJson) {
  for (size_t index = 0; const Function& function : functions()) {
    SCOPED_TRACE(index++);
    const auto stored = StoredGraph::of(recorded(function), {{"table", table()}});
    const StoredGraph loaded(io::parse_json(io::to_json(stored->document()), "graph.json"), "graph.json");
    for (const auto& [name, variable] : loaded.variables()) {
      variable->value = *find(stored->state(), name);
      EXPECT_EQ(variable->role == Role::table, name == "table");
    }
    const Served served(record(signature(), loaded));
    for (uint32_t seed = 0; seed < 4; ++seed) {
      const Tensor expected = run_plainly(function, random_batch(seed))[0];
      ASSERT_TRUE(Near(loaded(random_batch(seed))[0], expected, 2e-5));
      ASSERT_TRUE(Near(served(random_batch(seed)), expected, 2e-5));
    }
  }
}

TEST(Stored, ADamagedDocumentIsAClearError) {
  const auto open = [](const std::string& operation) {
    const StoredGraph stored(
        io::parse_json(R"({"arguments": 2, "names": [], "constants": [], "outputs": [2], "operations": [)" +
                           operation + "]}",
                       "graph.json"),
        "graph.json");
    record(signature(), stored);
  };
  EXPECT_NO_THROW(open(R"({"name": "negative", "inputs": [1], "attributes": {}})"));
  const std::pair<const char*, const char*> faults[] = {
      {R"({"name": "system", "inputs": [1], "attributes": {}})", "'system'"},
      {R"({"name": "negative", "inputs": [2], "attributes": {}})", "before there is one"},
      {R"({"name": "add", "inputs": [1], "attributes": {}})", "with 1 inputs"},
      {R"({"name": "negative", "inputs": [0], "attributes": {}})", "offsets"},
      {R"({"name": "first_rows", "inputs": [1, 1], "attributes": {}})", "layout"},
      {R"({"name": "astype", "inputs": [1], "attributes": {"dtype": [9]}})", "no dtype 9"},
      {R"({"name": "astype", "inputs": [1], "attributes": {"dtype": 3}})", "list of numbers"},
      {R"({"name": "window_rows", "inputs": [1, 0], "attributes": {"first": [0], "size": [1e9]}})", "limit"},
      {R"({"name": "scan", "inputs": [1, 0], "attributes": {}})", "step"}};
  for (const auto& fault : faults) EXPECT_THAT([&] { open(fault.first); }, FailsWith<Error>(fault.second));
}

TEST(Recording, NamesWhatCannotBeServed) {
  const std::pair<Function, const char*> faults[] = {
      {[](const Ragged& x) { return cumsum(x.values(), 1); }, "'cumsum'"},
      {[](const Ragged& x) { return x.values() - mean(x.values(), 0, true); }, "'sum' along the rows"},
      {[](const Ragged& x) { return flip(x.values(), 0); }, "'slice' along the rows"},
      {[](const Ragged& x) { return softmax(sum(x.values(), 1)); }, "'softmax' along the rows"},
      {[](const Ragged& x) { return x.values() / x.layout().rows(); },
       "'divide' depends on the number of rows"},
      {[](const Ragged& x) { return take_rows(x.values(), positions(x.layout())); }, "'take_rows' unless"},
      {[](const Ragged& x) { return to_padded(x); }, "lengths"},
      {[](const Ragged& /*x*/) { return table(); }, "depend on its input"}};
  for (const auto& fault : faults)
    EXPECT_THAT([&] { recorded(fault.first); }, FailsWith<Error>(fault.second));
}

TEST(Onnx, NamesAnOperationThatItLacks) {
  const RowGraph model = recorded([](const Ragged& x) { return remainder(x.values(), 2); });
  io::OnnxGraph graph;
  EXPECT_THAT([&] { write_onnx(graph, model); }, FailsWith<Error>("'remainder'"));
}

TEST(Passes, FoldScalesAndFuseResiduals) {
  const std::vector<Function> all = functions();
  const RowGraph folded = with_scales_folded(recorded(all[11]));
  EXPECT_EQ(count_of(folded, "multiply") + count_of(folded, "subtract") + count_of(folded, "divide"), 0);
  EXPECT_EQ(count_of(with_residuals_fused(recorded(all[12])), "add"), 0);
}

TEST(Planner, ADeepModelNeedsMemoryForItsLiveValuesOnly) {
  constexpr int64_t kWide = 256;
  const Tensor up = drawn({kWidth, kWide}, 5);
  const Tensor weight = drawn({kWide, kWide}, 6);
  const Served served(recorded([&](const Ragged& x) {
    Tensor rows = linear(shift_rows(x, 1).values(), up);
    for (int layer = 0; layer < 24; ++layer) rows = rows + linear(rows, weight, {}, Activation::relu);
    return sum(rows, 1);
  }));
  // A residual needs its input, its branch and their sum at once.
  constexpr int64_t kRows = 1600;
  EXPECT_LE(served.engine().working_bytes(std::array<int64_t, 2>{100, kRows}),
            kRows * (3 * kWide + 2 * kWidth) * sizeof(float));
}

}  // namespace
}  // namespace plait::deploy
