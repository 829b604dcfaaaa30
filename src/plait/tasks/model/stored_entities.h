#pragma once

#include "plait/io/settings.h"
#include "plait/tasks/model/model.h"

// How a model folder holds what the model knows of entities.
namespace plait {

// Known values, entity rules and synonyms, which stand among the features.
void describe_values(const Vocabularies& vocabularies, io::Value& features);
void parse_values(io::Settings& features, Vocabularies& vocabularies);

// The names of roles and groups stand in the configuration. This gives their weights, if there are any.
NamedTensors describe_roles(const Model& model, io::Value& config);
void parse_roles(io::Settings& config, const io::ModelPart& weights, Model& model);

}  // namespace plait
