#include "plait/tasks/model/intent_scores.h"

#include <algorithm>
#include <cmath>

#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait {

const text::Ngrams& NgramReader::operator()(std::span<const int32_t> sequence) {
  const text::Lexicon& lexicon = model_.lexicon;
  ngrams_.clear();
  for (const int32_t form : sequence) {
    const int32_t word = forms_.word(form);
    if (word != data::kNoId && (word == lexicon.begin() || word == lexicon.end())) continue;
    if (words_[form].empty()) {
      const std::string& spelling = forms_.spelling(form);
      words_[form] = lexicon.capital_i() == text::CapitalI::dotted
                         ? text::normalize(spelling)
                         : text::normalize(lexicon.in_lower_case(spelling));
    }
    ngrams_.add(words_[form]);
  }
  ngrams_.finish();
  return ngrams_;
}

void raise_gaps(std::span<float> scores, double power, float factor) {
  if (power == 1) return;
  const float best = std::ranges::max(scores);
  const auto exponent = static_cast<float>(power);
  const float scale = std::pow(factor * Mix::kPivot, 1 - exponent);
  for (float& score : scores) score = best - scale * std::pow(best - score, exponent);
}

ScoreParts score_parts(const Model& model, const Forms& forms, const data::Sequences& words,
                       std::span<const Ragged> scores) {
  const int64_t labels = model.ngrams->table().shape(1);
  ScoreParts parts{scores[model.recipe.head_with_ngrams().value()].values().to_vector<float>(),
                   std::vector<float>(words.size() * labels)};
  parts.excess.reserve(parts.ngrams.size());
  const float* excess = model.ngrams->excess().data<float>();
  NgramReader ngrams_of(model, forms);
  for (int64_t sequence = 0; sequence < words.size(); ++sequence) {
    const SparseVector vector = model.ngrams->vector_of(ngrams_of(words[sequence]));
    model.ngrams->add_scores(vector, std::span(parts.ngrams).subspan(sequence * labels, labels));
    const float factor = parts.factors.emplace_back(Mix::factor_for(vector));
    for (int64_t place = sequence * labels; place < (sequence + 1) * labels; ++place) {
      parts.layers[place] *= factor;
      parts.ngrams[place] *= factor;
      parts.excess.push_back(factor * excess[place - sequence * labels]);
    }
  }
  return parts;
}

void mix_in_ngrams(const Model& model, const Forms& forms, const data::Sequences& words,
                   std::span<Ragged> scores) {
  if (!model.ngrams) return;
  const ScoreParts parts = score_parts(model, forms, words, scores);
  std::vector<float> mixed(parts.layers.size());
  for (size_t place = 0; place < mixed.size(); ++place) mixed[place] = parts.mixed(model.mix, place);
  const int64_t labels = model.ngrams->table().shape(1);
  for (int64_t row = 0; row < words.size(); ++row)
    raise_gaps(std::span(mixed).subspan(row * labels, labels), model.mix.power, parts.factors[row]);
  Ragged& intents = scores[model.recipe.head_with_ngrams().value()];
  const Tensor& values = intents.values();
  intents = intents.with(to_device(astype(asarray(mixed, values.shape()), values.dtype()), values.device()));
}

}  // namespace plait
