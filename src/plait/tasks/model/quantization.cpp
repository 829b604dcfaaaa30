#include "plait/tasks/model/quantization.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_map>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/kernels/narrow.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

using kernels::Narrow;

constexpr float kLargestLevel = 127;

std::string name_of_scales(const std::string& name) { return name + " scales"; }

bool is_rounded(const TensorWithRole& leaf, NumberFormat format) {
  return format != NumberFormat::float32 && (leaf.role == Role::table || leaf.role == Role::weight) &&
         leaf.value.rank() == 2 && is_floating(leaf.value.dtype());
}

// The type of the scales tells a float64 layer from a float32 one, and the 16-bit formats have none.
Tensor rounded(const TensorWithRole& leaf, NumberFormat format) {
  const bool wide = leaf.value.dtype() == DType::float64;
  try {
    if (wide && format != NumberFormat::int8)
      fail("a layer in float64 can be stored in int8, but not in 16 bits");
    return kernels::narrowed(wide ? astype(leaf.value, DType::float32) : leaf.value, format,
                             leaf.role == Role::table ? kernels::ScalePer::row : kernels::ScalePer::column);
  } catch (const Error& error) {
    fail("cannot quantize {}: {}", io::in_quotes(leaf.name), error.what());
  }
}

Tensor scaled(const NamedTensor& levels, const Tensor* scales) {
  const Shape& shape = levels.value.shape();
  if (scales == nullptr || !is_floating(scales->dtype()) || shape.size() != 2 ||
      (scales->shape() != shape.with(0, 1) && scales->shape() != shape.with(1, 1))) {
    fail("expected scales for the rows or the columns of {}", io::in_quotes(levels.name));
  }
  const Tensor factors = astype(*scales, DType::float32).compact();
  const auto is_finite = [](float scale) { return std::isfinite(scale * kLargestLevel); };
  if (!std::ranges::all_of(std::span(factors.data<float>(), factors.size()), is_finite))
    fail("the scales of {} are not finite", io::in_quotes(levels.name));
  const Tensor matrix =
      kernels::narrow_tensor(shape, NumberFormat::int8, Narrow::of(levels.value)->values(), factors);
  return scales->dtype() == DType::float32 ? matrix : astype(matrix, scales->dtype());
}

}  // namespace

std::vector<TensorWithRole> state_with_roles(const nn::Module& module) {
  const std::vector<nn::NamedVariable> variables = module.variables();
  std::vector<TensorWithRole> state;
  for (auto& [name, value] : module.state())
    state.push_back({std::move(name), std::move(value), variables[state.size()].variable->role});
  return state;
}

NamedTensors to_stored(std::span<const TensorWithRole> state, NumberFormat format) {
  NamedTensors stored;
  for (const TensorWithRole& leaf : state) {
    if (!is_rounded(leaf, format)) {
      stored.push_back({leaf.name, to_device(leaf.value, Device::cpu)});
      continue;
    }
    const Tensor matrix = rounded(leaf, format);
    const Narrow& narrow = *Narrow::of(matrix);
    stored.push_back({leaf.name, kernels::narrow_tensor(matrix.shape(), format, narrow.values())});
    if (narrow.scales())
      stored.push_back({name_of_scales(leaf.name), astype(narrow.scales(), leaf.value.dtype())});
  }
  return stored;
}

NamedTensors from_stored(const NamedTensors& stored) {
  std::unordered_map<std::string_view, const Tensor*> unused;
  for (const auto& [name, value] : stored) unused[name] = &value;
  NamedTensors state = stored;
  for (NamedTensor& leaf : state) {
    const Narrow* narrow = Narrow::of(leaf.value);
    if (narrow == nullptr || narrow->format() != NumberFormat::int8) continue;
    const auto scales = unused.extract(name_of_scales(leaf.name));
    leaf.value = scaled(leaf, scales ? scales.mapped() : nullptr);
  }
  std::erase_if(state, [&](const NamedTensor& leaf) { return !unused.contains(leaf.name); });
  return state;
}

void require_format(std::span<const TensorWithRole> state, NumberFormat format) {
  for (const TensorWithRole& leaf : state) {
    if (!is_rounded(leaf, format) || leaf.value.dtype() == DType::float64) continue;
    if (const Narrow* narrow = Narrow::of(leaf.value); narrow != nullptr && narrow->format() == format)
      continue;
    fail("expected {}{} values for {}", format == NumberFormat::int8 ? "scales and " : "", to_string(format),
         io::in_quotes(leaf.name));
  }
}

}  // namespace plait
