#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "plait/nn/encoder.h"

namespace plait {

// The lower layers of an encoder that is being fine-tuned. They neither learn nor drop out, so their output
// for a sentence is computed once. Threads may share this, and so may encoders whose lower layers are equal.
class FrozenLayers {
 public:
  explicit FrozenLayers(int64_t count) : count_(count) {}

  int64_t count() const { return count_; }
  // No result depends on what has been kept.
  Ragged operator()(const nn::Encoder& encoder, const Ragged& pieces, Device device);

 private:
  Ragged compute(const nn::Encoder& encoder, const Ragged& pieces) const;

  int64_t count_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::vector<float>> rows_;  // by the bytes of a sentence's ids
  int64_t bytes_ = 0;
};

}  // namespace plait
