#include "plait/tasks/predict/predictor.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/threads.h"
#include "plait/io/text.h"
#include "plait/tasks/predict/entities.h"

namespace plait {
namespace {

constexpr int64_t kMessagesPerChunk = 32;

// `top` is 0 for all.
std::vector<RankedLabel> ranked(const data::Vocabulary& labels, std::span<const double> probabilities,
                                int64_t top = 0) {
  std::vector<int32_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  const auto is_before = [&](int32_t a, int32_t b) {
    return probabilities[a] != probabilities[b] ? probabilities[a] > probabilities[b] : a < b;
  };
  if (top > 0 && top < labels.size()) {
    std::ranges::nth_element(order, order.begin() + top, is_before);
    order.resize(top);
  }
  std::ranges::sort(order, is_before);
  std::vector<RankedLabel> ranking;
  ranking.reserve(order.size());
  for (const int32_t id : order) ranking.push_back({labels[id], probabilities[id]});
  return ranking;
}

// A path for each of the first passages: the last one's, and the choice for those before it.
struct Choice {
  double log_probability = 0;
  size_t earlier = 0;
  size_t path = 0;
};

// Puts the prediction for a message together from the judgements of its passages.
class Assembly {
 public:
  Assembly(const Model& model, const PredictOptions& options, const Message& message,
           std::span<const Passage> passages, std::span<const Judgement> judgements)
      : model_(model),
        options_(options),
        message_(message),
        passages_(passages),
        tagged_(std::ranges::count(passages, true, &Passage::wants_tags)),
        judgements_(judgements) {}

  Prediction prediction() const {
    Prediction prediction{.sentence = std::string(message_.text)};
    prediction.tokens.reserve(message_.tokens.size());
    prediction.token_offsets.reserve(message_.tokens.size());
    for (const text::Token& token : message_.tokens) {
      prediction.tokens.emplace_back(token.text);
      prediction.token_offsets.emplace_back(token.start, token.end);
    }
    for (size_t head = 0; head < model_.recipe.heads.size(); ++head) {
      if (model_.target(head).per == Per::token) {
        add_tags(head, prediction);
      } else {
        add_ranking(head, prediction);
      }
    }
    complete_entities(model_, message_, prediction);
    return prediction;
  }

 private:
  const Judgement& judgement(size_t passage, size_t head) const {
    return judgements_[passage * model_.recipe.heads.size() + head];
  }
  Tagging all_outside() const {
    return {.tags = std::vector<std::string>(message_.tokens.size(), std::string(kOutside))};
  }

  void add_tags(size_t head, Prediction& prediction) const {
    Tagging tagging = all_outside();
    for (size_t passage = 0; passage < tagged_; ++passage) {
      const Judgement& own = judgement(passage, head);
      write(head, passages_[passage], own.tags, own.spans, tagging);
      for (size_t span = tagging.spans.size() - own.spans.size(); const double confidence : own.confidences)
        tagging.spans[span++].confidence = confidence;
    }
    if (head > 0) {
      prediction.other_heads.push_back(
          {model_.target(head).name, std::move(tagging.tags), std::move(tagging.spans)});
      return;
    }
    prediction.tags = std::move(tagging.tags);
    prediction.spans = std::move(tagging.spans);
    prediction.has_spans = model_.network.head(head).scheme().has_spans();
    if (options_.n_best > 0) prediction.n_best = best_taggings();
    if (options_.probabilities) prediction.tag_probabilities = probabilities_of(prediction.tags);
  }

  void write(size_t head, const Passage& passage, std::span<const int32_t> tags,
             std::span<const TokenSpan> spans, Tagging& tagging) const {
    const data::Vocabulary& names = model_.labels(head);
    for (size_t position = 0; position < tags.size(); ++position)
      tagging.tags[passage.tokens[position]] = names[tags[position]];
    for (const auto& [first, last, label] : spans) {
      const text::Token& opening = message_.tokens[passage.tokens[first]];
      const text::Token& closing = message_.tokens[passage.tokens[last - 1]];
      tagging.spans.push_back({.label = model_.network.head(head).scheme().labels()[label],
                               .text = {opening.text.data(), closing.text.data() + closing.text.size()},
                               .start = opening.start,
                               .end = closing.end});
      tagging.spans.back().value = tagging.spans.back().text;
      // Hidden punctuation inside the span gets the tag that continues it.
      for (int64_t position = first + 1; position < last; ++position) {
        for (size_t index = passage.tokens[position - 1] + 1; index < passage.tokens[position]; ++index)
          tagging.tags[index] = 'I' + names[tags[position]].substr(1);
      }
    }
  }

  // Passages are tagged apart, so the best taggings of a text are made of the best of each.
  std::vector<Tagging> best_taggings() const {
    const auto count = static_cast<size_t>(options_.n_best);
    std::vector<std::vector<Choice>> choices = {{Choice()}};
    for (size_t passage = 0; passage < tagged_; ++passage) {
      const std::vector<CrfPath>& paths = judgement(passage, 0).best_paths;
      std::vector<Choice> next;
      for (size_t earlier = 0; earlier < choices.back().size(); ++earlier) {
        for (size_t path = 0; path < std::min(paths.size(), count / (earlier + 1)); ++path)
          next.push_back(
              {choices.back()[earlier].log_probability + std::log(paths[path].probability), earlier, path});
      }
      if (passage > 0) std::ranges::stable_sort(next, std::greater(), &Choice::log_probability);
      next.resize(std::min(next.size(), count));
      choices.push_back(std::move(next));
    }
    std::vector<Tagging> taggings;
    for (const Choice& last : choices.back()) {
      std::vector<size_t> paths(tagged_);
      const Choice* choice = &last;
      for (size_t passage = tagged_; passage-- > 0; choice = &choices[passage][choice->earlier])
        paths[passage] = choice->path;
      taggings.push_back(tagging_of(paths));
    }
    return taggings;
  }

  Tagging tagging_of(std::span<const size_t> paths) const {
    const TagScheme& scheme = model_.network.head(0).scheme();
    Tagging tagging = all_outside();
    tagging.confidence = 1;
    for (size_t passage = 0; passage < tagged_; ++passage) {
      const CrfPath& path = judgement(passage, 0).best_paths[paths[passage]];
      const std::vector<int32_t> tags(path.tags.begin(), path.tags.end());
      write(0, passages_[passage], tags,
            scheme.has_spans() ? spans_of(scheme, passages_[passage], tags) : std::vector<TokenSpan>(),
            tagging);
      tagging.confidence *= path.probability;
    }
    return tagging;
  }

  std::vector<std::vector<RankedLabel>> probabilities_of(const std::vector<std::string>& tags) const {
    std::vector<std::vector<RankedLabel>> probabilities;
    // The tag of a hidden token follows from those around it.
    for (const std::string& tag : tags) probabilities.push_back({{tag, 1}});
    for (size_t passage = 0; passage < tagged_; ++passage) {
      std::span<const double> rest = judgement(passage, 0).probabilities;
      for (const size_t index : passages_[passage].tokens) {
        probabilities[index] = ranked(model_.labels(0), rest);
        rest = rest.subspan(model_.labels(0).size());
      }
    }
    return probabilities;
  }

  void add_ranking(size_t head, Prediction& prediction) const {
    std::vector<RankedLabel> ranking;
    if (!passages_.empty())
      ranking =
          ranked(model_.labels(head), judgement(passages_.size() - 1, head).probabilities, options_.top);
    if (model_.recipe.heads[head].field != model_.recipe.first_target(Per::sequence)) {
      prediction.other_heads.push_back({.target = model_.target(head).name, .ranking = std::move(ranking)});
      return;
    }
    if (!ranking.empty() && ranking[0].confidence >= options_.intent_threshold)
      prediction.intent = ranking[0];
    prediction.has_intents = true;
    prediction.intents = std::move(ranking);
  }

  const Model& model_;
  const PredictOptions& options_;
  const Message& message_;
  std::span<const Passage> passages_;  // those that want tags come first, and the last tells the intent
  size_t tagged_;
  std::span<const Judgement> judgements_;
};

}  // namespace

Predictor::Predictor(const Model& model, const inference::Engine* engine, const PredictOptions& options)
    : model_(model), engine_(engine), options_(options) {
  if (!model.recipe.streams.empty()) {
    fail(
        "the model reads the CTF stream {}, which plain text does not have; score a CTF file with 'plait "
        "eval'",
        io::in_quotes(model.recipe.streams[0].name));
  }
  if (options.n_best < 0 || options.n_best > PredictOptions::kMostBest) {
    fail("expected an n_best from 0 to {}, got {}", PredictOptions::kMostBest, options.n_best);
  }
  if (!(options.intent_threshold >= 0 && options.intent_threshold <= 1)) {
    fail("expected an intent threshold from 0 to 1, got {}", options.intent_threshold);
  }
  if (options.top < 0) fail("expected a top of at least 1, or 0 for all, got {}", options.top);
}

int64_t Predictor::entries_per_token() const {
  if (model_.target(0).per != Per::token) return 0;
  return options_.n_best + (options_.probabilities ? model_.labels(0).size() : 0);
}

Message Predictor::prepare(std::string_view text) const {
  Message message = Message::of(model_, text, options_.tokenized);
  if (const int64_t entries = std::ssize(message.tokens) * entries_per_token();
      entries > PredictOptions::kMostEntries) {
    fail("for {}, {} would hold {} tags, past the limit of {}; ask for less, or pass a shorter text",
         io::counted(std::ssize(message.tokens), "token"),
         options_.n_best > 0 ? "--n-best" : "--probabilities", io::with_commas(entries),
         io::with_commas(PredictOptions::kMostEntries));
  }
  return message;
}

std::vector<Prediction> Predictor::predict(std::span<const Message> messages) const {
  const bool tags = model_.target(0).per == Per::token;
  std::vector<Passage> passages;
  std::vector<size_t> starts = {0};
  for (const Message& message : messages) {
    for (size_t place = 0; place < message.passage_ends.size() && (tags || message.whole.empty()); ++place) {
      const size_t start = message.start_of(place);
      passages.push_back(
          {&message, std::span(message.shown).subspan(start, message.passage_ends[place] - start), start});
    }
    if (!message.whole.empty()) passages.push_back({&message, message.whole, 0, /*wants_tags=*/false});
    starts.push_back(passages.size());
  }
  const std::vector<Judgement> judgements = judge_passages(model_, engine_, options_, passages);
  std::vector<Prediction> predictions(messages.size());
  parallel_ranges(std::ssize(messages), kMessagesPerChunk, [&](int64_t first, int64_t last) {
    for (int64_t place = first; place < last; ++place) {
      predictions[place] =
          Assembly(model_, options_, messages[place],
                   std::span(passages).subspan(starts[place], starts[place + 1] - starts[place]),
                   std::span(judgements).subspan(starts[place] * model_.recipe.heads.size()))
              .prediction();
    }
  });
  return predictions;
}

}  // namespace plait
