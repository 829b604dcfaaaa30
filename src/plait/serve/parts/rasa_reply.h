#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "plait/tasks/prediction.h"

namespace plait::serve {

inline constexpr int64_t kRasaRankingLength = 10;

// The JSON that Rasa's /model/parse gives. `threshold` is the one that the prediction was made with.
std::string rasa_reply(const Prediction& prediction, double threshold);

// The reply to what a button sends, as in /inform{"city": "Lima"}. Nothing if the text has another form.
std::optional<std::string> rasa_payload_reply(std::string_view text, int64_t most_json_values);

}  // namespace plait::serve
