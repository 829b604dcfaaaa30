#pragma once

#include <cstdint>

#include "plait/nn/context.h"
#include "plait/ops/sampling.h"

namespace plait::nn {

// A sampler that draws from the context's key.
class CandidateSampler final : public Module {
 public:
  explicit CandidateSampler(sampling::Sampler sampler);
  sampling::Samples operator()(const Tensor& true_classes, Context& context) const;

 private:
  sampling::Sampler sampler_;
};

// An output layer with a row and a bias for each class of the sampler's range. As a layer it gives the logits
// of all classes.
class SampledOutput : public Layer {
 public:
  Ragged operator()(const Ragged& hidden, Context& context) const final;
  Tensor operator()(const Tensor& hidden, Context& context) const;

  // For each row. In training it is the sampled loss, which costs only the true classes and the candidates.
  // Otherwise it is the exact cross entropy.
  Tensor loss(const Tensor& hidden, const Tensor& true_classes, Context& context) const;
  // Exact, with the classes' logits.
  TopK top_k(const Tensor& hidden, int64_t k, Context& context) const;

 protected:
  using Loss = decltype(&sampling::sampled_softmax);
  SampledOutput(std::string_view name, sampling::Sampler sampler, Loss sampled_loss, double first_bias);

 private:
  struct Weights {
    Tensor table, bias;
  };
  Weights weights(const Tensor& hidden, Context& context) const;

  std::string_view name_;
  sampling::Sampler sampler_;
  Loss sampled_loss_;
  double first_bias_;
  VariablePtr table_ = add_variable("table", Role::table);
  VariablePtr bias_ = add_variable("bias", Role::bias);
};

struct SampledSoftmax final : SampledOutput {
  explicit SampledSoftmax(const sampling::Sampler& sampler);
};

// Trains by noise-contrastive estimation, so its logits come to be log probabilities with no normalizing.
struct NCE final : SampledOutput {
  explicit NCE(const sampling::Sampler& sampler);
};

}  // namespace plait::nn
