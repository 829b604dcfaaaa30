#pragma once

#include <memory>
#include <span>

#include "plait/data/census.h"
#include "plait/tasks/train.h"
#include "plait/tasks/training/augmenter.h"
#include "plait/tasks/training/notes.h"

namespace plait {

class Lessons;

// All in which the run of a student differs from an ordinary one on the corpus of its teacher's answers.
class Tutor {
 public:
  // In the census of that corpus, whose memory must not grow with a pool of ever new words.
  static constexpr int64_t kMostWordsCounted = 30'000;

  // The first two must outlive this.
  Tutor(const Tagger& teacher, const Lessons& lessons, Recipe recipe)
      : teacher_(teacher), lessons_(lessons), recipe_(std::move(recipe)) {}

  // Of that corpus.
  static corpus::ReadOptions reading() { return {.format = "jsonl"}; }
  const Recipe& recipe() const { return recipe_; }
  const Model& teacher() const { return teacher_.model(); }

  // The teacher's way to split text into words, and into subwords if the recipe reads those.
  Vocabularies first_vocabularies(const Recipe& recipe) const;
  // The teacher's intents in their order, and only the commoner words, so that no pool makes a student large.
  void learn_vocabularies(const Recipe& recipe, std::span<const data::Census> census, Vocabularies& known,
                          Notes& notes) const;
  void hand_over_subwords(const Model& student) const;

  // The loss of the intents is against the teacher's probabilities.
  Guesses guess(const Model& student, const Augmenter::Lesson& lesson, nn::Context& context) const;
  // For want of dev data, takes an answer to be right as often as the teacher believes.
  void calibrate(const std::shared_ptr<Model>& student) const;

 private:
  const Tagger& teacher_;
  const Lessons& lessons_;
  Recipe recipe_;
};

// `train`, for a student if there is a tutor.
TrainResult train_with(const TrainOptions& options, const Tutor* tutor);

}  // namespace plait
