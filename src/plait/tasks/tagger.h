#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/core/number_format.h"
#include "plait/corpus/records.h"
#include "plait/io/model_folder.h"
#include "plait/tasks/corpus_source.h"
#include "plait/tasks/evaluation.h"
#include "plait/tasks/prediction.h"

namespace plait {

// A trained model. It never changes, so copies are cheap and any number of threads may use one.
class Tagger {
 public:
  // Rewrites the model for inference, so its weights must be final.
  explicit Tagger(std::shared_ptr<const Model> model);

  Prediction predict(std::string_view sentence, const PredictOptions& options = {}) const;
  // On all cores. No prediction depends on the other sentences.
  std::vector<Prediction> predict(std::span<const std::string> sentences,
                                  const PredictOptions& options = {}) const;
  // A reply to each line or record. They are tagged together where they are at hand, but `emit` never waits
  // for input that has yet to come.
  void predict(corpus::TextReader& input, const std::function<void(std::span<const Reply>)>& emit,
               const PredictOptions& options = {}) const;
  // The tokens that `predict` gives.
  std::vector<std::string> tokenize(std::string_view text) const;

  Evaluation evaluate(const CorpusSource& corpus, const EvaluateOptions& options = {}) const;
  void save(const std::filesystem::path& folder, io::Overwrite overwrite = io::Overwrite::no) const;

  // The same model on the CPU, with its tables and weights in fewer bits. With int8 its products are of
  // integers.
  Tagger quantize(NumberFormat to = NumberFormat::int8) const;
  // Writes the whole model and its vocabularies. Throws, and names the layer, if one cannot be exported.
  // It replaces an earlier export, but no other file unless told to.
  void export_onnx(const std::filesystem::path& file, io::Overwrite overwrite = io::Overwrite::no) const;

  // Those of its spans, or else its tags. Either list may be empty.
  std::vector<std::string> labels() const;
  std::vector<std::string> intents() const;

  const Model& model() const { return *model_; }

 private:
  std::shared_ptr<const Model> model_;
  std::shared_ptr<const inference::Engine> engine_;
};

Tagger load(const std::filesystem::path& folder, Device device = Device::cpu,
            io::LargeParts large = io::LargeParts::mapped);

}  // namespace plait
