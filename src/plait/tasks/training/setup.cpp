#include "plait/tasks/training/setup.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/ops/random.h"
#include "plait/tasks/model/recipe_changes.h"
#include "plait/tasks/training/checkpoint.h"
#include "plait/tasks/training/growth.h"
#include "plait/tasks/training/label_checks.h"
#include "plait/tasks/training/training_corpus.h"

namespace plait {
namespace {

using io::counted;

Recipe chosen_recipe(const TrainOptions& options, const Model* base) {
  Recipe recipe = base != nullptr ? base->recipe : default_recipe();
  if (options.config) recipe = read_recipe_over(recipe, *options.config);
  io::Value& training = *recipe.document.find("training");
  if (options.seed) training.set("seed", *options.seed);
  if (options.minibatch) {
    training.set("minibatch", *options.minibatch);
    training.set("min_epoch_steps", 0);
  }
  if (options.epochs) {
    training.set("epochs", *options.epochs);
    training.set("min_steps", 0);
  }
  return parse_recipe(std::move(recipe.document), recipe.file);
}

// A model keeps its layers, so of a whole recipe it takes those that it was made with.
Recipe fit_to_model(const Recipe& recipe, const Model& base) {
  std::vector<bool> dropped;
  for (const LayerRecipe& layer : recipe.layers) {
    const auto head = std::ranges::find(recipe.heads, dropped.size(), &HeadRecipe::layer);
    const bool optional = head != recipe.heads.end() ? head->optional
                                                     : layer.type->feature == Feature::vector ||
                                                           layer.type->feature == Feature::value_marks;
    dropped.push_back(optional &&
                      std::ranges::count(base.recipe.layers, layer.name, &LayerRecipe::name) == 0);
  }
  Recipe fitted = without_layers(recipe, dropped);
  const auto words_of = [](const Recipe& each) { return std::pair(each.markers, each.normalizes_words); };
  if (first_difference(*fitted.document.find("layers"), *base.recipe.document.find("layers")) ||
      words_of(fitted) != words_of(base.recipe)) {
    fail<FileError>(
        "{}: a saved model keeps its layers and its way to read words; leave them out of the recipe",
        recipe.file);
  }
  return fitted;
}

// Leaves out the layers that have nothing to read or to learn, and the fields of the corpus that go with
// them.
Recipe fit_to_data(const Recipe& recipe, TrainingCorpus& corpus, const TrainOptions& options) {
  std::vector<bool> dropped;
  for (const LayerRecipe& layer : recipe.layers) {
    dropped.push_back((layer.type->feature == Feature::vector && !options.vectors) ||
                      (layer.type->feature == Feature::value_marks && options.values.empty()));
  }
  const std::vector<bool> labelled = corpus.labelled_fields();
  for (size_t field = 0; field < recipe.fields.size(); ++field) {
    const auto head = std::ranges::find(recipe.heads, field, &HeadRecipe::field);
    if (labelled[field]) continue;
    if (!head->optional) fail_without_labels(corpus.name(), recipe.fields[field]);
    dropped[head->layer] = true;
  }
  corpus.drop_unlabelled_fields();
  Recipe fitted = without_layers(recipe, dropped);
  if (std::ssize(fitted.heads) + 1 != std::count(labelled.begin(), labelled.end(), true)) {
    fail<FileError>("{}: a head reads nothing but what --values or --vectors would give", recipe.file);
  }
  return fitted;
}

// Gives the dev corpus, if there is one, and takes it out of `corpus` if it must.
std::optional<data::Corpus> hold_out_dev(const TrainingRecipe& training, TrainingCorpus& corpus,
                                         Notes& notes) {
  if (training.hold_out == 0) return std::nullopt;
  const int64_t sequences = corpus.sequences();
  std::optional<data::Corpus> dev = corpus.hold_out(training.hold_out);
  notes.note(
      dev ? formatted("no --dev: holding out {} of the {} as dev", io::with_commas(dev->size()),
                      counted(sequences, "training sequence"))
          : "no --dev, and too few sequences to hold out any: the last model is kept, and not calibrated");
  return dev;
}

data::Corpus read_dev(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source,
                      const TrainingCorpus& train, Notes& notes) {
  data::Corpus dev = read_corpus(recipe, known, source, train.text());
  for (const std::string& note : std::exchange(dev.notes, {})) notes.note(note);
  for (const std::string& warning : std::exchange(dev.warnings, {})) notes.warn(warning);
  // For a corpus that streams, this would take another pass.
  const auto* in_memory = std::get_if<data::Corpus>(&train.content);
  if (in_memory == nullptr) return dev;
  if (const std::vector<int64_t> lines = lines_also_in(dev, *in_memory); !lines.empty()) {
    notes.warn(formatted(
        "{} of the {} also stand in the training data, which flatters dev scores; the first is at {}:{}",
        io::with_commas(std::ssize(lines)), counted(dev.size(), "dev sequence"), dev.name, lines[0]));
  }
  return dev;
}

void introduce(const Model& model, int64_t sequences, int64_t tokens, const Recipe& chosen, Notes& notes) {
  notes.note(formatted("training {} on {} ({})",
                       counted(element_count(model.network.parameters()), "parameter"),
                       counted(sequences, "sequence"), counted(tokens, "token")));
  std::vector<std::string> patterns;
  for (const auto& [pattern, cut] : model.vocabularies.splitting.rules()) {
    if (cut == text::Cut::always) patterns.push_back(pattern);
  }
  if (!patterns.empty()) notes.note("as the data needs it, words are also split at " + io::listed(patterns));
  // A few of them show at once whether the right column was read.
  for (size_t head = 0; head < model.recipe.heads.size(); ++head) {
    notes.note(formatted("{}: {}", model.target(head).name, io::listed(model.labels(head).names())));
  }
  for (const FieldRecipe& field : chosen.fields) {
    if (std::ranges::count(model.recipe.fields, field.name, &FieldRecipe::name) > 0) continue;
    notes.note(formatted("{}: none, so the model has no head for that", field.name));
  }
}

void warn_of_absent_labels(const Model& base, std::span<const data::Census> census, Notes& notes) {
  for (size_t head = 0; head < base.recipe.heads.size(); ++head) {
    data::Vocabulary labels = base.labels(head);
    const data::Census used = census[base.recipe.heads[head].field].used();
    std::vector<bool> seen(labels.size() + used.counts.size());
    for (const int32_t id : add_labels(labels, used.vocabulary, base.target(head).per)) seen[id] = true;
    std::vector<std::string> absent;
    for (int32_t id = 0; id < base.labels(head).size(); ++id) {
      if (!seen[id]) absent.push_back(base.labels(head)[id]);
    }
    if (absent.empty()) continue;
    notes.warn(formatted("the model will forget what the new data lacks; to keep {}, add examples of them",
                         io::listed(absent)));
  }
}

}  // namespace

int64_t Setup::window() const {
  const auto* stream = std::get_if<CorpusStream>(&train);
  return stream != nullptr ? stream->window_tokens() : 0;
}

Setup set_up(const TrainOptions& options, const Model* base, const Checkpoint* resumed, Notes& notes) {
  const CorpusSource source{options.train, options.reading};
  const Recipe chosen = chosen_recipe(options, base);
  Recipe recipe = base != nullptr ? fit_to_model(chosen, *base) : chosen;
  Vocabularies known = base != nullptr ? base->vocabularies : Vocabularies();
  if (base == nullptr && source.holds_ids())
    known = {.fields = read_word_lists(chosen, source.path()), .has_ctf_ids = true};

  const bool holds_out = !options.dev && recipe.training.hold_out > 0;
  const bool cuts_at_entities = resumed != nullptr && resumed->cuts_at_entities;
  TrainingCorpus corpus(recipe, known, source, resumed != nullptr ? resumed->window : options.window,
                        holds_out ? random::key(recipe.training.seed, kHoldOutStream) : Tensor(), notes,
                        {known.splitting, /*splits_documents=*/true, cuts_at_entities});
  notes.hold();
  corpus.report(recipe, /*is_new=*/base == nullptr, notes);
  // A CTF file has every field, so its word lists stay in their places.
  if (base == nullptr) recipe = fit_to_data(chosen, corpus, options);
  std::optional<data::Corpus> dev =
      options.dev ? read_dev(recipe, known, {*options.dev, options.reading}, corpus, notes)
                  : hold_out_dev(recipe.training, corpus, notes);

  const std::vector<data::Census> census = corpus.census();
  const int64_t sequences = corpus.sequences();
  if (resumed == nullptr) {
    learn_vocabularies(recipe, census, known, /*is_new=*/base == nullptr, notes);
    require_a_choice(recipe, known.fields, corpus.name());
    known.splitting = corpus.text().splitting;
    corpus.habits().update_span_openers(known);
  }
  add_values(recipe, options.values, known, notes);
  if (options.vectors && base == nullptr)
    add_vectors(recipe, *options.vectors, census[kWordsField].vocabulary, known, notes);

  const auto model = std::make_shared<Model>(std::move(recipe), std::move(known));
  model->network.initialize(random::key(model->recipe.training.seed, kWeightsStream));
  if (base != nullptr) model->network.inherit(base->network.state());
  auto* stream = std::get_if<CorpusStream>(&corpus.content);
  if (stream == nullptr) std::get<data::Corpus>(corpus.content).texts = {};
  Setup setup = stream != nullptr
                    ? Setup{model, std::move(*stream)}
                    : Setup{model, encode(*model, std::get<data::Corpus>(std::move(corpus.content)))};
  setup.cuts_at_entities = cuts_at_entities;
  if (dev) split_again(model->recipe, *dev, model->tokenizer);
  if (dev) setup.dev = encode(*model, std::move(*dev));
  if (dev && !options.dev) setup.held_out = setup.dev->corpus.size();
  notes.release();
  introduce(*model, sequences, census[kWordsField].total(), chosen, notes);
  if (base != nullptr && options.init) warn_of_absent_labels(*base, census, notes);
  return setup;
}

}  // namespace plait
