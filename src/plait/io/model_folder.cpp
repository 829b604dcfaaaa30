#include "plait/io/model_folder.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <system_error>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/shape.h"
#include "plait/io/checksum.h"
#include "plait/io/file.h"
#include "plait/io/json.h"
#include "plait/io/limits.h"
#include "plait/io/partial_file.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormatName = "plait-model";
constexpr size_t kChecksumDigits = 16;
constexpr int kMostAttempts = 100;
constexpr int64_t kLeastMappedBytes = 1 << 20;

std::string spelled(uint64_t crc) { return formatted("{:016x}", crc); }

bool is_checksum(std::string_view text) {
  return text.size() == kChecksumDigits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Different contents get different names, so a save never writes over a file that the old manifest needs.
std::string file_name(std::string_view part, std::string_view checksum) {
  const size_t dot = std::min(part.find('.'), part.size());
  return formatted("{}-{}{}", part.substr(0, dot), checksum, part.substr(dot));
}

bool is_file_of(std::string_view part, std::string_view file) {
  const size_t start = std::min(part.find('.'), part.size()) + 1;
  const std::string_view checksum = file.substr(std::min(start, file.size()), kChecksumDigits);
  return is_checksum(checksum) && file == file_name(part, checksum);
}

bool is_file_of_any(std::span<const ModelPart> parts, std::string_view file) {
  return std::ranges::any_of(parts, [&](const ModelPart& part) { return is_file_of(part.name, file); });
}

void require_may_replace(const fs::path& folder, Overwrite overwrite) {
  if (overwrite == Overwrite::no && holds_model(folder)) {
    fail<FileError>("{} already holds a model; choose another folder, or pass --overwrite", folder.string());
  }
}

// Removes what earlier saves wrote, finished or not. The model is safe by now, so a failure is no error.
void remove_stale_files(const fs::path& folder, std::span<const ModelPart> parts, const Names& current) {
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    const bool ours = name.starts_with(kPartialPrefix) || is_file_of_any(parts, name);
    if (ours && std::ranges::find(current, name) == current.end()) ::unlink(entry.path().c_str());
  }
}

// What all files of the models in some folders allow. None if there are no such files.
std::optional<fs::perms> common_permissions(std::span<const fs::path> folders,
                                            std::span<const ModelPart> parts) {
  std::optional<fs::perms> common;
  for (const fs::path& folder : folders) {
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      const std::string name = entry.path().filename().string();
      const fs::file_status status = entry.status(error);
      if (fs::is_regular_file(status) && (name == kManifestName || is_file_of_any(parts, name)))
        common = common.value_or(fs::perms::all) & status.permissions();
    }
  }
  return common;
}

std::string read_manifest(const fs::path& folder) {
  const fs::path path = folder / kManifestName;
  File file = File::open(path);
  if (file.size() > kMaxHeaderBytes) {
    fail<FileError>("{}: larger than the limit of {} MiB", file.name(), kMaxHeaderBytes >> 20);
  }
  return file.read_exactly(file.size());
}

// Not through its mapping, which would bring the whole file into the process.
uint64_t crc64_of_file(const File& file, int64_t size) {
  std::vector<uint64_t> shares(divide_up(size, File::kRunBytes));
  file.scan(size, [&](int64_t run, std::string_view contents) {
    shares[run] = crc64_joined(crc64(contents), 0, size - run * File::kRunBytes - contents.size());
  });
  return std::reduce(shares.begin(), shares.end(), uint64_t{0}, std::bit_xor());
}

struct Written {
  std::string checksum;
  int64_t size = 0;
};

Written write_part(const ModelPart& part, File& file) {
  uint64_t crc = 0;
  int64_t size = 0;
  const auto write = [&](std::string_view piece) {
    file.write(piece);
    crc = crc64_joined(crc, crc64(piece), piece.size());
    size += std::ssize(piece);
  };
  part.stream ? part.stream(write) : write(part.bytes);
  return {spelled(crc), size};
}

struct ListedPart {
  std::string name;
  fs::path path;
  int64_t size = 0;
  std::string checksum;
};

ListedPart listed_part(const fs::path& folder, std::string_view name, Settings entry) {
  const int64_t size = entry.integer("bytes", {});
  const std::string checksum = entry.text("crc64");
  const std::string listed_name = entry.text("file");
  if (!is_checksum(checksum) || listed_name != file_name(name, checksum)) {
    entry.reject({}, formatted("the model is damaged: {} is not the file of {} with the checksum {}",
                               in_quotes(listed_name), in_quotes(name), in_quotes(checksum)));
  }
  return {std::string(name), folder / listed_name, size, checksum};
}

File open_part(const ListedPart& part) {
  if (std::error_code error; !fs::is_regular_file(part.path, error)) {
    fail<FileError>("{}: the model is damaged: this file is missing", part.path.string());
  }
  return File::open(part.path);
}

ModelPart read_part(const ListedPart& part, File& file, LargeParts large) {
  const int64_t size = part.size;
  if (file.size() != size) {
    fail<FileError>("{}: the model is damaged: expected {} bytes, found {}", file.name(), size, file.size());
  }
  const std::optional<SharedBytes> mapped =
      large == LargeParts::mapped && size >= kLeastMappedBytes ? file.map(size) : std::nullopt;
  SharedBytes bytes = mapped ? *mapped : file.read_exactly(size);
  const uint64_t whole = mapped ? crc64_of_file(file, size) : crc64(bytes);
  if (spelled(whole) != part.checksum) {
    fail<FileError>("{}: the model is damaged: the file has changed since it was saved", file.name());
  }
  return {part.name, std::move(bytes), file.name()};
}

// None in place of a part that is absent and not required.
std::vector<std::optional<ListedPart>> listed_parts(const fs::path& folder, std::string_view manifest_text,
                                                    std::span<const std::string_view> names,
                                                    size_t required) {
  Value document = parse_json(manifest_text, (folder / kManifestName).string());
  Settings manifest(document, (folder / kManifestName).string(), "the manifest");
  if (const int64_t version = manifest.integer("version", {1}); version > kModelFormatVersion) {
    fail<FileError>("{}: the model has format version {}, and this release reads up to {}; use a newer plait",
                    folder.string(), version, kModelFormatVersion);
  }
  manifest.choice("format", {std::string(kFormatName)});

  Settings entries = manifest.table("parts");
  std::vector<std::optional<ListedPart>> parts;
  for (const std::string_view name : names) {
    const bool absent = parts.size() >= required && !entries.has(name);
    parts.push_back(absent ? std::nullopt : std::optional(listed_part(folder, name, entries.table(name))));
  }
  return parts;
}

}  // namespace

bool holds_model(const fs::path& folder) {
  std::error_code error;
  return fs::exists(folder / kManifestName, error);
}

std::string model_id(const fs::path& folder) {
  return holds_model(folder) ? spelled(crc64(read_manifest(folder))) : kNoModel;
}

void require_can_save(const fs::path& folder, Overwrite overwrite) {
  require_may_replace(folder, overwrite);
  require_writable(folder);
}

void save_parts(const fs::path& folder, std::span<const ModelPart> parts, Overwrite overwrite,
                const fs::path& as_private_as) {
  Provisional new_folders;
  new_folders.make_folder(folder);
  for (const fs::path& made : new_folders.paths()) File::open(made / "..").sync();
  File directory = File::open(folder);
  directory.lock(File::Lock::exclusive);
  require_may_replace(folder, overwrite);

  const std::optional<fs::perms> permissions = common_permissions(std::array{folder, as_private_as}, parts);
  Provisional new_files;  // they go while the lock still holds
  Value::Table entries;
  Names files;
  for (const ModelPart& part : parts) {
    const auto write_and_name = [&](File& file) -> fs::path {
      const auto [checksum, size] = write_part(part, file);
      const std::string& name = files.emplace_back(file_name(part.name, checksum));
      // A part that has not changed belongs to the old model too.
      if (std::error_code error; !fs::exists(folder / name, error) && !error) new_files.add(folder / name);
      entries.push_back({part.name, Value::Table{{"file", name}, {"bytes", size}, {"crc64", checksum}}});
      return name;
    };
    publish_file_as(folder / part.name, write_and_name, permissions);
  }
  directory.sync();
  const Value manifest =
      Value::Table{{"format", kFormatName}, {"version", kModelFormatVersion}, {"parts", entries}};
  const std::string manifest_text = to_json(manifest, JsonStyle::indented) + '\n';
  publish_file(folder / kManifestName, [&](File& file) { file.write(manifest_text); }, permissions);
  new_files.keep();
  new_folders.keep();
  directory.sync();
  // Where the lock does not reach another host, that may have saved meanwhile.
  if (read_manifest(folder) == manifest_text) remove_stale_files(folder, parts, files);
}

std::vector<ModelPart> load_parts(const fs::path& folder, std::span<const std::string_view> names,
                                  size_t required, LargeParts large) {
  // The lock keeps a save from removing the files that this manifest names.
  const File directory = File::open(folder);
  directory.lock(File::Lock::shared);
  if (!holds_model(folder)) {
    fail<FileError>("{} is not a model folder: it holds no {}", folder.string(), kManifestName);
  }
  // It does not reach across hosts, so all files are opened before any is read. That is quick, and is tried
  // again even under the same manifest, since the folder may have been swapped and swapped back.
  std::string manifest = read_manifest(folder);
  std::vector<std::optional<ListedPart>> listed = listed_parts(folder, manifest, names, required);
  for (int attempt = 1;; ++attempt) {
    std::vector<std::optional<File>> files;
    try {
      for (const auto& part : listed) files.push_back(part ? std::optional(open_part(*part)) : std::nullopt);
      std::vector<ModelPart> parts;
      for (size_t i = 0; i < listed.size(); ++i)
        parts.push_back(listed[i] ? read_part(*listed[i], *files[i], large) : ModelPart());
      return parts;
    } catch (const FileError&) {
      const std::string failed = std::exchange(manifest, read_manifest(folder));
      if ((manifest == failed && files.size() == listed.size()) || attempt == kMostAttempts) throw;
      if (manifest != failed) listed = listed_parts(folder, manifest, names, required);
    }
  }
}

}  // namespace plait::io
