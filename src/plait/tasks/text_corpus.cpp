#include "plait/tasks/text_corpus.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/toml.h"
#include "plait/tasks/training/setup.h"

namespace plait {
namespace {

// It tells the readers which features and fields are wanted, and that span tags must be in a legal order.
constexpr std::string_view kReadingRecipe = R"(
layers = [
  { type = "embedding", width = 1 },
  { type = "shape", width = 1 },
  { type = "spelling", width = 1, character_width = 1 },
  { name = "tokens", type = "dense", width = 1, input = ["embedding", "shape", "spelling"] },
  { type = "crf", optional = true },
  { type = "max_pool", input = "tokens" },
  { type = "softmax", optional = true },
]
data.words = { normalize = true, unknown = "<unk>" }
)";

const data::Vocabulary& labels_per(const Model& model, Per per) {
  static const data::Vocabulary none;
  const std::optional<size_t> field = model.recipe.first_target(per);
  return field ? model.vocabularies.fields[*field] : none;
}

Tensor targets_of(const Model& model, const Examples& examples, Per per) {
  const std::optional<size_t> field = model.recipe.first_target(per);
  if (!field) return {};
  data::Sequences targets = examples[*field];
  std::ranges::replace_if(
      targets.ids, [&](int32_t id) { return id >= labels_per(model, per).size(); }, data::kNoId);
  return targets.gather().values();
}

TextBatch features_of(const Forms& forms, const data::Sequences& words) {
  const Batch batch = forms.words(words.ids, Layout::from_offsets(asarray(words.offsets)));
  return {batch[Feature::word].value(), batch[Feature::shape].value(), batch[Feature::characters].value()};
}

}  // namespace

TextCorpus::TextCorpus(const CorpusSource& source) {
  constexpr const char* kName = "a text corpus";
  if (source.holds_ids()) fail<FileError>("{}: expected text, but a CTF file holds ids", source.name());
  const Recipe recipe = parse_recipe(io::parse_toml(kReadingRecipe, kName), kName);
  Notes notes;
  Setup setup =
      set_up({.train = source.content, .reading = source.reading, .window = 0}, {.recipe = &recipe}, notes);
  reader_ = setup.model;
  dataset_ = std::make_shared<const Dataset>(std::move(std::get<Dataset>(setup.train)));
  warnings_ = std::move(notes.warnings);
}

TextCorpus::TextCorpus(const CorpusSource& source, const TextCorpus& like)
    : reader_(like.reader_),
      dataset_(std::make_shared<const Dataset>(encode_for_scoring(
          *reader_,
          read_corpus(reader_->recipe, reader_->vocabularies, source, {reader_->vocabularies.splitting})))),
      warnings_(dataset_->corpus.warnings) {}

const data::Vocabulary& TextCorpus::words() const { return reader_->vocabularies.fields[kWordsField]; }
const data::Vocabulary& TextCorpus::shapes() const { return reader_->vocabularies.shapes; }
const data::Vocabulary& TextCorpus::characters() const { return reader_->vocabularies.characters; }
const data::Vocabulary& TextCorpus::tags() const { return labels_per(*reader_, Per::token); }
const data::Vocabulary& TextCorpus::intents() const { return labels_per(*reader_, Per::sequence); }
int32_t TextCorpus::unknown_word() const { return reader_->lexicon.unknown(); }
const data::Sequences& TextCorpus::sentences() const { return dataset_->words(); }

TextBatch TextCorpus::batch(std::span<const int64_t> sentences) const {
  for (const int64_t sentence : sentences) {
    if (sentence < 0 || sentence >= dataset_->corpus.size())
      fail<IndexError>("batch: there is no sentence {} among {}", sentence, dataset_->corpus.size());
  }
  const Examples examples = dataset_->pick(sentences);
  TextBatch batch = features_of(dataset_->forms, examples[kWordsField]);
  batch.tags = targets_of(*reader_, examples, Per::token);
  batch.intents = targets_of(*reader_, examples, Per::sequence);
  return batch;
}

TextBatch TextCorpus::encode(std::span<const std::string> texts) const {
  Forms forms(*reader_);
  data::Sequences words;
  for (const std::string& text : texts) {
    for (const text::Token& token : reader_->tokenizer(text)) words.ids.push_back(forms.add(token.text));
    words.close_sequence();
  }
  return features_of(forms, words);
}

std::vector<std::string> TextCorpus::tokenize(std::string_view text) const {
  std::vector<std::string> tokens;
  for (const text::Token& token : reader_->tokenizer(text)) tokens.emplace_back(token.text);
  return tokens;
}

}  // namespace plait
