#include "plait/tasks/corpus/corpus_stream.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/interrupt.h"
#include "plait/io/checksum.h"
#include "plait/ops/random.h"
#include "plait/tasks/corpus/shard_reader.h"

namespace plait {
namespace {

// A window mixes this many places of the corpus, so a sorted one trains as well as a shuffled one.
constexpr int64_t kChunksPerWindow = 128;

// Without the fields that have no labels, which a resumed run's recipe no longer names.
uint64_t checksum_of(const data::Corpus& chunk) {
  std::vector<uint64_t> sums;
  for (const data::Field& field : chunk.fields) {
    if (!field.is_labelled()) continue;
    for (const std::string& name : field.vocabulary.names()) sums.push_back(io::crc64(name));
    sums.insert(sums.end(), {io::crc64_of(field.sequences.ids), io::crc64_of(field.sequences.offsets)});
  }
  for (const data::Stream& stream : chunk.streams) {
    sums.insert(sums.end(), {io::crc64_of(stream.row_offsets), io::crc64_of(stream.indices),
                             io::crc64_of(stream.values)});
  }
  return io::crc64_of(sums);
}

// Gives a field, whose ids are those of `names`, a vocabulary of only the names that it holds.
void name_used_ids(data::Field& field, const data::Vocabulary& names) {
  std::vector<int32_t> new_ids(names.size(), data::kNoId);
  for (int32_t& id : field.sequences.ids) {
    if (id == data::kNoId) continue;
    if (new_ids[id] == data::kNoId) new_ids[id] = field.vocabulary.add(names[id]);
    id = new_ids[id];
  }
}

}  // namespace

CorpusStream::CorpusStream(Recipe recipe, const Vocabularies& known, const CorpusSource& source,
                           TextReading text, int64_t window_tokens, Visit visit,
                           std::optional<int64_t> most_words)
    : recipe_(std::move(recipe)),
      ctf_widths_(ctf_widths(known)),
      shards_(source.shards()),
      text_(std::move(text)),
      holds_ids_(source.holds_ids()),
      name_(source.name()),
      window_tokens_(window_tokens),
      most_words_(holds_ids_ ? std::nullopt : most_words),
      kept_fields_(recipe_.fields.size()),
      census_(recipe_.fields.size()) {
  if (window_tokens < 1) fail("expected a window of at least 1 token, got {}", window_tokens);
  if (!can_stream(source))
    fail(
        "{}: a corpus that streams is read again in each epoch, so it must be in files of lines or rows that "
        "are not gzipped; leave out --window",
        name_);
  std::iota(kept_fields_.begin(), kept_fields_.end(), 0);
  for (size_t field = 0; holds_ids_ && field < ctf_widths_.size(); ++field)
    census_[field].vocabulary = known.fields[field];
  for (size_t shard = 0; shard < shards_.size(); ++shard) survey(shard, visit);
}

bool CorpusStream::can_stream(const CorpusSource& source) {
  return !source.is_in_memory() && std::ranges::all_of(source.shards(), [](const CorpusSource& shard) {
    return corpus::can_seek(shard.path(), shard.reading);
  });
}

int64_t CorpusStream::chunk_tokens() const { return divide_up(window_tokens_, kChunksPerWindow); }

void CorpusStream::survey(size_t shard, Visit visit) {
  ShardReader reader(recipe_, ctf_widths_, shards_[shard], text_);
  while (!reader.bookmark().at_end) {
    check_interrupt();
    const io::Bookmark start = reader.bookmark();
    data::Corpus chunk = reader.next(chunk_tokens());
    if (chunk.size() == 0) continue;
    chunks_.push_back({shard, start, sequences_, checksum_of(chunk)});
    // The chunk borrows the vocabularies.
    for (size_t index = 0; index < census_.size(); ++index) {
      data::Vocabulary& names = census_[index].vocabulary;
      if (!holds_ids_) chunk.fields[index].translate([&](std::string_view name) { return names.add(name); });
      chunk.fields[index].vocabulary = std::move(names);
    }
    visit(chunk, sequences_);
    for (size_t index = 0; index < census_.size(); ++index) {
      census_[index].vocabulary = std::move(chunk.fields[index].vocabulary);
      census_[index].count(chunk.fields[index].sequences.ids);
    }
    if (most_words_ && census_[kWordsField].vocabulary.size() >= 2 * *most_words_)
      census_[kWordsField].forget_rare(*most_words_);
    sequences_ += chunk.size();
    tokens_ += chunk.fields[kWordsField].sequences.tokens();
    weight_ += weight_of(chunk);
  }
  reader.report(notes_, warnings_);
}

uint64_t CorpusStream::checksum() const {
  std::vector<uint64_t> sums = {static_cast<uint64_t>(window_tokens_), io::crc64_of(left_out_)};
  for (const Chunk& chunk : chunks_) sums.push_back(chunk.checksum);
  return io::crc64_of(sums);
}

void CorpusStream::drop_unlabelled_fields() {
  for (size_t index = census_.size(); index-- > 0;) {
    if (census_[index].total() > 0) continue;
    census_.erase(census_.begin() + static_cast<ptrdiff_t>(index));
    kept_fields_.erase(kept_fields_.begin() + static_cast<ptrdiff_t>(index));
  }
}

data::Corpus CorpusStream::take_out(std::span<const int64_t> numbers, data::Corpus sequences) {
  left_out_.insert(left_out_.end(), numbers.begin(), numbers.end());
  std::ranges::sort(left_out_);
  sequences.name = name_;
  tokens_ -= sequences.fields[kWordsField].sequences.tokens();
  for (size_t index = 0; index < census_.size(); ++index) {
    census_[index].count(sequences.fields[index].sequences.ids, -1);
    name_used_ids(sequences.fields[index], census_[index].vocabulary);
  }
  return sequences;
}

int64_t CorpusStream::windows() const {
  return std::min(divide_up(weight_, window_tokens_), std::ssize(chunks_));
}

// Labels and the words of a CTF file get the ids of the census. Other words are added to `words`.
data::Corpus CorpusStream::read_again(const Chunk& chunk, data::Vocabulary& words) const {
  const CorpusSource& shard = shards_[chunk.shard];
  data::Corpus corpus = ShardReader(recipe_, ctf_widths_, shard, text_, chunk.start).next(chunk_tokens());
  if (checksum_of(corpus) != chunk.checksum) {
    fail<FileError>("{}: the corpus has changed since the run began, at or after line {}",
                    shard.path().string(), chunk.start.place.lines + 1);
  }
  if (!text_.streams_texts) corpus.texts.clear();
  std::vector<data::Field> kept;
  for (const size_t field : kept_fields_) kept.push_back(std::move(corpus.fields[field]));
  corpus.fields = std::move(kept);
  if (holds_ids_) return corpus;
  corpus.fields[kWordsField].translate([&](std::string_view word) { return words.add(word); });
  for (size_t index = kWordsField + 1; index < census_.size(); ++index)
    corpus.fields[index].translate(
        [&](std::string_view name) { return census_[index].vocabulary.find(name); });
  return corpus;
}

data::Corpus CorpusStream::window(const Tensor& key, int64_t number) const {
  const int64_t count = std::ssize(chunks_);
  const Tensor order = random::permutation(random::fold_in(key, number / windows()), count);
  const auto start_of = [&](int64_t window) { return window * count / windows(); };
  data::Corpus window{.fields = std::vector<data::Field>(census_.size()), .name = name_};
  data::Vocabulary words;
  for (int64_t place = start_of(number % windows()); place < start_of(number % windows() + 1); ++place) {
    const Chunk& chunk = chunks_[order.data<int64_t>()[place]];
    const data::Corpus part = read_again(chunk, words);
    for (int64_t sequence = 0; sequence < part.size(); ++sequence) {
      if (!std::ranges::binary_search(left_out_, chunk.first_sequence + sequence))
        window.append_ids(part, sequence);
    }
  }
  name_used_ids(window.fields[kWordsField], holds_ids_ ? census_[kWordsField].vocabulary : words);
  // Whether tags mark spans is a matter of the whole corpus.
  for (size_t index = kWordsField + 1; index < census_.size(); ++index)
    window.fields[index].vocabulary = census_[index].vocabulary;
  return window;
}

}  // namespace plait
