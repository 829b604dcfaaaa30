#pragma once

#include <functional>
#include <span>

#include "plait/serve/parts/batcher.h"
#include "plait/serve/parts/http.h"

// The requests that ask a model. Each reader throws a Refusal for one that is wrong or past a limit.
namespace plait::serve {

struct Question {
  Job job;                                                        // with no `finish` yet
  std::function<std::string(std::span<const Prediction>)> reply;  // in JSON
};

// Of /v1/predict.
Question read_prediction_request(const http::Request& request, ModelStore& models, double threshold);
// Of /model/parse.
Question read_rasa_request(const http::Request& request, ModelStore& models, double threshold);

// The first model if there is no name.
ServedModel& model_named(ModelStore& models, const std::optional<std::string>& name);

}  // namespace plait::serve
