#pragma once

#include <string>
#include <vector>

#include "plait/tasks/training/training_corpus.h"

// Puts the synonyms, look-up tables and patterns of a corpus into a model's vocabularies.
namespace plait {

// Once `known` has the corpus's labels. A table adds to an earlier one of its name, and a pattern replaces
// one. Throws, and names it, if a pattern cannot be used.
void add_glossary(const Recipe& recipe, const TrainingCorpus& corpus, Vocabularies& known, Notes& notes);
// The same for a resumed run. Throws if its layers would read other tables or patterns than they did.
void resume_glossary(const Recipe& recipe, const TrainingCorpus& corpus, Vocabularies& known, Notes& notes);

// What `add_glossary` would throw for each.
std::vector<std::string> problems_with_patterns(const data::Glossary& glossary);

}  // namespace plait
