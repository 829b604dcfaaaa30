#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "plait/nn/basic.h"

namespace plait::nn {

struct EncoderOptions {
  int64_t vocabulary_size = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t inner_width = 0;  // of each layer's feed-forward part
  int64_t positions = 512;  // the most pieces in a sequence, the special ones included
  Activation activation = Activation::gelu;
  double epsilon = 1e-12;
  double dropout = 0.1;
  double attention_dropout = 0.1;

  friend bool operator==(const EncoderOptions&, const EncoderOptions&) = default;
};

// The body of BERT, DistilBERT, RoBERTa and XLM-R: from the ids of pieces, the special ones included, to a
// row for each piece.
//
// Its parts are `pieces`, `positions` and `norm`, and under each of `layers.0`, `layers.1` and so on:
// `attention.input`, `attention.output`, `attention_norm`, `inner`, `output` and `output_norm`.
class Encoder final : public Layer {
 public:
  // Building gives it random values.
  explicit Encoder(const EncoderOptions& options);
  // Takes these very tensors as its variables, so it needs no building, and training changes them. Throws
  // unless all names and shapes match.
  Encoder(const EncoderOptions& options, const NamedTensors& state);

  const EncoderOptions& options() const { return options_; }

  // A sequence with more pieces than there are positions is an IndexError.
  Ragged operator()(const Ragged& ids, Context& context) const override;
  // The two halves of a call, by which the lower layers can be computed once if they are frozen.
  Ragged embed(const Ragged& ids, Context& context) const;
  // The layers from `first` up to `last`.
  Ragged run_layers(const Ragged& x, int64_t first, int64_t last, Context& context) const;

 private:
  EncoderOptions options_;
  Dropout dropout_;
  std::shared_ptr<Embedding> pieces_;
  std::shared_ptr<Embedding> positions_;
  std::shared_ptr<LayerNorm> norm_;
  std::vector<LayerPtr> layers_;
};

}  // namespace plait::nn
