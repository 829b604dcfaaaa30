#include "plait/recipe/heads.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/storage.h"
#include "plait/io/text.h"
#include "plait/nn/crf.h"
#include "plait/ops/creation.h"
#include "plait/ops/crf_logits.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/losses.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/softmax.h"
#include "plait/ops/sorting.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

using data::kNoId;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// A CRF's work for each token grows with the square of this.
constexpr int32_t kMaxCrfTags = 2000;
// A lower temperature spreads a CRF's scores beyond float32, and its fallback in logarithms is several times
// as slow.
constexpr double kLeastNarrowTemperature = 0.7;

Ragged tempered(const Ragged& scores, double temperature) {
  return temperature == 1 ? scores : scores.with(scores.values() / Scalar(temperature));
}

Tensor wide_enough(const Tensor& scores, double temperature) {
  return temperature < kLeastNarrowTemperature ? astype(scores, DType::float64) : scores;
}

Ragged tempered_for_crf(const Ragged& scores, double temperature) {
  return tempered(scores.with(wide_enough(scores.values(), temperature)), temperature);
}

class SoftmaxHead final : public Head {
 public:
  SoftmaxHead(const data::Vocabulary& labels, bool along_tokens, double smoothing)
      : Head(labels, along_tokens), smoothing_(smoothing) {}

  Loss loss(const Ragged& scores, const data::Sequences& targets, nn::Context& context) const override {
    data::Sequences seen = targets;
    std::ranges::replace_if(seen.ids, [&](int32_t id) { return id >= label_count(); }, kNoId);
    const Scored known = labelled_rows(scores, seen);
    const Tensor& logits = known.scores.values();
    Tensor loss =
        softmax_cross_entropy(logits, known.targets.gather().values(), {.reduction = Reduction::sum});
    if (smoothing_ > 0 && context.training()) {
      loss = loss * Scalar(1 - smoothing_) - sum(log_softmax(logits)) * Scalar(smoothing_ / label_count());
    }
    return {loss, known.targets.tokens()};
  }

  Tensor decode(const Ragged& scores, nn::Context& /*context*/) const override {
    return argmax(scores.values(), 1);
  }

  Tensor probabilities(const Ragged& scores, double temperature) const override {
    return softmax(tempered(scores, temperature).values());
  }

  // Smoothing trains a head to be less sure than it has reason to be.
  double usual_temperature() const override { return 1 / (1 + 6 * smoothing_); }

  // The best paths use only the best labels of each position, so no table of all pairs is needed.
  std::vector<std::vector<CrfPath>> best_paths(const Ragged& scores, int64_t count,
                                               double temperature) const override {
    const int64_t kept = std::min<int64_t>(count, label_count());
    const auto [best, indices] = top_k(scores.values(), kept, 1);
    auto lists =
        crf_best_paths(scores.with(best), zeros({kept + 1, kept + 1}, best.dtype(), best.device()), count);
    const auto labels = indices.to_vector<int64_t>();
    const auto shares = take_along_axis(probabilities(scores, temperature), indices, 1).to_vector<double>();
    for (int64_t sequence = 0; sequence < std::ssize(lists); ++sequence) {
      for (CrfPath& path : lists[sequence]) {
        path.probability = 1;
        for (int64_t row = scores.layout().start(sequence); int64_t& tag : path.tags) {
          const int64_t place = row++ * kept + tag;
          path.probability *= shares[place];
          tag = labels[place];
        }
      }
    }
    return lists;
  }

 private:
  Tensor logits(const Ragged& scores, double temperature, nn::Context& /*context*/) const override {
    return tempered(scores, temperature).values();
  }

  double smoothing_;
};

class CrfHead final : public Head {
 public:
  explicit CrfHead(const data::Vocabulary& tags)
      : Head(tags, /*along_tokens=*/true),
        crf_(add_part("crf", std::make_shared<nn::CRF>(tags.size(), allowed_moves()))),
        learned_(crf_->learned_variables()[0]),
        continuations_(tags.size()) {
    for (int32_t tag = 0; tag < tags.size(); ++tag) {
      for (int32_t next = 0; next < tags.size(); ++next) {
        if (scheme().continues(tag, next)) continuations_[tag].push_back(next);
      }
    }
  }

  Loss loss(const Ragged& scores, const data::Sequences& targets, nn::Context& context) const override {
    data::Sequences seen = targets;
    for (int64_t sequence = 0; sequence < seen.size(); ++sequence) {
      if (std::ranges::all_of(seen[sequence], [&](int32_t id) { return id < label_count(); })) continue;
      std::fill_n(seen.ids.begin() + seen.offsets[sequence], seen.length(sequence), kNoId);
    }
    const Scored known = labelled_rows(scores, seen);
    return {sum(crf_->loss(known.scores, known.targets.gather().values(), context)), known.targets.tokens()};
  }

  Tensor decode(const Ragged& scores, nn::Context& context) const override {
    if (context.training() || context.building()) return (*crf_)(scores, context).values();
    return crf_decode(scores, moves()->allowed).values();
  }

  Tensor probabilities(const Ragged& scores, double temperature) const override {
    return crf_marginals(tempered_for_crf(scores, temperature), moves(temperature)->tempered).values();
  }

  std::vector<double> confidences(const Ragged& scores, const Reading& reading,
                                  double temperature) const override {
    if (!scheme().has_spans()) return Head::confidences(scores, reading, temperature);
    std::vector<CrfSpan> spans;
    for (int64_t sequence = 0; sequence < reading.labels.size(); ++sequence) {
      for (const TokenSpan& span : reading.spans[sequence]) {
        const auto tags = reading.labels[sequence].subspan(span.first, span.last - span.first);
        spans.push_back({sequence, span.first, {tags.begin(), tags.end()}, continuations_[tags.back()]});
      }
    }
    return crf_span_probabilities(tempered_for_crf(scores, temperature), moves(temperature)->tempered, spans);
  }

  std::vector<std::vector<CrfPath>> best_paths(const Ragged& scores, int64_t count,
                                               double temperature) const override {
    return crf_best_paths(scores, transitions(), count, temperature);
  }

  Tensor transitions() const override { return moves()->allowed; }

 private:
  struct Moves final : Storage::Derived {
    Tensor allowed, tempered;
    double temperature = 1;
  };

  Tensor logits(const Ragged& scores, double temperature, nn::Context& context) const override {
    return crf_logits(tempered(scores, temperature), crf_->transitions(context) / Scalar(temperature))
        .values();
  }

  // They stay with the learned transitions until those change, since making them outweighs a short sentence.
  std::shared_ptr<const Moves> moves(std::optional<double> temperature = {}) const {
    Storage& learned = nn::Substitution::current(learned_).storage();
    auto kept = std::dynamic_pointer_cast<const Moves>(learned.derived());
    if (kept && kept->temperature == temperature.value_or(kept->temperature)) return kept;
    nn::Context context;
    const auto made = std::make_shared<Moves>();
    made->allowed = copy(crf_->transitions(context));
    made->temperature = temperature.value_or(1);
    made->tempered = wide_enough(made->allowed, made->temperature) / Scalar(made->temperature);
    learned.set_derived(made);
    return made;
  }

  Tensor allowed_moves() const {
    if (!scheme().has_spans()) return {};
    const int32_t edge = label_count();
    Tensor allowed = Tensor::empty({{edge + 1, edge + 1}, DType::boolean});
    bool* move = allowed.mutable_data<bool>();
    for (int32_t from = 0; from <= edge; ++from) {
      for (int32_t to = 0; to <= edge; ++to) {
        *move++ = scheme().may_follow(from == edge ? kNoId : from, to == edge ? kNoId : to);
      }
    }
    return allowed;
  }

  std::shared_ptr<nn::CRF> crf_;
  nn::VariablePtr learned_;
  std::vector<std::vector<int64_t>> continuations_;  // for each tag, those that would lengthen its span
};

}  // namespace

Head::Head(const data::Vocabulary& labels, bool along_tokens)
    : scheme_(labels, along_tokens && marks_spans(labels)), label_count_(labels.size()) {}

Head::Loss Head::soft_loss(const Ragged& scores, const Tensor& targets, double temperature,
                           nn::Context& context) const {
  if (!(temperature > 0 && temperature < kInfinity))
    fail("soft_loss: expected a finite temperature above 0, got {}", temperature);
  const Shape shape{scores.layout().rows(), label_count_};
  if (scores.values().shape() != shape || targets.shape() != shape || !is_floating(targets.dtype())) {
    fail("soft_loss: expected scores and floating targets of the shape {}, got {} and {}", to_string(shape),
         to_string(scores.values().spec()), to_string(targets.spec()));
  }
  const Tensor own = logits(scores, temperature, context);
  const Tensor possible = where(equal(own, -kInfinity), 0, to_device(stop_gradient(targets), own.device()));
  return {
      softmax_cross_entropy(own, possible, {.reduction = Reduction::sum}) * Scalar(temperature * temperature),
      shape[0]};
}

Reading Head::read(const Ragged& scores) const {
  nn::Context context;
  Reading reading{
      {decode(scores, context).to_vector<int32_t>(), scores.layout().offsets().to_vector<int64_t>()}};
  for (int64_t sequence = 0; sequence < reading.labels.size(); ++sequence) {
    reading.spans.push_back(scheme_.decode(reading.labels[sequence]));
  }
  return reading;
}

std::vector<double> Head::confidences(const Ragged& scores, const Reading& reading,
                                      double temperature) const {
  const std::vector<float> table = probabilities(scores, temperature).to_vector<float>();
  std::vector<double> confidences;
  for (int64_t sequence = 0; sequence < reading.labels.size(); ++sequence) {
    const int64_t start = reading.labels.offsets[sequence];
    for (const TokenSpan& span : reading.spans[sequence]) {
      double& product = confidences.emplace_back(1);
      for (int64_t row = start + span.first; row < start + span.last; ++row) {
        product *= table[row * label_count_ + reading.labels.ids[row]];
      }
    }
  }
  return confidences;
}

std::shared_ptr<Head> softmax_head(const data::Vocabulary& labels, bool along_tokens, double smoothing) {
  return std::make_shared<SoftmaxHead>(labels, along_tokens, smoothing);
}

std::shared_ptr<Head> crf_head(const data::Vocabulary& tags) {
  if (tags.size() > kMaxCrfTags) {
    fail("a CRF takes at most {}, and the data has {}: {}; are these the tags?",
         io::counted(kMaxCrfTags, "tag"), io::with_commas(tags.size()), io::listed(tags.names()));
  }
  return std::make_shared<CrfHead>(tags);
}

Scored labelled_rows(const Ragged& scores, const data::Sequences& targets) {
  if (std::ranges::count(targets.ids, kNoId) == 0) return {scores, targets};
  data::Sequences kept;
  std::vector<int64_t> rows;
  for (int64_t sequence = 0; sequence < targets.size(); ++sequence) {
    for (int64_t row = targets.offsets[sequence]; row < targets.offsets[sequence + 1]; ++row) {
      if (targets.ids[row] == kNoId) continue;
      rows.push_back(row);
      kept.ids.push_back(targets.ids[row]);
    }
    kept.close_sequence();
  }
  return {{take_rows(scores.values(), asarray(rows)), Layout::from_offsets(asarray(kept.offsets))},
          std::move(kept)};
}

}  // namespace plait
