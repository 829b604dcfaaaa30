#include "plait/ops/lstm.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/lstm_over_words.h"
#include "plait/ops/rows.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;

struct Cell {
  int64_t width;
  bool peepholes = false;
  int64_t own_width = 0;  // with a projection
};
using Cells = std::vector<Cell>;

// x, then the weights of each cell.
Tensors arguments_for(const Layout& layout, int64_t inputs, const Cells& cells, DType dtype) {
  Tensors arguments{sample(1, {layout.rows(), inputs}, -1, 1, dtype)};
  const auto add = [&](const Shape& shape) {
    arguments.push_back(sample(arguments.size() + 1, shape, -0.3, 0.3, dtype));
  };
  for (const auto& [width, peepholes, own_width] : cells) {
    const int64_t cell = own_width > 0 ? own_width : width;
    for (const Shape& shape : {Shape{inputs, 4 * cell}, Shape{width, 4 * cell}, Shape{4 * cell}}) add(shape);
    if (peepholes) add({3, cell});
    if (own_width > 0) add({cell, width});
  }
  return arguments;
}

using Implementation = std::function<decltype(lstm)>;

// Passes alternate in direction.
Function layer(const Implementation& implementation, const Layout& layout, const Cells& cells) {
  return [=](const Tensors& a) {
    std::vector<LstmPass> passes;
    for (auto next = a.begin() + 1; const Cell& cell : cells) {
      passes.push_back({*next++, *next++, *next++, passes.size() % 2 == 1, 0.1,
                        cell.peepholes ? *next++ : Tensor(), cell.own_width > 0 ? *next++ : Tensor()});
    }
    return Tensors{implementation({a[0], layout}, passes).values()};
  };
}

Tensors outputs_and_gradients(const Function& function, const Tensors& arguments) {
  Tensors all = gradient_of(scalar_of(function))(arguments);
  all.push_back(function(arguments)[0]);
  return all;
}

RC_GTEST_PROP(Lstm, TheFusedLayerMatchesItsTwin, (bool wide)) {
  const auto below = [](int64_t low, int64_t high) {
    return rc::gen::resize(100, rc::gen::inRange(low, high));
  };
  const Layout layout(*rc::gen::container<std::vector<int64_t>>(*below(0, 10), below(0, 7)));
  Cells cells(*below(1, 4));
  for (Cell& cell : cells) cell = {*below(1, 40), *below(0, 2) == 1, *below(0, 2) * *below(1, 40)};
  const Tensors arguments =
      arguments_for(layout, *below(1, 20), cells, wide ? DType::float64 : DType::float32);
  const Tensors fused = outputs_and_gradients(layer(lstm, layout, cells), arguments);
  const Tensors plain = outputs_and_gradients(layer(lstm_twin, layout, cells), arguments);
  for (size_t i = 0; i < fused.size(); ++i)
    RC_ASSERT(static_cast<bool>(Near(fused[i], plain[i], wide ? 1e-12 : 1e-4)));
}

TEST(Lstm, FirstAndSecondDerivativesMatchFiniteDifferences) {
  const Layout layout{3, 0, 1, 4};
  const Cells cells{{3}, {2, true, 3}};
  const Tensors arguments = arguments_for(layout, 2, cells, DType::float64);
  const Function loss = scalar_of(layer(lstm, layout, cells));
  EXPECT_TRUE(MatchesFiniteDifferences(loss, arguments));
  EXPECT_TRUE(MatchesFiniteDifferences(scalar_of(gradient_of(loss)), arguments));
}

TEST(Lstm, ThreadsChangeNoBit) {
  const Layout layout{9, 30, 2, 17, 11, 5, 5, 21, 13};
  for (const Cells& cells : {Cells{{150}}, Cells{{150}, {150}}, Cells{{150, true, 170}}}) {
    const Tensors arguments = arguments_for(layout, 70, cells, DType::float32);
    const WithThreads one(1);
    const Tensors expected = outputs_and_gradients(layer(lstm, layout, cells), arguments);
    for (const int threads : {2, 5}) {
      set_thread_count(threads);
      const Tensors actual = outputs_and_gradients(layer(lstm, layout, cells), arguments);
      for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(SameBits(actual[i], expected[i]));
    }
  }
}

TEST(Lstm, ASequenceDoesNotDependOnItsNeighbours) {
  const Cells cells{{20}, {20, true, 9}};
  Tensors arguments = arguments_for({40, 3}, 5, cells, DType::float32);
  const Tensor together = layer(lstm, {40, 3}, cells)(arguments)[0];
  arguments[0] = slice(arguments[0], 0, 40, 43);
  EXPECT_TRUE(SameBits(layer(lstm, {3}, cells)(arguments)[0], slice(together, 0, 40, 43)));
}

TEST(Lstm, AWrongWeightIsNamed) {
  const Cells cells{{3, true}};
  Tensors arguments = arguments_for({2}, 5, cells, DType::float32);
  arguments[4] = slice(arguments[4], 0, 0, 2);
  EXPECT_THAT([&] { layer(lstm, {2}, cells)(arguments); },
              FailsWith("lstm", "peepholes", "(3, 3)", "(2, 3)"));
  arguments[1] = slice(arguments[1], 0, 0, 4);
  EXPECT_THAT([&] { layer(lstm, {2}, cells)(arguments); },
              FailsWith("lstm", "input weight", "(5, 12)", "(4, 12)"));
}

TEST(Lstm, RepeatedWordsAndOpeningsMatchTheTwinWithTheSameBitsOnAnyThreads) {
  std::vector<int64_t> lengths;
  for (int i = 0; i < 60; ++i) lengths.push_back(i % 7);
  const Layout layout(lengths);
  const Tensor words = remainder(positions(layout) * sequence_ids(layout), 11);
  const Tensors arguments{sample(1, {11, 33}), sample(2, {33, 128}), sample(3, {32, 128}), sample(4, {128})};
  const auto gradients = [&](auto form) {
    return gradient_of(scalar_of([&](const Tensors& a) {
      return Tensors{
          form({take_rows(a[0], words), layout}, std::array{LstmPass{a[1], a[2], a[3], false, 0.1}})
              .values()};
    }))(arguments);
  };
  const WithThreads one(1);
  const Tensors alone = gradients(lstm);
  const Tensors expected = gradients(lstm_twin);
  set_thread_count(3);
  for (size_t i = 0; i < alone.size(); ++i) {
    EXPECT_TRUE(Near(alone[i], expected[i]));
    EXPECT_TRUE(SameBits(gradients(lstm)[i], alone[i]));
  }
}

// A few words make many sentences open alike. The last two have equal rows, and must still get their own
// gradients.
RC_GTEST_PROP(Lstm, OverWordsGivesTheTableTheTwinsGradient, (bool constant_table)) {
  const auto below = [](int64_t low, int64_t high) {
    return rc::gen::resize(100, rc::gen::inRange(low, high));
  };
  const Layout layout(*rc::gen::container<std::vector<int64_t>>(*below(0, 30), below(0, 7)));
  const int64_t vocabulary = *below(2, 6);
  const Tensor words =
      asarray(*rc::gen::container<std::vector<int64_t>>(layout.rows(), below(0, vocabulary)));
  Cells cells(*below(1, 4));
  for (Cell& cell : cells) cell = {*below(1, 20), *below(0, 2) == 1, *below(0, 2) * *below(1, 20)};
  Tensors arguments = arguments_for({vocabulary}, *below(1, 40), cells, DType::float64);
  arguments[0] = take_rows(arguments[0], minimum(arange(vocabulary), vocabulary - 2));
  const auto results = [&](const Implementation& implementation) {
    const Function over_rows = layer(implementation, layout, cells);
    return outputs_and_gradients(
        [&](Tensors a) {
          a[0] = take_rows(constant_table ? arguments[0] : a[0], words);
          return over_rows(a);
        },
        arguments);
  };
  const Tensors expected = results(lstm_twin);
  const Tensors pooled =
      results([&](const Ragged& x, auto passes) { return lstm_over_words(x, words, passes); });
  const Tensors by_token = results(lstm);
  for (size_t i = 0; i < expected.size(); ++i) {
    RC_ASSERT(static_cast<bool>(Near(pooled[i], expected[i], 1e-11)));
    RC_ASSERT(static_cast<bool>(Near(by_token[i], expected[i], 1e-11)));
  }
}

TEST(Lstm, OverWordsNeedsAWordForEachToken) {
  const Tensors a = arguments_for({3}, 5, {{2}}, DType::float32);
  EXPECT_THAT([&] { lstm_over_words({a[0], {3}}, arange(2), std::array{LstmPass{a[1], a[2], a[3]}}); },
              FailsWith("lstm", "the words", "(3)", "(2)"));
}

}  // namespace
}  // namespace plait
