#include "plait/tasks/training/setup.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "plait/recipe/recipe_changes.h"
#include "plait/tasks/training/checkpoint.h"
#include "plait/tasks/training/glossary_use.h"
#include "plait/tasks/training/growth.h"
#include "plait/tasks/training/label_checks.h"
#include "plait/tasks/training/pretrained_start.h"
#include "plait/tasks/training/training_corpus.h"
#include "plait/tasks/training/tutor.h"

namespace plait {
namespace {

using io::counted;

// Past either limit a held-out part tells enough, and folds would take too long.
constexpr int64_t kMostSequencesForFolds = 2000;
constexpr int64_t kMostTokensForFolds = 40'000;
constexpr int64_t kFewestSequencesForFolds = 30;
constexpr int64_t kFewestSequencesForOneFold = 50;
constexpr int64_t kFoldsOfWhichOneIsTrained = 4;
constexpr int64_t kReplayedForEachHeldOut = 3;
constexpr int64_t kReplayedByAnEncoder = 2;

Recipe chosen_recipe(const TrainOptions& options, const Recipe* given,
                     const std::optional<LoadedEncoder>& encoder) {
  Recipe recipe = given != nullptr ? *given
                  : encoder        ? encoder_recipe(encoder->description.options)
                                   : default_recipe();
  if (options.config) recipe = read_recipe_over(recipe, *options.config);
  io::Value& training = *recipe.document.find("training");
  if (options.seed) training.set("seed", *options.seed);
  if (options.folds) {
    training.set("folds", *options.folds);
    training.erase("one_fold_for_tags");
  }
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
                                                           layer.type->feature == Feature::subwords ||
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
Recipe fit_to_data(const Recipe& recipe, TrainingCorpus& corpus, const TrainOptions& options,
                   const Vocabularies& known) {
  const data::Glossary& glossary = corpus.habits().entities().glossary();
  const bool has_lists = !options.values.empty() || !glossary.lookups.empty() || !glossary.patterns.empty();
  std::vector<bool> dropped;
  for (const LayerRecipe& layer : recipe.layers) {
    dropped.push_back((layer.type->feature == Feature::vector && !options.vectors) ||
                      (layer.type->feature == Feature::subwords && !known.subwords) ||
                      (layer.type->feature == Feature::value_marks && !has_lists));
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

// A model has learned all words of its sentences, so one with a new word is new to it.
IsFresh freshness_for(const Model* origin) {
  if (origin == nullptr) return {};
  return [origin](const data::Corpus& corpus, int64_t sequence) {
    const auto is_new = [&](std::string_view word) {
      return origin->lexicon.encode(word) == origin->lexicon.unknown();
    };
    if (const data::RawText* raw = corpus.text_of(sequence))
      return std::ranges::any_of(origin->tokenizer(raw->text), [&](const text::Token& token) {
        return !token.is_mark && is_new(token.text);
      });
    const data::Field& words = corpus.fields[kWordsField];
    return !origin->vocabularies.has_ctf_ids &&
           std::ranges::any_of(words.sequences[sequence], [&](int32_t id) {
             return origin->vocabularies.fields[kWordsField].find(words.vocabulary[id]) == data::kNoId &&
                    is_new(words.vocabulary[id]);
           });
  };
}

bool is_small(const TrainingCorpus& corpus) {
  const auto* held = std::get_if<data::Corpus>(&corpus.content);
  return held != nullptr && held->size() <= kMostSequencesForFolds &&
         held->fields[kWordsField].sequences.tokens() <= kMostTokensForFolds;
}

void deal_folds(const Recipe& recipe, const TrainingCorpus& corpus, int64_t folds, int64_t fewest,
                int64_t seed, Setup& setup) {
  const auto& whole = std::get<data::Corpus>(corpus.content);
  setup.folds = make_folds(whole, recipe.first_target(Per::sequence), folds, fewest,
                           freshness_for(setup.origin.get()), random::key(seed, kHoldOutStream));
  if (!setup.folds.empty()) setup.spare = whole;
}

// Finds something to score the model on. Gives what it takes out of `corpus`, if anything.
std::optional<data::Corpus> stand_in_for_dev(const Recipe& recipe, TrainingCorpus& corpus, Setup& setup,
                                             Notes& notes) {
  const TrainingRecipe& training = recipe.training;
  const int64_t sequences = corpus.sequences();
  std::optional<data::Corpus> dev;
  if (training.folds > 0 && is_small(corpus)) {
    // With the same folds for every seed, a threshold means the same after retraining.
    deal_folds(recipe, corpus, training.folds, kFewestSequencesForFolds, /*seed=*/1, setup);
  } else if (training.one_fold_for_tags && recipe.first_target(Per::token) && is_small(corpus)) {
    deal_folds(recipe, corpus, kFoldsOfWhichOneIsTrained, kFewestSequencesForOneFold, /*seed=*/1, setup);
    if (!setup.folds.empty()) setup.folds.resize(1);
  } else if (training.hold_out > 0) {
    dev = corpus.hold_out(training);
  } else {
    return dev;
  }
  const char* which = setup.origin ? ", with words that are new to the saved model" : "";
  if (dev) {
    setup.held_out = dev->size();
    const int64_t replayed = recipe.reads(Feature::pieces) ? kReplayedByAnEncoder : kReplayedForEachHeldOut;
    setup.spare = corpus.sample(replayed * dev->size());
    setup.spare.append(*dev);
    notes.note(formatted("no --dev: holding out {} of the {} as dev{}; they are learned at the end",
                         io::with_commas(dev->size()), counted(sequences, "training sentence"), which));
  } else if (!setup.folds.empty()) {
    notes.note(
        formatted("no --dev: scores and confidence will come from cross-validation on {} of the sentences{}",
                  counted(std::ssize(setup.folds), "fold"), which));
  } else {
    notes.note(formatted("no --dev, and too few sentences to hold out any{}: the last model is kept, {}",
                         which, setup.origin ? "with the saved model's calibration" : "and not calibrated"));
  }
  return dev;
}

void require_same_encoder(const Model& resumed, const std::optional<LoadedEncoder>& encoder) {
  if (encoder ? started_from(resumed, *encoder) : !resumed.vocabularies.encoder) return;
  const char* which = encoder ? "another" : "an";
  fail("cannot resume with other settings: the run had {} --encoder",
       resumed.vocabularies.encoder ? which : "no");
}

// A resumed run has its lists and vectors already. Those that the options name must be the same.
// Gives the synonyms of --values.
text::SynonymTable require_same_extras(const TrainOptions& options, const Start& start,
                                       const data::Vocabulary& words) {
  const Model& resumed = *start.resumed;
  const Vocabularies& had = resumed.vocabularies;
  Notes notes;
  Vocabularies given{.fields = had.fields, .splitting = had.splitting};
  if (start.origin) given.value_lists = start.origin->vocabularies.value_lists;
  // Up to format version 3, a checkpoint did not tell whether its lists came from --init.
  if (start.checkpoint->cuts_at_entities) given.value_lists = had.value_lists;
  if (!had.value_lists.empty()) add_values(resumed.recipe, options.values, given, notes);
  const auto of_the_option = [](std::vector<text::ValueList> lists) {
    std::erase_if(lists, [](const text::ValueList& list) { return !list.name.empty(); });
    return lists;
  };
  if (!options.values.empty() &&
      (had.value_lists.empty() || of_the_option(given.value_lists) != of_the_option(had.value_lists)))
    fail("cannot resume with other settings: the run had other --values");
  if (!options.vectors) return given.synonyms;
  if (had.vectors) add_vectors(resumed.recipe, *options.vectors, words, given, notes);
  if (!had.vectors || given.vector_words.names() != had.vector_words.names() ||
      given.vectors.shape() != had.vectors.shape() || max(abs(given.vectors - had.vectors)).item() > 1e-4) {
    fail("cannot resume with other settings: the run had other --vectors");
  }
  return given.synonyms;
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
        io::with_commas(std::ssize(lines)), counted(dev.size(), "dev sentence"), dev.name, lines[0]));
  }
  return dev;
}

void introduce(const Model& model, int64_t sequences, int64_t tokens, const Recipe& chosen, Notes& notes) {
  const Selection frozen = model.network.frozen();
  NamedTensors learned = model.network.parameters();
  std::erase_if(learned, [&](const NamedTensor& each) {
    return !frozen.names.empty() && frozen.takes(each.name, Role::other);
  });
  notes.note(formatted("training {} on {} ({})", counted(element_count(learned), "parameter"),
                       counted(sequences, "sentence"), counted(tokens, "token")));
  if (const nn::Encoder* encoder = model.network.encoder()) {
    const int64_t layers = encoder->options().layers;
    notes.note(formatted("fine-tuning {} of the encoder's {}", layers - model.network.frozen_layer_count(),
                         counted(layers, "layer")));
  }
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

Dataset Setup::first_window() const {
  const Tensor key = random::key(model->recipe.training.seed, kChunksStream);
  return encode(*model, std::get<CorpusStream>(train).window(key, 0));
}

void check_options(const TrainOptions& options) {
  require_available(options.device);
  for (const auto& [name, value] : {std::pair("epochs", options.epochs), {"minibatch", options.minibatch}}) {
    if (value && *value < 1) fail("train: expected {} to be at least 1, got {}", name, *value);
  }
  if (options.window.value_or(0) < 0)
    fail("train: expected window to be at least 0, got {}", *options.window);
  if (const int64_t folds = options.folds.value_or(0);
      folds < 0 || folds == 1 || folds > TrainingRecipe::kMostFolds)
    fail("train: expected folds from 2 to {}, or 0 for none, got {}", TrainingRecipe::kMostFolds, folds);
  if (options.init && options.encoder)
    fail("a saved model keeps the encoder that it has, and cannot gain one; leave out --encoder or --init");
  if (options.init && options.vectors)
    fail("a saved model keeps the vectors that it has; leave out --vectors");
}

Setup set_up(const TrainOptions& options, const Start& start, Notes& notes, bool cross_validates) {
  const Model* base = start.resumed != nullptr ? start.resumed : start.origin.get();
  const CorpusSource source{options.train, start.tutor != nullptr ? Tutor::reading() : options.reading};
  if (base != nullptr && base->recipe.is_recorded())
    fail("--init: this model was saved from its own code, and only that code can train it");
  std::optional<LoadedEncoder> encoder;
  if (options.encoder) encoder = load_encoder(*options.encoder);
  if (start.resumed != nullptr && !start.origin) require_same_encoder(*start.resumed, encoder);
  const Recipe chosen = chosen_recipe(options, base != nullptr ? &base->recipe : start.recipe, encoder);
  if (encoder && !chosen.reads(Feature::pieces))
    fail("--encoder needs a layer of type 'encoder', and {} has none", chosen.file);
  Recipe recipe = base != nullptr ? fit_to_model(chosen, *base) : chosen;
  Vocabularies known = base != nullptr ? base->vocabularies : Vocabularies();
  if (base == nullptr && source.holds_ids())
    known = {.fields = read_word_lists(chosen, source.path()), .has_ctf_ids = true};
  if (base == nullptr && encoder) known.encoder = encoder->description;
  if (base == nullptr && start.tutor != nullptr) known = start.tutor->first_vocabularies(chosen);

  Setup setup{.origin = start.origin,
              .cuts_at_entities = start.checkpoint != nullptr && start.checkpoint->cuts_at_entities,
              .tutor = start.tutor};
  const bool holds_out = !options.dev && recipe.training.hold_out > 0;
  TrainingCorpus corpus(recipe, known, source,
                        start.checkpoint != nullptr ? start.checkpoint->window : options.window,
                        holds_out ? random::key(recipe.training.seed, kHoldOutStream) : Tensor(), notes,
                        {known.splitting, /*splits_documents=*/true, setup.cuts_at_entities,
                         /*streams_texts=*/base != nullptr && base->known_values.has_patterns()},
                        freshness_for(start.origin.get()),
                        start.tutor != nullptr ? std::optional(Tutor::kMostWordsCounted) : std::nullopt);
  notes.hold();
  // What is odd in a teacher's answers is nothing that the user could mend.
  if (start.tutor == nullptr) corpus.report(recipe, /*is_new=*/base == nullptr, notes);
  // A CTF file has every field, so its word lists stay in their places.
  if (base == nullptr) recipe = fit_to_data(chosen, corpus, options, known);
  std::optional<data::Corpus> dev;
  if (cross_validates) {
    deal_folds(recipe, corpus, recipe.training.folds, /*fewest=*/0, recipe.training.seed, setup);
    if (setup.folds.empty()) {
      fail("{}: {} need as many distinct sentences{}", corpus.name(), counted(recipe.training.folds, "fold"),
           start.origin ? " with words that are new to the saved model" : "");
    }
  } else {
    dev = options.dev ? read_dev(recipe, known, {*options.dev, options.reading}, corpus, notes)
                      : stand_in_for_dev(recipe, corpus, setup, notes);
  }

  const std::vector<data::Census> census = corpus.census();
  const int64_t sequences = corpus.sequences();
  const int64_t tokens = corpus.tokens();
  if (start.resumed != nullptr) {
    resume_glossary(recipe, corpus, known, notes);
    text::overlay(known.synonyms, require_same_extras(options, start, census[kWordsField].vocabulary));
  } else if (start.tutor != nullptr) {
    start.tutor->learn_vocabularies(recipe, census, known, notes);
    require_a_choice(recipe, known.fields, "the teacher's answers");
    add_values(recipe, options.values, known, notes);
  } else {
    learn_vocabularies(recipe, census, known, /*is_new=*/base == nullptr, notes);
    require_a_choice(recipe, known.fields, corpus.name());
    known.splitting = corpus.text().splitting;
    corpus.habits().update_span_openers(known);
    add_glossary(recipe, corpus, known, notes);
    add_values(recipe, options.values, known, notes);
    if (options.vectors) add_vectors(recipe, *options.vectors, census[kWordsField].vocabulary, known, notes);
  }

  setup.role_examples = corpus.habits().entities().role_examples();
  corpus.habits().entities().report_roles(notes);

  if (encoder) setup.pretrained = std::move(encoder->body);
  setup.model = new_model(std::move(recipe), std::move(known), base, setup.pretrained);
  if (setup.folds.empty()) setup.pretrained.clear();
  const Model& model = *setup.model;
  if (base == nullptr && start.tutor != nullptr) start.tutor->hand_over_subwords(model);
  model.recipe.training.require_fits(model.network);
  if (auto* stream = std::get_if<CorpusStream>(&corpus.content)) {
    setup.train = std::move(*stream);
  } else {
    auto& whole = std::get<data::Corpus>(corpus.content);
    setup.train.emplace<Dataset>(encode(model, std::move(whole))).corpus.texts.clear();
  }
  if (dev) setup.dev = encode_for_scoring(model, std::move(*dev));
  notes.release();
  introduce(model, sequences, tokens, chosen, notes);
  if (start.origin) warn_of_absent_labels(*start.origin, census, notes);
  return setup;
}

std::shared_ptr<Model> new_model(Recipe recipe, Vocabularies known, const Model* base,
                                 const NamedTensors& pretrained) {
  const auto model = std::make_shared<Model>(std::move(recipe), std::move(known));
  const nn::Encoder* earlier = base != nullptr ? base->network.encoder() : nullptr;
  model->network.initialize(random::key(model->recipe.training.seed, kWeightsStream),
                            earlier != nullptr ? earlier->state() : pretrained);
  if (const int64_t count = model->network.frozen_layer_count(); count > 0)
    model->network.use_frozen_layers(std::make_shared<FrozenLayers>(count));
  if (base == nullptr) return model;
  NamedTensors state = base->network.state();
  for (NamedTensor& leaf : state) leaf.value = to_device(leaf.value, Device::cpu);
  model->network.inherit(state);
  return model;
}

}  // namespace plait
