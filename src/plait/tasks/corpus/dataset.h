#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plait/data/corpus.h"
#include "plait/tasks/corpus/source.h"
#include "plait/tasks/model/features.h"
#include "plait/tasks/model/model.h"

namespace plait {

namespace inference {
class Engine;
}

// Some sequences of each field of a dataset.
using Examples = std::vector<data::Sequences>;

// A corpus in the ids of a model.
struct Dataset {
  // The words are ids of `forms`, with the model's markers around them. Where those had to be added, their
  // targets are kNoId. A target's vocabulary is the model's, followed by the labels that the model never saw.
  data::Corpus corpus;
  Forms forms;
  int64_t file_tokens = 0;
  int32_t file_forms = 0;  // the forms from here on are not the file's

  const data::Sequences& words() const { return corpus.fields[kWordsField].sequences; }
  Examples pick(std::span<const int64_t> sequences) const;
  // What the network reads of those sequences. `examples` were picked from them.
  Batch batch(std::span<const int64_t> sequences, const Examples& examples) const;
};

// Adds the labels that `known` lacks, and gives the id there of each. A sequence's labels that are joined by
// '#' are a set, whose order does not matter.
std::vector<int32_t> add_labels(data::Vocabulary& known, const data::Vocabulary& labels, Per per);

// `model` must outlive the dataset.
Dataset encode(const Model& model, data::Corpus corpus);
// The same with its raw texts split as `predict` splits them.
Dataset encode_for_scoring(const Model& model, data::Corpus corpus);
// The corpus with its words by name again, markers included.
data::Corpus decode(const Dataset& dataset);

// What the model makes of some examples.
struct Guesses {
  Tensor loss;                // weighted and summed over the heads and the positions
  std::vector<Scored> heads;  // only the positions that have a target
  std::vector<int64_t> positions_with_loss;
};

Guesses guess(const Model& model, const Batch& batch, const Examples& examples, nn::Context& context);

// Guesses at all of a dataset, a minibatch at a time and in its order. An `engine` stands in for the model's
// layers.
void guess_all(const Model& model, const Dataset& dataset,
               FunctionRef<void(std::span<const int64_t> sequences, const Guesses&)> use,
               const inference::Engine* engine = nullptr);

}  // namespace plait
