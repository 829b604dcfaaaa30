// The fuzzers of the parsers behind the corpus formats, and of the records that `predict` reads.

#include <zlib.h>

#include <algorithm>
#include <optional>

#include "harness.h"
#include "plait/corpus/reader.h"
#include "plait/corpus/records.h"
#include "plait/io/text.h"

namespace plait::fuzz {
namespace {

namespace fs = std::filesystem;
using Spelled = std::vector<std::string>;

void require_printable(const std::string& message) { require(io::printable(message) == message); }

void spell(const corpus::Record& record, Spelled& all) {
  const data::LabelledSentence& sentence = record.sentence;
  require(record.line > 0 && (sentence.tokens.empty() || sentence.text.empty()));
  all.insert(all.end(), {std::to_string(record.line), sentence.text, sentence.intent.value_or("?")});
  all.insert(all.end(), sentence.tokens.begin(), sentence.tokens.end());
  if (sentence.tags) all.insert(all.end(), sentence.tags->begin(), sentence.tags->end());
  for (const data::Entity& entity : sentence.entities.value_or(std::vector<data::Entity>()))
    all.insert(all.end(),
               {std::to_string(entity.start), std::to_string(entity.end), entity.label, entity.value});
}

std::optional<Spelled> read_whole(const fs::path& path, const corpus::ReadOptions& options) {
  Spelled all;
  const bool readable = accepts([&] {
    const auto reader = corpus::open(path, options);
    for (corpus::Record record; reader->next(record);) spell(record, all);
    const corpus::Findings findings = reader->findings();
    std::ranges::for_each(findings.notes, require_printable);
    std::ranges::for_each(findings.warnings, require_printable);
  });
  return readable ? std::optional(all) : std::nullopt;
}

// A streamed run opens the file again for each chunk, and must see what a run in memory sees.
void try_corpus(const fs::path& path, const corpus::ReadOptions& options) {
  constexpr int kChunks = 4;
  const std::optional<Spelled> whole = read_whole(path, options);
  if (!whole) return;
  Spelled joined;
  require(accepts([&] {
    io::Bookmark bookmark;
    for (int chunk = 1; !bookmark.at_end; ++chunk) {
      const auto reader = corpus::open(path, options, {}, bookmark);
      for (corpus::Record record; reader->next(record);) {
        spell(record, joined);
        if (chunk < kChunks) break;
      }
      bookmark = reader->bookmark();
    }
  }));
  require(joined == *whole);
}

void try_formats(std::string_view input, std::string_view file, std::initializer_list<const char*> formats) {
  const fs::path path = write_file(scratch(file), input);
  try_corpus(path, {});
  for (const char* format : formats) try_corpus(path, {.format = format});
}

std::string gzipped(std::string_view bytes) {
  std::string packed(compressBound(bytes.size()) + 32, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data())),
                  .avail_in = static_cast<uInt>(bytes.size()),
                  .next_out = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_out = static_cast<uInt>(packed.size())};
  require(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 1, Z_DEFAULT_STRATEGY) == Z_OK);
  require(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace

void try_table(std::string_view input) {
  try_formats(input, "corpus.txt", {"csv", "tsv", "columns", "conllu", "fasttext"});
  try_corpus(scratch("corpus.txt"), {.fields = {{"text", "2"}, {"tags", "-1"}}, .tag_names = {"O", "B-a"}});
}

void try_json(std::string_view input) {
  try_formats(input, "corpus.json",
              {"json", "rasa", "luis", "snips", "spacy", "doccano", "prodigy", "label-studio"});
  try_corpus(scratch("corpus.json"),
             {.offsets = "utf-16", .tag_names = {"O", "B-a"}, .intent_names = {"a", "b"}});
  accepts([&] { corpus::parse_sentence(input, "sentence"); });
}

void try_yaml(std::string_view input) { try_formats(input, "nlu.yml", {}); }

// The input is tried as gzip itself, and as the content of two joined members.
void try_gzip(std::string_view input) {
  const std::optional<Spelled> plain = read_whole(write_file(scratch("corpus"), input), {});
  if (input.starts_with("\x1F\x8B")) return;
  const std::string packed =
      gzipped(input.substr(0, input.size() / 2)) + gzipped(input.substr(input.size() / 2));
  const fs::path path = write_file(scratch("corpus.gz"), packed);
  require(read_whole(path, {}) == plain);
  try_corpus(path, {});
  require(!read_whole(write_file(path, packed.substr(0, packed.size() - 1)), {}));
}

void try_records(std::string_view input) {
  const fs::path path = write_file(scratch("records"), input);
  for (const std::string& format : corpus::text_format_names()) {
    accepts([&] {
      corpus::TextReader reader(io::File::open(path), format);
      int64_t line = 0;
      for (corpus::TextRecord record; reader.next(record); line = record.line) {
        require(record.line > line && io::find_invalid_utf8(record.text) == std::string::npos);
        reader.has_ready();
        if (record.error) require_printable(*record.error);
        if (!record.others) continue;
        const std::string json = io::to_json(*record.others);
        require(io::to_json(io::parse_json(json, "", INT64_MAX, io::JsonNumbers::as_written)) == json);
      }
    });
  }
}

}  // namespace plait::fuzz
