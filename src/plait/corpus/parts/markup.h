#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plait/data/sentence.h"

namespace plait::corpus {

// Rasa writes `[Oslo](city)`, `[NYC](city:New York)`, `[Oslo]{"entity": "city"}` and a list of such objects,
// and MASSIVE `[city : Oslo]`. Text that may hold no markup at all is read warily: a link is then no entity.
enum class Markup : uint8_t { rasa, any, wary };

struct MarkedText {
  std::string text;
  std::vector<data::Entity> entities;
};

MarkedText read_markup(std::string_view marked, Markup markup);

// Whether what is left of a text looks like an entity with a slip in it, such as `[Oslo] (city)` or
// `[Oslo(city)`.
bool has_mistyped_markup(std::string_view text);

inline constexpr std::string_view kMistypedMarkup =
    "brackets that look like an entity are read as text; write one as [Oslo](city), with no space in between";

}  // namespace plait::corpus
