#include "plait/tasks/training/augmenter.h"

#include <algorithm>
#include <numeric>

#include "plait/ops/random.h"
#include "plait/train/data_parallel.h"
#include "plait/train/metrics.h"

namespace plait {
namespace {

using data::kNoId;

// A swapped value fits only if the words around it stay. Where fewer than this share of the tokens lie
// outside the spans, as in chunking, swaps become rarer in proportion.
constexpr double kShareOutside = 0.4;
constexpr double kShareFromLists = 0.5;
constexpr size_t kMostValuesOfAList = 20'000;

}  // namespace

class Augmenter::Draws {
 public:
  explicit Draws(Tensor key) : key_(std::move(key)) {}

  bool happens(double chance) { return chance > 0 && next() < chance; }
  int64_t one_of(const Pool& pool) {
    return pool[static_cast<size_t>(next() * static_cast<double>(pool.size()))];
  }

 private:
  static constexpr int64_t kBlock = 512;

  double next() {
    if (used_ == kBlock) {
      block_ = random::uniform(random::fold_in(key_, blocks_++), {kBlock}, 0, 1, DType::float64);
      used_ = 0;
    }
    return block_.data<double>()[used_++];
  }

  Tensor key_;
  Tensor block_;
  uint64_t blocks_ = 0;
  int64_t used_ = kBlock;
};

Augmenter::Augmenter(const Model& model, Dataset& dataset, std::span<const int64_t> word_counts)
    : model_(model), dataset_(dataset), chances_(model.recipe.training.augment) {
  // Streams, and the tags of a second head, would no longer line up with the words.
  const auto token_fields = std::ranges::count(model.recipe.fields, Per::token, &FieldRecipe::per);
  if (token_fields != 2 || !model.recipe.streams.empty() || !model.network.head(0).scheme().has_spans())
    chances_.swap = 0;
  if (chances_.swap_needs_intents && !model.recipe.first_target(Per::sequence) &&
      !model.vocabularies.knows_values_of_a_label())
    chances_.swap = 0;
  if (model.vocabularies.lower_case) chances_.lower_case = 0;
  if (model.vocabularies.value_lists.empty()) chances_.value_dropout = 0;

  if (chances_.swap > 0) {
    tags_ = model.recipe.heads[0].field;
    collect_spans();
    collect_listed_values(dataset.forms);
  }
  for (int32_t form = 0, count = dataset.forms.size(); chances_.lower_case > 0 && form < count; ++form) {
    const std::string lower = model.lexicon.in_lower_case(dataset.forms.spelling(form));
    const int32_t word = dataset.forms.word(form);
    const bool is_marker = word != kNoId && (word == model.lexicon.begin() || word == model.lexicon.end());
    const bool stays = is_marker || lower.empty() || lower == dataset.forms.spelling(form);
    const text::KnownValues::PatternMarks marks = dataset.forms.pattern_marks(form);
    lower_forms_.push_back(stays ? form : dataset.forms.add_marked(dataset.forms.add(lower), marks));
  }
  if (chances_.word_dropout == 0) return;
  for (const int64_t count : word_counts) {
    word_dropout_.push_back(
        static_cast<float>(chances_.word_dropout / (chances_.word_dropout + static_cast<double>(count))));
  }
}

Augmenter::Lesson Augmenter::operator()(std::span<const int64_t> sequences, const Tensor& key) const {
  Draws draws(key);
  Examples examples = dataset_.pick(sequences);
  if (chances_.swap > 0) swap_values(examples, draws);
  if (chances_.lower_case > 0) lower_case(examples[kWordsField], draws);
  const data::Sequences& words = examples[kWordsField];
  const distributed::Share share =
      distributed::share_of(words.offsets, distributed::rank(), distributed::size());
  std::vector<int64_t> places(share.last - share.first);
  std::iota(places.begin(), places.end(), share.first);
  Lesson lesson{.first = share.first};
  for (const data::Sequences& field : examples) lesson.examples.push_back(field.select(places));
  lesson.batch = dataset_.batch(share.of(sequences), lesson.examples);
  for (const int64_t sequence : share.of(sequences)) lesson.lines.push_back(dataset_.corpus.lines[sequence]);
  hide_features(words, lesson, draws);
  return lesson;
}

void Augmenter::collect_spans() {
  const data::Sequences& tags = dataset_.corpus.fields[tags_].sequences;
  const std::optional<size_t> intents = model_.recipe.first_target(Per::sequence);
  for (int64_t sequence = 0; sequence < tags.size(); ++sequence) {
    const int32_t intent = intents ? dataset_.corpus.fields[*intents].sequences[sequence][0] : kNoId;
    for (const auto& [first, last, label] : model_.network.head(0).scheme().decode(tags[sequence])) {
      spans_[{intent, label}].push_back(value_forms_.size());
      value_forms_.append_sequence(dataset_.words()[sequence].subspan(first, last - first));
      value_tags_.append_sequence(tags[sequence].subspan(first, last - first));
    }
  }
  const double outside = 1 - rate(value_forms_.tokens(), dataset_.file_tokens);
  // Listed values are learned through swaps alone.
  if (!model_.vocabularies.knows_values_of_a_label()) chances_.swap *= std::min(1.0, outside / kShareOutside);
}

void Augmenter::collect_listed_values(Forms& forms) {
  const TagScheme& scheme = model_.network.head(0).scheme();
  for (const auto& [labels, values, name, patterns] : model_.vocabularies.value_lists) {
    if (labels.empty()) continue;
    const size_t stride = values.size() / kMostValuesOfAList + 1;
    for (size_t index = 0; index < values.size(); index += stride) {
      std::vector<int32_t> value;
      for (const text::Token& token : model_.tokenizer(values[index])) {
        if (!token.is_unknown_mark) value.push_back(forms.add(token.text));
      }
      for (const std::string& label : labels) {
        listed_[scheme.labels().find(label)].push_back(value_forms_.size());
        value_forms_.append_sequence(value);
        for (int64_t position = 0; position < std::ssize(value); ++position) {
          value_tags_.ids.push_back(
              model_.labels(0).find(scheme.tag_of(label, position, std::ssize(value), scheme.notation())));
        }
        value_tags_.close_sequence();
      }
    }
  }
}

void Augmenter::swap_values(Examples& examples, Draws& draws) const {
  const std::optional<size_t> intents = model_.recipe.first_target(Per::sequence);
  data::Sequences words;
  data::Sequences tags;
  const auto append = [&](std::span<const int32_t> more_words, std::span<const int32_t> more_tags) {
    words.ids.insert(words.ids.end(), more_words.begin(), more_words.end());
    tags.ids.insert(tags.ids.end(), more_tags.begin(), more_tags.end());
  };
  for (int64_t sequence = 0; sequence < examples[tags_].size(); ++sequence) {
    const std::span<const int32_t> own_words = examples[kWordsField][sequence];
    const std::span<const int32_t> own_tags = examples[tags_][sequence];
    const int32_t intent = intents ? examples[*intents][sequence][0] : kNoId;
    int64_t copied = 0;
    for (const auto& [first, last, label] : model_.network.head(0).scheme().decode(own_tags)) {
      if (!draws.happens(chances_.swap)) continue;
      const auto list = listed_.find(label);
      const bool from_list = list != listed_.end() && draws.happens(kShareFromLists);
      const int64_t value = draws.one_of(from_list ? list->second : spans_.at({intent, label}));
      append(own_words.subspan(copied, first - copied), own_tags.subspan(copied, first - copied));
      append(value_forms_[value], value_tags_[value]);
      copied = last;
    }
    append(own_words.subspan(copied), own_tags.subspan(copied));
    words.close_sequence();
    tags.close_sequence();
  }
  examples[kWordsField] = std::move(words);
  examples[tags_] = std::move(tags);
}

void Augmenter::lower_case(data::Sequences& words, Draws& draws) const {
  for (int64_t sequence = 0; sequence < words.size(); ++sequence) {
    if (!draws.happens(chances_.lower_case)) continue;
    for (int32_t& form : std::span(words.ids).subspan(words.offsets[sequence], words.length(sequence))) {
      form = lower_forms_[form];
    }
  }
}

// It draws for all `words` of the minibatch, and applies what falls on the lesson's.
void Augmenter::hide_features(const data::Sequences& words, Lesson& lesson, Draws& draws) const {
  Batch& batch = lesson.batch;
  for (int64_t token = 0; chances_.word_dropout > 0 && token < words.tokens(); ++token) {
    const int32_t word = dataset_.forms.word(words.ids[token]);
    const int64_t row = token - words.offsets[lesson.first];
    if (word != kNoId && draws.happens(word_dropout_[word]) && row >= 0 && row < batch.layout.rows())
      batch[Feature::word]->values().mutable_data<int64_t>()[row] = model_.lexicon.unknown();
  }
  // A model that always saw the marks would find nothing that the lists lack.
  const int64_t width = model_.known_values.marks_per_token();
  for (int64_t sequence = -lesson.first; sequence < batch.layout.sequences(); ++sequence) {
    if (!draws.happens(chances_.value_dropout) || sequence < 0) continue;
    std::fill_n(
        batch[Feature::value_marks]->values().mutable_data<float>() + batch.layout.start(sequence) * width,
        batch.layout.length(sequence) * width, 0);
  }
}

}  // namespace plait
