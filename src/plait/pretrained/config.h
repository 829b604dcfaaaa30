#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "plait/pretrained/checkpoint.h"

namespace plait::pretrained {

inline constexpr int64_t kMaxVocabularySize = int64_t{1} << 22;
inline constexpr int64_t kMaxWidth = int64_t{1} << 14;
inline constexpr int64_t kMaxInnerWidth = int64_t{1} << 16;
inline constexpr int64_t kMaxLayers = 256;
inline constexpr int64_t kMaxPositions = int64_t{1} << 16;
inline constexpr int64_t kMaxLabels = 100'000;

// XLM-R differs from RoBERTa only in its tokenizer.
enum class Family : uint8_t { bert, distilbert, roberta };

// What config.json says.
struct Config {
  Family family = Family::bert;
  nn::EncoderOptions options;
  int64_t first_position = 0;            // the row of the stored table that the first piece takes
  int64_t token_types = 0;               // the rows of their table, if there is one
  std::optional<Classifier> classifier;  // without its layers
};

// `file` names the text in errors.
Config parse_config(std::string_view json, std::string_view file);
Config read_config(const std::filesystem::path& folder);

}  // namespace plait::pretrained
