#include "plait/recipe/recipe.h"
#include "plait/ops/creation.h"

#include "plait/io/json.h"
#include "plait/io/toml.h"
#include "plait/ops/random.h"
#include "plait/recipe/network.h"
#include "plait/recipe/recipe_changes.h"
#include "support/errors.h"
#include "support/files.h"

namespace plait {
namespace {

using testing::FailsWith;
using ::testing::HasSubstr;

Recipe recipe_of(const std::string& text) { return parse_recipe(io::parse_toml(text, "r.toml"), "r.toml"); }

// The given layers start on line 2.
std::string between_embedding_and_head(const std::string& layers) {
  return "layers = [{type = 'embedding', width = 4},\n" + layers + "\n{type = 'softmax'}]\n";
}

int64_t parameters_of(const Recipe& recipe, const std::vector<int64_t>& vocabulary_sizes = {10, 3}) {
  Vocabularies vocabularies;
  for (const int64_t size : vocabulary_sizes) {
    data::Vocabulary& names = vocabularies.fields.emplace_back();
    while (names.size() < size) names.add(std::to_string(names.size()));
  }
  Network network(recipe, vocabularies);
  network.initialize(random::key(1));
  return element_count(network.parameters());
}

TEST(Recipe, TheAtisRecipesHaveThePublishedSizes) {
  EXPECT_EQ(parameters_of(read_recipe(testing::source_path("recipes/atis/bilstm.toml")), {943, 129}),
            1'302'879);
  EXPECT_EQ(parameters_of(read_recipe(testing::source_path("recipes/atis/batch-norm.toml")), {943, 129}),
            722'379);
}

TEST(Recipe, DefaultsReachTheLayersThatLackTheirOwnValue) {
  const Recipe recipe = recipe_of(
      between_embedding_and_head(
          "{type = 'lstm', width = 2}, {type = 'lstm', width = 3, peepholes = false, dtype = 'float32'},") +
      "defaults = {peepholes = true, dtype = 'float64'}");
  EXPECT_EQ(parameters_of(recipe), 10 * 4 + ((4 + 2 + 1) * 8 + 3 * 2) + (2 + 3 + 1) * 12 + (3 * 3 + 3));
  EXPECT_EQ(recipe.layers[1].dtype, DType::float64);
  EXPECT_EQ(recipe.layers[2].dtype, DType::float32);
}

TEST(Recipe, AFileWithoutLayersChangesTheDefault) {
  const testing::Scratch scratch;
  const auto changed = [&](const char* text) {
    return read_recipe_over(default_recipe(), scratch.write("r.toml", text));
  };
  EXPECT_EQ(first_difference(changed("").document, default_recipe().document), std::nullopt);
  EXPECT_EQ(first_difference(changed("data.tags.column = 2").document, default_recipe().document),
            "data.tags.column");
  EXPECT_NO_THROW(changed("optimizer.type = 'sgd'"));
  EXPECT_THAT([&] { changed("defaults.peepholes = true"); },
              FailsWith<FileError>("[defaults] needs the 'layers'"));
  EXPECT_THAT([&] { changed("\n[augment]\nswop = 0"); },
              FailsWith<FileError>("r.toml:3:", "did you mean 'swap'?"));
}

TEST(Recipe, TheAverageOfAShortRunForgetsItsStart) {
  constexpr int64_t kSteps = 30;
  const NamedTensors weights = {{"w", zeros({1})}};
  const auto optimizer =
      default_recipe().training.make_optimizer(weights, {.epochs = 1, .epoch_steps = kSteps}, {});
  for (int64_t step = 0; step < kSteps; ++step) optimizer->step({{"w", full({1}, -1.0)}}, 1);
  // The weight rises all the way. An average over the whole run would stand at two thirds of it.
  EXPECT_GT(optimizer->averages()[0].value.item(), 0.97 * weights[0].value.item());
}

TEST(Recipe, SharedLayersCountOnceAndBranchesAreJoined) {
  const Recipe recipe = recipe_of(between_embedding_and_head(R"(
      {name = "once", type = "dense", width = 4, activation = "tanh"},
      {name = "twice", same_as = "once"},
      {type = "bilstm", width = 2, tied = true, input = ["embedding", "twice"]},)"));
  EXPECT_EQ(parameters_of(recipe), 10 * 4 + (4 * 4 + 4) + (8 + 2 + 1) * 4 * 2 + (4 * 3 + 3));
}

TEST(Recipe, TheDocumentSpellsOutEveryDefaultAndReadsBackTheSame) {
  const std::string json =
      io::to_json(recipe_of(between_embedding_and_head("{type = 'batch_norm'},")).document);
  EXPECT_THAT(json, HasSubstr(R"("time_constant": 5000.0)"));
  EXPECT_THAT(json, HasSubstr(R"("input": "batch_norm")"));
  EXPECT_EQ(io::to_json(parse_recipe(io::parse_json(json, "r.json"), "r.json").document), json);
}

TEST(Recipe, MistakesInLayersNameTheLineAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{type = 'dense', widht = 3},", "unknown key 'widht'; did you mean 'width'?"},
      {"{tpye = 'dense', width = 3},", "did you mean 'type'?"},
      {"{type = 'lsmt', width = 3},", "did you mean 'lstm'?"},
      {"{type = 'capsule', width = 3},", "unknown type 'capsule'; the choices are 'embedding', "},
      {"{type = 'dense'},", "lacks the key 'width'"},
      {"{type = 'dense', width = 0},", "'width' must be a whole number from 1 to 65536, got 0"},
      {"{type = 'dense', width = '3'},", "got the text '3'"},
      {"{type = 'lstm', width = 3, initial_state = nan},", "must be a number, got nan"},
      {"{type = 'dense', width = 3, input = 'embeding'},", "did you mean 'embedding'?"},
      {"{type = 'dense', width = 3, input = 'words'},", "put an embedding before it"},
      {"{type = 'dense', width = 3, input = []},", "must name from 1"},
      {"{type = 'dense', width = 3, name = 'embedding'},", "is taken"},
      {"{type = 'dense', width = 3, name = 'a.b'},", "without dots"},
      {"{type = 'last'}, {type = 'lstm', width = 3},", "needs a row for each token"},
      {"{type = 'last'}, {type = 'batch_norm', input = 'embedding'},", "no head depends on the layer 'last'"},
      {"{type = 'dense', width = 5}, {same_as = 'dense'},", "width 5, but the layer that it shares takes 4"},
      {"{same_as = 'embedding', width = 5},", "takes only 'name', 'input' and 'residual'"},
      {"{type = 'bilstm', width = 65536},", "passes the limit"},
      {"{type = 'last'}, {type = 'crf'},", "needs a row for each token"},
      {"{type = 'batch_norm', corpus = true, time_constant = 5},", "no 'time_constant'"},
      {"{type = dense},", "expected TOML"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { parameters_of(recipe_of(between_embedding_and_head(bad.first))); },
                FailsWith<FileError>("r.toml:2: ", bad.second));
  }
}

TEST(Recipe, MistakesElsewhereNameTheLineAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[trainig]", "r.toml:4: the recipe: unknown key 'trainig'; did you mean 'training'?"},
      {"[training]\nepoch = 2", "r.toml:5: 'training': unknown key 'epoch'; did you mean 'epochs'?"},
      {"[training]\nepochs = 1.5", "r.toml:5: 'epochs' must be a whole number"},
      {"[optimizer]\nlearning_rate = -1", "r.toml:5: 'learning_rate' must be a number above 0, got -1"},
      {"[optimizer]\nbeta1 = 1", "below 1"},
      {"[optimizer]\nwarmup = 0.1", "r.toml:5: 'warmup' needs the schedule"},
      {"[defaults]\npeephole = true", "did you mean 'peepholes'?"},
      {"[defaults]\ndtype = 'float16'", "r.toml:5: unknown dtype"},
      {"[data.tag]", "did you mean 'tags'?"},
      {"[data.tags]\nstream = 'S2'", "lacks the key 'vocabulary'"},
      {"[data.tags]\ncolumn = 0", "r.toml:5: columns count from 1"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { recipe_of(between_embedding_and_head("") + bad.first); },
                FailsWith<FileError>(bad.second));
  }
  EXPECT_THAT([] { recipe_of(""); }, FailsWith<FileError>("lacks the key 'layers'"));
  EXPECT_THAT([] { recipe_of("layers = []"); }, FailsWith<FileError>("no head"));
}

}  // namespace
}  // namespace plait
