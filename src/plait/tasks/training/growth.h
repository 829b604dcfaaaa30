#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "plait/data/census.h"
#include "plait/recipe/recipe.h"
#include "plait/tasks/train.h"
#include "plait/tasks/training/notes.h"

// Adds to a model's vocabularies. Entries keep their ids, so that weights which were learned stay valid.
namespace plait {

// The words, spellings and labels that a corpus uses.
void learn_vocabularies(const Recipe& recipe, std::span<const data::Census> census, Vocabularies& known,
                        bool is_new, Notes& notes);

// A listed value can be longer or shorter than any span of the training data. Throws for an unknown label.
void add_tags_for_any_length(const std::string& label, data::Vocabulary& tags);

// Values for the same labels join one list.
void add_values(const Recipe& recipe, std::span<const Values> lists, Vocabularies& known, Notes& notes);

// The vectors of a corpus's words, and the first of the file, which are those of the commonest words.
void add_vectors(const Recipe& recipe, const std::filesystem::path& path, const data::Vocabulary& words,
                 Vocabularies& known, Notes& notes);

}  // namespace plait
