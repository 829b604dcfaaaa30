#pragma once

#include <memory>
#include <vector>

#include "plait/deploy/engine.h"
#include "plait/tasks/model/features.h"

namespace plait::inference {

// Whether the scores of the markers around a sentence are wanted. If not, they are any finite numbers.
enum class MarkerScores : bool { unread, wanted };

// Feeds a model's words to its recorded graph. Any number of threads may use one, and no score depends on
// what else is in its batch.
class Engine {
 public:
  // Null for a model that needs its own layers: one on a GPU, in float64, or with streams of numbers.
  // `model` must outlive the engine, and not change.
  static std::shared_ptr<const Engine> of(const Model& model);

  explicit Engine(const Model& model);

  // The scores of each head, for sequences of forms that have the model's markers around them.
  std::vector<Ragged> scores(const Forms& forms, const data::Sequences& words, MarkerScores markers) const;
  // How many tokens a thread should score at once.
  int64_t minibatch_tokens() const;

 private:
  deploy::Engine make_engine() const;
  std::vector<Ragged> scores_in_parts(const Forms& forms, const data::Sequences& words,
                                      const Layout& pieces) const;
  int64_t key_of(const Forms& forms, int32_t form) const;
  template <class Use>
  auto with_words(const Forms& forms, std::span<const int32_t> words, const Use& use) const;

  const Model& model_;
  bool reads_spelling_;
  deploy::Engine engine_;
};

}  // namespace plait::inference
