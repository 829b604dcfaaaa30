#include "plait/tasks/corpus/shard_reader.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using io::in_quotes;

void require_aligned(const Recipe& recipe, const data::Corpus& corpus, const fs::path& path) {
  for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) {
    const int64_t words = corpus.fields[kWordsField].sequences.length(sequence);
    const auto require = [&](const std::string& stream, Per per, int64_t found) {
      const int64_t expected = per == Per::token ? std::max<int64_t>(words, 1) : 1;
      if (found == expected) return;
      io::reject_line(path.string(), corpus.lines[sequence],
                      formatted("expected {} of stream {} in the sequence that starts here, found {}",
                                io::counted(expected, "sample"), in_quotes(stream), found));
    };
    for (size_t index = 0; index < recipe.fields.size(); ++index) {
      require(recipe.fields[index].stream, recipe.fields[index].per,
              corpus.fields[index].sequences.length(sequence));
    }
    for (size_t index = 0; index < recipe.streams.size(); ++index)
      require(recipe.streams[index].name, recipe.streams[index].per, corpus.streams[index].length(sequence));
  }
}

// As many tokens as the longest stream has.
data::Sequences wordless_tokens(const io::CtfFile& file) {
  data::Sequences tokens;
  for (int64_t sequence = 0; sequence < file.sequences(); ++sequence) {
    int64_t length = 1;
    for (const io::CtfStream& stream : file.streams)
      length = std::max(length, stream.sequence_offsets[sequence + 1] - stream.sequence_offsets[sequence]);
    tokens.append_sequence(std::vector<int32_t>(length));
  }
  return tokens;
}

// A column that labels whole sentences repeats the label on each line.
void keep_one_label(data::Field& field, const data::Corpus& corpus, const fs::path& path) {
  data::Sequences labels;
  for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) {
    const std::span<const int32_t> ids = field.sequences[sequence];
    const auto other = std::ranges::find_if(ids, [&](int32_t id) { return id != ids[0]; });
    if (other != ids.end() && ids[0] != data::kNoId && *other != data::kNoId) {
      io::reject_line(path.string(), corpus.lines[sequence] + (other - ids.begin()),
                      formatted("expected the sentence's label {} on each of its lines, got {}",
                                in_quotes(field.vocabulary[ids[0]]), in_quotes(field.vocabulary[*other])));
    }
    labels.ids.push_back(ids[0]);
    labels.close_sequence();
  }
  field.sequences = std::move(labels);
}

// Moves each field of `corpus` to the place among the recipe's that `places` gives, if any. The others have
// no labels.
void arrange(const Recipe& recipe, data::Corpus& corpus, std::span<const std::optional<size_t>> places) {
  const std::vector<int64_t> offsets = corpus.fields[kWordsField].sequences.offsets;
  std::vector<data::Field> fields(recipe.fields.size());
  for (size_t index = 0; index < places.size(); ++index) {
    if (places[index]) fields[*places[index]] = std::move(corpus.fields[index]);
  }
  for (size_t index = 0; index < fields.size(); ++index) {
    data::Sequences& sequences = fields[index].sequences;
    if (sequences.size() > 0) continue;
    sequences.offsets = offsets;
    if (recipe.fields[index].per == Per::sequence)
      std::iota(sequences.offsets.begin(), sequences.offsets.end(), 0);
    sequences.ids.assign(sequences.tokens(), data::kNoId);
  }
  corpus.fields = std::move(fields);
}

// The columns that a recipe names. Those of any further heads go with fields that are added to `places`.
corpus::RecipeColumns::Set columns_of(const Recipe& recipe, int64_t FieldRecipe::* column,
                                      std::vector<std::optional<size_t>>& places) {
  const auto column_of = [&](std::optional<size_t> field) {
    return field ? recipe.fields[*field].*column : 0;
  };
  corpus::RecipeColumns::Set set{column_of(kWordsField), column_of(recipe.first_target(Per::token)),
                                 column_of(recipe.first_target(Per::sequence))};
  for (size_t field = 0; field < recipe.fields.size(); ++field) {
    if (column_of(field) == 0 || std::ranges::count(places, field) > 0) continue;
    set.more.push_back(column_of(field));
    places.emplace_back(field);
  }
  return set;
}

}  // namespace

std::vector<int64_t> ctf_widths(const Vocabularies& known) {
  std::vector<int64_t> widths;
  if (!known.has_ctf_ids) return widths;
  for (const data::Vocabulary& word_list : known.fields) widths.push_back(word_list.size());
  return widths;
}

void require_streams(const Recipe& recipe, const fs::path& path) {
  for (const FieldRecipe& field : std::span(recipe.fields).subspan(recipe.reads_words() ? 0 : 1)) {
    if (!field.stream.empty()) continue;
    fail<FileError>(
        "{}: a CTF file holds ids, so it needs a recipe (--config) with a 'stream' and a 'vocabulary' for {}",
        path.string(), in_quotes(field.name));
  }
}

ShardReader::ShardReader(const Recipe& recipe, std::span<const int64_t> ctf_widths, const CorpusSource& shard,
                         const TextReading& text, const io::Bookmark& start)
    : recipe_(recipe),
      ctf_widths_(ctf_widths),
      shard_(shard),
      text_(text),
      holds_ids_(start.format.empty() && shard.holds_ids()),
      bookmark_(start),
      places_{kWordsField, recipe.first_target(Per::token), recipe.first_target(Per::sequence)} {}

data::Corpus ShardReader::next(int64_t tokens) {
  if (holds_ids_) return next_of_ctf(tokens);
  if (!recipe_.streams.empty()) {
    fail<FileError>("{} reads the stream {}, so its data must be a CTF file", recipe_.file,
                    in_quotes(recipe_.streams[0].name));
  }
  if (shard_.is_in_memory()) {
    collect_from_memory();
  } else {
    collect_from_file(tokens);
  }
  data::Corpus corpus = collector_->take();
  for (size_t index = Collector::kFurther; index < places_.size(); ++index) {
    if (recipe_.fields[*places_[index]].per == Per::sequence)
      keep_one_label(corpus.fields[index], corpus, shard_.path());
  }
  arrange(recipe_, corpus, places_);
  return corpus;
}

data::Glossary ShardReader::report(std::vector<std::string>& notes,
                                   std::vector<std::string>& warnings) const {
  if (!collector_) return {};
  corpus::Findings findings = reader_ ? reader_->findings() : corpus::Findings();
  std::ranges::move(findings.notes, std::back_inserter(notes));
  std::ranges::move(findings.warnings, std::back_inserter(warnings));
  std::ranges::move(collector_->warnings(), std::back_inserter(warnings));
  for (const auto field : {Collector::kTags, Collector::kIntents}) {
    if (places_[field] || !collector_->has_labels(field)) continue;
    warnings.push_back(formatted("{}: the model has no head for the {}, so they are not used", shard_.name(),
                                 field == Collector::kTags ? "tags" : "intents"));
  }
  return std::move(findings.glossary);
}

data::Corpus ShardReader::next_of_ctf(int64_t tokens) {
  const fs::path& path = shard_.path();
  if (ctf_widths_.empty()) {
    fail<FileError>("{}: a CTF file holds ids, which mean nothing to a model that was trained on text",
                    path.string());
  }
  require_streams(recipe_, path);
  const size_t first_field = recipe_.fields[kWordsField].stream.empty() ? 1 : 0;
  std::vector<io::StreamSpec> specs;
  for (size_t index = first_field; index < recipe_.fields.size(); ++index) {
    specs.push_back({recipe_.fields[index].stream, io::StreamKind::one_hot, ctf_widths_[index]});
  }
  for (const StreamRecipe& stream : recipe_.streams)
    specs.push_back(
        {stream.name, stream.dense ? io::StreamKind::dense : io::StreamKind::sparse, stream.size});
  io::CtfFile file = io::read_ctf(path, specs, bookmark_, tokens, ids_seen_);
  data::Corpus corpus{.lines = file.lines, .name = path.string()};
  if (first_field > 0) corpus.fields.push_back({{}, wordless_tokens(file)});
  for (io::CtfStream& stream : file.streams) {
    if (stream.spec.kind != io::StreamKind::one_hot) {
      corpus.streams.push_back(io::as_stream(std::move(stream)));
      continue;
    }
    corpus.fields.push_back({{}, {std::move(stream.indices), std::move(stream.sequence_offsets)}});
  }
  require_aligned(recipe_, corpus, path);
  return corpus;
}

void ShardReader::collect_from_memory() {
  const auto& sentences = std::get<std::vector<LabelledSentence>>(shard_.content);
  if (sentences.empty()) fail("the list is empty; expected labelled sentences");
  collector_.emplace(text_, 0, std::nullopt);
  for (int64_t place = 0; const LabelledSentence& sentence : sentences)
    collector_->add(sentence, {}, "", ++place);
  bookmark_.at_end = true;
}

void ShardReader::collect_from_file(int64_t tokens) {
  if (!reader_) {
    corpus::RecipeColumns named;
    const fs::path& path = shard_.path();
    if ((bookmark_.format.empty() ? corpus::format_of(path, shard_.reading) : bookmark_.format) == "conllu") {
      named.conllu = columns_of(recipe_, &FieldRecipe::conllu_column, places_);
    } else {
      named.columns = columns_of(recipe_, &FieldRecipe::column, places_);
      // A recipe spells out its defaults, which are no choice of the user's.
      const auto& [words, tags, intent, more] = named.columns;
      if (words == 1 && (tags == -1 || tags == 0) && intent == 0 && more.empty()) named.columns = {};
    }
    reader_ = corpus::open(path, shard_.reading, named, bookmark_);
    collector_.emplace(text_, places_.size() - Collector::kFurther, path.string());
  }
  bool more = true;
  for (corpus::Record record; collector_->tokens() < tokens && (more = reader_->next(record));)
    collector_->add(record.sentence, record.more, reader_->file(), record.line);
  bookmark_ = reader_->bookmark();
  bookmark_.at_end = !more;
}

}  // namespace plait
