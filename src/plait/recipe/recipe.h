#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "plait/data/per.h"
#include "plait/io/value.h"
#include "plait/recipe/layer_types.h"
#include "plait/recipe/training_recipe.h"
#include "plait/recipe/vocabularies.h"
#include "plait/text/lexicon.h"

namespace plait {

// Where the data holds a field. What is not given is empty, or 0.
struct FieldRecipe {
  std::string name;
  std::string where;  // in the recipe, for errors
  Per per = Per::token;
  int64_t column = 0;
  int64_t conllu_column = 0;
  std::string stream;
  std::string word_list;
};

// A CTF stream that layers read as numbers.
struct StreamRecipe {
  std::string name;
  bool dense = false;
  int64_t size = 0;
  Per per = Per::token;

  friend bool operator==(const StreamRecipe&, const StreamRecipe&) = default;
};

struct LayerRecipe {
  std::string name;
  std::string where;
  const LayerType* type = nullptr;
  std::vector<size_t> inputs;      // earlier layers; none for a layer that takes the words or a stream
  std::optional<size_t> stream;    // among the recipe's
  std::optional<size_t> residual;  // the earlier layer whose output is added to this one's
  std::vector<Feature> reads;
  std::optional<size_t> recorded_output;
  Per per = Per::token;
  DType dtype = DType::float32;
  std::optional<size_t> same_as;  // the earlier layer whose variables this one uses
  std::optional<bool> backwards;  // where it runs that one's LSTM in a direction of its own
  LayerMaker make;
};

struct HeadRecipe {
  size_t layer = 0;
  size_t field = 0;
  double loss_weight = 1;
  bool optional = false;
  bool has_ngrams = false;
};

// A checked description of a model, its data and its training. docs/recipes.md gives the keys.
struct Recipe {
  io::Value document;  // with every default spelled out, as a model folder stores it
  std::string file;
  std::vector<FieldRecipe> fields;
  std::vector<StreamRecipe> streams;
  text::Markers markers;
  bool normalizes_words = false;
  std::vector<LayerRecipe> layers;
  std::vector<HeadRecipe> heads;  // those for each token come first
  TrainingRecipe training;

  bool reads(Feature feature) const;
  bool reads_words() const;
  // Whether the layers are those of a model that was saved from its own code.
  bool is_recorded() const { return layers[0].recorded_output.has_value(); }
  bool is_chained(const HeadRecipe& head) const { return layers[head.layer].type->role == LayerRole::chains; }
  // Whether the head needs its span tags in legal order, with each span's start marked.
  bool rewrites_tags(const HeadRecipe& head) const { return is_chained(head) || training.augment.swap > 0; }
  std::optional<size_t> head_with_ngrams() const;
  // The field of the first head of that kind.
  std::optional<size_t> first_target(Per per) const;
};

// `file` names the document in errors.
Recipe parse_recipe(io::Value document, std::string file);
Recipe read_recipe(const std::filesystem::path& path);

}  // namespace plait
