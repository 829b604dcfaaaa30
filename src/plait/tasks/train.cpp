#include "plait/tasks/train.h"

#include <system_error>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/interrupt.h"
#include "plait/core/memory.h"
#include "plait/core/threads.h"
#include "plait/io/folder_claim.h"
#include "plait/io/text.h"
#include "plait/ops/random.h"
#include "plait/tasks/training/conclusion.h"
#include "plait/tasks/training/out_folder.h"
#include "plait/tasks/training/pretrained_start.h"
#include "plait/tasks/training/run.h"
#include "plait/tasks/training/tutor.h"
#include "plait/train/data_parallel.h"

namespace plait {
namespace {

// A run that went on from the model in its own folder has replaced that model, and so cannot be taken again.
TrainResult finished_in_place(const TrainOptions& options, const Checkpoint& checkpoint, Notes& notes) {
  if (options.epochs.value_or(checkpoint.planned_epochs) != checkpoint.planned_epochs)
    fail("cannot lengthen the run: it has replaced the model of its --init; leave out --resume");
  notes.note("the run has ended, and its model is in " + options.out->string());
  const Tagger tagger = load(*options.out, options.device);
  const int64_t epochs = checkpoint.planned_epochs;
  return {
      {epochs, checkpoint.best.epoch > 0 ? checkpoint.best.epoch : epochs, checkpoint.position.last_epoch},
      tagger,
      parameter_count(tagger.model())};
}

TrainResult take_run(const TrainOptions& options, Setup& setup, std::optional<Checkpoint> checkpoint,
                     const Lineage& lineage, Notes& notes) {
  if (!checkpoint && has_centroids(*setup.model))
    setup.with_sample(
        [&](const Dataset& data) { start_at_centroids(*setup.model, data, setup.origin.get()); });
  setup.model->network.move_to(options.device);
  // A stop in the middle of a step would lose the work since the last checkpoint.
  std::optional<Uninterrupted> between_steps;
  if (options.interrupted) between_steps.emplace();
  RunFigures figures;
  {
    Run run(options, setup, notes, lineage);
    if (options.resume && !checkpoint)
      notes.note("there is no checkpoint yet, so the run starts from its beginning");
    if (checkpoint) run.resume(*std::exchange(checkpoint, std::nullopt));
    figures = run.finish();
  }
  release_pooled_memory();
  try {
    auto [model, scores] = conclude(setup, figures.epochs, options, notes);
    if (setup.tutor != nullptr && !setup.dev) setup.tutor->calibrate(model);
    model->run = lineage.run;
    model->network.use_frozen_layers(nullptr);
    return {std::move(figures),      Tagger(model),  parameter_count(*model),
            std::ssize(setup.folds), setup.held_out, std::move(scores)};
  } catch (const Interrupted&) {
    fail<Interrupted>("interrupted after the last epoch{}",
                      options.out ? "; to go on, train again with --resume" : "");
  }
}

}  // namespace

TrainResult train(const TrainOptions& options) { return train_with(options, nullptr); }

TrainResult train_with(const TrainOptions& options, const Tutor* tutor) {
  const bool leads = distributed::rank() == 0;  // only that rank prints and saves
  Notes notes{leads ? options.progress : nullptr};
  check_options(options);
  if (distributed::size() > 1) {
    notes.note(formatted("{} ranks share each minibatch; this one has {}", distributed::size(),
                         io::counted(thread_count(), "thread")));
  }
  if (leads && options.tensorboard) io::require_writable(*options.tensorboard);
  std::optional<io::FolderClaim> claim;
  // A folder that is not there yet is made only once the input has passed on all ranks.
  if (std::error_code error; leads && options.out && std::filesystem::is_directory(*options.out, error))
    claim.emplace(*options.out);
  const bool resumes = distributed::broadcast(asarray({leads && check_folder(options)})).item<bool>();

  Start start{.origin = options.init ? load_model(*options.init) : nullptr,
              .recipe = tutor != nullptr ? &tutor->recipe() : nullptr,
              .tutor = tutor};
  Lineage lineage{options.init ? io::model_id(*options.init) : io::kNoModel,
                  options.out ? io::model_id(*options.out) : io::kNoModel};
  std::shared_ptr<const Model> resumed;
  std::optional<Checkpoint> checkpoint;
  if (resumes) {
    resumed = load_model(checkpoint_folder(*options.out));
    checkpoint = load_checkpoint(checkpoint_folder(*options.out));
    require_no_newer_model(options, *resumed, *checkpoint);
    if (options.window && *options.window != checkpoint->window)
      fail("cannot resume with other settings: the run had --window {}", checkpoint->window);
    if (has_replaced_its_origin(options, *resumed, *checkpoint))
      return finished_in_place(options, *checkpoint, notes);
    require_same_origin(checkpoint->lineage, lineage.origin);
    // Up to format version 3, --init had no say in what was held out.
    if (checkpoint->lineage.origin == Lineage::kUnknown) start.origin = nullptr;
    lineage = checkpoint->lineage;
    start.resumed = resumed.get();
    start.checkpoint = &*checkpoint;
  }
  Setup setup = set_up(options, start, notes);
  if (resumes) require_same_run(options, *resumed, *checkpoint, setup);
  resumed.reset();
  distributed::meet("the end of the setup");
  if (leads && options.out && !claim) {
    claim.emplace(*options.out);
    io::require_can_save(*options.out, static_cast<io::Overwrite>(options.overwrite));
  }
  if (!resumes || lineage.run == Lineage::kUnknown) lineage.run = run_name(setup, lineage.origin);

  TrainResult result = take_run(options, setup, std::move(checkpoint), lineage, notes);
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
