#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>

#include "plait/tasks/corpus/corpus_stream.h"
#include "plait/tasks/corpus/dataset.h"
#include "plait/tasks/train.h"
#include "plait/tasks/training/entity_notes.h"
#include "plait/tasks/training/hold_out.h"
#include "plait/tasks/training/notes.h"

namespace plait {

// Each use of the seed has a stream of its own, so that a change to one leaves the others alone.
enum RandomStream : uint8_t {
  kWeightsStream,
  kOrderStream,
  kStepsStream,
  kHoldOutStream,
  kChunksStream,
  kNgramsStream,
  kRolesStream
};

class Tutor;

// A model with its first weights, and the data to train it on.
struct Setup {
  std::shared_ptr<Model> model;
  std::variant<std::monostate, Dataset, CorpusStream> train;
  std::optional<Dataset> dev;
  std::shared_ptr<const Model> origin;     // that of --init
  NamedTensors pretrained;                 // the weights of --encoder, if folds are to start from them
  bool cuts_at_entities = false;           // as in TextReading
  const Tutor* tutor = nullptr;            // of a student
  std::vector<RoleExample> role_examples;  // those that are held out too

  // Without --dev, a small corpus is learned whole, and models of its folds stand in for scoring. Of a large
  // one, some sequences serve as dev, and are learned afterwards.
  std::vector<Split> folds;
  int64_t held_out = 0;
  data::Corpus spare;  // all of the small corpus, or else those sequences among some others

  // In tokens; 0 for a corpus in memory.
  int64_t window() const;

  // Calls `use` with the training data, or with its first window if it streams.
  template <class Use>
  auto with_sample(const Use& use) const {
    const auto* dataset = std::get_if<Dataset>(&train);
    return dataset != nullptr ? use(*dataset) : use(first_window());
  }
  Dataset first_window() const;
};

struct Checkpoint;

// Where a run starts from. All are null for a new model.
struct Start {
  std::shared_ptr<const Model> origin;
  const Model* resumed = nullptr;
  const Checkpoint* checkpoint = nullptr;  // the rest of that run
  const Recipe* recipe = nullptr;          // in place of the default one
  const Tutor* tutor = nullptr;            // of a student, whose corpus is a teacher's answers
};

// Throws if one is out of range, or at odds with another.
void check_options(const TrainOptions& options);

// With `cross_validates` there are folds whatever the size of the corpus.
Setup set_up(const TrainOptions& options, const Start& start, Notes& notes, bool cross_validates = false);

// With random weights, but for those that `base` has, or else those of a pretrained encoder.
std::shared_ptr<Model> new_model(Recipe recipe, Vocabularies known, const Model* base,
                                 const NamedTensors& pretrained = {});

}  // namespace plait
