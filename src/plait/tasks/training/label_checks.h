#pragma once

#include <span>
#include <string>
#include <vector>

#include "plait/data/census.h"
#include "plait/recipe/recipe.h"

namespace plait {

// Warnings about labels that cannot be what their author meant. `census` is of the recipe's fields.
std::vector<std::string> doubts_about_labels(const Recipe& recipe, std::span<const data::Census> census);

// Warnings that name sentences which stand under two labels.
std::vector<std::string> contradictions_in(const Recipe& recipe, const data::Corpus& corpus);

// Throws if a model would have nothing to learn but one intent.
void require_a_choice(const Recipe& recipe, std::span<const data::Vocabulary> labels,
                      const std::string& corpus);

}  // namespace plait
