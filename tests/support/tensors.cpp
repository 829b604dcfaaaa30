#include "support/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "plait/ops/elementwise.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "support/nan.h"

namespace plait::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

Tensor sample(uint32_t seed, const Shape& shape, double low, double high, DType dtype) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<double> distribution(low, high);
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = distribution(generator);
  return astype(asarray(values, shape), dtype);
}

namespace {

enum class NaN : bool { fails, matches_nan };

AssertionResult compare(const Tensor& actual, const std::vector<double>& expected, double tolerance,
                        NaN nan) {
  const std::vector<double> values = actual.to_vector<double>();
  if (values.size() != expected.size())
    return AssertionFailure() << values.size() << " values, not " << expected.size();
  for (size_t i = 0; i < values.size(); ++i) {
    const double a = values[i];
    const double b = expected[i];
    if (a == b || (nan == NaN::matches_nan && std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b))) continue;
    return AssertionFailure() << "element " << i << " is " << a << ", not " << b;
  }
  return AssertionSuccess();
}

AssertionResult compare(const Tensor& actual, const Tensor& expected, double tolerance, NaN nan) {
  if (actual.shape() != expected.shape()) {
    return AssertionFailure() << "the shape is " << to_string(actual.shape()) << ", not "
                              << to_string(expected.shape());
  }
  return compare(actual, expected.to_vector<double>(), tolerance, nan);
}

}  // namespace

AssertionResult Near(const Tensor& actual, const Tensor& expected, double tolerance) {
  return compare(actual, expected, tolerance, NaN::fails);
}

AssertionResult Near(const Tensor& actual, const std::vector<double>& expected, double tolerance) {
  return compare(actual, expected, tolerance, NaN::fails);
}

AssertionResult NearWithNaN(const Tensor& actual, const Tensor& expected, double tolerance) {
  return compare(actual, expected, tolerance, NaN::matches_nan);
}

AssertionResult NearWithNaN(const Tensor& actual, const std::vector<double>& expected, double tolerance) {
  return compare(actual, expected, tolerance, NaN::matches_nan);
}

AssertionResult SameBits(const Tensor& a, const Tensor& b) {
  if (a.spec() != b.spec())
    return AssertionFailure() << to_string(a.spec()) << " against " << to_string(b.spec());
  if (std::memcmp(a.compact_on(Device::cpu).bytes(), b.compact_on(Device::cpu).bytes(),
                  a.size() * size_of(a.dtype())) == 0)
    return AssertionSuccess();
  return AssertionFailure() << "the bits differ: " << NearWithNaN(a, b, 0).message();
}

Function scalar_of(const Function& function) {
  return [function](const Tensors& arguments) {
    Tensor total = zeros({}, arguments[0].dtype(), arguments[0].device());
    uint32_t seed = 100;
    for (const Tensor& y : function(arguments)) {
      if (is_floating(y.dtype()))
        total = total + sum(y * (y + 1) * to_device(sample(++seed, y.shape(), -1, 1, y.dtype()), y.device()));
    }
    return Tensors{total};
  };
}

Function gradient_of(const Function& function) {
  return [function](const Tensors& arguments) { return differentiate(function, arguments).gradients; };
}

AssertionResult MatchesFiniteDifferences(const Function& function, const Tensors& arguments) {
  constexpr double kStep = 1e-6;
  const Tensors gradients = differentiate(function, arguments).gradients;
  for (size_t which = 0; which < arguments.size(); ++which) {
    const auto value_at = [&](size_t index, double offset) {
      std::vector<double> values = arguments[which].to_vector<double>();
      values[index] += offset;
      Tensors moved = arguments;
      moved[which] = to_device(asarray(values, arguments[which].shape()), arguments[which].device());
      return function(moved)[0].item();
    };
    std::vector<double> slopes(arguments[which].size());
    for (size_t i = 0; i < slopes.size(); ++i)
      slopes[i] = (value_at(i, kStep) - value_at(i, -kStep)) / (2 * kStep);
    const double scale = std::max(1.0, std::abs(function(arguments)[0].item()));
    AssertionResult result = Near(gradients[which], asarray(slopes, arguments[which].shape()), 1e-7 * scale);
    if (!result) return result << " in the gradient of argument " << which;
  }
  return AssertionSuccess();
}

}  // namespace plait::testing
