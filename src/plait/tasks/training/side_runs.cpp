#include "plait/tasks/training/side_runs.h"

#include <atomic>
#include <optional>
#include <thread>
#include <utility>

#include "plait/core/job.h"
#include "plait/core/threads.h"
#include "plait/tasks/training/fold_progress.h"
#include "plait/tasks/training/gibberish.h"
#include "plait/tasks/training/growth.h"
#include "plait/tasks/training/ngram_fit.h"
#include "plait/tasks/training/pretrained_start.h"
#include "plait/tasks/training/role_fit.h"
#include "plait/tasks/training/run.h"

namespace plait {
namespace {

// Enough to learn the new sequences, and too little to unsettle the rest.
constexpr int64_t kCatchUpEpochs = 4;
constexpr double kCatchUpRate = 0.2;
// An encoder's run is short, and may have held out a sixth of a small corpus.
constexpr int64_t kEpochsForEachOfCatchingUp = 3;
constexpr double kEncodersCatchUpRate = 0.5;

Recipe with_epochs(const Recipe& recipe, int64_t epochs, double rate_factor = 1) {
  io::Value document = recipe.document;
  io::Value& training = *document.find("training");
  training.set("epochs", epochs);
  training.set("min_steps", 0);
  io::Value& rate = *document.find("optimizer")->find("learning_rate");
  rate = rate_factor *
         (rate.as<double>() != nullptr ? *rate.as<double>() : static_cast<double>(*rate.as<int64_t>()));
  return parse_recipe(std::move(document), recipe.file);
}

// Adds the corpus's words to `known`, and trains the layers.
Setup train_aside(const Setup& main, Recipe recipe, Vocabularies known, const Model* base,
                  data::Corpus corpus, const TrainOptions& options) {
  Notes notes{options.progress};
  learn_vocabularies(recipe, data::census_of(corpus), known, /*is_new=*/false, notes);
  Setup setup{.model = new_model(std::move(recipe), std::move(known), base, main.pretrained)};
  setup.model->network.use_frozen_layers(main.model->network.frozen_layers());
  start_at_centroids(*setup.model, setup.train.emplace<Dataset>(encode(*setup.model, std::move(corpus))),
                     base);
  setup.model->network.move_to(options.device);
  Run(options, setup, notes).finish();
  turn_away_from_gibberish(setup);
  return setup;
}

// With all labels, so that the folds can be scored together, but without the words that only a fold would
// have.
Vocabularies before_the_corpus(const Setup& setup) {
  Vocabularies known = setup.model->vocabularies;
  const Vocabularies none{.fields = std::vector<data::Vocabulary>(1)};
  const Vocabularies& earlier = setup.origin ? setup.origin->vocabularies : none;
  if (!known.has_ctf_ids) known.fields[kWordsField] = earlier.fields[kWordsField];
  known.shapes = earlier.shapes;
  known.characters = earlier.characters;
  known.span_openers = earlier.span_openers;
  return known;
}

}  // namespace

std::vector<Probe> train_folds(const Setup& setup, int64_t epochs, const TrainOptions& options,
                               Notes& notes) {
  // Only the caller's thread may ask whether to stop.
  std::atomic<bool> stops = false;
  const auto interrupted = [&, caller = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == caller && options.interrupted && options.interrupted()) stops = true;
    return stops.load();
  };
  FoldProgress progress(notes, std::ssize(setup.folds));
  const TrainOptions own{.device = options.device, .progress = &progress, .interrupted = interrupted};
  std::vector<std::optional<Probe>> trained(setup.folds.size());
  const auto train_fold = [&](int64_t fold) {
    const Setup side = train_aside(setup, with_epochs(setup.model->recipe, epochs), before_the_corpus(setup),
                                   setup.origin.get(), setup.spare.select(setup.folds[fold].train), own);
    side.model->ngrams = fit_ngrams(*side.model, std::get<Dataset>(side.train), setup.origin.get());
    data::Corpus dev = setup.spare.select(setup.folds[fold].dev);
    fit_roles(setup, *side.model, &dev);
    trained[fold] = Probe{side.model, encode_for_scoring(*side.model, std::move(dev))};
  };
  // A fold to a thread is faster than threads that share each step. Ranks and a card must go in step.
  const bool are_independent = distributed::size() == 1 && options.device == Device::cpu;
  const int64_t count = std::ssize(trained);
  const int64_t threads = available_threads();
  const int64_t side_by_side = !are_independent ? 0 : count % threads == 1 ? count - 1 : count;
  parallel_for(side_by_side, train_fold);
  for (int64_t fold = side_by_side; fold < count; ++fold) train_fold(fold);
  std::vector<Probe> probes;
  for (std::optional<Probe>& probe : trained) probes.push_back(std::move(probe).value());
  return probes;
}

std::shared_ptr<Model> catch_up(const Setup& setup, int64_t epochs, const TrainOptions& options) {
  const Model& trained = *setup.model;
  const bool fine_tunes = trained.vocabularies.encoder.has_value();
  Recipe recipe = fine_tunes ? with_epochs(trained.recipe, divide_up(epochs, kEpochsForEachOfCatchingUp),
                                           kEncodersCatchUpRate)
                             : with_epochs(trained.recipe, kCatchUpEpochs, kCatchUpRate);
  recipe.training.epoch_tokens = 0;
  // The default tagger is done in a moment.
  const TrainOptions own{.device = options.device, .interrupted = fine_tunes ? options.interrupted : nullptr};
  const Setup side = train_aside(setup, std::move(recipe), trained.vocabularies, &trained, setup.spare, own);
  const std::shared_ptr<Model> model = new_model(trained.recipe, side.model->vocabularies, side.model.get());
  model->network.move_to(options.device);
  return model;
}

}  // namespace plait
