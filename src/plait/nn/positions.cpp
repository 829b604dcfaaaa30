#include "plait/nn/positions.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "plait/nn/checks.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/rows.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"

namespace plait::nn {
namespace {

// Even columns hold sines, and odd ones the cosines of the same angles.
Tensor sinusoids(const Tensor& places, int64_t width, const Tensor& like) {
  constexpr double kLongestPeriod = 10000;
  std::vector<double> frequencies;
  std::vector<double> phases;
  for (int64_t column = 0; column < width; ++column) {
    frequencies.push_back(
        std::pow(kLongestPeriod, -static_cast<double>(column - column % 2) / static_cast<double>(width)));
    phases.push_back(column % 2 == 0 ? 0 : std::numbers::pi / 2);
  }
  const auto converted = [&](const Tensor& numbers) {
    return to_device(astype(numbers, like.dtype()), like.device());
  };
  return sin(expand_dims(converted(places), 1) * converted(asarray(frequencies)) +
             converted(asarray(phases)));
}

}  // namespace

Positions::Positions(int64_t learned)
    : learned_(learned == 0 ? 0 : positive("Positions", "the number of learned positions", learned)),
      table_(learned == 0 ? nullptr : add_variable("table", Role::table)) {}

Ragged Positions::operator()(const Ragged& x, Context& context) const {
  const int64_t width = feature_width("Positions", x);
  const Tensor places = positions(x.layout());
  if (!table_) return x.with(x.values() + sinusoids(places, width, x.values()));
  const Tensor table = context.read(table_, {learned_, width}, normal(0.02));
  return x.with(x.values() + take_rows(table, minimum(places, learned_ - 1)));
}

}  // namespace plait::nn
