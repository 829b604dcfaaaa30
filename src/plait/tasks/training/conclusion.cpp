#include "plait/tasks/training/conclusion.h"

#include <numeric>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/ops/random.h"
#include "plait/tasks/training/gibberish.h"
#include "plait/tasks/training/ngram_fit.h"
#include "plait/tasks/training/role_fit.h"
#include "plait/tasks/training/side_runs.h"

namespace plait {
namespace {

data::Corpus sample_of(const CorpusStream& stream, const Tensor& key) {
  data::Corpus sample = stream.window(key, 0);
  for (int64_t number = 1;
       number < stream.windows() && sample.fields[kWordsField].sequences.tokens() < kMostTokensForNgrams;
       ++number)
    sample.append(stream.window(key, number));
  return sample;
}

// To the setup's corpus and the sequences of `more`.
std::shared_ptr<const NgramPath> fit_ngrams_to(const Setup& setup, const Model& model,
                                               const data::Corpus* more) {
  if (!model.recipe.head_with_ngrams()) return nullptr;
  const auto* dataset = std::get_if<Dataset>(&setup.train);
  if (dataset != nullptr && more == nullptr) return fit_ngrams(model, *dataset, setup.origin.get());
  data::Corpus corpus = dataset != nullptr
                            ? decode(*dataset)
                            : sample_of(std::get<CorpusStream>(setup.train),
                                        random::key(model.recipe.training.seed, kNgramsStream));
  if (more != nullptr) corpus.append(*more);
  return fit_ngrams(model, encode(model, std::move(corpus)), setup.origin.get());
}

data::Corpus held_out_of(const Setup& setup) {
  std::vector<int64_t> last(setup.held_out);
  std::iota(last.begin(), last.end(), setup.spare.size() - setup.held_out);
  return setup.spare.select(last);
}

}  // namespace

Evaluation score_probes(const Setup& setup, std::span<const Probe> probes, const EvaluateOptions& options) {
  if (setup.model->recipe.training.calibrates)
    calibrate(probes, setup.origin ? Calibration::of(*setup.origin) : Calibration::usual(*setup.model));
  std::vector<Trial> trials;
  for (const auto& [model, dataset] : probes) trials.push_back({model.get(), &dataset});
  return evaluate(trials, options);
}

Conclusion conclude(Setup& setup, int64_t epochs, const TrainOptions& options, Notes& notes) {
  Conclusion conclusion{setup.model};
  turn_away_from_gibberish(setup);
  setup.model->ngrams = fit_ngrams_to(setup, *setup.model, nullptr);
  fit_roles(setup, *setup.model, setup.dev ? &setup.dev->corpus : nullptr);
  if (setup.origin) Calibration::of(*setup.origin).apply_to(*setup.model);
  std::vector<Probe> probes;
  if (setup.dev) probes.push_back({setup.model, *setup.dev});
  if (!setup.folds.empty()) {
    notes.note(formatted("training {} for cross-validation{}",
                         io::counted(std::ssize(setup.folds), "more model"),
                         setup.folds.size() == 1 ? ", which takes nearly as long again" : ""));
    probes = train_folds(setup, epochs, options, notes);
  }
  if (probes.empty()) return conclusion;
  conclusion.scores = score_probes(setup, probes);
  if (setup.held_out > 0) {
    notes.note(formatted("learning the {} that were held out", io::counted(setup.held_out, "sentence")));
    conclusion.model = catch_up(setup, epochs, options);
    const data::Corpus held_out = held_out_of(setup);
    conclusion.model->ngrams = fit_ngrams_to(setup, *conclusion.model, &held_out);
    fit_roles(setup, *conclusion.model);
  }
  Calibration::of(*probes[0].model).apply_to(*conclusion.model);
  return conclusion;
}

}  // namespace plait
