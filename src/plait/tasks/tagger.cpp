#include "plait/tasks/tagger.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/interrupt.h"
#include "plait/core/threads.h"
#include "plait/io/onnx.h"
#include "plait/io/partial_file.h"
#include "plait/tasks/corpus/dataset.h"
#include "plait/tasks/onnx/export.h"
#include "plait/tasks/predict/predictor.h"

namespace plait {
namespace {

constexpr int64_t kSentencesPerChunk = 32;

// So many are sorted by length together. That bounds the memory, and the wait for Ctrl-C.
size_t most_at_once() { return size_t{512} * std::min(thread_count(), 64); }

// Long texts, and options that add much to each token, make for fewer.
class Load {
 public:
  explicit Load(const Predictor& predictor) : entries_per_byte_(1 + predictor.entries_per_token()) {}

  void add(const std::string& text) {
    ++texts_;
    entries_ += std::ssize(text) * entries_per_byte_;
  }
  bool is_full() const { return texts_ >= most_at_once() || entries_ >= PredictOptions::kMostEntries; }

 private:
  int64_t entries_per_byte_;
  size_t texts_ = 0;
  int64_t entries_ = 0;
};

// Fills in the prediction or the error of each reply, unless it has an error already.
void answer(const Predictor& predictor, std::span<const std::string> texts, std::span<Reply> replies) {
  std::vector<Message> messages(texts.size());
  parallel_ranges(std::ssize(texts), kSentencesPerChunk, [&](int64_t first, int64_t last) {
    for (int64_t place = first; place < last; ++place) {
      try {
        if (!replies[place].error) messages[place] = predictor.prepare(texts[place]);
      } catch (const Error& error) {
        replies[place].error = error.what();
      }
    }
  });
  for (size_t place = 0; Prediction & prediction : predictor.predict(messages))
    replies[place++].prediction = std::move(prediction);
}

}  // namespace

Tagger::Tagger(std::shared_ptr<const Model> model)
    : model_(std::move(model)), engine_(inference::Engine::of(*model_)) {}

Prediction Tagger::predict(std::string_view sentence, const PredictOptions& options) const {
  const Predictor predictor(*model_, engine_.get(), options);
  const Message prepared = predictor.prepare(sentence);
  return std::move(predictor.predict({&prepared, 1})[0]);
}

std::vector<Prediction> Tagger::predict(std::span<const std::string> sentences,
                                        const PredictOptions& options) const {
  const Predictor predictor(*model_, engine_.get(), options);
  std::vector<Prediction> predictions;
  predictions.reserve(sentences.size());
  while (predictions.size() < sentences.size()) {
    check_interrupt();
    size_t end = predictions.size();
    for (Load load(predictor); end < sentences.size() && !load.is_full();) load.add(sentences[end++]);
    std::vector<Reply> replies(end - predictions.size());
    answer(predictor, sentences.subspan(predictions.size(), replies.size()), replies);
    for (Reply& reply : replies) {
      if (reply.error) fail("sentence {}: {}", predictions.size() + 1, *reply.error);
      predictions.push_back(std::move(reply.prediction));
    }
  }
  return predictions;
}

void Tagger::predict(corpus::TextReader& input, const std::function<void(std::span<const Reply>)>& emit,
                     const PredictOptions& options) const {
  const Predictor predictor(*model_, engine_.get(), options);
  std::vector<std::string> texts;
  std::vector<Reply> replies;
  Load load(predictor);
  const auto flush = [&] {
    answer(predictor, std::exchange(texts, {}), replies);
    if (!replies.empty()) emit(std::exchange(replies, {}));
    load = Load(predictor);
  };
  while (true) {
    corpus::TextRecord record;
    try {
      if (!input.next(record)) return flush();
    } catch (const FileError&) {
      flush();
      throw;
    }
    load.add(texts.emplace_back(std::move(record.text)));
    replies.push_back(
        {.line = record.line, .error = std::move(record.error), .record = std::move(record.others)});
    if (load.is_full() || !input.has_ready()) flush();
  }
}

std::vector<std::string> Tagger::tokenize(std::string_view text) const {
  std::vector<std::string> tokens;
  for (const text::Token& token : model_->tokenizer(text)) tokens.emplace_back(token.text);
  return tokens;
}

std::vector<std::string> Tagger::labels() const {
  const std::vector<text::ValueList>& rules = model_->vocabularies.entity_rules;
  data::Vocabulary labels;
  if (model_->target(0).per == Per::token) {
    const TagScheme& scheme = model_->network.head(0).scheme();
    if (scheme.has_spans() || rules.empty()) labels = scheme.labels();
  }
  for (const text::ValueList& rule : rules) labels.add(rule.name);
  return labels.names();
}

std::vector<std::string> Tagger::intents() const {
  const std::optional<size_t> field = model_->recipe.first_target(Per::sequence);
  return field ? model_->vocabularies.fields[*field].names() : std::vector<std::string>();
}

Evaluation Tagger::evaluate(const CorpusSource& source, const EvaluateOptions& options) const {
  const Model& model = *model_;
  data::Corpus corpus = read_corpus(model.recipe, model.vocabularies, source, {model.vocabularies.splitting});
  return plait::evaluate(model, encode_for_scoring(model, std::move(corpus)), options, engine_.get());
}

void Tagger::save(const std::filesystem::path& folder, io::Overwrite overwrite) const {
  io::save_parts(folder, parts_of(*model_), overwrite);
}

Tagger Tagger::quantize(NumberFormat to) const { return Tagger(quantized(*model_, to)); }

void Tagger::export_onnx(const std::filesystem::path& file, io::Overwrite overwrite) const {
  const std::string bytes = onnx::to_onnx(*model_);
  if (overwrite == io::Overwrite::no && io::holds_other_than_our_onnx(file)) {
    fail<FileError>(
        "{} exists, and is not a model that plait exported; choose another name, or pass --overwrite",
        file.string());
  }
  io::replace_file(file, [&](io::File& opened) { opened.write(bytes); });
}

Tagger load(const std::filesystem::path& folder, Device device, io::LargeParts large) {
  require_available(device);
  const std::shared_ptr<Model> model = load_model(folder, large);
  model->network.move_to(device);
  return Tagger(model);
}

}  // namespace plait
