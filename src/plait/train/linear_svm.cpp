#include "plait/train/linear_svm.h"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <limits>
#include <utility>

#include "plait/ops/random.h"

namespace plait {
namespace {

constexpr int kMostPasses = 30;
constexpr float kTolerance = 0.1F;  // of the margin

// A fixed count is what lets the compiler use vectors.
template <size_t kWidth>
size_t add_columns(std::span<const SparseEntry> x, const float* table, std::span<float> scores,
                   size_t column) {
  for (; column + kWidth <= scores.size(); column += kWidth) {
    std::array<float, kWidth> sums = {};
    for (const auto& [index, value] : x) {
      const float* row = table + index * scores.size() + column;
#pragma GCC unroll 32
      for (size_t i = 0; i < kWidth; ++i) sums[i] += value * row[i];
    }
    for (size_t i = 0; i < kWidth; ++i) scores[column + i] += sums[i];
  }
  return column;
}

class Solver {
 public:
  explicit Solver(const Tensor& table)
      : table_(table.mutable_data<float>()), labels_(table.shape(1)), gradient_(labels_) {}

  // Solves for one example's dual variables with all others fixed. Returns how far from that they were.
  float step(const SvmExample& example, std::span<float> duals) {
    const auto bound = [&](size_t label) { return std::cmp_equal(label, example.label) ? example.cost : 0; };
    std::ranges::fill(gradient_, 1);
    gradient_[example.label] = 0;
    add_weighted_rows(example.x, table_, gradient_);
    float least = std::numeric_limits<float>::infinity();
    for (size_t label = 0; label < labels_; ++label) {
      if (duals[label] < bound(label)) least = std::min(least, gradient_[label]);
    }
    const float violation = std::ranges::max(gradient_) - least;
    float square = 0;
    for (const SparseEntry& entry : example.x) square += entry.value * entry.value;
    if (violation < kTolerance / 10 || square == 0) return 0;

    for (size_t label = 0; label < labels_; ++label)
      gradient_[label] += square * (bound(label) - duals[label]);
    const float level = water_level(square * example.cost);
    for (size_t label = 0; label < labels_; ++label) {
      const float dual = bound(label) + std::min(0.0F, (level - gradient_[label]) / square);
      const float change = dual - std::exchange(duals[label], dual);
      if (change == 0) continue;
      for (const auto& [index, value] : example.x) table_[index * labels_ + label] += change * value;
    }
    return violation;
  }

 private:
  // The level above which the gradient's entries add up to `volume`.
  float water_level(float volume) {
    const float floor = std::ranges::max(gradient_) - volume;
    highest_.clear();
    std::ranges::copy_if(gradient_, std::back_inserter(highest_), [&](float each) { return each >= floor; });
    std::ranges::sort(highest_, std::greater());
    float sum = highest_[0] - volume;
    size_t count = 1;
    for (; count < highest_.size() && sum < static_cast<float>(count) * highest_[count]; ++count)
      sum += highest_[count];
    return sum / static_cast<float>(count);
  }

  float* table_;
  size_t labels_;
  std::vector<float> gradient_, highest_;
};

}  // namespace

void add_weighted_rows(std::span<const SparseEntry> x, const float* table, std::span<float> scores) {
  size_t column = add_columns<32>(x, table, scores, 0);
  column = add_columns<8>(x, table, scores, column);
  column = add_columns<4>(x, table, scores, column);
  add_columns<1>(x, table, scores, column);
}

void fit_linear_svm(std::span<const SvmExample> examples, const Tensor& table, const Tensor& key) {
  const auto labels = static_cast<size_t>(table.shape(1));
  std::vector<float> duals(examples.size() * labels);
  Solver solver(table);
  for (int pass = 0; pass < kMostPasses; ++pass) {
    float worst = 0;
    const Tensor order = random::permutation(random::fold_in(key, pass), std::ssize(examples));
    for (const int64_t index : order.to_vector<int64_t>())
      worst = std::max(worst, solver.step(examples[index], std::span(duals).subspan(index * labels, labels)));
    if (worst < kTolerance) return;
  }
}

}  // namespace plait
