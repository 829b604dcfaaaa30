#pragma once

#include "plait/tasks/training/setup.h"

namespace plait {

// An encoder puts all random strings in one place, which may well lie near "greet". Among many intents they
// still get little confidence, but among few they do not. So this moves few centroids away from that place
// together, which changes confidences and no answer. It leaves other models alone.
void turn_away_from_gibberish(const Setup& setup);

}  // namespace plait
