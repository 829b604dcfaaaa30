#pragma once

#include <span>
#include <string>
#include <vector>

#include "plait/core/named.h"
#include "plait/core/number_format.h"
#include "plait/core/role.h"
#include "plait/nn/layer.h"

// Tables and weights in fewer bits. In int8 they are whole numbers from -127 to 127, with a scale for each
// row of a table and each column of a weight. Tensors of any other role stay as they are.
namespace plait {

struct TensorWithRole {
  std::string name;
  Tensor value;
  Role role = Role::other;
};

std::vector<TensorWithRole> state_with_roles(const nn::Module& module);

// The tensors as a file holds them, on the CPU: an int8 matrix NAME is followed by "NAME scales". Throws if
// the format has no room for a value.
NamedTensors to_stored(std::span<const TensorWithRole> state, NumberFormat format);
// Joins matrices with their scales, and copies none of float32. Storing the result again changes nothing.
NamedTensors from_stored(const NamedTensors& stored);
// Throws unless the tables and weights are held in that format.
void require_format(std::span<const TensorWithRole> state, NumberFormat format);

}  // namespace plait
