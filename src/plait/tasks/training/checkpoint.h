#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "plait/data/windows.h"
#include "plait/tasks/training/setup.h"
#include "plait/train/trainer.h"

// A checkpoint is a model folder with the weights of the moment, and more parts for the rest of the run.
namespace plait {

// The weights that did best on dev so far.
struct BestModel {
  int64_t epoch = 0;  // 0 while there are none
  double score = 0;
  NamedTensors state;
};

// The models that stood in the folders of --init and --out when a run began, as io::model_id names them.
struct Lineage {
  static constexpr const char* kUnknown = "unknown";  // up to format version 3

  std::string origin;
  std::string replaces;
  std::string run;  // its own name, which its model gets too
};

struct Checkpoint {
  std::string fingerprint;  // of the data
  int64_t planned_epochs = 0;
  Trainer::Position position;
  NamedTensors optimizer;
  BestModel best;
  int64_t window = 0;  // in tokens; 0 for a corpus in memory
  data::WindowPosition stream;
  bool cuts_at_entities = false;  // as in TextReading
  Lineage lineage;
};

std::filesystem::path checkpoint_folder(const std::filesystem::path& out);
// Changes with any word or label of the data, and with the number of known values.
std::string fingerprint_of(const Setup& setup);

void save_checkpoint(const std::filesystem::path& folder, const Model& model, const Checkpoint& checkpoint);
Checkpoint load_checkpoint(const std::filesystem::path& folder);

}  // namespace plait
