#pragma once

#include "plait/tasks/training/entity_notes.h"
#include "plait/text/synonyms.h"

namespace plait {

// From a corpus's lists of synonyms, and from the values of its entities. As in Rasa they serve all labels,
// but a label that has its own value for a text keeps that. Those of Snips serve only the slots of their
// entity.
text::SynonymTable learn_synonyms(const EntityNotes& entities, Notes& notes);

// The labels that take the values of a look-up table, if the corpus says so.
std::vector<std::string> slots_of(const data::Glossary& glossary, std::string_view table);

}  // namespace plait
