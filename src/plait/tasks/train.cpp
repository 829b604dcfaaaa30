#include "plait/tasks/train.h"

#include <utility>

#include "plait/core/format.h"
#include "plait/core/interrupt.h"
#include "plait/core/threads.h"
#include "plait/io/partial_file.h"
#include "plait/io/text.h"
#include "plait/tasks/model/recipe_changes.h"
#include "plait/tasks/training/run.h"
#include "plait/train/data_parallel.h"

namespace plait {
namespace {

// Whether there is a run to resume. Throws if the run would be lost, or could not be saved.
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

// Only the length of a run may change.
void require_same_recipe(const Recipe& saved, const Recipe& recipe) {
  const auto without_length = [](io::Value document) {
    for (const char* key : {"epochs", "min_steps", "max_epochs"}) document.find("training")->erase(key);
    return document;
  };
  if (const auto key = first_difference(without_length(saved.document), without_length(recipe.document))) {
    fail("cannot resume with other settings: the run had another {}", *key);
  }
}

}  // namespace

TrainResult train(const TrainOptions& options) {
  Progress silence;
  const bool leads = distributed::rank() == 0;  // only that rank prints and saves
  Notes notes{leads && options.progress != nullptr ? *options.progress : silence};
  require_available(options.device);
  for (const auto& [name, value] : {std::pair("epochs", options.epochs), {"minibatch", options.minibatch}}) {
    if (value && *value < 1) fail("train: expected {} to be at least 1, got {}", name, *value);
  }
  if (options.window.value_or(0) < 0)
    fail("train: expected window to be at least 0, got {}", *options.window);
  if (distributed::size() > 1) {
    notes.note(formatted("{} ranks share each minibatch; this one has {}", distributed::size(),
                         io::counted(thread_count(), "thread")));
  }
  if (leads && options.tensorboard) io::require_writable(*options.tensorboard);
  const bool resumes = distributed::broadcast(asarray({leads && check_folder(options)})).item<bool>();
  std::shared_ptr<const Model> base;
  if (resumes || options.init) base = load_model(resumes ? checkpoint_folder(*options.out) : *options.init);
  if (options.init && options.vectors)
    fail("a saved model keeps the vectors that it has; leave out --vectors");

  std::optional<Checkpoint> checkpoint;
  if (resumes) checkpoint = load_checkpoint(checkpoint_folder(*options.out));
  if (checkpoint && options.window && *options.window != checkpoint->window)
    fail("cannot resume with other settings: the run had --window {}", checkpoint->window);

  Setup setup = set_up(options, base.get(), checkpoint ? &*checkpoint : nullptr, notes);
  if (resumes) require_same_recipe(base->recipe, setup.model->recipe);
  if (checkpoint && checkpoint->fingerprint != fingerprint_of(setup)) {
    fail("the run in {} had other --train, --dev or --values data; to learn from new data, pass --init",
         options.out->string());
  }
  base.reset();
  setup.model->network.move_to(options.device);
  // A stop in the middle of a step would lose the work since the last checkpoint.
  std::optional<Uninterrupted> between_steps;
  if (options.interrupted) between_steps.emplace();
  TrainResult result = [&] {
    Run run(options, setup, notes);
    if (checkpoint) run.resume(*std::exchange(checkpoint, std::nullopt));
    if (options.resume && !resumes)
      notes.note("there is no checkpoint yet, so the run starts from its beginning");
    return run.finish();
  }();
  result.warnings = std::move(notes.warnings);
  if (options.out && leads) {
    try {
      result.tagger.save(*options.out, static_cast<io::Overwrite>(options.overwrite || resumes));
    } catch (const FileError& error) {
      fail<FileError>("{}; --resume saves the model from its checkpoint", error.what());
    }
    notes.note("saved the model in " + options.out->string());
  }
  distributed::meet("the end of a run");  // so that any rank may load the model
  return result;
}

}  // namespace plait
