#include "plait/tasks/predict/passages.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/interrupt.h"
#include "plait/core/threads.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "plait/tasks/model/intent_scores.h"

namespace plait {
namespace {

using data::kNoId;

constexpr int64_t kLeastTokens = 100;
// A GPU, or layers whose products the threads share, want more.
constexpr int64_t kMostTokensForLayers = 4000;

// Long sentences share less of their steps, so their tokens cost more. Dealing the minibatches to and fro
// gives each thread's consecutive share the same work.
int64_t dealt_place(int64_t index, int64_t count, int64_t threads) {
  const int64_t round = index / threads;
  const int64_t thread = round % 2 == 0 ? index % threads : threads - 1 - index % threads;
  return thread * (count / threads) + round;
}

// Of equal size, and as many for each thread.
std::vector<std::vector<size_t>> minibatches_of(std::span<const Passage> passages, int64_t most_tokens,
                                                bool for_threads) {
  const auto length = [&](size_t place) { return std::ssize(passages[place].tokens) + 1; };
  std::vector<size_t> order(passages.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), length);
  int64_t total = 0;
  for (const size_t place : order) total += length(place);
  const int64_t threads = std::clamp<int64_t>(total / kLeastTokens, 1, available_threads());
  const int64_t count =
      for_threads ? round_up(divide_up(total, most_tokens), threads) : divide_up(total, most_tokens);
  std::vector<std::vector<size_t>> minibatches(count);
  for (int64_t before = 0; const size_t place : order) {
    const int64_t index = std::exchange(before, before + length(place)) * count / total;
    minibatches[for_threads ? dealt_place(index, count, threads) : index].push_back(place);
  }
  std::erase(minibatches, std::vector<size_t>());
  return minibatches;
}

// No check of the weights at load could stand in for this, since finite ones can overflow.
void require_finite(double result) {
  if (!std::isfinite(result))
    fail("the model is damaged: its weights or temperatures give results that are not finite");
}

std::vector<double> finite(std::vector<double> results) {
  std::ranges::for_each(results, require_finite);
  return results;
}

std::span<const size_t> breaks_in(const Passage& passage) {
  const std::vector<size_t>& breaks = passage.message->breaks;
  return {std::ranges::upper_bound(breaks, passage.start),
          std::ranges::lower_bound(breaks, passage.start + passage.tokens.size())};
}

class Minibatch {
 public:
  Minibatch(const Model& model, const PredictOptions& options, std::span<const Passage> all,
            std::span<const size_t> chosen, std::span<Judgement> judgements)
      : model_(model), options_(options), all_(all), chosen_(chosen), judgements_(judgements) {}

  void run(const inference::Engine* engine) const {
    Forms forms(model_);
    const int32_t begin = model_.lexicon.begin() == kNoId ? kNoId : forms.add_marker(model_.lexicon.begin());
    const int32_t end = model_.lexicon.end() == kNoId ? kNoId : forms.add_marker(model_.lexicon.end());
    data::Sequences words;
    for (size_t place = 0; place < chosen_.size(); ++place) {
      if (begin != kNoId) words.ids.push_back(begin);
      add_forms(passage(place), forms, words.ids);
      if (end != kNoId) words.ids.push_back(end);
      words.close_sequence();
    }
    nn::Context context;
    std::vector<Ragged> scores = engine != nullptr
                                     ? engine->scores(forms, words, inference::MarkerScores::unread)
                                     : model_.network(forms.batch(words), context);
    mix_in_ngrams(model_, forms, words, scores);
    for (size_t head = 0; head < scores.size(); ++head) {
      if (model_.target(head).per == Per::token) {
        read_tags(head, rows_to_tag(scores[head]));
      } else {
        require_finite(sum(scores[head].values()).item());
        read_probabilities(head, scores[head]);
      }
    }
  }

 private:
  const Passage& passage(size_t place) const { return all_[chosen_[place]]; }
  Judgement& judgement(size_t place, size_t head) const {
    return judgements_[chosen_[place] * model_.recipe.heads.size() + head];
  }

  void add_forms(const Passage& own, Forms& forms, std::vector<int32_t>& ids) const {
    const std::vector<text::Token>& tokens = own.message->tokens;
    if (model_.is_imported() && !options_.tokenized)
      return forms.add_running_text(std::span(tokens).subspan(own.tokens.front(), own.tokens.size()), ids);
    const auto& marks = own.message->pattern_marks;
    for (const size_t index : own.tokens) {
      const int32_t form = forms.add(tokens[index].text);
      ids.push_back(marks.empty() ? form : forms.add_marked(form, marks[index]));
    }
  }

  // Without the markers, and with no rows for a passage that wants no tags.
  Ragged rows_to_tag(const Ragged& scores) const {
    data::Sequences kept{std::vector<int32_t>(scores.layout().rows()),
                         scores.layout().offsets().to_vector<int64_t>()};
    for (int64_t place = 0; place < kept.size(); ++place) {
      if (model_.lexicon.begin() != kNoId) kept.ids[kept.offsets[place]] = kNoId;
      if (model_.lexicon.end() != kNoId) kept.ids[kept.offsets[place + 1] - 1] = kNoId;
      if (!passage(place).wants_tags) std::fill_n(&kept.ids[kept.offsets[place]], kept.length(place), kNoId);
    }
    return labelled_rows(scores, kept).scores;
  }

  // A CRF then weighs only the taggings that respect the breaks, and its confidences are among those.
  Ragged forbid_crossing(const TagScheme& scheme, const Ragged& scores) const {
    const int64_t width = scores.values().shape(1);
    std::vector<float> penalties;
    for (size_t place = 0; place < chosen_.size(); ++place) {
      for (const size_t after : passage(place).wants_tags ? breaks_in(passage(place)) : std::span<size_t>()) {
        penalties.resize(scores.values().size());
        const int64_t row = scores.layout().start(static_cast<int64_t>(place)) +
                            static_cast<int64_t>(after - passage(place).start);
        for (int32_t tag = 0; tag < width; ++tag) {
          if (!scheme.may_follow(kNoId, tag))
            penalties[row * width + tag] = -std::numeric_limits<float>::infinity();
        }
      }
    }
    if (penalties.empty()) return scores;
    const Tensor& values = scores.values();
    return scores.with(
        values + to_device(astype(asarray(penalties, values.shape()), values.dtype()), values.device()));
  }

  void read_tags(size_t head, Ragged scores) const {
    const Head& reader = model_.network.head(head);
    const double temperature = model_.temperatures[head];
    require_finite(sum(scores.values()).item());
    if (model_.recipe.is_chained(model_.recipe.heads[head]))
      scores = forbid_crossing(reader.scheme(), scores);
    Reading reading = reader.read(scores);
    for (size_t place = 0; place < chosen_.size(); ++place) {
      const std::span<const int32_t> tags = reading.labels[static_cast<int64_t>(place)];
      judgement(place, head).tags.assign(tags.begin(), tags.end());
      if (!passage(place).message->breaks.empty())
        reading.spans[place] = spans_of(reader.scheme(), passage(place), tags);
    }
    if (reader.scheme().has_spans()) {
      const std::vector<double> confidences = finite(reader.confidences(scores, reading, temperature));
      auto next = confidences.begin();
      for (size_t place = 0; place < chosen_.size(); ++place) {
        Judgement& own = judgement(place, head);
        own.spans = std::move(reading.spans[place]);
        own.confidences.assign(next, next + std::ssize(own.spans));
        next += std::ssize(own.spans);
      }
    }
    if (head > 0) return;
    if (options_.probabilities) read_probabilities(head, scores);
    if (options_.n_best == 0) return;
    auto paths = reader.best_paths(scores, options_.n_best, temperature);
    for (size_t place = 0; place < chosen_.size(); ++place) {
      for (const CrfPath& path : paths[place]) require_finite(path.probability);
      judgement(place, head).best_paths = std::move(paths[place]);
    }
  }

  void read_probabilities(size_t head, const Ragged& scores) const {
    const std::vector<double> table = finite(
        model_.network.head(head).probabilities(scores, model_.temperatures[head]).to_vector<double>());
    const int64_t width = model_.labels(head).size();
    for (int64_t place = 0; place < std::ssize(chosen_); ++place) {
      const auto first = table.begin() + scores.layout().start(place) * width;
      judgement(place, head).probabilities.assign(first, first + scores.layout().length(place) * width);
    }
  }

  const Model& model_;
  const PredictOptions& options_;
  std::span<const Passage> all_;
  std::span<const size_t> chosen_;
  std::span<Judgement> judgements_;
};

}  // namespace

std::vector<Judgement> judge_passages(const Model& model, const inference::Engine* engine,
                                      const PredictOptions& options, std::span<const Passage> passages) {
  std::vector<Judgement> judgements(passages.size() * model.recipe.heads.size());
  const auto run = [&](std::span<const size_t> chosen) {
    Minibatch(model, options, passages, chosen, judgements).run(engine);
  };
  if (const size_t only = 0; passages.size() <= 1) {
    if (!passages.empty()) run({&only, 1});
    return judgements;
  }
  const int64_t most_tokens = engine != nullptr ? engine->minibatch_tokens() : kMostTokensForLayers;
  const auto minibatches = minibatches_of(passages, most_tokens, /*for_threads=*/engine != nullptr);
  if (engine == nullptr) {
    std::ranges::for_each(minibatches, run);
    return judgements;
  }
  parallel_for(std::ssize(minibatches), [&](int64_t index) {
    const Uninterrupted until_all_are_done;
    run(minibatches[index]);
  });
  return judgements;
}

std::vector<TokenSpan> spans_of(const TagScheme& scheme, const Passage& passage,
                                std::span<const int32_t> tags) {
  const std::span<const size_t> breaks = breaks_in(passage);
  auto next = breaks.begin();
  std::vector<TokenSpan> spans;
  for (TokenSpan span : scheme.decode(tags)) {
    for (; next != breaks.end() && std::cmp_less(*next - passage.start, span.last); ++next) {
      const auto place = static_cast<int64_t>(*next - passage.start);
      if (place > span.first) spans.push_back({std::exchange(span.first, place), place, span.label});
    }
    spans.push_back(span);
  }
  return spans;
}

}  // namespace plait
