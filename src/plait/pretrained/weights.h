#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

#include "plait/io/stored_tensors.h"
#include "plait/pretrained/checkpoint.h"

namespace plait::pretrained {

// The tensors of a folder, under PyTorch's names. Each is read when it is asked for, once its shape is known
// to be right.
class Weights {
 public:
  explicit Weights(const std::filesystem::path& folder);

  bool has(const std::string& name) const { return stored_.contains(name); }
  // Finite and in float32. It is narrow if it was stored so.
  Tensor read(const std::string& name, const Shape& shape) const;
  // PyTorch's linear layers of these names, as one layer that gives their outputs side by side.
  DenseLayer read_dense(const std::vector<std::string>& names, int64_t inputs, int64_t outputs,
                        Activation activation = Activation::none, bool has_bias = true) const;

 private:
  const io::StoredTensor& checked(const std::string& name, const Shape& shape) const;

  std::string source_;  // for errors
  std::unordered_map<std::string, io::StoredTensor> stored_;
};

}  // namespace plait::pretrained
