#include "plait/tasks/training/curriculum.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/ops/random.h"

namespace plait {
namespace {

int64_t steps_of_an_epoch(const data::Sequences& words, const data::MinibatchOptions& options) {
  data::Minibatches trial(words, options);
  int64_t steps = 0;
  for (data::Minibatch minibatch; trial.next(minibatch);) ++steps;
  return steps;
}

// How often each word of the model occurs.
std::vector<int64_t> word_counts(const Model& model, const Dataset& dataset) {
  std::vector<int64_t> counts(model.vocabularies.fields[kWordsField].size());
  for (const int32_t form : dataset.words().ids) {
    if (const int32_t word = dataset.forms.word(form); word != data::kNoId) ++counts[word];
  }
  return counts;
}

std::vector<int64_t> word_counts(const Model& model, const CorpusStream& stream) {
  const data::Vocabulary& words = model.vocabularies.fields[kWordsField];
  const auto& [spellings, times] = stream.census()[kWordsField];
  std::vector<int64_t> counts(words.size());
  for (int32_t id = 0; id < spellings.size(); ++id) {
    const int32_t exact = words.find(spellings[id]);
    const int32_t word = exact != data::kNoId ? exact : model.lexicon.encode(spellings[id]);
    if (word != data::kNoId) counts[word] += times[id];
  }
  for (const int32_t marker : {model.lexicon.begin(), model.lexicon.end()}) {
    if (marker != data::kNoId) counts[marker] = std::max(counts[marker], stream.sequences());
  }
  return counts;
}

class InMemory final : public Curriculum {
 public:
  InMemory(const Model& model, Dataset& dataset)
      : Curriculum(model.recipe, dataset.words().tokens()),
        augmenter_(model, dataset, word_counts(model, dataset)),
        minibatches_(dataset.words(), minibatch_options()) {
    plan_epochs(steps_of_an_epoch(dataset.words(), minibatch_options()));
  }

  data::MinibatchSource& minibatches() override { return minibatches_; }
  const Augmenter& augmenter() override { return augmenter_; }
  void resume(const Checkpoint& checkpoint, Trainer& trainer) override {
    trainer.resume(checkpoint.position, minibatches_);
  }

 private:
  Augmenter augmenter_;
  data::Minibatches minibatches_;
};

// Spans are swapped with others of their window.
struct EncodedWindow final : data::Window {
  EncodedWindow(const Model& model, data::Corpus corpus, std::span<const int64_t> word_counts)
      : dataset(encode(model, std::move(corpus))), augmenter(model, dataset, word_counts) {}

  const data::Sequences& tokens() const override { return dataset.words(); }

  Dataset dataset;
  Augmenter augmenter;
};

class Streamed final : public Curriculum {
 public:
  Streamed(const Model& model, const CorpusStream& stream)
      : Curriculum(model.recipe, stream.tokens()),
        word_counts_(word_counts(model, stream)),
        minibatches_(corpus_of(model, stream), minibatch_options()) {
    // The first window is a sample of the corpus, and tells how full minibatches get.
    const Dataset& sample = window().dataset;
    const data::MinibatchOptions options = minibatch_options();
    const int64_t steps = steps_of_an_epoch(sample.words(), {.size = options.size, .key = options.key});
    const double steps_per_token =
        rate(steps, options.epoch_tokens > 0 ? sample.words().tokens() : sample.file_tokens);
    const double estimate = steps_per_token * static_cast<double>(minibatches_.epoch_tokens());
    plan_epochs(std::max<int64_t>(std::llround(estimate), 1));
  }

  data::MinibatchSource& minibatches() override { return minibatches_; }
  const Augmenter& augmenter() override { return window().augmenter; }
  void mark(Checkpoint& checkpoint) const override { checkpoint.stream = minibatches_.position(); }

  void resume(const Checkpoint& checkpoint, Trainer& trainer) override {
    const Trainer::Position& position = checkpoint.position;
    trainer.resume(position);
    minibatches_.seek(checkpoint.stream);
    // The trainer has already been told that the epoch is over.
    data::Minibatch none;
    if (position.epochs > 0 && position.this_epoch.minibatches == 0) minibatches_.next(none);
  }

 private:
  data::WindowedMinibatches::Corpus corpus_of(const Model& model, const CorpusStream& stream) const {
    const Tensor key = random::key(model.recipe.training.seed, kChunksStream);
    const auto load = [this, &model, &stream, key](int64_t number) {
      return std::make_unique<EncodedWindow>(model, stream.window(key, number), word_counts_);
    };
    return {load, stream.windows(), stream.tokens()};
  }

  const EncodedWindow& window() { return static_cast<const EncodedWindow&>(minibatches_.window()); }

  std::vector<int64_t> word_counts_;
  data::WindowedMinibatches minibatches_;
};

}  // namespace

std::unique_ptr<Curriculum> Curriculum::of(Setup& setup) {
  if (auto* dataset = std::get_if<Dataset>(&setup.train))
    return std::make_unique<InMemory>(*setup.model, *dataset);
  return std::make_unique<Streamed>(*setup.model, std::get<CorpusStream>(setup.train));
}

Curriculum::Curriculum(const Recipe& recipe, int64_t tokens)
    : training_(recipe.training),
      has_tags_(recipe.first_target(Per::token).has_value()),
      has_intents_(recipe.first_target(Per::sequence).has_value()),
      plan_{.minibatch = training_.minibatch, .epochs = training_.epochs} {
  if (training_.min_epoch_steps > 0)
    plan_.minibatch = std::min(plan_.minibatch, divide_up(tokens, training_.min_epoch_steps));
}

void Curriculum::plan_epochs(int64_t epoch_steps) {
  plan_.epoch_steps = epoch_steps;
  int64_t most = training_.max_epochs;
  if (most > 0 && has_tags_)
    most =
        std::max(most, divide_up(training_.min_tag_steps, std::max(epoch_steps, training_.min_epoch_steps)));
  if (training_.max_intent_epochs > 0 && !has_tags_) most = training_.max_intent_epochs;
  int64_t steps = training_.min_steps;
  if (!has_intents_) steps = std::min(steps, training_.min_steps_without_intents.value_or(steps));
  const int64_t wanted = divide_up(steps, epoch_steps);
  plan_.epochs = std::max(plan_.epochs, most > 0 ? std::min(wanted, most) : wanted);
}

data::MinibatchOptions Curriculum::minibatch_options() const {
  return {plan_.minibatch, training_.epoch_tokens, random::key(training_.seed, kOrderStream)};
}

}  // namespace plait
