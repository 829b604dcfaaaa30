#pragma once

#include <span>
#include <vector>

#include "plait/tasks/corpus/dataset.h"

namespace plait {

// What turns a model's scores into confidences.
struct Calibration {
  Mix mix;
  std::vector<double> temperatures;  // for each head

  // What to expect of a new model before any of its predictions are seen.
  static Calibration usual(const Model& model);
  static Calibration of(const Model& model) { return {model.mix, model.temperatures}; }
  void apply_to(Model& model) const;
};

// A model, and sequences that it has not learned.
struct Probe {
  std::shared_ptr<Model> model;
  Dataset dataset;
};

// Finds the one calibration that suits all the probes best, and gives it to their models. With few sequences
// it stays near `expected`.
Calibration calibrate(std::span<const Probe> probes, const Calibration& expected);

}  // namespace plait
