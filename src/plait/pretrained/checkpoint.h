#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "plait/core/named.h"
#include "plait/nn/encoder.h"

// Reads BERT, DistilBERT, RoBERTa and XLM-R as Transformers saves them. It opens only JSON and safetensors
// files. Whatever is wrong with a folder is a FileError.
namespace plait::pretrained {

// activation(x weight + bias)
struct DenseLayer {
  Tensor weight;
  Tensor bias;  // undefined if it has none
  Activation activation = Activation::none;
};

struct Classifier {
  // One of sentences reads the row of the first piece.
  enum class Of : uint8_t { tokens, sentences };
  // What the last layer's scores are for: a softmax, a sigmoid each, or use as they are.
  enum class Problem : uint8_t { single_label, multi_label, regression };

  Of of = Of::tokens;
  Problem problem = Problem::single_label;
  std::vector<std::string> labels;
  std::vector<DenseLayer> layers;  // the last has a column for each label
};

struct Checkpoint {
  nn::EncoderOptions options;
  // For nn::Encoder, in the order of its variables. They are float32 and have memory of their own. The table
  // of pieces and the weights stay narrow if they were stored in 16 bits.
  NamedTensors body;
  std::optional<Classifier> classifier;
};

Checkpoint read_checkpoint(const std::filesystem::path& folder);
// From config.json alone.
nn::EncoderOptions read_encoder_options(const std::filesystem::path& folder);

// How a sentence becomes one row.
struct SentencePooling {
  enum class Mode : uint8_t { mean, first, max };

  std::string prompt;  // goes before each text
  bool lowers_case = false;
  int64_t window = 0;  // the most pieces that the model was trained to see, the special ones included
  Mode mode = Mode::mean;
  std::vector<DenseLayer> layers;  // after the pooling
  bool normalizes = false;         // to a length of 1
};

// What a folder of sentence-transformers asks for. For any other folder it is the mean of all pieces.
SentencePooling read_sentence_pooling(const std::filesystem::path& folder, const nn::EncoderOptions& options);

}  // namespace plait::pretrained
