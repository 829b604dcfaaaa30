#include "plait/tasks/corpus/dataset.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "plait/core/format.h"
#include "plait/data/minibatches.h"
#include "plait/io/text.h"
#include "plait/ops/elementwise.h"
#include "plait/tasks/inference/engine.h"
#include "plait/tasks/model/intent_scores.h"

namespace plait {
namespace {

using data::kNoId;

constexpr int64_t kMinibatchTokens = 1000;

std::string as_a_set(std::string_view label) {
  std::vector<std::string_view> members;
  for (size_t start = 0; start <= label.size(); start += members.back().size() + 1) {
    members.push_back(label.substr(start, label.find('#', start) - start));
  }
  std::ranges::sort(members);
  members.erase(std::ranges::unique(members).begin(), members.end());
  std::string set;
  for (const std::string_view member : members) set.append(member).push_back('#');
  return set;
}

// Tags without a prefix count as outside every span, so a corpus of them would pass for one without spans.
void require_span_tags(const data::Vocabulary& tags, data::Corpus& corpus) {
  const TagScheme scheme(tags, /*spans=*/true);
  if (scheme.strays().empty()) return;
  const std::string message =
      formatted("{}: the model finds spans, but these tags have no prefix such as 'B-': {}", corpus.name,
                io::listed(scheme.strays()));
  if (!marks_spans(tags)) throw FileError(message);
  corpus.warnings.push_back(message);
}

void translate_labels(const Model& model, size_t head, data::Corpus& corpus) {
  data::Field& field = corpus.fields[model.recipe.heads[head].field];
  const TagScheme& scheme = model.network.head(head).scheme();
  if (scheme.has_spans()) require_span_tags(field.vocabulary, corpus);
  if (scheme.has_spans() && model.recipe.rewrites_tags(model.recipe.heads[head])) {
    rewrite_tags(field, scheme.notation());
  }
  data::Vocabulary extended = model.labels(head);
  const std::vector<int32_t> ids = add_labels(extended, field.vocabulary, model.target(head).per);
  for (int32_t& id : field.sequences.ids) id = id == kNoId ? kNoId : ids[id];
  field.vocabulary = std::move(extended);
}

// Patterns read a sequence's own text, or else its tokens with spaces between them.
void mark_patterns(const Model& model, Dataset& dataset) {
  data::Sequences& words = dataset.corpus.fields[kWordsField].sequences;
  for (int64_t sequence = 0; sequence < words.size(); ++sequence) {
    const std::span forms = std::span(words.ids).subspan(words.offsets[sequence], words.length(sequence));
    const data::RawText* raw = dataset.corpus.text_of(sequence);
    std::string text = raw != nullptr ? io::composed(raw->text) : "";
    for (size_t place = 0; raw == nullptr && place < forms.size(); ++place)
      text.append(place > 0 ? " " : "").append(dataset.forms.spelling(forms[place]));
    const std::vector<size_t> bytes = io::code_point_starts(text);
    const auto place_of = [&](size_t byte) { return std::ranges::lower_bound(bytes, byte) - bytes.begin(); };
    std::vector<text::Extent> tokens;
    for (size_t end = 0; const int32_t form : forms) {
      const size_t start = text.find(dataset.forms.spelling(form), end);
      if (start == std::string::npos) break;
      end = start + dataset.forms.spelling(form).size();
      tokens.push_back({place_of(start), place_of(end)});
    }
    for (size_t place = 0; const auto& marks : model.known_values.pattern_marks(text, tokens)) {
      forms[place] = dataset.forms.add_marked(forms[place], marks);
      ++place;
    }
  }
}

// Puts the model's markers around the sequences that lack them.
void add_markers(const Model& model, Dataset& dataset) {
  const int32_t begin = model.lexicon.begin();
  const int32_t end = model.lexicon.end();
  if (begin == kNoId && end == kNoId) return;
  const int32_t begin_form = begin == kNoId ? kNoId : dataset.forms.add_marker(begin);
  const int32_t end_form = end == kNoId ? kNoId : dataset.forms.add_marker(end);
  const data::Sequences words = dataset.words();

  const auto wrap = [&](size_t field, int32_t before, int32_t after, bool scores_markers) {
    data::Sequences& sequences = dataset.corpus.fields[field].sequences;
    data::Sequences wrapped;
    for (int64_t sequence = 0; sequence < words.size(); ++sequence) {
      if (begin != kNoId && dataset.forms.word(words[sequence].front()) != begin)
        wrapped.ids.push_back(before);
      wrapped.ids.insert(wrapped.ids.end(), sequences[sequence].begin(), sequences[sequence].end());
      if (end != kNoId && dataset.forms.word(words[sequence].back()) != end) wrapped.ids.push_back(after);
      if (!scores_markers && begin != kNoId) wrapped.ids[wrapped.tokens()] = kNoId;
      if (!scores_markers && end != kNoId) wrapped.ids.back() = kNoId;
      wrapped.close_sequence();
    }
    sequences = std::move(wrapped);
  };
  wrap(kWordsField, begin_form, end_form, true);
  for (const HeadRecipe& head : model.recipe.heads) {
    // A CRF has scores of its own for the edges of a sequence.
    if (model.recipe.fields[head.field].per == Per::token)
      wrap(head.field, kNoId, kNoId, !model.recipe.is_chained(head));
  }
}

Guesses weigh(const Model& model, const std::vector<Ragged>& scores, const Examples& examples,
              nn::Context& context) {
  Guesses guesses;
  for (size_t index = 0; index < scores.size(); ++index) {
    const HeadRecipe& head = model.recipe.heads[index];
    const Scored& scored = guesses.heads.emplace_back(labelled_rows(scores[index], examples[head.field]));
    auto [loss, positions] = model.network.head(index).loss(scored.scores, scored.targets, context);
    if (head.loss_weight != 1) loss = loss * Scalar(head.loss_weight);
    guesses.loss = guesses.loss ? guesses.loss + loss : loss;
    guesses.positions_with_loss.push_back(positions);
  }
  return guesses;
}

}  // namespace

Examples Dataset::pick(std::span<const int64_t> sequences) const {
  Examples examples;
  examples.reserve(corpus.fields.size());
  for (const data::Field& field : corpus.fields) examples.push_back(field.sequences.select(sequences));
  return examples;
}

Batch Dataset::batch(std::span<const int64_t> sequences, const Examples& examples) const {
  Batch batch = forms.batch(examples[kWordsField]);
  for (const data::Stream& stream : corpus.streams)
    batch.streams.push_back(stream.select(sequences).matrix());
  return batch;
}

std::vector<int32_t> add_labels(data::Vocabulary& known, const data::Vocabulary& labels, Per per) {
  std::unordered_map<std::string, int32_t> sets;
  for (int32_t id = 0; per == Per::sequence && id < known.size(); ++id) sets.emplace(as_a_set(known[id]), id);
  std::vector<int32_t> ids;
  for (const std::string& label : labels.names()) {
    int32_t id = known.find(label);
    if (id == kNoId && per == Per::sequence) id = sets.emplace(as_a_set(label), known.size()).first->second;
    ids.push_back(id == kNoId || id == known.size() ? known.add(label) : id);
  }
  return ids;
}

Dataset encode(const Model& model, data::Corpus corpus) {
  Dataset dataset{std::move(corpus), Forms(model)};
  const data::Vocabulary words = std::exchange(dataset.corpus.fields[kWordsField].vocabulary, {});
  for (const std::string& word : words.names()) dataset.forms.add_entry(word);
  if (model.known_values.has_patterns()) mark_patterns(model, dataset);
  dataset.file_tokens = dataset.words().tokens();
  dataset.file_forms = dataset.forms.size();
  for (size_t head = 0; head < model.recipe.heads.size(); ++head)
    translate_labels(model, head, dataset.corpus);
  add_markers(model, dataset);
  if (!dataset.corpus.streams.empty() && dataset.words().tokens() != dataset.file_tokens) {
    fail<FileError>(
        "{}: some sequences lack the recipe's 'begin' or 'end', which cannot be added beside streams of "
        "numbers",
        dataset.corpus.name);
  }
  return dataset;
}

Dataset encode_for_scoring(const Model& model, data::Corpus corpus) {
  split_again(model.recipe, corpus, model.tokenizer);
  return encode(model, std::move(corpus));
}

data::Corpus decode(const Dataset& dataset) {
  data::Corpus corpus = dataset.corpus;
  auto& [vocabulary, sequences] = corpus.fields[kWordsField];
  for (int32_t& id : sequences.ids) id = vocabulary.add(dataset.forms.spelling(id));
  return corpus;
}

Guesses guess(const Model& model, const Batch& batch, const Examples& examples, nn::Context& context) {
  return weigh(model, model.network(batch, context), examples, context);
}

void guess_all(const Model& model, const Dataset& dataset,
               FunctionRef<void(std::span<const int64_t> sequences, const Guesses&)> use,
               const inference::Engine* engine) {
  data::Minibatches minibatches(dataset.words(), {.size = kMinibatchTokens});
  for (data::Minibatch minibatch; minibatches.next(minibatch);) {
    nn::Context context;
    const Examples examples = dataset.pick(minibatch.sequences);
    std::vector<Ragged> scores =
        engine != nullptr
            ? engine->scores(dataset.forms, examples[kWordsField], inference::MarkerScores::wanted)
            : model.network(dataset.batch(minibatch.sequences, examples), context);
    mix_in_ngrams(model, dataset.forms, examples[kWordsField], scores);
    use(minibatch.sequences, weigh(model, scores, examples, context));
  }
}

}  // namespace plait
