#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "plait/tasks/predict/passages.h"

namespace plait {

// Turns texts into a model's input, and what it makes of their passages into a prediction for each.
class Predictor {
 public:
  // `model` and `engine` must outlive this. Without an engine it runs the model's layers. Throws if an option
  // is out of range.
  Predictor(const Model& model, const inference::Engine* engine, const PredictOptions& options);

  // Throws if the text, or the answer that the options ask for, is past a limit.
  Message prepare(std::string_view text) const;
  std::vector<Prediction> predict(std::span<const Message> messages) const;

  // The most that the options add to a prediction, for each token.
  int64_t entries_per_token() const;

 private:
  const Model& model_;
  const inference::Engine* engine_;
  PredictOptions options_;
};

}  // namespace plait
