#include "plait/tasks/training/growth.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/io/word_vectors.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reductions.h"
#include "plait/tasks/corpus/dataset.h"
#include "plait/tasks/training/value_files.h"
#include "plait/text/tokenizer.h"

namespace plait {
namespace {

using io::counted;
using text::fold;
using text::Markers;
using text::plain;

// With fewer capitals than this, a model cannot learn what they mean.
constexpr double kLeastShareOfCapitals = 0.005;
constexpr int64_t kCommonVectors = 100'000;
constexpr double kVectorScale = 0.5;  // the root of their mean square

bool is_marker(const std::string& word, const Markers& markers) {
  return word == markers.begin || word == markers.end || word == markers.unknown;
}

bool is_lower_case(const data::Census& words, const Markers& markers) {
  int64_t with_capitals = 0;
  for (int32_t id = 0; id < words.vocabulary.size(); ++id) {
    const std::string& word = words.vocabulary[id];
    if (!is_marker(word, markers) && fold(word) != plain(word)) with_capitals += words.counts[id];
  }
  return rate(with_capitals, words.total()) < kLeastShareOfCapitals;
}

void learn_words(const Recipe& recipe, const data::Vocabulary& words, Vocabularies& known) {
  const Markers& markers = recipe.markers;
  const text::CapitalI capital_i = text::capital_i_of(words);
  // In reading order, a vocabulary would spell out the first sentences.
  std::vector<std::string> sorted = words.names();
  std::ranges::sort(sorted);
  for (const std::string& word : sorted) {
    if (known.has_ctf_ids || is_marker(word, markers)) {
      known.fields[kWordsField].add(word);
    } else {
      known.fields[kWordsField].add(recipe.normalizes_words ? text::normalize(word, capital_i) : plain(word));
    }
    if (!known.lower_case) learn_spelling(plain(word), recipe, known);
    if (known.lower_case || recipe.training.augment.lower_case > 0)
      learn_spelling(fold(word, capital_i), recipe, known);
  }
  for (const std::string& marker : {markers.begin, markers.end, markers.unknown}) {
    // A CTF file holds its own markers around each sentence, so there a new one is a mistake.
    if (!marker.empty() && (!known.has_ctf_ids || marker == markers.unknown))
      known.fields[kWordsField].add(marker);
  }
}

void learn_labels(const Recipe& recipe, const HeadRecipe& head, const data::Census& field,
                  data::Vocabulary& labels) {
  const Per per = recipe.fields[head.field].per;
  const bool spans = per == Per::token && marks_spans(labels.size() > 0 ? labels : field.vocabulary);
  // Tags that were rewritten stay behind in a corpus's vocabulary.
  add_labels(labels, field.used().vocabulary, per);
  if (!spans || !recipe.rewrites_tags(head)) return;
  labels.add(kOutside);  // so that a sequence of any length has a legal path
  if (marks_spans(labels)) return;
  for (const char* tag : {"B", "I"}) labels.add(tag);
}

void require_layer(const Recipe& recipe, Feature feature, std::string_view option, std::string_view type) {
  if (!recipe.reads(feature))
    fail("{} needs a layer of type '{}', and {} has none", option, type, recipe.file);
}

}  // namespace

void add_tags_for_any_length(const std::string& label, data::Vocabulary& tags) {
  const TagScheme scheme(tags);
  if (scheme.labels().find(label) == data::kNoId) {
    fail("values: {} A label needs a few sentences that show its use",
         io::unknown_name("label", label, scheme.labels().names()));
  }
  tags.add(scheme.tag_of(label, 0, 1, scheme.notation()));
  for (const int64_t position : {0, 1, 2}) tags.add(scheme.tag_of(label, position, 3, scheme.notation()));
}

void learn_vocabularies(const Recipe& recipe, std::span<const data::Census> census, Vocabularies& known,
                        bool is_new, Notes& notes) {
  known.fields.resize(recipe.fields.size());
  if (is_new) known.lower_case = is_lower_case(census[kWordsField], recipe.markers);
  const int32_t words_before = known.fields[kWordsField].size();
  learn_words(recipe, census[kWordsField].vocabulary, known);
  if (const int32_t added = known.fields[kWordsField].size() - words_before; !is_new && added > 0) {
    notes.note(formatted("adding {} to the model", counted(added, "word")));
  }
  for (const HeadRecipe& head : recipe.heads) {
    data::Vocabulary& labels = known.fields[head.field];
    const int32_t before = labels.size();
    learn_labels(recipe, head, census[head.field], labels);
    if (is_new || labels.size() == before) continue;
    notes.note(formatted("{}: adding {}", recipe.fields[head.field].name,
                         io::listed(std::span(labels.names()).subspan(before))));
  }
}

void add_values(const Recipe& recipe, std::span<const Values> lists, Vocabularies& known, Notes& notes) {
  if (lists.empty()) return;
  const std::optional<size_t> tags = recipe.first_target(Per::token);
  if (!tags || !marks_spans(known.fields[*tags]))
    fail("--values names spans, but the training data marks none");
  require_layer(recipe, Feature::value_marks, "--values", "known_values");
  for (const Values& given : lists) {
    std::vector<std::string> labels;
    for (const std::string& label : given.labels) labels.push_back(io::composed(label));
    if (labels.empty()) fail("values: expected at least one label for a list");
    std::ranges::sort(labels);
    for (const std::string& label : labels) add_tags_for_any_length(label, known.fields[*tags]);

    auto list = std::ranges::find_if(known.value_lists, [&](const text::ValueList& each) {
      return each.labels == labels && each.name.empty();
    });
    if (list == known.value_lists.end()) list = known.value_lists.insert(list, {labels});
    data::Vocabulary distinct;
    for (const std::string& value : list->values) distinct.add(value);
    const auto [values, synonyms] = read_values(given, text::Tokenizer(known.splitting));
    for (const std::string& value : values) distinct.add(value);
    for (const std::string& label : labels) text::overlay(known.synonyms, {{label, synonyms}});
    list->values = distinct.names();
    notes.note(formatted("{} for {}{}", counted(distinct.size(), "known value"), io::listed(labels),
                         synonyms.empty() ? "" : ", with canonical forms"));
  }
}

void add_vectors(const Recipe& recipe, const std::filesystem::path& path, const data::Vocabulary& words,
                 Vocabularies& known, Notes& notes) {
  require_layer(recipe, Feature::vector, "--vectors", "vectors");
  data::Vocabulary folded;
  for (const std::string& word : words.names()) folded.add(fold(word));
  int64_t seen = 0;
  io::WordVectors vectors = io::read_word_vectors(path, [&](std::string_view word) {
    return seen++ < kCommonVectors || folded.find(fold(word)) != data::kNoId;
  });

  const double size = std::sqrt(mean(vectors.values * vectors.values).item());
  if (!(size > 0) || !std::isfinite(size))
    fail<FileError>("{}: expected vectors of a finite size above 0", path.string());
  known.vectors = vectors.values * Scalar(kVectorScale / size);
  known.vector_words = std::move(vectors.words);

  const text::Lexicon lexicon(known.vector_words, {});
  const int64_t found = std::ranges::count_if(
      words.names(), [&](const std::string& word) { return lexicon.encode(word) != data::kNoId; });
  notes.note(formatted("keeping {} of {}; they cover {} of the {}",
                       io::with_commas(known.vector_words.size()), counted(vectors.listed, "vector"),
                       io::with_commas(found), counted(words.size(), "training word")));
  if (vectors.skipped > 0)
    notes.warn(
        formatted("{}: skipped {} that cannot be read", path.string(), counted(vectors.skipped, "line")));
  if (vectors.missing > 0) {
    notes.warn(formatted("{} holds {} fewer vectors than its first line says", path.string(),
                         io::with_commas(vectors.missing)));
  }
  if (found == 0) notes.warn(formatted("{} has no vector for any training word", path.string()));
}

}  // namespace plait
