#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "plait/core/number_format.h"
#include "plait/core/tensor.h"

namespace plait::io {

// A tensor of a safetensors file, for a reader that needs only some, or one at a time.
struct StoredTensor {
  std::string name;
  TensorSpec spec;
  NumberFormat format = NumberFormat::float32;
  std::function<Tensor()> read;  // it keeps the file open
};

// Reads and checks the header alone.
std::vector<StoredTensor> list_safetensors(const std::filesystem::path& path);

}  // namespace plait::io
