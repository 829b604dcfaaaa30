#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "plait/io/model_folder.h"
#include "plait/recipe/network.h"
#include "plait/recipe/recipe.h"
#include "plait/tasks/model/ngram_path.h"
#include "plait/text/known_values.h"
#include "plait/text/lexicon.h"

namespace plait {

class SpanClassifier;

// All that a model folder holds. Its parts refer to each other, so it stays where it was made.
struct Model {
  // The network has no weights yet. `recorded` is the graph of a model that was saved from its own code.
  Model(Recipe its_recipe, Vocabularies its_vocabularies,
        std::shared_ptr<deploy::StoredGraph> recorded = nullptr);

  const data::Vocabulary& labels(size_t head) const { return vocabularies.fields[recipe.heads[head].field]; }
  const FieldRecipe& target(size_t head) const { return recipe.fields[recipe.heads[head].field]; }
  bool is_imported() const { return vocabularies.encoder && vocabularies.encoder->is_imported; }

  const Recipe recipe;
  const Vocabularies vocabularies;
  const text::Lexicon lexicon;
  const text::Lexicon vector_lexicon;
  // Up to format version 3, a model kept such characters as the full-width ones as they were written.
  const text::Aliases plain_shapes, plain_characters;
  const text::Tokenizer tokenizer;
  const text::KnownValues known_values;
  const text::KnownValues entity_rules;
  const text::Synonyms synonyms;
  Network network;
  std::shared_ptr<const NgramPath> ngrams;  // if the recipe asks for them, once the layers are trained
  std::shared_ptr<const SpanClassifier> roles, groups;  // if the data has them, and likewise
  Mix mix;
  std::vector<double> temperatures;             // for each head
  NumberFormat format = NumberFormat::float32;  // of its tables and weights
  std::string run;                              // names the run that gave just these weights, if one did
};

// A copy on the CPU, with its tables and weights rounded.
std::shared_ptr<Model> quantized(const Model& model, NumberFormat format = NumberFormat::int8);

// Those of the layers, and of the n-grams.
int64_t parameter_count(const Model& model);

// All of the vocabularies but the fields and the vectors.
io::Value features_of(const Vocabularies& vocabularies);

std::vector<io::ModelPart> parts_of(const Model& model);
std::shared_ptr<Model> load_model(const std::filesystem::path& folder,
                                  io::LargeParts large = io::LargeParts::mapped);

}  // namespace plait
