#include "plait/ops/contraction_order.h"

#include <bit>
#include <numeric>
#include <optional>
#include <tuple>

namespace plait {
namespace {

// The search takes 3 to this power steps.
constexpr size_t kMostSearched = 8;

class Planner {
 public:
  Planner(std::vector<IndexSet> factors, IndexSet result, const IndexExtents& extents)
      : factors_(std::move(factors)), places_(factors_.size()), result_(result), extents_(extents) {
    std::iota(places_.begin(), places_.end(), 0);
  }

  std::vector<Contraction> plan() && {
    while (factors_.size() > kMostSearched) take_greedy_step();
    search();
    return std::move(steps_);
  }

 private:
  // The cheapest way to multiply a subset of the factors.
  struct Product {
    IndexSet indices = 0;  // of all those factors
    IndexSet kept = 0;
    double cost = 0;
    size_t part = 0;  // the subset is this times the rest
  };

  double volume(IndexSet indices) const {
    double product = 1;
    for (; indices != 0; indices &= indices - 1)
      product *= static_cast<double>(extents_[std::countr_zero(indices)]);
    return product;
  }

  void take_greedy_step() {
    // The indices that at least one, two and three of the factors and the result have.
    IndexSet once = result_;
    IndexSet twice = 0;
    IndexSet thrice = 0;
    for (const IndexSet factor : factors_) {
      thrice |= twice & factor;
      twice |= once & factor;
      once |= factor;
    }
    const auto product_of = [&](IndexSet a, IndexSet b) { return (a & b & thrice) | ((a ^ b) & twice); };
    std::optional<std::tuple<bool, double, double, size_t, size_t>> best;
    for (size_t i = 0; i < factors_.size(); ++i) {
      for (size_t j = i + 1; j < factors_.size(); ++j) {
        const IndexSet a = factors_[i];
        const IndexSet b = factors_[j];
        const bool is_outer = (a & b) == 0;
        const double growth = volume(product_of(a, b)) - volume(a) - volume(b);
        // In a chain of square matrices all steps shrink alike, and only the cost tells them apart.
        const std::tuple step(is_outer, growth, volume(a | b), i, j);
        if (!best || step < *best) best = step;
      }
    }
    const auto [is_outer, growth, cost, first, second] = best.value();
    steps_.push_back({places_[first], places_[second]});
    factors_[first] = product_of(factors_[first], factors_[second]);
    factors_.erase(factors_.begin() + static_cast<ptrdiff_t>(second));
    places_.erase(places_.begin() + static_cast<ptrdiff_t>(second));
  }

  void search() {
    const size_t all = (size_t{1} << factors_.size()) - 1;
    products_.resize(all + 1);
    for (size_t subset = 1; subset <= all; ++subset)
      products_[subset].indices =
          products_[subset & (subset - 1)].indices | factors_[std::countr_zero(subset)];
    for (size_t subset = 1; subset <= all; ++subset) {
      Product& product = products_[subset];
      product.kept = product.indices & (products_[all ^ subset].indices | result_);
      const size_t later = subset & (subset - 1);
      for (size_t rest = later; rest != 0; rest = (rest - 1) & later) {
        const Product& a = products_[subset ^ rest];
        const Product& b = products_[rest];
        const double cost = a.cost + b.cost + volume(a.kept | b.kept);
        if (product.part != 0 && !(cost < product.cost)) continue;
        product.cost = cost;
        product.part = subset ^ rest;
      }
    }
    add_steps(all);
  }

  // Gives the place of the subset's product.
  size_t add_steps(size_t subset) {
    if (std::has_single_bit(subset)) return places_[std::countr_zero(subset)];
    const size_t first = add_steps(products_[subset].part);
    const size_t second = add_steps(subset ^ products_[subset].part);
    steps_.push_back({first, second});
    return first;
  }

  std::vector<IndexSet> factors_;
  std::vector<size_t> places_;
  IndexSet result_;
  const IndexExtents& extents_;
  std::vector<Product> products_;
  std::vector<Contraction> steps_;
};

}  // namespace

std::vector<Contraction> contraction_order(std::vector<IndexSet> factors, IndexSet result,
                                           const IndexExtents& extents) {
  return Planner(std::move(factors), result, extents).plan();
}

}  // namespace plait
