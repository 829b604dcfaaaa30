#include "plait/corpus/reader.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/corpus/parts/json_records.h"
#include "plait/corpus/parts/names.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

namespace fs = std::filesystem;

// What a format's records stand in, which says whether its reader can start at a bookmark.
enum class Body : uint8_t { lines, json_records, document };

struct Format {
  std::string_view name;
  Body body;
  Claims* claims;
  Opens* open;
  bool reads_folders = false;
};

// As in "7 |words 3:1".
bool is_ctf(const Head& head, const ReadOptions& /*options*/) {
  const std::vector<std::string_view> lines = head.lines(1);
  if (head.extension == ".ctf" || lines.empty()) return head.extension == ".ctf";
  std::string_view rest =
      lines[0].substr(std::min(lines[0].find_first_not_of("0123456789 \t"), lines[0].size()));
  const std::string_view stream = io::take_word(rest);
  const std::string_view value = io::take_word(rest);
  return stream.size() > 1 && stream.front() == '|' && value.ends_with(":1");
}

std::unique_ptr<Reader> open_ctf(Source& source) {
  fail<FileError>("{}: this is CNTK Text Format, which holds ids and no text; pass --format ctf",
                  source.head.path.string());
}

// A file has the first format that claims it.
constexpr Format kFormats[] = {
    {"rasa", Body::document, is_rasa, open_rasa, true},
    {"folder", Body::lines, is_folder, open_folder, true},
    {"ctf", Body::lines, is_ctf, open_ctf},
    {"luis", Body::document, is_luis, open_luis},
    {"snips", Body::document, is_snips, open_snips},
    {"label-studio", Body::json_records, is_label_studio, open_label_studio},
    {"prodigy", Body::json_records, is_prodigy, open_prodigy},
    {"doccano", Body::json_records, is_doccano, open_doccano},
    {"spacy", Body::json_records, is_spacy, open_spacy},
    {"jsonl", Body::json_records, is_jsonl, open_json},
    {"json", Body::json_records, is_json, open_json},
    {"conllu", Body::lines, is_conllu, open_conllu},
    {"fasttext", Body::lines, is_fasttext, open_fasttext},
    {"csv", Body::lines, is_csv, open_table},
    {"tsv", Body::lines, is_tsv, open_table},
    {"columns", Body::lines, [](const Head&, const ReadOptions&) { return true; }, open_columns},
};

const Format& format_named(std::string_view name) {
  const auto* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == std::end(kFormats)) fail("{}", io::unknown_name("format", name, format_names()));
  return *format;
}

const Format& choose_format(const Head& head, const ReadOptions& options) {
  refuse_binary_formats(head);
  if (!options.format.empty()) return format_named(options.format);
  refuse_other_formats(head);
  return *std::ranges::find_if(kFormats, [&](const Format& format) { return format.claims(head, options); });
}

Head head_of(const fs::path& path, io::Input& input) {
  const std::string_view bytes = input.peek(Head::kBytes + 1);
  return {path, bytes.substr(0, Head::kBytes), bytes.size() <= Head::kBytes};
}

bool is_regular(const fs::path& path) {
  std::error_code error;  // is told when the file is opened
  return fs::is_regular_file(path, error);
}

Head look_at(const fs::path& path) {
  if (!is_regular(path)) return Head(path);
  io::Input input(io::File::open(path));
  return head_of(path, input);
}

bool is_gzip(const fs::path& path) {
  if (!is_regular(path)) return false;
  io::Input input(io::File::open(path));
  input.read_more();
  return input.is_gzip();
}

void check_fields(const ReadOptions& options) {
  const io::Names roles = {"text", "tags", "entities", "intent", "list"};
  for (const auto& [role, field] : options.fields) {
    if (std::ranges::find(roles, role) == roles.end())
      fail("--fields: {}", io::unknown_name("field", role, roles));
    if (field.empty() || (role == "text" && field == kNoField))
      fail("--fields: expected a key or a column for {}", io::in_quotes(role));
  }
}

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) names.emplace_back(format.name);
  std::ranges::sort(names);
  return names;
}

std::string format_of(const fs::path& path, const ReadOptions& options) {
  return std::string(
      (options.format.empty() ? choose_format(look_at(path), options) : format_named(options.format)).name);
}

bool can_seek(const fs::path& path, const ReadOptions& options) {
  const Head head = look_at(path);
  const Format& format = choose_format(head, options);
  if (format.body == Body::document || (format.body == Body::json_records && !is_json_lines(head)))
    return false;
  const std::vector<fs::path> files = head.is_folder ? files_of_folder(path) : std::vector{path};
  return std::ranges::none_of(files, [](const fs::path& file) {
    std::error_code error;
    return fs::is_other(file, error) || is_gzip(file);
  });
}

int64_t size_in_bytes(const fs::path& path, const ReadOptions& /*options*/) {
  std::error_code error;
  const uintmax_t size = fs::file_size(fs::is_directory(path, error) ? tokens_file_of(path) : path, error);
  return error ? 0 : static_cast<int64_t>(size);
}

std::unique_ptr<Reader> open(const fs::path& path, const ReadOptions& options, const RecipeColumns& columns,
                             const io::Bookmark& start) {
  check_fields(options);
  Source source{.head = Head(path), .options = options, .columns = columns, .start = start};
  if (!source.head.is_folder) source.input.emplace(path, start.place.bytes);
  if (source.input && start.format.empty()) source.head = head_of(path, *source.input);
  const Format& format =
      start.format.empty() ? choose_format(source.head, options) : format_named(start.format);
  if (source.head.is_folder && !format.reads_folders)
    fail<FileError>("{}: this is a folder, and the format {} is one file", path.string(),
                    io::in_quotes(format.name));
  source.format = format.name;
  std::unique_ptr<Reader> reader = format.open(source);
  Record passed;
  for (int64_t count = 0; count < start.records && reader->next(passed);) ++count;
  return reader;
}

}  // namespace plait::corpus
