// The fuzzers of the formats that are lines of text.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "harness.h"
#include "plait/io/ctf.h"
#include "plait/io/limits.h"
#include "plait/io/matrix_market.h"
#include "plait/io/text.h"
#include "plait/io/word_vectors.h"
#include "plait/tasks/corpus/shard_reader.h"
#include "plait/tasks/model/model.h"

namespace plait::fuzz {
namespace {

namespace fs = std::filesystem;

// A streamed run reads a file in chunks, and must see what a run in memory sees.
constexpr int64_t kChunkTokens = 3;

template <class T>
void append(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

void require_sound(const io::CtfFile& file) {
  for (const io::CtfStream& stream : file.streams) {
    require(std::ssize(stream.sequence_offsets) == file.sequences() + 1);
    require(std::ranges::is_sorted(stream.sequence_offsets));
    require(stream.sequence_offsets.back() == stream.samples());
    require(std::ranges::all_of(stream.indices, [&](int32_t i) { return i >= 0 && i < stream.spec.width; }));
    require(std::ranges::all_of(stream.values, [](float value) { return std::isfinite(value); }));
  }
}

void try_streams(const fs::path& path, std::span<const io::StreamSpec> specs) {
  io::CtfFile whole;
  const bool readable = accepts([&] { whole = io::read_ctf(path, specs); });
  require_sound(whole);
  io::CtfFile joined{.streams = std::vector<io::CtfStream>(specs.size())};
  const bool streams = accepts([&] {
    io::SequenceIds seen;
    for (io::Bookmark bookmark; !bookmark.at_end;) {
      const io::CtfFile chunk = io::read_ctf(path, specs, bookmark, kChunkTokens, seen);
      require_sound(chunk);
      append(joined.lines, chunk.lines);
      for (size_t i = 0; i < specs.size(); ++i) {
        append(joined.streams[i].indices, chunk.streams[i].indices);
        append(joined.streams[i].values, chunk.streams[i].values);
      }
    }
  });
  // The first chunk must hold every stream, so chunks may refuse more.
  if (!streams) return;
  require(readable && joined.lines == whole.lines);
  for (size_t i = 0; i < specs.size(); ++i) {
    require(joined.streams[i].indices == whole.streams[i].indices);
    require(joined.streams[i].values == whole.streams[i].values);
  }
}

// The line of each sequence, and then its words and labels.
void spell(const data::Corpus& corpus, std::vector<std::string>& names) {
  for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) {
    names.push_back(std::to_string(corpus.lines[sequence]));
    for (const data::Field& field : corpus.fields) {
      for (const int32_t id : field.sequences[sequence])
        names.push_back(id == data::kNoId ? "" : field.vocabulary[id]);
    }
  }
}

std::optional<std::vector<std::string>> read_names(const Recipe& recipe, const CorpusSource& corpus,
                                                   int64_t chunk_tokens) {
  std::vector<std::string> names;
  const bool readable = accepts([&] {
    const TextReading text;
    for (ShardReader reader(recipe, {}, corpus, text); !reader.bookmark().at_end;)
      spell(reader.next(chunk_tokens), names);
  });
  return readable ? std::optional(names) : std::nullopt;
}

void try_corpus(const CorpusSource& corpus) {
  static const Tagger tagger = load(source("tests/tasks/model-v2"));
  const auto names = read_names(tagger.model().recipe, corpus, io::kAllTokens);
  require(names == read_names(tagger.model().recipe, corpus, kChunkTokens));
  accepts([&] { print(inspect(corpus)); });
  if (names) accepts([&] { print(tagger.evaluate(corpus)); });
}

// CSR rightly takes 8 bytes for each row, however few the entries.
bool declares_many_rows(std::string_view text) {
  constexpr int64_t kManyRows = 10'000;
  while (!text.empty()) {
    const std::string_view line = take_until(text, "\n");
    const size_t digit = line.find_first_of("%0123456789");
    int64_t rows = 0;
    if (digit != std::string_view::npos && std::from_chars(&line[digit], line.end(), rows).ec == std::errc())
      return rows > kManyRows && rows <= io::kMaxMatrixExtent;
  }
  return false;
}

bool same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace

void try_ctf(std::string_view input) {
  const fs::path path = write_file(scratch("corpus.ctf"), input);
  std::vector<io::StreamSpec> specs = {{"words", io::StreamKind::one_hot, 200},
                                       {"features", io::StreamKind::sparse, 1000},
                                       {"prosody", io::StreamKind::dense, 3}};
  try_streams(path, specs);

  io::CtfFile file;
  if (!accepts([&] { file = io::read_ctf(path); })) return;
  require_sound(file);
  accepts([&] { print(inspect({path})); });
  specs.clear();
  for (const io::CtfStream& stream : file.streams) specs.push_back(stream.spec);
  try_streams(path, specs);
}

void try_text(std::string_view input) {
  const fs::path path = write_file(scratch("corpus"), input);
  for (const char* format : {"columns", "conllu", "jsonl"}) try_corpus({path, {.format = format}});

  // Form feeds part the files of a folder.
  if (input.find('\f') == std::string_view::npos) return;
  const fs::path folder = scratch("folder");
  fs::remove_all(folder);
  fs::create_directory(folder);
  for (const char* name : {"seq.in", "seq.out", "label"}) {
    if (const std::string_view text = take_until(input, "\f"); !text.empty()) write_file(folder / name, text);
  }
  try_corpus({folder, {.format = "folder"}});
}

void try_matrix(std::string_view input) {
  if (declares_many_rows(input)) return;
  const fs::path path = write_file(scratch("matrix.mtx"), input);
  std::optional<sparse::Matrix> matrix;
  if (!accepts([&] { matrix = io::read_matrix_market(path); })) return;
  accepts([&] { io::read_matrix_market(path, DType::float32); });

  io::write_matrix_market(path, *matrix);
  const sparse::Matrix again = io::read_matrix_market(path);
  require(again.format() == matrix->format() && again.shape() == matrix->shape());
  require(std::ranges::equal(again.values().to_vector<double>(), matrix->values().to_vector<double>(),
                             same_number));
  if (again.format() == sparse::Format::dense) return;
  require(again.offsets().to_vector<int64_t>() == matrix->offsets().to_vector<int64_t>());
  require(again.indices().to_vector<int64_t>() == matrix->indices().to_vector<int64_t>());
}

void try_vectors(std::string_view input) {
  const fs::path path = write_file(scratch("vectors.txt"), input);
  const auto is_wanted = [](std::string_view word) { return word.size() % 2 == 0; };
  io::WordVectors all;
  io::WordVectors some;
  const bool reads_some = accepts([&] { some = io::read_word_vectors(path, is_wanted); });
  if (!accepts([&] { all = io::read_word_vectors(path); })) return;
  require(all.values.shape(0) == all.words.size() && all.listed == all.words.size() + all.repeated);
  const std::vector<float> numbers = all.values.to_vector<float>();
  require(std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); }));

  std::vector<float> wanted;
  const int64_t width = all.values.shape(1);
  for (int32_t id = 0; id < all.words.size(); ++id) {
    if (is_wanted(all.words[id])) std::copy_n(&numbers[id * width], width, std::back_inserter(wanted));
  }
  require(reads_some && some.values.to_vector<float>() == wanted);
}

}  // namespace plait::fuzz
