#include "plait/tasks/model/quantization.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>
#include <unordered_map>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

constexpr double kLargest = 127;
constexpr std::string_view kScales = " scales";

bool is_rounded(const NamedTensor& leaf) {
  return leaf.value.rank() == 2 && is_floating(leaf.value.dtype()) &&
         !leaf.name.ends_with(".crf.transitions");
}

// The axis along which values share a scale.
int shared_axis(const std::string& name) { return name.ends_with(".table") || name == kVectorsName ? 1 : 0; }

// With 16 significant bits a scale times 127 is exact, so the largest weight gives the same scale again.
Tensor scales_of(const Tensor& weights, int axis) {
  const Tensor largest = max(abs(weights), axis, /*keepdims=*/true);
  std::vector<float> scales = (largest / kLargest).to_vector<float>();
  for (float& scale : scales) {
    scale = std::max(scale, std::numeric_limits<float>::min());
    scale = std::bit_cast<float>(std::bit_cast<uint32_t>(scale) & ~uint32_t{0xFF});
  }
  return asarray(scales, largest.shape());
}

}  // namespace

QuantizedState quantize(const NamedTensors& state) {
  QuantizedState quantized;
  for (const NamedTensor& leaf : state) {
    if (!is_rounded(leaf)) {
      quantized.tensors.push_back(leaf);
      continue;
    }
    const Tensor weights = astype(leaf.value, DType::float32);
    if (!all(isfinite(weights)).item<bool>())
      fail("cannot quantize {}: it holds values that are not finite", io::in_quotes(leaf.name));
    const Tensor scales = scales_of(weights, shared_axis(leaf.name));
    quantized.tensors.push_back({leaf.name, round(weights / scales)});
    quantized.tensors.push_back({leaf.name + std::string(kScales), astype(scales, leaf.value.dtype())});
    quantized.integral.push_back(leaf.name);
  }
  return quantized;
}

NamedTensors dequantize(const NamedTensors& stored) {
  std::unordered_map<std::string_view, const Tensor*> scales_by_name;
  for (const auto& [name, value] : stored) {
    if (name.ends_with(kScales)) scales_by_name[{name.data(), name.size() - kScales.size()}] = &value;
  }
  NamedTensors state;
  for (const NamedTensor& leaf : stored) {
    if (leaf.name.ends_with(kScales)) continue;
    state.push_back(leaf);
    if (!is_rounded(leaf)) continue;
    Shape shape = leaf.value.shape();
    shape[shared_axis(leaf.name)] = 1;
    const Tensor* scales = scales_by_name[leaf.name];
    if (scales == nullptr || scales->shape() != shape || !is_floating(scales->dtype()))
      fail("expected scales of the shape {} for {}", to_string(shape), io::in_quotes(leaf.name));
    state.back().value = leaf.value * *scales;
    if (!all(isfinite(*scales * kLargest)).item<bool>())
      fail("the scales of {} are not finite", io::in_quotes(leaf.name));
  }
  return state;
}

}  // namespace plait
