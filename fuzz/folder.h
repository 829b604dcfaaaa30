#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

// A model folder or a checkpoint as one input of a fuzzer.
namespace plait::fuzz {

enum Part : uint8_t {
  kConfig,
  kVocabularies,
  kFeatures,
  kWeights,
  kGraph,
  kSubwords,
  kRoles,
  kRun,
  kOptimizer,
  kBest,
  kManifest,
  kParts
};

// The bytes of each part; none for one that is absent.
using Folder = std::array<std::string, kParts>;

std::string pack(const Folder& folder);
Folder unpack(std::string_view input);

// Without the manifest.
Folder read_folder(const std::filesystem::path& path);
// With the right checksums, so that a change gets past them, unless the folder brings its own manifest.
void write_folder(const std::filesystem::path& path, const Folder& folder);

// Changes one of the parts from `first` on. Most changes leave it good JSON or safetensors.
void mutate(Folder& folder, Part first, unsigned seed);

}  // namespace plait::fuzz
