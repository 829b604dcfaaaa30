#include "plait/tasks/head_tally.h"

#include <algorithm>

namespace plait {
namespace {

using data::kNoId;

// A span of raw text may have a length that neither the model nor the corpus's tokens have a tag for.
data::Vocabulary labels_of(std::span<const Trial> trials, size_t head) {
  const Model& model = *trials[0].model;
  data::Vocabulary tags = trials[0].dataset->corpus.fields[model.recipe.heads[head].field].vocabulary;
  const TagScheme& own = model.network.head(head).scheme();
  if (!own.has_spans()) return tags;
  for (const Trial& trial : trials) {
    for (const auto& text : trial.dataset->corpus.texts) {
      for (const data::Mention& mention : text ? std::span(text->mentions) : std::span<const data::Mention>())
        tags.add("B-" + mention.label);
    }
  }
  const TagScheme all(tags, /*spans=*/true);
  for (const std::string& label : all.labels().names()) {
    tags.add(all.tag_of(label, 0, 1, own.notation()));
    for (const int64_t position : {0, 1, 2}) tags.add(all.tag_of(label, position, 3, own.notation()));
  }
  tags.add(kOutside);
  return tags;
}

}  // namespace

HeadTally::HeadTally(std::span<const Trial> trials, size_t head, const EvaluateOptions& options)
    : trial_(trials[0]),
      head_(head),
      options_(options),
      labels_(labels_of(trials, head)),
      scorer_(TagScheme(labels_, reader().scheme().has_spans())) {}

void HeadTally::begin(const Trial& trial, int64_t sequences_before) {
  trial_ = trial;
  sequences_before_ = sequences_before;
}

const data::Field& HeadTally::field() const {
  return trial_.dataset->corpus.fields[trial_.model->recipe.heads[head_].field];
}

bool HeadTally::scores_predictions() const {
  const Recipe& recipe = trial_.model->recipe;
  return is_for_tokens() ? head_ == 0 && reader().scheme().has_spans()
                         : recipe.heads[head_].field == recipe.first_target(Per::sequence);
}

void HeadTally::add(std::span<const int64_t> sequences, const Guesses& guesses,
                    FunctionRef<bool(int64_t)> skips) {
  positions_with_loss_ += guesses.positions_with_loss[head_];
  if (std::ranges::all_of(sequences, skips)) return;
  const Scored& scored = guesses.heads[head_];
  const Reading reading = reader().read(scored.scores);
  const double temperature = trial_.model->temperatures[head_];
  std::vector<Verdict> verdicts;
  if (options_.confidence) verdicts = judge(reader(), scorer_.scheme(), scored, reading, temperature);
  std::vector<double> probabilities;
  if (options_.mistakes && !is_for_tokens())
    probabilities = reader().probabilities(scored.scores, temperature).to_vector<double>();
  std::span<const Verdict> rest = verdicts;
  for (int64_t place = 0; place < scored.targets.size(); ++place) {
    const auto own = rest.first(options_.confidence ? reading.spans[place].size() : 0);
    rest = rest.subspan(own.size());
    if (skips(sequences[place])) continue;
    const std::span<const int32_t> gold = scored.targets[place];
    Mistake* mistake = score(sequences[place], gold, reading.labels[place], own,
                             [&] { return tokens_of(sequences[place]); });
    if (const int64_t width = trial_.model->labels(head_).size();
        mistake != nullptr && !is_for_tokens() && gold[0] < width)
      mistake->gold_confidence = probabilities[scored.targets.offsets[place] * width + gold[0]];
  }
}

void HeadTally::add(int64_t sequence, const Message& message, const Prediction& prediction) {
  if (!is_for_tokens()) {
    const std::span<const int32_t> gold = field().sequences[sequence];
    if (gold[0] == kNoId) return;
    const int32_t predicted = labels_.find(prediction.intents.at(0).label);
    const Verdict verdict{prediction.intents[0].confidence, predicted == gold[0]};
    Mistake* mistake =
        score(sequence, gold, {&predicted, 1}, {&verdict, 1}, [&] { return prediction.tokens; });
    const auto ranked = std::ranges::find(prediction.intents, labels_[gold[0]], &RankedLabel::label);
    if (mistake != nullptr && ranked != prediction.intents.end())
      mistake->gold_confidence = ranked->confidence;
    return;
  }
  const data::RawText& text = *trial_.dataset->corpus.text_of(sequence);
  if (!text.has_tags) return;
  // Nothing tells whether a rule is right if neither corpus marks its entities.
  std::vector<Span> spans = prediction.spans;
  std::erase_if(spans, [&](const Span& span) { return scorer_.scheme().labels().find(span.label) == kNoId; });
  const Alignment aligned = align(text, message, spans);
  std::vector<Verdict> verdicts;
  for (const Alignment::Span& span : aligned.predicted) {
    const auto gold = std::ranges::lower_bound(aligned.gold, span.first, {}, &Alignment::Span::first);
    verdicts.push_back({spans[verdicts.size()].confidence, gold != aligned.gold.end() && *gold == span});
  }
  score(sequence, tags_of(aligned.gold, aligned.pieces.size()),
        tags_of(aligned.predicted, aligned.pieces.size()), verdicts, [&] { return aligned.pieces; });
}

HeadScores HeadTally::scores(double distinct_share) const {
  const FieldRecipe& target = trial_.model->target(head_);
  HeadScores scores{.target = target.name,
                    .per = target.per,
                    .scores = scorer_.scores(),
                    .verdicts = verdicts_,
                    .interval = f1_interval(scorer_.by_sequence(), distinct_share)};
  if (options_.confidence) scores.confidence = score_confidence(verdicts_);
  return scores;
}

Mistake* HeadTally::score(int64_t sequence, std::span<const int32_t> gold, std::span<const int32_t> predicted,
                          std::span<const Verdict> verdicts, FunctionRef<Names()> tokens) {
  if (gold.empty()) return nullptr;
  verdicts_.insert(verdicts_.end(), verdicts.begin(), verdicts.end());
  const bool right =
      outcomes_.emplace_back(sequences_before_ + sequence, scorer_.add(gold, predicted)).second;
  if (right || !options_.mistakes) return nullptr;
  const data::Corpus& corpus = trial_.dataset->corpus;
  Mistake& mistake = mistakes_.emplace_back(
      Mistake{.file = corpus.file_of(sequence), .line = corpus.lines[sequence], .tokens = tokens()});
  for (const int32_t id : gold) mistake.gold.push_back(labels_[id]);
  for (const int32_t id : predicted) mistake.predicted.push_back(labels_[id]);
  for (const std::string& token : mistake.tokens)
    mistake.text.append(mistake.text.empty() ? "" : " ").append(token);
  if (const data::RawText* raw = corpus.text_of(sequence)) mistake.text = raw->text;
  for (const auto& [confidence, is_right] : verdicts)
    mistake.confidence = std::max(mistake.confidence, is_right ? 0 : confidence);
  return &mistake;
}

HeadTally::Names HeadTally::tokens_of(int64_t sequence) const {
  const Dataset& dataset = *trial_.dataset;
  Names tokens;
  const std::span<const int32_t> forms = dataset.words()[sequence];
  for (size_t i = 0; i < forms.size(); ++i) {
    const bool shown =
        is_for_tokens() ? field().sequences[sequence][i] != kNoId : forms[i] < dataset.file_forms;
    if (shown) tokens.push_back(dataset.forms.spelling(forms[i]));
  }
  return tokens;
}

std::vector<int32_t> HeadTally::tags_of(std::span<const Alignment::Span> spans, size_t length) const {
  std::vector<int32_t> tags(length, labels_.find(kOutside));
  for (const auto& [first, last, label] : spans) {
    for (int64_t place = first; place < last; ++place)
      tags[place] = labels_.find(
          scorer_.scheme().tag_of(label, place - first, last - first, reader().scheme().notation()));
  }
  return tags;
}

}  // namespace plait
