#include "plait/tasks/training/tutor.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "plait/core/strided.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reductions.h"
#include "plait/tasks/training/calibration.h"
#include "plait/tasks/training/growth.h"
#include "plait/tasks/training/lessons.h"
#include "plait/tasks/training/piece_table.h"

namespace plait {
namespace {

constexpr int64_t kMostWords = 6000;
constexpr double kSubwordScale = 0.5;  // the root of the table's mean square
// For calibration, each sentence gets so many labels, which are spread as the teacher's belief is.
constexpr int kLabelsOfASentence = 10;
constexpr int64_t kTaggingsOfASentence = 30;
// Variations are harder than real text, so a temperature that suits them leaves a student too unsure. On the
// dev splits of BANKING77, CLINC150 and SNIPS the best one was 0.6 to 0.8 of that, for intents and for spans.
constexpr double kCoolingForRealText = 0.75;

// The place at which the confidences of a ranking add up to `share`, or else the last.
template <class Ranking>
size_t quantile_of(const Ranking& ranking, double share) {
  size_t place = 0;
  while (place + 1 < ranking.size() && (share -= ranking[place].confidence) > 0) ++place;
  return place;
}

}  // namespace

Vocabularies Tutor::first_vocabularies(const Recipe& recipe) const {
  const Vocabularies& taught = teacher_.model().vocabularies;
  Vocabularies known{.entity_rules = taught.entity_rules,
                     .synonyms = taught.synonyms,
                     .splitting = taught.splitting,
                     .span_openers = taught.span_openers};
  if (recipe.reads(Feature::subwords) && taught.encoder) known.subwords = taught.encoder->subwords;
  return known;
}

void Tutor::learn_vocabularies(const Recipe& recipe, std::span<const data::Census> census,
                               Vocabularies& known, Notes& notes) const {
  known.fields.resize(recipe.fields.size());
  if (const std::optional<size_t> field = recipe.first_target(Per::sequence)) {
    for (const std::string& intent : teacher_.intents()) known.fields[*field].add(intent);
  }
  std::vector<data::Census> kept = {census[kWordsField].commonest(kMostWords)};
  kept.insert(kept.end(), census.begin() + 1, census.end());
  plait::learn_vocabularies(recipe, kept, known, /*is_new=*/true, notes);
}

void Tutor::hand_over_subwords(const Model& student) const {
  for (size_t layer = 0; layer < student.recipe.layers.size(); ++layer) {
    if (student.recipe.layers[layer].type->feature != Feature::subwords) continue;
    const Tensor table = principal_components(piece_table(teacher_.model()), student.network.width(layer));
    const double size = std::sqrt(mean(table * table).item());
    const Tensor own = student.network.layer(layer).state().at(0).value;
    if (size > 0) copy_values(astype(table * Scalar(kSubwordScale / size), own.dtype()), own);
  }
}

Guesses Tutor::guess(const Model& student, const Augmenter::Lesson& lesson, nn::Context& context) const {
  Guesses guesses;
  for (size_t index = 0; const Ragged& scores : student.network(lesson.batch, context)) {
    const HeadRecipe& recipe = student.recipe.heads[index];
    const Head& head = student.network.head(index++);
    const Scored& scored = guesses.heads.emplace_back(labelled_rows(scores, lesson.examples[recipe.field]));
    Head::Loss loss;
    if (recipe.field == student.recipe.first_target(Per::sequence)) {
      loss = head.soft_loss(scores, lessons_.intents(lesson.lines), /*temperature=*/1, context);
    } else {
      loss = head.loss(scored.scores, scored.targets, context);
    }
    const Tensor weighted = loss.sum * Scalar(recipe.loss_weight);
    guesses.loss = guesses.loss ? guesses.loss + weighted : weighted;
    guesses.positions_with_loss.push_back(loss.positions);
  }
  return guesses;
}

void Tutor::calibrate(const std::shared_ptr<Model>& student) const {
  if (!student->recipe.training.calibrates) return;
  const bool has_tags = student->recipe.first_target(Per::token).has_value();
  std::vector<LabelledSentence> sentences;
  double shift = 0;
  for (const Prediction& answer : teacher_.predict(
           lessons_.held_out(), {.n_best = has_tags ? kTaggingsOfASentence : 0, .tokenized = true})) {
    shift = std::fmod(shift + std::numbers::phi, 1);
    for (int label = 0; label < kLabelsOfASentence; ++label) {
      // The shift differs by sentence, or a doubt below one label's share would never show.
      const double share = (label + shift) / kLabelsOfASentence;
      LabelledSentence& sentence = sentences.emplace_back(LabelledSentence{.tokens = answer.tokens});
      if (answer.n_best) sentence.tags = (*answer.n_best)[quantile_of(*answer.n_best, share)].tags;
      if (answer.intent) sentence.intent = answer.intents[quantile_of(answer.intents, share)].label;
    }
  }
  const Probe probe{
      student, encode(*student, read_corpus(student->recipe, student->vocabularies, {std::move(sentences)}))};
  plait::calibrate({&probe, 1}, Calibration::of(*student));
  if (!lessons_.holds_out_variations()) return;
  for (double& temperature : student->temperatures) temperature *= kCoolingForRealText;
}

}  // namespace plait
