#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/data/corpus.h"
#include "plait/tasks/predict/message.h"
#include "plait/tasks/prediction.h"

namespace plait {

// Gold and predicted spans over the same pieces, so that two cover the same pieces just if they have the same
// offsets. The pieces are the tokens, cut again wherever a span ends inside one.
struct Alignment {
  struct Span {
    int64_t first = 0;
    int64_t last = 0;
    std::string_view label;

    friend bool operator==(const Span&, const Span&) = default;
  };

  std::vector<std::string> pieces;
  std::vector<Span> gold, predicted;
};

Alignment align(const data::RawText& gold, const Message& message, std::span<const Span> predicted);

}  // namespace plait
