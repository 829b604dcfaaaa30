#include "plait/tasks/training/out_folder.h"

#include <system_error>

#include "plait/core/format.h"
#include "plait/io/checksum.h"
#include "plait/io/json.h"
#include "plait/recipe/recipe_changes.h"

namespace plait {
namespace {

namespace fs = std::filesystem;

io::Value without_length(const Recipe& recipe) {
  io::Value document = recipe.document;
  for (const char* key : {"epochs", "min_steps", "min_steps_without_intents", "max_epochs", "min_tag_steps",
                          "max_intent_epochs"})
    document.find("training")->erase(key);
  return document;
}

fs::file_time_type time_of_saving(const fs::path& folder) {
  std::error_code error;
  return fs::last_write_time(folder / io::kManifestName, error);
}

bool holds_result_of(const fs::path& folder, const Model& resumed, const Checkpoint& checkpoint) {
  try {
    const std::shared_ptr<const Model> model = load_model(folder);
    if (!model->run.empty()) return model->run == checkpoint.lineage.run;
    // Up to format version 3, a model did not name its run.
    return checkpoint.lineage.origin == Lineage::kUnknown && model->format == NumberFormat::float32 &&
           !first_difference(without_length(model->recipe), without_length(resumed.recipe)) &&
           model->vocabularies.fields[kWordsField].names() ==
               resumed.vocabularies.fields[kWordsField].names();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool check_folder(const TrainOptions& options) {
  if (!options.out) {
    if (options.resume) fail("to resume a run, name its folder with --out");
    return false;
  }
  const bool has_checkpoint = io::holds_model(checkpoint_folder(*options.out));
  const bool resumes = options.resume && has_checkpoint;
  if (!resumes && !options.overwrite) {
    if (has_checkpoint && !io::holds_model(*options.out)) {
      fail<FileError>("{} holds an unfinished run; pass --resume to go on, or --overwrite to start anew",
                      options.out->string());
    }
    if (options.resume && io::holds_model(*options.out)) {
      fail<FileError>("{} holds a model but no checkpoint; to train it further, pass --init",
                      options.out->string());
    }
  }
  io::require_can_save(*options.out, static_cast<io::Overwrite>(options.overwrite || resumes));
  io::require_can_save(checkpoint_folder(*options.out), io::Overwrite::yes);
  return resumes;
}

std::string run_name(const Setup& setup, const std::string& origin) {
  return formatted("{:016x}", io::crc64(fingerprint_of(setup) + origin +
                                        io::to_json(without_length(setup.model->recipe))));
}

void require_same_run(const TrainOptions& options, const Model& resumed, const Checkpoint& checkpoint,
                      const Setup& setup) {
  if (const auto key = first_difference(without_length(resumed.recipe), without_length(setup.model->recipe)))
    fail("cannot resume with other settings: the run had another {}", *key);
  if (checkpoint.fingerprint != fingerprint_of(setup)) {
    fail("the run in {} had other --train, --dev or --values data; to learn from new data, pass --init",
         options.out.value().string());
  }
}

void require_same_origin(const Lineage& lineage, const std::string& origin) {
  if (lineage.origin == Lineage::kUnknown || lineage.origin == origin) return;
  const char* which = origin == io::kNoModel ? "an" : "another";
  fail("cannot resume with other settings: the run had {} --init",
       lineage.origin == io::kNoModel ? "no" : which);
}

bool has_replaced_its_origin(const TrainOptions& options, const Model& resumed,
                             const Checkpoint& checkpoint) {
  const Lineage& lineage = checkpoint.lineage;
  const bool began_in_place = lineage.origin == lineage.replaces && lineage.origin != io::kNoModel &&
                              lineage.origin != Lineage::kUnknown;
  return began_in_place && options.init && io::model_id(*options.init) == io::model_id(options.out.value()) &&
         holds_result_of(*options.out, resumed, checkpoint);
}

void require_no_newer_model(const TrainOptions& options, const Model& resumed, const Checkpoint& checkpoint) {
  const fs::path& folder = options.out.value();
  const std::string& replaces = checkpoint.lineage.replaces;
  const bool was_there = replaces == Lineage::kUnknown
                             ? time_of_saving(folder) < time_of_saving(checkpoint_folder(folder))
                             : replaces == io::model_id(folder);
  if (options.overwrite || !io::holds_model(folder) || was_there ||
      holds_result_of(folder, resumed, checkpoint))
    return;
  fail<FileError>(
      "{} holds a model that is not from the run in its checkpoint; to replace it with that run's, also pass "
      "--overwrite",
      folder.string());
}

}  // namespace plait
