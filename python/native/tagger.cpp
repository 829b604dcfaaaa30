// Training and using a tagger.

#include <cstdio>
#include <exception>
#include <functional>

#include "plait/core/threads.h"
#include "plait/tasks/import.h"
#include "plait/tasks/report.h"
#include "python/native/corpus_arguments.h"

namespace plait::python {

namespace {

using std::optional;
using std::filesystem::path;
using ValueLists = std::vector<std::tuple<std::vector<std::string>, Source, std::vector<std::string>>>;

// What a signal handler raises waits until the run has saved its checkpoint.
template <class Train, class Options>
auto until_signal(const Train& train, Options options, bool verbose) {
  const std::unique_ptr<Progress> progress = verbose ? progress_for(stderr) : nullptr;
  options.progress = progress.get();
  std::exception_ptr raised;
  options.interrupted = [&] {
    try {
      poll_signals();
    } catch (const nb::python_error&) {
      raised = std::current_exception();
    }
    return raised != nullptr;
  };
  try {
    return train(options);
  } catch (const Interrupted& stop) {
    if (progress) progress->note(stop.what());
    std::rethrow_exception(raised);
  }
}

}  // namespace

template <>
struct Convert<TrainOptions> {
  static Hints hints() { return {"dict[str, object]", ""}; }
  static TrainOptions from(const Argument& given) {
    const auto reading = option<corpus::ReadOptions>(given, "reading");
    TrainOptions options{.train = content_of(option<Source>(given, "train"), reading),
                         .config = option<optional<path>>(given, "config"),
                         .reading = reading,
                         .device = option<Device>(given, "device"),
                         .seed = option<optional<int64_t>>(given, "seed"),
                         .epochs = option<optional<int64_t>>(given, "epochs"),
                         .minibatch = option<optional<int64_t>>(given, "minibatch"),
                         .folds = option<optional<int64_t>>(given, "folds"),
                         .init = option<optional<path>>(given, "init"),
                         .encoder = option<optional<std::string>>(given, "encoder"),
                         .vectors = option<optional<path>>(given, "vectors")};
    if (const auto shards = option<optional<std::vector<path>>>(given, "shards"))
      options.train = Shards{*shards};
    for (const auto& [labels, list, canonical_forms] : option<ValueLists>(given, "values"))
      options.values.push_back({labels, list, canonical_forms});
    // Cross-validation has none of the rest.
    if (!nb::cast<nb::dict>(given.value).contains("out")) return options;
    options.out = option<optional<path>>(given, "out");
    options.overwrite = option<bool>(given, "overwrite");
    options.resume = option<bool>(given, "resume");
    options.window = option<optional<int64_t>>(given, "window");
    options.tensorboard = option<optional<path>>(given, "tensorboard");
    options.checkpoint_seconds = option<int64_t>(given, "checkpoint_seconds");
    options.profile = option<bool>(given, "profile");
    if (const auto dev = option<optional<Source>>(given, "dev")) options.dev = content_of(*dev, reading);
    return options;
  }
};

template <>
struct Convert<DistillOptions> {
  static Hints hints() { return {"dict[str, object]", ""}; }
  static DistillOptions from(const Argument& given) {
    const auto reading = option<corpus::ReadOptions>(given, "reading");
    DistillOptions options{.unlabelled = {option<std::vector<path>>(given, "files"),
                                          option<std::vector<std::string>>(given, "unlabelled")},
                           .out = option<optional<path>>(given, "out"),
                           .config = option<optional<path>>(given, "config"),
                           .reading = reading,
                           .variations = option<optional<int64_t>>(given, "variations"),
                           .seed = option<optional<int64_t>>(given, "seed"),
                           .epochs = option<optional<int64_t>>(given, "epochs"),
                           .overwrite = option<bool>(given, "overwrite"),
                           .resume = option<bool>(given, "resume"),
                           .checkpoint_seconds = option<int64_t>(given, "checkpoint_seconds"),
                           .device = option<Device>(given, "device")};
    if (const auto train = option<optional<Source>>(given, "train"))
      options.train = content_of(*train, reading);
    if (const auto shards = option<optional<std::vector<path>>>(given, "shards"))
      options.train = Shards{*shards};
    if (const auto dev = option<optional<Source>>(given, "dev")) options.dev = content_of(*dev, reading);
    return options;
  }
};

template <>
struct Convert<PredictOptions> {
  static Hints hints() { return {"dict[str, object]", ""}; }
  static PredictOptions from(const Argument& given) {
    return {option<int64_t>(given, "n_best"), option<bool>(given, "probabilities"),
            option<double>(given, "intent_threshold"), option<bool>(given, "tokenized"),
            option<int64_t>(given, "top")};
  }
};

void define_tagger(const Scope& scope) {
  const Scope tagger = scope.add_class<Tagger>("Tagger", "A trained model.");
  tagger.def(
      "predict(self, text, options)", "A prediction for each sentence.",
      [](const Tagger& self, const std::vector<std::string>& sentences, const PredictOptions& options) {
        std::vector<Prediction> predictions = self.predict(sentences, options);
        io::Value::List values(predictions.size());
        parallel_ranges(std::ssize(values), /*grain=*/64, [&](int64_t first, int64_t last) {
          for (int64_t i = first; i < last; ++i) values[i] = to_value(std::exchange(predictions[i], {}));
        });
        return io::Value(std::move(values));
      });
  tagger.def("evaluate(self, corpus, reading, mistakes, confusions)", "The scores on a labelled corpus.",
             [](const Tagger& self, const Source& source, const corpus::ReadOptions& reading, bool mistakes,
                bool confusions) {
               return to_value(self.evaluate({content_of(source, reading), reading}, {mistakes, confusions}));
             });
  tagger.def("tokenize(self, text)", "The tokens that a prediction has.",
             [](const Tagger& self, const std::string& text) { return self.tokenize(text); });
  tagger.def("labels(self)", "Those of spans, or else the tags.",
             [](const Tagger& self) { return self.labels(); });
  tagger.def("intents(self)", "Those that the model knows.",
             [](const Tagger& self) { return self.intents(); });
  tagger.def("save(self, folder, overwrite)", "Write a model folder.",
             [](const Tagger& self, const path& folder, bool overwrite) {
               self.save(folder, static_cast<io::Overwrite>(overwrite));
             });
  tagger.def("quantize(self, to)", "The same model in fewer bits.",
             [](const Tagger& self, const std::string& to) { return self.quantize(number_format(to)); });
  tagger.def("export_onnx(self, file, overwrite)", "Write an ONNX file.",
             [](const Tagger& self, const path& file, bool overwrite) {
               self.export_onnx(file, static_cast<io::Overwrite>(overwrite));
             });
  scope.def("load(folder, device)", "Read a model folder.",
            [](const path& folder, Device device) { return load(folder, device); });
  scope.def("import_tagger(name)", "Read a fine-tuned checkpoint.",
            [](const std::string& name) { return import_tagger(name); });
  scope.def("train(options, verbose)", "Train a model, and give it with the run's figures.",
            [](const TrainOptions& options, bool verbose) {
              const TrainResult result = until_signal(train, options, verbose);
              return std::tuple(result.tagger, to_value(result));
            });
  scope.def("distill(teacher, options, verbose)", "Train a student, and give it with the run's figures.",
            [](const Tagger& teacher, const DistillOptions& options, bool verbose) {
              const Distillation result = until_signal(std::bind_front(distill, teacher), options, verbose);
              return std::tuple(result.tagger, to_value(result));
            });
  scope.def("crossval(options, verbose)", "Score a corpus on folds.",
            [](const TrainOptions& options, bool verbose) {
              return to_value(until_signal(cross_validate, options, verbose));
            });
  scope.def(
      "score(gold, predicted)", "Score lists of tags.",
      [](const TagLists& gold, const TagLists& predicted) { return to_value(score_tags(gold, predicted)); });
}

}  // namespace plait::python
