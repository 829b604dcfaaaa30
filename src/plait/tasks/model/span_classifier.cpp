#include "plait/tasks/model/span_classifier.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/core/format.h"

namespace plait {

SpanClassifier::SpanClassifier(Classes classes, Tensor keys, Tensor table)
    : classes_(std::move(classes)), keys_(std::move(keys)), table_(std::move(table)) {
  if (keys_.dtype() != DType::int64 || keys_.rank() != 1 || table_.dtype() != DType::float32 ||
      table_.shape() != Shape{keys_.size(), classes_.names.size() + 1}) {
    fail("expected a table with a row for each key, and a column for none and for each name");
  }
  const std::span all(keys_.data<int64_t>(), keys_.size());
  if (std::ranges::adjacent_find(all, std::greater_equal()) != all.end())
    fail("expected keys in rising order");
}

void SpanClassifier::classify(std::span<const text::Token> tokens, std::string_view intent,
                              std::span<Span> spans, std::optional<RankedLabel> Span::* member) const {
  // The entities of a rule were plain words in training, unless the data marked them too.
  std::vector<Span*> known;
  std::vector<LabelledExtent> extents;
  for (Span& span : spans) {
    if (!classes_.columns.contains(span.label)) continue;
    known.push_back(&span);
    extents.push_back({span.start, span.end, span.label});
  }
  if (known.empty()) return;
  SpanFeatures features(tokens, extents, intent);
  for (Span* span : known) {
    const std::vector<int32_t>& columns = classes_.columns.find(span->label)->second;
    const std::vector<float> shares =
        probabilities(columns.size() > 1 ? vector_of(features.next()) : SparseVector(), columns);
    const auto best = std::ranges::max_element(shares);
    if (!std::isfinite(*best))
      fail("the model is damaged: the weights of its roles give results that are not finite");
    const int32_t column = columns[best - shares.begin()];
    if (column > 0) span->*member = RankedLabel{classes_.names[column - 1], *best};
    features.answer(column > 0 ? classes_.names[column - 1] : "");
  }
}

SparseVector SpanClassifier::vector_of(std::span<const SpanFeatures::Feature> features) const {
  const std::span keys(keys_.data<int64_t>(), keys_.size());
  SparseVector vector;
  vector.reserve(features.size());
  for (const auto& [key, value] : features) {
    if (const auto found = std::ranges::lower_bound(keys, key); found != keys.end() && *found == key)
      vector.push_back({static_cast<int32_t>(found - keys.begin()), value});
  }
  return vector;
}

std::vector<float> SpanClassifier::probabilities(const SparseVector& vector,
                                                 std::span<const int32_t> columns) const {
  const float* table = table_.data<float>();
  const int64_t width = table_.shape(1);
  std::vector<float> scores(columns.size());
  for (const auto& [row, value] : vector) {
    for (size_t place = 0; place < columns.size(); ++place)
      scores[place] += value * table[row * width + columns[place]];
  }
  const float best = std::ranges::max(scores);
  float sum = 0;
  for (float& score : scores) sum += score = std::exp(score - best);
  for (float& score : scores) score /= sum;
  return scores;
}

}  // namespace plait
