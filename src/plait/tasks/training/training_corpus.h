#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "plait/tasks/corpus/corpus_stream.h"
#include "plait/tasks/training/hold_out.h"
#include "plait/tasks/training/tag_order.h"
#include "plait/tasks/training/text_habits.h"

namespace plait {

// A corpus with more tokens than the first streams, unless the user says otherwise.
inline constexpr int64_t kMostTokensInMemory = 16'000'000;
inline constexpr int64_t kDefaultWindowTokens = 2'000'000;

// The corpus of a run while the run is set up, whether it is in memory or streams.
class TrainingCorpus {
 public:
  // Reads or surveys it, with its tags in order. A `window` of 0 holds it in memory, and without one its size
  // decides. With `dev_key`, part of it can be held out. `text` has the rules to start from. `most_words`
  // is as for a `CorpusStream`, and excludes `dev_key`.
  TrainingCorpus(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source,
                 std::optional<int64_t> window, Tensor dev_key, Notes& notes, TextReading text = {},
                 IsFresh is_fresh = {}, std::optional<int64_t> most_words = {});
  // Of a corpus that has been read for a new model.
  TrainingCorpus(const Recipe& recipe, data::Corpus corpus);

  const std::string& name() const;
  int64_t sequences() const;
  int64_t tokens() const;
  // Of each field. Labels that were rewritten stay behind in it, with a count of 0.
  std::vector<data::Census> census() const;
  std::vector<bool> labelled_fields() const;
  // With the rules that the corpus has added.
  const TextReading& text() const { return text_; }
  const TextHabits& habits() const { return habits_; }

  // Tells what was noticed in reading, before any field is dropped.
  void report(const Recipe& recipe, bool is_new, Notes& notes);
  void drop_unlabelled_fields();
  // Takes some fresh sequences out for dev. None if there are too few.
  std::optional<data::Corpus> hold_out(const TrainingRecipe& training);
  // At most so many of its sequences, at random.
  data::Corpus sample(int64_t sequences) const;

  std::variant<data::Corpus, CorpusStream> content;

 private:
  void hold(const Recipe& recipe, const Vocabularies& known, data::Corpus corpus);
  bool learn_splitting();
  void survey(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source, int64_t window);

  Tensor dev_key_;
  TextReading text_;
  IsFresh is_fresh_;
  std::optional<int64_t> most_words_;
  TextHabits habits_;
  std::optional<TagOrder> tag_order_;
  std::optional<DevCandidates> candidates_;
};

}  // namespace plait
