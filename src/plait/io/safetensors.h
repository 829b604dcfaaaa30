#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "plait/core/named.h"
#include "plait/core/number_format.h"
#include "plait/core/shared_bytes.h"
#include "plait/io/model_folder.h"

// F16, BF16 and I8 are read as narrow float32 tensors (kernels/narrow.h), in the order of the header.
namespace plait::io {

// Writes a piece at a time. `float32_as` rounds all float32 tensors to float16 or bfloat16, or widens them.
// Without it each keeps the format that it is held in, unless that is int8 with scales.
void stream_safetensors(const NamedTensors& tensors, ByteSink sink,
                        std::optional<NumberFormat> float32_as = {});
// An old file stays whole until the new one is.
void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                       std::optional<NumberFormat> float32_as = {});
std::string to_safetensors(const NamedTensors& tensors, std::optional<NumberFormat> float32_as = {});
// It holds the tensors, and reads their values when it is saved.
ModelPart safetensors_part(std::string name, NamedTensors tensors,
                           std::optional<NumberFormat> float32_as = {});

// The tensors have memory of their own, so the file may change afterwards.
NamedTensors read_safetensors(const std::filesystem::path& path);
// `file` names the bytes in errors.
NamedTensors parse_safetensors(std::string_view bytes, std::string_view file);
// Large tensors stay where they lie, until they are written to.
NamedTensors parse_safetensors_in_place(const SharedBytes& bytes, std::string_view file);

}  // namespace plait::io
