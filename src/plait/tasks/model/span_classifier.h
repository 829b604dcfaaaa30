#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plait/core/tensor.h"
#include "plait/data/vocabulary.h"
#include "plait/tasks/model/span_features.h"
#include "plait/tasks/prediction.h"
#include "plait/train/linear_svm.h"

namespace plait {

// Gives the spans of a sentence their roles, or their groups, from left to right. It is a logistic regression
// apart from the layers. So the tagger learns a label from all its spans whatever their roles, and any model
// can have one.
class SpanClassifier {
 public:
  static constexpr int64_t kMostNames = 1000;

  // Column 0 stands for none, and the names follow.
  struct Classes {
    data::Vocabulary names;
    std::map<std::string, std::vector<int32_t>, std::less<>> columns;  // that each label was seen with
  };

  // `keys` are int64 and rise, and `table` has a row for each. Throws if they do not fit together.
  SpanClassifier(Classes classes, Tensor keys, Tensor table);

  const Classes& classes() const { return classes_; }
  const Tensor& keys() const { return keys_; }
  const Tensor& table() const { return table_; }

  // Sets that member of each span.
  void classify(std::span<const text::Token> tokens, std::string_view intent, std::span<Span> spans,
                std::optional<RankedLabel> Span::* member) const;

  // Of the features that it knows.
  SparseVector vector_of(std::span<const SpanFeatures::Feature> features) const;
  // For each of these columns.
  std::vector<float> probabilities(const SparseVector& vector, std::span<const int32_t> columns) const;

 private:
  Classes classes_;
  Tensor keys_, table_;
};

}  // namespace plait
