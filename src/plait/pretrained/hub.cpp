#include "plait/pretrained/hub.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <system_error>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/pretrained/checkpoint.h"
#include "plait/pretrained/files.h"

namespace plait::pretrained {
namespace {

namespace fs = std::filesystem;

std::atomic<HubClient> hub_client = download_in_child_process;

// Repositories also hold pickles, code, and copies of the weights for other runtimes.
std::vector<std::string> wanted_files() {
  return {std::string(kConfigFile),
          std::string(kWeightsFile),
          std::string(kShardsFile),
          "model-*-of-*.safetensors",
          "tokenizer.json",
          "tokenizer_config.json",
          "special_tokens_map.json",
          "added_tokens.json",
          "vocab.txt",
          std::string(kModulesFile),
          "sentence_bert_config.json",
          "config_sentence_transformers.json",
          "[0-9]_Pooling/config.json",
          "[0-9]_Dense/config.json",
          "[0-9]_Dense/model.safetensors"};
}

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

// The hub's rule for an owner and for a model.
bool is_part_of_name(std::string_view part) {
  constexpr size_t kLongest = 96;
  return !part.empty() && part.size() <= kLongest && is_word_character(part.front()) &&
         is_word_character(part.back()) && part.find("--") == part.npos && part.find("..") == part.npos &&
         std::ranges::all_of(part, [](char c) { return is_word_character(c) || c == '-' || c == '.'; });
}

bool is_hub_name(std::string_view name) {
  for (const char* ending : {".json", ".safetensors", ".bin", ".pt", ".onnx", ".toml", ".git"}) {
    if (name.ends_with(ending)) return false;
  }
  const size_t slash = name.find('/');
  return is_part_of_name(name.substr(0, slash)) &&
         (slash == name.npos || is_part_of_name(name.substr(slash + 1)));
}

std::optional<fs::path> path_in(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return {};
  const char* home = std::getenv("HOME");
  return std::string_view(value).starts_with("~/") && home != nullptr ? fs::path(home) / (value + 2) : value;
}

std::optional<fs::path> cache_folder() {
  if (auto path = path_in("HF_HUB_CACHE")) return path;
  if (auto path = path_in("HUGGINGFACE_HUB_CACHE")) return path;
  if (const auto path = path_in("HF_HOME")) return *path / "hub";
  if (const auto path = path_in("XDG_CACHE_HOME")) return *path / "huggingface/hub";
  if (const auto path = path_in("HOME")) return *path / ".cache/huggingface/hub";
  return {};
}

bool has_weights(const fs::path& folder) {
  const std::vector<fs::path> files = weight_files(folder);
  return !files.empty() && std::ranges::all_of(files, is_file);
}

// The client notes a file that it asked for in vain, and newer ones keep a listing of the repository.
bool is_settled(const fs::path& snapshot, std::string_view file) {
  const fs::path model = snapshot.parent_path().parent_path();
  const fs::path listing = model / "trees" / (snapshot.filename().string() + ".json");
  return is_file(snapshot / file) || is_file(model / ".no_exist" / snapshot.filename() / file) ||
         (is_file(listing) && read_small_file(listing).find(formatted("\"{}\"", file)) == std::string::npos);
}

// The files that `Subwords::read` takes.
bool has_tokenizer(const fs::path& snapshot) {
  return is_file(snapshot / "tokenizer.json") ||
         (is_file(snapshot / "vocab.txt") && is_settled(snapshot, "tokenizer_config.json"));
}

bool has_sentence_modules(const fs::path& snapshot) {
  return is_settled(snapshot, kModulesFile) &&
         std::ranges::all_of(sentence_modules(snapshot), [&](const SentenceModule& module) {
           if (module.type == "Transformer") return is_settled(snapshot, "sentence_bert_config.json");
           if (module.type == "Pooling") return is_file(module.folder / kConfigFile);
           return module.type != "Dense" ||
                  (is_file(module.folder / kConfigFile) && has_weights(module.folder));
         });
}

std::optional<fs::path> cached_snapshot(std::string name, Purpose purpose) {
  const std::optional<fs::path> cache = cache_folder();
  if (!cache) return {};
  if (const size_t slash = name.find('/'); slash != name.npos) name.replace(slash, 1, "--");
  const fs::path model = *cache / ("models--" + name);
  if (!is_file(model / "refs/main")) return {};
  std::string commit = read_small_file(model / "refs/main");
  commit.erase(commit.find_last_not_of(" \r\n") + 1);
  if (!is_part_of_name(commit)) return {};
  const fs::path snapshot = model / "snapshots" / commit;
  const bool whole = is_file(snapshot / kConfigFile) && has_weights(snapshot) && has_tokenizer(snapshot) &&
                     (purpose == Purpose::encoder || has_sentence_modules(snapshot));
  return whole ? std::optional(snapshot) : std::nullopt;
}

// The client's messages run to several paragraphs.
std::string on_one_line(std::string_view message) {
  constexpr size_t kLongest = 400;
  std::string line;
  for (const char c : message.substr(0, kLongest)) {
    const bool blank = c == ' ' || c == '\n';
    if (!blank || !line.ends_with(' ')) line += blank ? ' ' : c;
  }
  return io::printable(io::trimmed(line)) + (message.size() > kLongest ? "..." : "");
}

fs::path download(const std::string& name, const std::vector<std::string>& patterns) {
  const Download result = hub_client.load()(name, patterns);
  if (result.outcome == Download::Outcome::no_client) {
    fail<FileError>(
        "'{}' is no folder, and is not in the hub's cache. Downloading it takes the hub's client, which is "
        "the extra plait[hub]. Install it with: pip install huggingface_hub",
        name);
  }
  if (result.outcome == Download::Outcome::failed)
    fail<FileError>("'{}' is no folder, and downloading it failed: {}", name, on_one_line(result.text));
  return result.text;
}

fs::path fetch(const std::string& name) {
  // The config comes first, so that nobody waits for gigabytes that plait cannot use.
  const fs::path start = download(name, {std::string(kConfigFile)});
  if (!is_file(start / kConfigFile))
    fail<FileError>("'{}' is no checkpoint of Transformers: the hub gave no {}", name, kConfigFile);
  read_encoder_options(start);
  fs::path snapshot = download(name, wanted_files());
  if (!has_weights(snapshot)) {
    fail<FileError>("the hub gave no {} for '{}'; plait reads no other weights, and never a pickle",
                    kWeightsFile, name);
  }
  return snapshot;
}

}  // namespace

fs::path find_checkpoint(const std::string& name_or_folder, Purpose purpose) {
  const std::string& name = name_or_folder;
  const std::string shown = io::printable(name);
  if (name.find('\0') != name.npos) fail<FileError>("'{}': there is no such folder", shown);
  if (is_folder(name)) return name;
  if (is_file(name)) fail<FileError>("'{}' is a file; expected the folder of a checkpoint", shown);
  if (!is_hub_name(name)) fail<FileError>("'{}': there is no such folder", shown);
  if (const std::optional<fs::path> snapshot = cached_snapshot(name, purpose)) return *snapshot;

  const size_t slash = name.find('/');
  if (slash == name.npos) {
    fail<FileError>(
        "'{}': there is no such folder. To download a model, name its owner too, as in "
        "'google-bert/bert-base-uncased'",
        name);
  }
  if (const std::string owner = name.substr(0, slash); is_folder(owner)) {
    fail<FileError>(
        "'{}': there is no such folder. It counts as a path, and not as a name on the hub, because "
        "the folder '{}' exists",
        name, owner);
  }
  return fetch(name);
}

void set_hub_client(HubClient client) { hub_client = client; }

}  // namespace plait::pretrained
