#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>

#include "plait/tasks/corpus/corpus_stream.h"
#include "plait/tasks/corpus/dataset.h"
#include "plait/tasks/train.h"
#include "plait/tasks/training/notes.h"

namespace plait {

// Each use of the seed has a stream of its own, so that a change to one leaves the others alone.
enum RandomStream : uint8_t { kWeightsStream, kOrderStream, kStepsStream, kHoldOutStream, kChunksStream };

// A model with its first weights, and the data to train it on.
struct Setup {
  std::shared_ptr<Model> model;
  std::variant<Dataset, CorpusStream> train;
  std::optional<Dataset> dev;
  int64_t held_out = 0;
  bool cuts_at_entities = false;  // as in TextReading

  // In tokens; 0 for a corpus in memory.
  int64_t window() const;
};

struct Checkpoint;

// `base`, if any, is the model to go on from, and `resumed` the rest of its run.
Setup set_up(const TrainOptions& options, const Model* base, const Checkpoint* resumed, Notes& notes);

}  // namespace plait
