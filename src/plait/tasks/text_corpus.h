#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/data/corpus.h"
#include "plait/tasks/corpus_source.h"

namespace plait {

struct Dataset;
struct Model;

// Some sentences as int64 ids. A shape or a character that the corpus lacks is -1, which embeds as zeros.
struct TextBatch {
  Ragged words;
  Ragged shapes;      // as in "Aa" for "Oslo" and "0:00" for "7:30"
  Ragged characters;  // a sequence for each token
  // These are undefined where the corpus has none at all, and -1 where a label is missing or unknown.
  Tensor tags;     // for each token
  Tensor intents;  // for each sentence
};

// A labelled corpus in any format, read and split as `plait train` does it, for a model of one's own. It
// never changes, and copies are cheap.
class TextCorpus {
 public:
  // Learns its tokenizer and its vocabularies.
  explicit TextCorpus(const CorpusSource& source);
  // Takes those of `like`, as dev data must.
  TextCorpus(const CorpusSource& source, const TextCorpus& like);

  const data::Vocabulary& words() const;
  const data::Vocabulary& shapes() const;
  const data::Vocabulary& characters() const;
  const data::Vocabulary& tags() const;
  const data::Vocabulary& intents() const;
  // The id of every word that the vocabulary lacks.
  int32_t unknown_word() const;
  const std::vector<std::string>& warnings() const { return warnings_; }

  // For data::Minibatches, which reads their lengths.
  const data::Sequences& sentences() const;
  TextBatch batch(std::span<const int64_t> sentences) const;
  // Texts without labels, each as one sequence.
  TextBatch encode(std::span<const std::string> texts) const;
  std::vector<std::string> tokenize(std::string_view text) const;

 private:
  friend class OwnModel;

  std::shared_ptr<const Model> reader_;  // has the vocabularies; its layers are never run
  std::shared_ptr<const Dataset> dataset_;
  std::vector<std::string> warnings_;
};

}  // namespace plait
