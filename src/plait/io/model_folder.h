#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/core/shared_bytes.h"

// A folder whose files are replaced all at once or not at all. docs/formats.md specifies it.
namespace plait::io {

// Raised whenever an earlier release could misread a new folder. Every earlier version stays readable.
inline constexpr int64_t kModelFormatVersion = 6;
inline constexpr std::string_view kManifestName = "plait-model.json";

using ByteSink = FunctionRef<void(std::string_view)>;

struct ModelPart {
  std::string name;  // as in "weights.safetensors"; on disk, its checksum stands before the extension
  SharedBytes bytes;
  std::string file;                      // the path that it was read from
  std::function<void(ByteSink)> stream;  // if set, it gives a save the contents in place of `bytes`
};

enum class Overwrite : bool { no, yes };
// A mapped file takes memory only where it is read, but ends the process if someone cuts it short, as `cp`
// does.
enum class LargeParts : uint8_t { mapped, copied };

bool holds_model(const std::filesystem::path& folder);
inline constexpr const char* kNoModel = "none";
// Differs for any two models. kNoModel if the folder holds none.
std::string model_id(const std::filesystem::path& folder);

// Throws if saving there would be refused or the place cannot be written. Leaves nothing behind.
void require_can_save(const std::filesystem::path& folder, Overwrite overwrite);

// If this fails or is killed at any point, the folder still holds a whole model: the old one or the new.
// A failure also leaves nothing behind. The files are no more open than those of the old model, or of one in
// the folder `as_private_as`.
void save_parts(const std::filesystem::path& folder, std::span<const ModelPart> parts, Overwrite overwrite,
                const std::filesystem::path& as_private_as = {});

// The named parts of one save, in the order asked for, checked against their checksums. Those from the place
// `required` on may be absent, and then come back empty. They outlast later saves.
std::vector<ModelPart> load_parts(const std::filesystem::path& folder,
                                  std::span<const std::string_view> names, size_t required = SIZE_MAX,
                                  LargeParts large = LargeParts::mapped);

}  // namespace plait::io
