// The fuzzer of the JSON files in the folder of a pretrained encoder.

#include <algorithm>

#include "harness.h"
#include "plait/pretrained/config.h"
#include "plait/pretrained/files.h"

namespace plait::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace pretrained;

void try_config(std::string_view input) {
  Config config;
  if (!accepts([&] { config = parse_config(input, "config.json"); })) return;
  const nn::EncoderOptions& options = config.options;
  require(options.vocabulary_size <= kMaxVocabularySize && options.width <= kMaxWidth);
  require(options.positions >= 3 && config.first_position + options.positions <= kMaxPositions);
  require(accepts([&] { const nn::Encoder encoder(options); }));
  if (!config.classifier) return;
  require(!config.classifier->labels.empty());
  require(std::ranges::none_of(config.classifier->labels, &std::string::empty));
}

void try_names(const fs::path& folder, std::string_view input) {
  write_file(folder / kShardsFile, input);
  write_file(folder / kModulesFile, input);
  const auto require_inside = [&](const fs::path& path) {
    require(path.parent_path() == folder && path.filename() != "..");
  };
  accepts([&] { std::ranges::for_each(weight_files(folder), require_inside); });
  accepts([&] { std::ranges::for_each(sentence_modules(folder), require_inside, &SentenceModule::folder); });
}

void try_pooling(const fs::path& folder, std::string_view input) {
  constexpr int64_t kPositions = 512;
  write_file(folder / kModulesFile,
             R"([{"type": "Transformer", "path": ""}, {"type": "Pooling", "path": ""}])");
  for (const char* name : {"config.json", "sentence_bert_config.json", "config_sentence_transformers.json"})
    write_file(folder / name, input);
  accepts([&] {
    const SentencePooling pooling = read_sentence_pooling(folder, {.width = 8, .positions = kPositions});
    require(pooling.window >= 3 && pooling.window <= kPositions);
  });
}

}  // namespace

void try_encoder_config(std::string_view input) {
  const fs::path folder = scratch("encoder");
  fs::create_directories(folder);
  try_config(input);
  try_names(folder, input);
  try_pooling(folder, input);
}

}  // namespace plait::fuzz
