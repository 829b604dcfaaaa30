#pragma once

#include "plait/data/corpus.h"
#include "plait/data/sentence.h"

namespace plait {

// A text's tokens and tags as training made them up to format version 3, when it also cut at the entities. A
// checkpoint of that time holds a position in those tokens, so its run must end on them. Never change this.
data::LabelledSentence cut_at_entities(const data::RawText& text);

}  // namespace plait
