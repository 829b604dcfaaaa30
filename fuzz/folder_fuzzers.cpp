// The fuzzers of model folders and checkpoints.

#include <algorithm>
#include <optional>

#include "folder.h"
#include "harness.h"
#include "plait/tasks/training/checkpoint.h"

namespace plait::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr const char* kText = "fuzz/seeds/text/trips.jsonl";
constexpr const char* kIds = "fuzz/seeds/ctf/trips.ctf";
constexpr int64_t kWindowTokens = 12;

// A run on the data that a recipe is for, which stops after some steps.
TrainOptions run_of(const Recipe& recipe, int steps) {
  TrainOptions options{.train = source(recipe.streams.empty() ? kText : kIds), .out = scratch("run")};
  if (recipe.streams.empty()) options.dev = options.train;
  if (recipe.reads(Feature::value_marks)) options.values = {{{"to"}, io::Names{"denver", "st. louis"}}};
  options.interrupted = [steps]() mutable { return --steps == 0; };
  return options;
}

// Of a run of fuzz/recipes, stopped after that many steps.
fs::path trained_checkpoint(const fs::path& config, int steps, int64_t window = 0) {
  const Recipe recipe = read_recipe(config);
  TrainOptions options = run_of(recipe, steps);
  options.config = config;
  options.window = window;
  if (recipe.reads(Feature::vector)) options.vectors = source("fuzz/seeds/vectors/glove.txt");
  fs::remove_all(*options.out);
  try {
    train(options);
  } catch (const Interrupted&) {
    return checkpoint_folder(*options.out);
  }
  throw Error(config.string() + " ends before it is stopped");
}

bool is_probability(double number) { return number >= 0 && number <= 1.001; }

void require_sound(const Prediction& prediction) {
  require(prediction.tags.empty() || prediction.tags.size() == prediction.tokens.size());
  require(std::ranges::all_of(prediction.spans, is_probability, &Span::confidence));
  require(std::ranges::all_of(prediction.intents, is_probability, &RankedLabel::confidence));
  for (const Span& span : prediction.spans) require(!span.role || is_probability(span.role->confidence));
  print(prediction);
}

void predict(const Tagger& tagger) {
  static const io::Names sentences = {"fly from boston to St. Louis, at 9:30!", "", "Zürich"};
  accepts([&] {
    std::ranges::for_each(tagger.predict(sentences, {.n_best = 3, .probabilities = true}), require_sound);
  });
}

// False unless the run trains on.
bool resumes(std::string_view input) {
  const fs::path folder = checkpoint_folder(scratch("run"));
  fs::remove_all(scratch("run"));
  write_folder(folder, unpack(input));
  bool stepped = false;
  accepts([&] {
    TrainOptions options = run_of(load_model(folder)->recipe, 2);
    options.resume = true;
    options.interrupted = [&, stops = options.interrupted]() mutable {
      stepped = true;
      return stops();
    };
    print(train(options));
  });
  return stepped;
}

}  // namespace

void try_model(std::string_view input) {
  const fs::path folder = scratch("model");
  write_folder(folder, unpack(input));
  std::optional<Tagger> tagger;
  if (!accepts([&] { tagger = load(folder); })) return;
  predict(*tagger);
  accepts([&] { print(inspect({folder})); });
  accepts([&] { print(tagger->evaluate({run_of(tagger->model().recipe, 0).train})); });
  accepts([&] { tagger->export_onnx(scratch("model.onnx")); });
  if (!accepts([&] { tagger = tagger->quantize(); })) return;
  tagger->save(folder, io::Overwrite::yes);
  predict(load(folder));
}

void try_checkpoint(std::string_view input) { resumes(input); }

std::vector<std::string> model_seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& path : files_in(source("tests/tasks"))) {
    if (!io::holds_model(path)) continue;
    Folder folder = read_folder(path);
    seeds.push_back(pack(folder));
    folder[kManifest] = read_file(path / io::kManifestName);
    seeds.push_back(pack(folder));
  }
  for (const fs::path& config : files_in(source("fuzz/recipes"))) {
    load(trained_checkpoint(config, 1)).save(scratch("model"), io::Overwrite::yes);
    seeds.push_back(pack(read_folder(scratch("model"))));
  }
  return seeds;
}

std::vector<std::string> checkpoint_seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& config : files_in(source("fuzz/recipes"))) {
    // Near the start and near the end, in memory and streamed.
    for (const auto& [steps, window] : {std::pair<int, int64_t>(1, 0), {4, 0}, {4, kWindowTokens}}) {
      seeds.push_back(pack(read_folder(trained_checkpoint(config, steps, window))));
      require(resumes(seeds.back()));
    }
  }
  return seeds;
}

}  // namespace plait::fuzz
