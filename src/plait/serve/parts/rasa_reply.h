#pragma once

#include <cstdint>

#include "plait/tasks/prediction.h"

namespace plait::serve {

inline constexpr int64_t kRasaRankingLength = 10;

// What Rasa's /model/parse gives. `threshold` is the one that the prediction was made with.
io::Value rasa_reply(const Prediction& prediction, double threshold);

}  // namespace plait::serve
