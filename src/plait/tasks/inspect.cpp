#include "plait/tasks/inspect.h"

#include <algorithm>
#include <iterator>
#include <system_error>

#include "plait/io/model_folder.h"
#include "plait/recipe/recipe_changes.h"
#include "plait/tasks/corpus/dataset.h"
#include "plait/tasks/model/span_classifier.h"
#include "plait/tasks/training/glossary_use.h"
#include "plait/tasks/training/training_corpus.h"

namespace plait {
namespace {

constexpr size_t kIllegalTagsShown = 10;
constexpr int64_t kChunkTokens = 10'000;

std::vector<NamedCount> ranked(const data::Vocabulary& names, std::span<const int64_t> counts) {
  std::vector<NamedCount> ranking;
  for (int32_t id = 0; id < names.size(); ++id) ranking.push_back({names[id], counts[id]});
  std::ranges::stable_sort(ranking, std::greater(), &NamedCount::count);
  return ranking;
}

std::vector<NamedCount> count_intents(const data::Field& intents) {
  data::Vocabulary sets;
  const std::vector<int32_t> ids = add_labels(sets, intents.vocabulary, Per::sequence);
  std::vector<int64_t> counts(sets.size());
  for (const int32_t id : intents.sequences.ids) {
    if (id != data::kNoId) ++counts[ids[id]];
  }
  return ranked(sets, counts);
}

void summarize_spans(const data::Field& words, const data::Field& tags, std::span<const int64_t> lines,
                     TextSummary& summary) {
  const TagScheme scheme(tags.vocabulary);
  summary.notation = scheme.notation_of(tags.sequences);
  data::Field legal = tags;
  rewrite_tags(legal, *summary.notation);
  std::vector<int64_t> counts(scheme.labels().size());
  for (int64_t sequence = 0; sequence < tags.sequences.size(); ++sequence) {
    const std::span<const int32_t> given = tags.sequences[sequence];
    for (const TokenSpan& span : scheme.decode(given)) ++counts[span.label];
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i] == legal.sequences[sequence][i]) continue;
      // IOB1 need not mark where a span starts.
      if (summary.notation == Notation::iob1 && tags.vocabulary[given[i]].starts_with("I-")) continue;
      ++summary.illegal_tags;
      if (summary.first_illegal_tags.size() == kIllegalTagsShown) continue;
      summary.first_illegal_tags.push_back({lines[sequence], words.vocabulary[words.sequences[sequence][i]],
                                            i == 0 ? "" : tags.vocabulary[given[i - 1]],
                                            tags.vocabulary[given[i]]});
    }
  }
  summary.spans = ranked(scheme.labels(), counts);
}

TextSummary summarize(const Recipe& recipe, data::Corpus corpus) {
  Notes notes;
  {
    TrainingCorpus as_in_training(recipe, corpus);
    as_in_training.report(recipe, /*is_new=*/true, notes);
    for (const std::string& problem : problems_with_patterns(corpus.glossary)) notes.warn(problem);
    if (!as_in_training.text().splitting.rules().empty())
      split_again(recipe, corpus, text::Tokenizer(as_in_training.text().splitting));
  }
  const data::Field& words = corpus.fields[kWordsField];
  const data::Field& tags = corpus.fields[recipe.first_target(Per::token).value()];
  TextSummary summary{.sequences = corpus.size(),
                      .tokens = words.sequences.tokens(),
                      .distinct_words = words.vocabulary.size(),
                      .labels = ranked(tags.vocabulary, tags.counts()),
                      .intents = count_intents(corpus.fields[recipe.first_target(Per::sequence).value()]),
                      .notes = corpus.notes,
                      .warnings = std::move(notes.warnings)};
  if (marks_spans(tags.vocabulary)) summarize_spans(words, tags, corpus.lines, summary);
  for (const auto* counts : {summary.notation ? &summary.spans : &summary.labels, &summary.intents}) {
    std::ranges::copy_if(*counts, std::back_inserter(summary.rare_labels),
                         [](const NamedCount& label) { return label.count < TextSummary::kRare; });
  }
  return summary;
}

void add_chunk(const io::CtfFile& file, CtfSummary& summary) {
  summary.sequences += file.sequences();
  for (int64_t sequence = 0; sequence < file.sequences(); ++sequence) {
    int64_t longest = 0;
    for (const io::CtfStream& stream : file.streams) {
      longest = std::max(longest, stream.sequence_offsets[sequence + 1] - stream.sequence_offsets[sequence]);
    }
    summary.tokens += longest;
  }
  summary.streams.resize(file.streams.size());
  for (size_t index = 0; index < file.streams.size(); ++index) {
    summary.streams[index].spec = file.streams[index].spec;
    summary.streams[index].samples += file.streams[index].samples();
  }
}

CtfSummary summarize_ctf(const std::filesystem::path& path) {
  // A pipe cannot be opened again for its next chunk.
  std::error_code error;
  const int64_t tokens = std::filesystem::is_regular_file(path, error) ? kChunkTokens : io::kAllTokens;
  CtfSummary summary;
  io::SequenceIds seen;
  for (io::Bookmark bookmark; !bookmark.at_end;) {
    std::vector<io::StreamSpec> found;
    for (const CtfSummary::Stream& stream : summary.streams) found.push_back(stream.spec);
    add_chunk(io::explore_ctf(path, found, bookmark, tokens, seen), summary);
  }
  return summary;
}

ModelSummary summarize(const Model& model) {
  const Recipe& recipe = model.recipe;
  ModelSummary summary{.parameters = parameter_count(model), .weights = model.format};
  for (size_t index = 0; index < recipe.layers.size(); ++index) {
    const LayerRecipe& layer = recipe.layers[index];
    ModelSummary::Layer& row = summary.layers.emplace_back(ModelSummary::Layer{layer.name, layer.type->name});
    for (const size_t input : layer.inputs) row.inputs.push_back(recipe.layers[input].name);
    if (layer.inputs.empty())
      row.inputs.push_back(layer.stream ? recipe.streams[*layer.stream].name
                                        : recipe.fields[kWordsField].name);
    if (layer.same_as) row.same_as = recipe.layers[*layer.same_as].name;
    row.width = model.network.width(index);
    row.parameters = layer.same_as ? 0 : model.network.parameter_count(index);
  }
  for (size_t index = 0; index < recipe.fields.size(); ++index) {
    summary.vocabularies.push_back({recipe.fields[index].name, model.vocabularies.fields[index].size()});
  }
  const Vocabularies& known = model.vocabularies;
  int64_t values = 0;
  int64_t patterns = 0;
  for (const text::ValueList& list : known.value_lists) {
    values += std::ssize(list.values);
    patterns += std::ssize(list.patterns);
  }
  int64_t synonyms = 0;
  for (const auto& [label, entries] : known.synonyms) synonyms += std::ssize(entries);
  for (const NamedCount& more : {NamedCount{"word shapes", known.shapes.size()},
                                 {"word characters", known.characters.size()},
                                 {"pretrained vectors", known.vector_words.size()},
                                 {"pieces", known.encoder ? known.encoder->subwords.size() : 0},
                                 {"subwords", known.subwords ? known.subwords->size() : 0},
                                 {"known values", values},
                                 {"patterns", patterns},
                                 {"entity rules", std::ssize(known.entity_rules)},
                                 {"synonyms", synonyms},
                                 {"roles", model.roles ? model.roles->classes().names.size() : 0},
                                 {"groups", model.groups ? model.groups->classes().names.size() : 0},
                                 {"n-grams", model.ngrams ? model.ngrams->keys().size() : 0}}) {
    if (more.count > 0) summary.vocabularies.push_back(more);
  }
  return summary;
}

}  // namespace

Written written(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  if (!fs::is_directory(path)) return {path, static_cast<int64_t>(fs::file_size(path))};
  Written folder{path};
  for (const fs::directory_entry& entry : fs::directory_iterator(path))
    folder.bytes += entry.is_regular_file() ? static_cast<int64_t>(entry.file_size()) : 0;
  return folder;
}

Summary inspect(const CorpusSource& source) {
  if (source.reading.format.empty() && !source.is_in_memory() && io::holds_model(source.path()))
    return summarize(*load_model(source.path()));
  if (source.holds_ids()) return summarize_ctf(source.path());
  const Recipe recipe = default_recipe();
  return summarize(recipe, read_fields(recipe, {}, source));
}

}  // namespace plait
