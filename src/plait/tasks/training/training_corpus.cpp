#include "plait/tasks/training/training_corpus.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/ops/random.h"
#include "plait/tasks/training/label_checks.h"

namespace plait {

TrainingCorpus::TrainingCorpus(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source,
                               std::optional<int64_t> window, Tensor dev_key, Notes& notes, TextReading text,
                               IsFresh is_fresh, std::optional<int64_t> most_words)
    : dev_key_(std::move(dev_key)),
      text_(std::move(text)),
      is_fresh_(std::move(is_fresh)),
      most_words_(most_words),
      habits_(recipe) {
  // Tokens decide and not bytes, so that line ends and comments change nothing.
  const bool may_be_large =
      !window && CorpusStream::can_stream(source) && size_in_bytes(source) > kMostTokensInMemory;
  if (auto corpus = may_be_large ? read_corpus_within(kMostTokensInMemory, recipe, known, source, text_)
                                 : std::nullopt) {
    hold(recipe, known, std::move(*corpus));
    return;
  }
  if (may_be_large || window > 0) {
    notes.note("counting the words and labels of " + source.name());
    survey(recipe, known, source, window.value_or(kDefaultWindowTokens));
    if (window || std::get<CorpusStream>(content).weight() > kMostTokensInMemory) {
      if (learn_splitting()) survey(recipe, known, source, window.value_or(kDefaultWindowTokens));
      return;
    }
    content = data::Corpus();
  }
  hold(recipe, known, read_corpus(recipe, known, source, text_));
}

TrainingCorpus::TrainingCorpus(const Recipe& recipe, data::Corpus corpus) : habits_(recipe) {
  hold(recipe, {}, std::move(corpus));
}

void TrainingCorpus::hold(const Recipe& recipe, const Vocabularies& known, data::Corpus corpus) {
  habits_ = TextHabits(recipe);
  if (!known.has_ctf_ids) habits_.observe(corpus);
  if (learn_splitting()) split_again(recipe, corpus, text::Tokenizer(text_.splitting));
  tag_order_.emplace(recipe, known).apply(corpus);
  content = std::move(corpus);
}

// Whether the texts must be split again.
bool TrainingCorpus::learn_splitting() {
  const text::Splitting earlier = std::exchange(text_.splitting, habits_.splitting(text_.splitting));
  return habits_.has_raw_text() && earlier.rules() != text_.splitting.rules();
}

void TrainingCorpus::survey(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source,
                            int64_t window) {
  tag_order_.emplace(recipe, known);
  habits_ = TextHabits(recipe);
  if (dev_key_) candidates_.emplace(dev_key_, is_fresh_);
  const auto visit = [&](data::Corpus& chunk, int64_t first) {
    if (!known.has_ctf_ids) habits_.observe(chunk);
    tag_order_->apply(chunk);
    if (candidates_) candidates_->consider(chunk, first);
  };
  content = CorpusStream(recipe, known, source, text_, window, visit, most_words_);
  require_labels(recipe, name(), sequences(), labelled_fields());
}

const std::string& TrainingCorpus::name() const {
  const auto* stream = std::get_if<CorpusStream>(&content);
  return stream != nullptr ? stream->name() : std::get<data::Corpus>(content).name;
}

int64_t TrainingCorpus::sequences() const {
  const auto* stream = std::get_if<CorpusStream>(&content);
  return stream != nullptr ? stream->sequences() : std::get<data::Corpus>(content).size();
}

int64_t TrainingCorpus::tokens() const {
  const auto* stream = std::get_if<CorpusStream>(&content);
  return stream != nullptr ? stream->tokens()
                           : std::get<data::Corpus>(content).fields[kWordsField].sequences.tokens();
}

std::vector<data::Census> TrainingCorpus::census() const {
  const auto* stream = std::get_if<CorpusStream>(&content);
  if (stream == nullptr) return data::census_of(std::get<data::Corpus>(content));
  // A word that only dev has must be unknown to the model.
  std::vector<data::Census> census = {stream->census()[kWordsField].used()};
  census.insert(census.end(), stream->census().begin() + 1, stream->census().end());
  return census;
}

std::vector<bool> TrainingCorpus::labelled_fields() const {
  const auto* stream = std::get_if<CorpusStream>(&content);
  if (stream == nullptr) return std::get<data::Corpus>(content).labelled_fields();
  std::vector<bool> labelled;
  for (const data::Census& field : stream->census()) labelled.push_back(field.total() > 0);
  return labelled;
}

void TrainingCorpus::report(const Recipe& recipe, bool is_new, Notes& notes) {
  const auto* stream = std::get_if<CorpusStream>(&content);
  auto* corpus = std::get_if<data::Corpus>(&content);
  for (const std::string& note : stream != nullptr ? stream->notes() : std::exchange(corpus->notes, {}))
    notes.note(note);
  for (const std::string& warning :
       stream != nullptr ? stream->warnings() : std::exchange(corpus->warnings, {}))
    notes.warn(warning);
  habits_.report(notes);
  for (const std::string& doubt :
       corpus != nullptr ? contradictions_in(recipe, *corpus) : std::vector<std::string>())
    notes.warn(doubt);
  // A saved model has more labels than its new data shows.
  for (const std::string& doubt : is_new ? doubts_about_labels(recipe, census()) : std::vector<std::string>())
    notes.warn(doubt);
  if (marks_spans(stream != nullptr ? stream->census()[kWordsField].vocabulary
                                    : corpus->fields[kWordsField].vocabulary)) {
    notes.warn("the words look like tags; a line must hold the token first and its tag last");
  }
  tag_order_->report(notes);
  if (stream == nullptr) return;
  notes.note(formatted("streaming the corpus in {} of up to about {}",
                       io::counted(stream->windows(), "window"),
                       io::counted(stream->window_tokens(), "token")));
}

void TrainingCorpus::drop_unlabelled_fields() {
  if (auto* stream = std::get_if<CorpusStream>(&content)) {
    if (candidates_) candidates_->keep_fields(labelled_fields());
    return stream->drop_unlabelled_fields();
  }
  std::erase_if(std::get<data::Corpus>(content).fields,
                [](const data::Field& field) { return !field.is_labelled(); });
}

std::optional<data::Corpus> TrainingCorpus::hold_out(const TrainingRecipe& training) {
  if (auto* stream = std::get_if<CorpusStream>(&content)) {
    auto [numbers, dev] = candidates_.value().choose(training, stream->sequences(), stream->census());
    if (numbers.empty()) return std::nullopt;
    return stream->take_out(numbers, std::move(dev));
  }
  auto& corpus = std::get<data::Corpus>(content);
  const Split split = plait::hold_out(corpus, training, is_fresh_, dev_key_);
  if (split.dev.empty()) return std::nullopt;
  data::Corpus dev = corpus.select(split.dev);
  corpus = corpus.select(split.train);
  return dev;
}

data::Corpus TrainingCorpus::sample(int64_t sequences) const {
  const auto draw = [&](const data::Corpus& corpus) {
    std::vector<int64_t> chosen =
        random::permutation(random::fold_in(dev_key_, 1), corpus.size()).to_vector<int64_t>();
    chosen.resize(std::min(sequences, corpus.size()));
    return corpus.select(chosen);
  };
  const auto* stream = std::get_if<CorpusStream>(&content);
  return stream != nullptr ? draw(stream->window(dev_key_, 0)) : draw(std::get<data::Corpus>(content));
}

}  // namespace plait
