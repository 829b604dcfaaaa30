#pragma once

#include <optional>
#include <string>

#include "plait/pretrained/checkpoint.h"
#include "plait/tasks/corpus/dataset.h"

// How fine-tuning begins.
namespace plait {

struct LoadedEncoder {
  Pretrained description;
  NamedTensors body;
  std::optional<pretrained::Classifier> classifier;
};

// From a folder, or by its name on the hub.
LoadedEncoder load_encoder(const std::string& name);
// Whether a model was fine-tuned from that encoder. The tables tell, since they never learn.
bool started_from(const Model& model, const LoadedEncoder& encoder);

// Null for a head of another type.
const Tensor* centroids_of(const Model& model, const HeadRecipe& head);
bool has_centroids(const Model& model);
// In each head of the type "centroids", puts the labels that `base` lacks at the mean of some of their rows.
void start_at_centroids(const Model& model, const Dataset& dataset, const Model* base);

}  // namespace plait
