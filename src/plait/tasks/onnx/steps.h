#pragma once

#include <array>
#include <optional>
#include <vector>

#include "plait/io/onnx.h"
#include "plait/recipe/frozen.h"

namespace plait::onnx {

using Name = io::OnnxGraph::Name;

// The last axis but one of a padded value, along which its rows make up sequences.
struct PaddedAxis {
  PaddedAxis(io::OnnxGraph& graph, const Name& ids, const Name& its_lengths, int64_t its_rank);

  int64_t rank;    // of the values
  Name size;       // as a list of one
  Name positions;  // (size, 1)
  Name lengths;    // (..., 1, 1)
  Name real;       // (..., size, 1), false for padding
};

// Writes frozen steps over padded batches. A value is (batch, steps, characters, width), (batch, steps,
// width) or, for sequences, (batch, 1, width).
class StepWriter {
 public:
  explicit StepWriter(io::OnnxGraph& graph);

  // Gives the scores of each head.
  std::vector<Name> write(const frozen::Graph& frozen);
  const PaddedAxis& tokens() const { return tokens_; }

 private:
  const PaddedAxis& axis_of(frozen::Rows rows) const;
  Name feature(const frozen::Step& step);
  Name zeros_in_padding(const Name& x);
  Name run_pass(const LstmPass& pass, const Name& time_major);

  // `x` is the step's inputs, side by side.
  Name write(const frozen::Lookup& lookup, const Name& x);
  Name write(frozen::Given given, const Name& x);
  Name write(const frozen::Scale& scale, const Name& x);
  Name write(const frozen::Dense& dense, const Name& x);
  Name write(frozen::Activate activate, const Name& x);
  Name write(frozen::Normalize normalize, const Name& x);
  Name write(frozen::Window window, const Name& x);
  Name write(frozen::Pool pool, const Name& x);
  Name write(const frozen::Recur& recur, const Name& x);
  Name write(frozen::Add add, const Name& x);

  io::OnnxGraph& graph_;
  std::array<Name, kFeatureCount> features_;
  Name lengths_;
  PaddedAxis tokens_;
  std::optional<PaddedAxis> characters_;
  // Of the step in hand.
  const frozen::Step* step_ = nullptr;
  frozen::Rows input_rows_ = frozen::Rows::token;
  std::vector<Name> inputs_;
};

}  // namespace plait::onnx
