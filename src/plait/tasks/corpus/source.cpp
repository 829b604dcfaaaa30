#include "plait/tasks/corpus/source.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/io/word_list.h"
#include "plait/tasks/corpus/raw_text.h"
#include "plait/tasks/corpus/shard_reader.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using io::in_quotes;

// Every token's word in a model that reads only streams of numbers.
constexpr const char* kNoWord = "_";

// Each of these gives nothing once it has read `room` tokens.
std::optional<data::Corpus> read_shard(const Recipe& recipe, std::span<const int64_t> widths,
                                       const CorpusSource& shard, const TextReading& text, int64_t room) {
  ShardReader reader(recipe, widths, shard, text);
  data::Corpus corpus = reader.next(room);
  if (!reader.bookmark().at_end || weight_of(corpus) >= room) return std::nullopt;
  corpus.glossary = reader.report(corpus.notes, corpus.warnings);
  return corpus;
}

std::optional<data::Corpus> join_shards(const Recipe& recipe, std::span<const int64_t> widths,
                                        const CorpusSource& source, const TextReading& text, int64_t room) {
  data::Corpus all{.fields = std::vector<data::Field>(recipe.fields.size()), .name = source.name()};
  const bool holds_names = !source.holds_ids();
  for (const CorpusSource& shard : source.shards()) {
    std::optional<data::Corpus> part = read_shard(recipe, widths, shard, text, room);
    if (!part) return std::nullopt;
    room -= weight_of(*part);
    std::ranges::move(part->notes, std::back_inserter(all.notes));
    std::ranges::move(part->warnings, std::back_inserter(all.warnings));
    all.glossary.append(part->glossary);
    if (holds_names) {
      all.append(std::move(*part));
    } else {
      for (int64_t sequence = 0; sequence < part->size(); ++sequence) all.append_ids(*part, sequence);
    }
  }
  return all;
}

std::optional<data::Corpus> read_source(const Recipe& recipe, const Vocabularies& known,
                                        const CorpusSource& source, const TextReading& text, int64_t room) {
  const auto read = std::holds_alternative<Shards>(source.content) ? join_shards : read_shard;
  std::optional<data::Corpus> corpus = read(recipe, ctf_widths(known), source, text, room);
  const bool holds_ids = source.holds_ids();
  for (size_t index = 0; corpus && holds_ids && index < corpus->fields.size(); ++index)
    corpus->fields[index].vocabulary = known.fields[index];
  return corpus;
}

// If all its bytes are like the opening.
double likely_weight(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source,
                     const TextReading& text, int64_t opening_tokens) {
  const std::vector<CorpusSource> shards = source.shards();
  const std::vector<int64_t> widths = ctf_widths(known);
  ShardReader reader(recipe, widths, shards[0], text);
  const int64_t weight = weight_of(reader.next(opening_tokens));
  const int64_t bytes = reader.bookmark().place.bytes;
  if (bytes == 0) return 0;
  return static_cast<double>(weight) * static_cast<double>(size_in_bytes(source)) /
         static_cast<double>(bytes);
}

}  // namespace

bool CorpusSource::holds_ids() const {
  return !is_in_memory() && corpus::format_of(path(), reading) == "ctf";
}

const fs::path& CorpusSource::path() const {
  const auto* list = std::get_if<Shards>(&content);
  if (list != nullptr && list->paths.empty()) fail("the list of shards is empty");
  return list != nullptr ? list->paths[0] : std::get<fs::path>(content);
}

std::string CorpusSource::name() const {
  if (is_in_memory()) return "the sentences";
  const auto* list = std::get_if<Shards>(&content);
  const int64_t more = list != nullptr ? std::ssize(list->paths) - 1 : 0;
  return path().string() + (more > 0 ? " and " + io::counted(more, "more shard") : "");
}

std::vector<CorpusSource> CorpusSource::shards() const {
  const auto* list = std::get_if<Shards>(&content);
  if (list == nullptr) return {*this};
  const bool first_holds_ids = holds_ids();
  std::vector<CorpusSource> shards;
  for (const fs::path& shard : list->paths) {
    if (shards.emplace_back(CorpusSource{shard, reading}).holds_ids() == first_holds_ids) continue;
    fail<FileError>("{} and {}: shards must be all CTF files, or all text", path().string(), shard.string());
  }
  return shards;
}

std::vector<data::Vocabulary> read_word_lists(const Recipe& recipe, const fs::path& ctf_file) {
  io::File::open(ctf_file);  // so that a wrong path is not reported as a missing word list
  require_streams(recipe, ctf_file);
  std::vector<data::Vocabulary> lists;
  for (const FieldRecipe& field : recipe.fields) {
    if (field.stream.empty()) {
      lists.emplace_back().add(kNoWord);
    } else {
      lists.push_back(io::read_word_list(ctf_file.parent_path() / field.word_list));
    }
  }
  return lists;
}

data::Corpus read_fields(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source,
                         const TextReading& text) {
  return read_source(recipe, known, source, text, io::kAllTokens).value();
}

data::Corpus read_corpus(const Recipe& recipe, const Vocabularies& known, const CorpusSource& source,
                         const TextReading& text) {
  data::Corpus corpus = read_fields(recipe, known, source, text);
  require_labels(recipe, corpus.name, corpus.size(), corpus.labelled_fields());
  return corpus;
}

std::optional<data::Corpus> read_corpus_within(int64_t most_tokens, const Recipe& recipe,
                                               const Vocabularies& known, const CorpusSource& source,
                                               const TextReading& text) {
  const int64_t opening = divide_up(most_tokens, 256);
  if (likely_weight(recipe, known, source, text, opening) > static_cast<double>(most_tokens))
    return std::nullopt;
  std::optional<data::Corpus> corpus = read_source(recipe, known, source, text, most_tokens + 1);
  if (corpus) require_labels(recipe, corpus->name, corpus->size(), corpus->labelled_fields());
  return corpus;
}

int64_t size_in_bytes(const CorpusSource& source) {
  int64_t bytes = 0;
  for (const CorpusSource& shard : source.shards())
    bytes += corpus::size_in_bytes(shard.path(), shard.reading);
  return bytes;
}

int64_t weight_of(const data::Corpus& corpus) {
  int64_t weight = corpus.fields[kWordsField].sequences.tokens();
  for (const data::Stream& stream : corpus.streams) weight += std::ssize(stream.values) / io::kValuesPerToken;
  return weight;
}

void split_again(const Recipe& recipe, data::Corpus& corpus, const text::Tokenizer& tokenizer) {
  std::vector<size_t> token_fields = {kWordsField};
  for (const HeadRecipe& head : recipe.heads) {
    if (recipe.fields[head.field].per == Per::token) token_fields.push_back(head.field);
  }
  split_texts(corpus, token_fields, tokenizer);
}

void require_labels(const Recipe& recipe, const std::string& corpus, int64_t sequences,
                    const std::vector<bool>& labelled) {
  if (sequences == 0) fail<FileError>("{}: the file is empty; expected labelled sentences", corpus);
  if (std::count(labelled.begin() + 1, labelled.end(), true) == 0)
    fail_without_labels(corpus, recipe.fields[1]);
}

void fail_without_labels(const std::string& corpus, const FieldRecipe& field) {
  fail<FileError>(
      "{}: found no labels for {}; to read them from columns, [data.{}] of the recipe needs a 'column'",
      corpus, in_quotes(field.name), field.name);
}

}  // namespace plait
