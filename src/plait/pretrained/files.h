#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "plait/io/value.h"

// The files of a checkpoint's folder.
namespace plait::pretrained {

inline constexpr std::string_view kConfigFile = "config.json";
inline constexpr std::string_view kWeightsFile = "model.safetensors";
inline constexpr std::string_view kShardsFile = "model.safetensors.index.json";
inline constexpr std::string_view kModulesFile = "modules.json";

bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);

// For files of settings, which have a limit on their size.
std::string read_small_file(const std::filesystem::path& path);
// Without the members of its top table that are null, which Python writes for what is not set.
io::Value parse_settings(std::string_view json, std::string_view file);
io::Value read_settings(const std::filesystem::path& path);

// The one file of weights, or the shards that an index names. Empty if the folder has neither.
std::vector<std::filesystem::path> weight_files(const std::filesystem::path& folder);

// A step of a sentence-transformers model.
struct SentenceModule {
  std::string type;  // as in "Pooling"
  std::filesystem::path folder;
};

// Empty unless the folder lists them.
std::vector<SentenceModule> sentence_modules(const std::filesystem::path& folder);

}  // namespace plait::pretrained
