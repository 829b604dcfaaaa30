// Reads the files that sentence-transformers keeps beside a checkpoint.

#include <algorithm>
#include <string_view>

#include "plait/core/format.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"
#include "plait/pretrained/checkpoint.h"
#include "plait/pretrained/config.h"
#include "plait/pretrained/files.h"
#include "plait/pretrained/weights.h"

namespace plait::pretrained {
namespace {

namespace fs = std::filesystem;

void read_text_settings(const fs::path& path, SentencePooling& pooling) {
  if (!is_file(path)) return;
  io::Value document = read_settings(path);
  io::Settings settings(document, path.string(), "the config");
  pooling.window = std::min(pooling.window, settings.integer("max_seq_length", {3}, pooling.window));
  pooling.lowers_case = settings.flag("do_lower_case", false);
}

std::string default_prompt(const fs::path& path) {
  if (!is_file(path)) return "";
  io::Value document = read_settings(path);
  io::Settings settings(document, path.string(), "the config");
  if (!settings.has("default_prompt_name")) return "";
  const io::Value* prompts = document.find("prompts");
  const io::Value* prompt =
      prompts != nullptr ? prompts->find(settings.text("default_prompt_name")) : nullptr;
  if (prompt == nullptr || prompt->as<std::string>() == nullptr)
    settings.reject("default_prompt_name", "'default_prompt_name' names none of the 'prompts'");
  return *prompt->as<std::string>();
}

// Older folders have a flag for each mode.
io::Names modes_of(io::Settings& settings) {
  if (settings.has("pooling_mode")) return settings.texts("pooling_mode");
  io::Names modes;
  for (const std::string mode : {"cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens",
                                 "weightedmean_tokens", "lasttoken"}) {
    if (settings.flag("pooling_mode_" + mode, mode == "mean_tokens")) modes.push_back(mode);
  }
  return modes;
}

SentencePooling::Mode read_mode(const fs::path& path, bool has_prompt) {
  io::Value document = read_settings(path);
  io::Settings settings(document, path.string(), "the config");
  if (has_prompt && !settings.flag("include_prompt", true))
    settings.reject("include_prompt", "the pooling leaves out the prompt, which plait cannot do");
  const io::Names modes = modes_of(settings);
  const std::string mode = modes.size() == 1 ? modes[0] : "";
  if (mode == "mean" || mode == "mean_tokens") return SentencePooling::Mode::mean;
  if (mode == "cls" || mode == "cls_token") return SentencePooling::Mode::first;
  if (mode == "max" || mode == "max_tokens") return SentencePooling::Mode::max;
  settings.reject({},
                  formatted("expected pooling by one of the mean, the first piece and the maximum, got {}",
                            modes.empty() ? "none" : io::listed(modes)));
}

DenseLayer read_dense(const fs::path& folder, int64_t inputs) {
  io::Value document = read_settings(folder / kConfigFile);
  io::Settings settings(document, (folder / kConfigFile).string(), "the config");
  const std::string function = settings.text("activation_function", "Tanh");
  const std::string name = function.substr(function.rfind('.') + 1);
  if (name != "Tanh" && name != "Identity")
    settings.reject({}, formatted("expected the activation Tanh or Identity, got {}", io::in_quotes(name)));
  return Weights(folder).read_dense({"linear"}, inputs, settings.integer("out_features", {1, kMaxWidth}),
                                    name == "Tanh" ? Activation::tanh : Activation::none,
                                    settings.flag("bias", true));
}

}  // namespace

SentencePooling read_sentence_pooling(const fs::path& folder, const nn::EncoderOptions& options) {
  SentencePooling pooling{.window = options.positions};
  const std::vector<SentenceModule> modules = sentence_modules(folder);
  if (modules.empty()) return pooling;
  read_text_settings(folder / "sentence_bert_config.json", pooling);
  pooling.prompt = default_prompt(folder / "config_sentence_transformers.json");

  size_t next = 0;
  const auto takes = [&](std::string_view type) {
    const bool found = next < modules.size() && modules[next].type == type;
    next += found ? 1 : 0;
    return found;
  };
  const bool pools = takes("Transformer") && takes("Pooling");
  if (pools) {
    pooling.mode = read_mode(modules[next - 1].folder / kConfigFile, !pooling.prompt.empty());
    for (int64_t width = options.width; takes("Dense"); width = pooling.layers.back().weight.shape(1))
      pooling.layers.push_back(read_dense(modules[next - 1].folder, width));
    pooling.normalizes = takes("Normalize");
  }
  if (!pools || next < modules.size()) {
    fail<FileError>("{}: expected the modules Transformer, Pooling, and perhaps Dense and Normalize, got {}",
                    (folder / kModulesFile).string(),
                    next < modules.size() ? io::in_quotes(modules[next].type) : "no Pooling");
  }
  return pooling;
}

}  // namespace plait::pretrained
