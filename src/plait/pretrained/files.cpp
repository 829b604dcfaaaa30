#include "plait/pretrained/files.h"

#include <set>
#include <system_error>

#include "plait/core/format.h"
#include "plait/io/file.h"
#include "plait/io/json.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"

namespace plait::pretrained {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxSettingsBytes = int64_t{16} << 20;
constexpr int64_t kMaxSettingsValues = 1'000'000;

// A checkpoint may name only what lies in its own folder.
std::string plain_name(const io::Value* value, const fs::path& file) {
  const std::string* name = value != nullptr ? value->as<std::string>() : nullptr;
  if (name == nullptr || *name == ".." || name->find('/') != std::string::npos ||
      io::printable(*name) != *name) {
    fail<FileError>("{}: expected the name of something in its own folder, got {}", file.string(),
                    name != nullptr ? io::in_quotes(*name) : "no text");
  }
  return *name;
}

}  // namespace

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::string read_small_file(const fs::path& path) {
  const io::File file = io::File::open(path);
  if (file.size() > kMaxSettingsBytes)
    fail<FileError>("{}: expected at most {} bytes, got {}", file.name(), kMaxSettingsBytes, file.size());
  return file.read_exactly(file.size());
}

io::Value parse_settings(std::string_view json, std::string_view file) {
  io::Value value = io::parse_json(json, file, kMaxSettingsValues);
  if (auto* table = value.as<io::Value::Table>())
    table->remove_if([](const io::Value::Member& member) { return member.value.is_null(); });
  return value;
}

io::Value read_settings(const fs::path& path) { return parse_settings(read_small_file(path), path.string()); }

std::vector<fs::path> weight_files(const fs::path& folder) {
  if (is_file(folder / kWeightsFile)) return {folder / kWeightsFile};
  const fs::path path = folder / kShardsFile;
  if (!is_file(path)) return {};
  const io::Value index = read_settings(path);
  const io::Value* places = index.find("weight_map");
  if (places == nullptr || places->as<io::Value::Table>() == nullptr)
    fail<FileError>("{}: expected a table 'weight_map', which gives the file of each tensor", path.string());
  std::set<fs::path> shards;
  for (const io::Value::Member& place : *places->as<io::Value::Table>())
    shards.insert(folder / plain_name(&place.value, path));
  return {shards.begin(), shards.end()};
}

std::vector<SentenceModule> sentence_modules(const fs::path& folder) {
  const fs::path path = folder / kModulesFile;
  if (!is_file(path)) return {};
  io::Value listed = read_settings(path);
  if (listed.as<io::Value::List>() == nullptr)
    fail<FileError>("{}: expected a list of modules", path.string());
  std::vector<SentenceModule> modules;
  for (io::Value& item : *listed.as<io::Value::List>()) {
    std::string type = io::Settings(item, path.string(), "a module").text("type");
    // The library has moved its classes about. A class from elsewhere keeps its whole name.
    if (type.starts_with("sentence_transformers.")) type.erase(0, type.rfind('.') + 1);
    modules.push_back({type, folder / plain_name(item.find("path"), path)});
  }
  return modules;
}

}  // namespace plait::pretrained
