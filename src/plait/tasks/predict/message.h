#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "plait/tasks/model/model.h"

namespace plait {

// A text as a model gets it. It refers to the text that it was made from.
struct Message {
  // Throws if the text is not UTF-8, or is past a limit.
  static Message of(const Model& model, std::string_view text, bool tokenized);

  size_t start_of(size_t passage) const { return passage == 0 ? 0 : passage_ends[passage - 1]; }

  std::string_view text;
  std::vector<text::Token> tokens;
  // The tokens that get tags from the model. Punctuation that training never saw would only confuse it, and
  // span tags can do without.
  std::vector<size_t> shown;
  // These two hold places in `shown`.
  std::vector<size_t> passage_ends;  // the model tags each passage by itself
  std::vector<size_t> breaks;        // a hidden mark stands before these, and no span crosses it
  // The tokens that tell the intent, unless they are just those of the one passage.
  std::vector<size_t> whole;
  // For each token, or empty if no pattern matches.
  std::vector<text::KnownValues::PatternMarks> pattern_marks;
};

}  // namespace plait
