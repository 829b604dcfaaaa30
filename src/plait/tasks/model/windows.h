#pragma once

#include <cstdint>
#include <optional>

#include "plait/core/function_ref.h"
#include "plait/data/corpus.h"
#include "plait/recipe/batch.h"

namespace plait {

struct Windows {
  data::Sequences tokens;
  Stitching stitching;
};

// Cuts each sequence into windows whose tokens' sizes add up to at most `room`, and which overlap by up to a
// quarter of that. None if all sequences fit as they are. No token may be larger than `room`.
std::optional<Windows> cut_into_windows(const data::Sequences& sequences, int64_t room,
                                        FunctionRef<int64_t(int32_t token)> size_of);

}  // namespace plait
