#include "plait/tasks/evaluation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/interrupt.h"
#include "plait/tasks/corpus/dataset.h"
#include "plait/tasks/predict/alignment.h"
#include "plait/tasks/predict/predictor.h"
#include "plait/train/trainer.h"

namespace plait {
namespace {

using data::kNoId;

constexpr int64_t kTokensAtOnce = 20'000;

// A span of raw text may have a length that neither the model nor the corpus's tokens have a tag for.
data::Vocabulary with_tags_for_texts(data::Vocabulary tags, const TagScheme& own,
                                     const data::Corpus& corpus) {
  for (const auto& text : corpus.texts) {
    for (const data::Mention& mention : text ? std::span(text->mentions) : std::span<const data::Mention>())
      tags.add(own.tag_of(mention.label, 0, 2, Notation::iob2));
  }
  const TagScheme all(tags, /*spans=*/true);
  for (const std::string& label : all.labels().names()) {
    tags.add(all.tag_of(label, 0, 1, own.notation()));
    for (const int64_t position : {0, 1, 2}) tags.add(all.tag_of(label, position, 3, own.notation()));
  }
  tags.add(kOutside);
  return tags;
}

// Adds up what one head makes of a dataset.
class HeadTally {
 public:
  HeadTally(const Model& model, const Dataset& dataset, size_t head, const EvaluateOptions& options)
      : model_(model),
        dataset_(dataset),
        head_(head),
        reader_(model.network.head(head)),
        options_(options),
        field_(dataset.corpus.fields[model.recipe.heads[head].field]),
        labels_(reader_.scheme().has_spans() && !dataset.corpus.texts.empty()
                    ? with_tags_for_texts(field_.vocabulary, reader_.scheme(), dataset.corpus)
                    : field_.vocabulary),
        scorer_(TagScheme(labels_, reader_.scheme().has_spans())) {}

  // Raw text has spans and an intent, and no other labels.
  bool scores_predictions() const {
    return is_for_tokens() ? head_ == 0 && reader_.scheme().has_spans()
                           : model_.recipe.heads[head_].field == model_.recipe.first_target(Per::sequence);
  }

  // Leaves out the sequences for which `skips` holds, but for their loss.
  void add(std::span<const int64_t> sequences, const Guesses& guesses, FunctionRef<bool(int64_t)> skips) {
    positions_with_loss_ += guesses.positions_with_loss[head_];
    if (std::ranges::all_of(sequences, skips)) return;
    const Scored& scored = guesses.heads[head_];
    const Reading reading = reader_.read(scored.scores);
    std::vector<Verdict> verdicts;
    if (options_.confidence)
      verdicts = judge(reader_, scorer_.scheme(), scored, reading, model_.temperatures[head_]);
    auto verdict = verdicts.begin();
    for (int64_t place = 0; place < scored.targets.size(); ++place) {
      const auto first =
          std::exchange(verdict, verdict + (options_.confidence ? std::ssize(reading.spans[place]) : 0));
      if (skips(sequences[place])) continue;
      verdicts_.insert(verdicts_.end(), first, verdict);
      score(sequences[place], scored.targets[place], reading.labels[place],
            [&] { return tokens_of(sequences[place]); });
    }
  }

  void add(int64_t sequence, const Message& message, const Prediction& prediction) {
    if (!is_for_tokens()) {
      const std::span<const int32_t> gold = field_.sequences[sequence];
      if (gold[0] == kNoId) return;
      const int32_t predicted = labels_.find(prediction.intents.at(0).label);
      verdicts_.push_back({prediction.intents[0].confidence, predicted == gold[0]});
      return score(sequence, gold, {&predicted, 1}, [&] { return prediction.tokens; });
    }
    const data::RawText& text = *dataset_.corpus.text_of(sequence);
    if (!text.has_tags) return;
    const Alignment aligned = align(text, message, prediction);
    for (size_t index = 0; index < aligned.predicted.size(); ++index) {
      const Alignment::Span& span = aligned.predicted[index];
      const auto gold = std::ranges::lower_bound(aligned.gold, span.first, {}, &Alignment::Span::first);
      verdicts_.push_back({prediction.spans[index].confidence, gold != aligned.gold.end() && *gold == span});
    }
    score(sequence, tags_of(aligned.gold, aligned.pieces.size()),
          tags_of(aligned.predicted, aligned.pieces.size()), [&] { return aligned.pieces; });
  }

  HeadScores scores() const {
    HeadScores scores{model_.target(head_).name, model_.target(head_).per, scorer_.scores()};
    if (options_.confidence) scores.confidence = score_confidence(verdicts_);
    return scores;
  }

  int64_t positions_with_loss() const { return positions_with_loss_; }
  // For each sequence with labels, whether it was wholly right.
  const std::vector<std::pair<int64_t, bool>>& outcomes() const { return outcomes_; }
  const std::vector<Mistake>& mistakes() const { return mistakes_; }

 private:
  using Names = std::vector<std::string>;

  bool is_for_tokens() const { return model_.target(head_).per == Per::token; }

  void score(int64_t sequence, std::span<const int32_t> gold, std::span<const int32_t> predicted,
             FunctionRef<Names()> tokens) {
    if (gold.empty()) return;
    const bool right = outcomes_.emplace_back(sequence, scorer_.add(gold, predicted)).second;
    if (right || !options_.mistakes) return;
    Mistake& mistake =
        mistakes_.emplace_back(Mistake{.line = dataset_.corpus.lines[sequence], .tokens = tokens()});
    for (const int32_t id : gold) mistake.gold.push_back(labels_[id]);
    for (const int32_t id : predicted) mistake.predicted.push_back(labels_[id]);
  }

  Names tokens_of(int64_t sequence) const {
    Names tokens;
    const std::span<const int32_t> forms = dataset_.words()[sequence];
    for (size_t i = 0; i < forms.size(); ++i) {
      const bool shown =
          is_for_tokens() ? field_.sequences[sequence][i] != kNoId : forms[i] < dataset_.file_forms;
      if (shown) tokens.push_back(dataset_.forms.spelling(forms[i]));
    }
    return tokens;
  }

  std::vector<int32_t> tags_of(std::span<const Alignment::Span> spans, size_t length) const {
    std::vector<int32_t> tags(length, labels_.find(kOutside));
    for (const auto& [first, last, label] : spans) {
      for (int64_t place = first; place < last; ++place) {
        tags[place] = labels_.find(
            scorer_.scheme().tag_of(label, place - first, last - first, reader_.scheme().notation()));
      }
    }
    return tags;
  }

  const Model& model_;
  const Dataset& dataset_;
  size_t head_;
  const Head& reader_;
  const EvaluateOptions& options_;
  const data::Field& field_;
  data::Vocabulary labels_;  // the field's, and more
  TagScorer scorer_;
  std::vector<Verdict> verdicts_;
  std::vector<std::pair<int64_t, bool>> outcomes_;
  std::vector<Mistake> mistakes_;
  int64_t positions_with_loss_ = 0;
};

void tally_predictions(const Predictor& predictor, const data::Corpus& corpus, std::span<HeadTally> tallies) {
  for (int64_t sequence = 0; sequence < corpus.size();) {
    check_interrupt();
    std::vector<int64_t> sequences;
    std::vector<Message> messages;
    for (int64_t tokens = 0; sequence < corpus.size() && tokens < kTokensAtOnce; ++sequence) {
      if (corpus.text_of(sequence) == nullptr) continue;
      sequences.push_back(sequence);
      tokens += std::ssize(messages.emplace_back(predictor.prepare(corpus.text_of(sequence)->text)).tokens);
    }
    for (size_t place = 0; const Prediction& prediction : predictor.predict(messages)) {
      for (HeadTally& tally : tallies) {
        if (tally.scores_predictions()) tally.add(sequences[place], messages[place], prediction);
      }
      ++place;
    }
  }
}

Evaluation evaluate(const Model& model, const Dataset& dataset, const EvaluateOptions& options,
                    const inference::Engine* engine, bool predicts) {
  const data::Corpus& corpus = dataset.corpus;
  std::vector<HeadTally> tallies;
  for (size_t head = 0; head < model.recipe.heads.size(); ++head) {
    if (corpus.fields[model.recipe.heads[head].field].is_labelled())
      tallies.emplace_back(model, dataset, head, options);
  }
  double summed_loss = 0;
  const auto tally_all = [&](std::span<const int64_t> sequences, const Guesses& guesses) {
    summed_loss += guesses.loss.item();
    if (std::isnan(summed_loss)) fail<Diverged>("the model has diverged: its loss on {} is NaN", corpus.name);
    for (HeadTally& tally : tallies) {
      const bool skips_texts = predicts && tally.scores_predictions();
      tally.add(sequences, guesses,
                [&](int64_t sequence) { return skips_texts && corpus.text_of(sequence) != nullptr; });
    }
  };
  guess_all(model, dataset, tally_all, engine);
  if (predicts) tally_predictions(Predictor(model, engine, {.top = 1}), corpus, tallies);

  Evaluation evaluation{.sequences = corpus.size(),
                        .tokens = dataset.file_tokens,
                        .loss = rate(summed_loss, tallies.at(0).positions_with_loss()),
                        .options = options,
                        .notes = corpus.notes,
                        .warnings = corpus.warnings};
  std::vector<std::optional<bool>> right(corpus.size());
  for (const HeadTally& tally : tallies) {
    for (const auto& [sequence, is_right] : tally.outcomes())
      right[sequence] = right[sequence].value_or(true) && is_right;
    for (const Mistake& mistake : tally.mistakes())
      evaluation.mistakes.emplace_back(mistake).head = evaluation.heads.size();
    evaluation.heads.push_back(tally.scores());
  }
  std::ranges::stable_sort(evaluation.mistakes, {}, &Mistake::line);
  evaluation.sentence_accuracy = rate(std::count(right.begin(), right.end(), true),
                                      corpus.size() - std::count(right.begin(), right.end(), std::nullopt));
  return evaluation;
}

}  // namespace

Evaluation evaluate(const Model& model, const Dataset& dataset, const EvaluateOptions& options,
                    const inference::Engine* engine) {
  return evaluate(model, dataset, options, engine, /*predicts=*/!dataset.corpus.texts.empty());
}

Evaluation evaluate_tokens(const Model& model, const Dataset& dataset) {
  return evaluate(model, dataset, {.confidence = false}, nullptr, /*predicts=*/false);
}

std::vector<Verdict> judge(const Head& head, const TagScheme& gold_scheme, const Scored& scored,
                           const Reading& reading, double temperature) {
  const std::vector<double> confidences = head.confidences(scored.scores, reading, temperature);
  std::vector<Verdict> verdicts;
  for (int64_t place = 0; place < scored.targets.size(); ++place) {
    const std::vector<TokenSpan> gold = gold_scheme.decode(scored.targets[place]);
    for (const TokenSpan& span : reading.spans[place]) {
      const auto found = std::ranges::lower_bound(gold, span.first, {}, &TokenSpan::first);
      verdicts.push_back({confidences[verdicts.size()], found != gold.end() && *found == span});
    }
  }
  return verdicts;
}

}  // namespace plait
