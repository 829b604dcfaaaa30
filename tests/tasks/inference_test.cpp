#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <random>
#include <sstream>
#include <thread>

#include "plait/core/format.h"
#include "plait/io/safetensors.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"
#include "plait/tasks/inference/engine.h"
#include "plait/tasks/train.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/pool.h"
#include "support/tensors.h"
#include "support/trips.h"

namespace plait {
namespace {

using inference::Engine;
using inference::MarkerScores;
using testing::FailsWith;
using testing::Near;
using testing::Scratch;
using Strings = std::vector<std::string>;

// Any layers, wired in any way.
std::string random_recipe(uint32_t seed) {
  std::mt19937 random(seed);
  const auto one_of = [&](const Strings& choices) { return choices[random() % choices.size()]; };
  const Strings anywhere = {"type='dense', width=7",
                            "type='dense', width=5, activation='gelu'",
                            "type='dense', width=9, activation='relu'",
                            "type='batch_norm', time_constant=100",
                            "type='batch_norm', time_constant=100",
                            "type='layer_norm'",
                            "type='stabilizer'",
                            "type='highway'",
                            "type='dropout', rate=0.1"};
  const Strings scans = {"type='lookahead'",
                         "type='convolution', width=6, window=4, activation='sigmoid'",
                         "type='lstm', width=5, initial_state=0.2",
                         "type='lstm', width=6, backwards=true, peepholes=true, self_stabilize=true",
                         "type='bilstm', width=9",
                         "type='gru', width=5, initial_state=0.1",
                         "type='gru', width=4, backwards=true",
                         "type='positions'",
                         "type='positions', learned=6",
                         "type='attention', width=6, heads=2, dropout=0.1",
                         "type='attention', width=4, causal=true",
                         "type='bilstm', width=4, cell_width=7, tied=true"};
  std::string layers =
      "{name='l0', type='embedding', width=6, deviation=1},\n"
      "{name='l1', " +
      one_of({"type='embedding', width=3", "type='shape', width=3", "type='spelling', width=5, window=2",
              "type='known_values', width=4", "type='vectors', width=4"}) +
      "},\n";
  Strings of_tokens = {"'l0'", "'l1'"};
  Strings all = of_tokens;
  std::string unused = "'l0', 'l1'";
  bool along_tokens = true;
  for (int index = 2, end = 3 + static_cast<int>(random() % 5); index < end; ++index) {
    const uint32_t kind = along_tokens ? random() % 5 : 0;
    const std::string type = kind < 2 ? one_of(anywhere)
                             : kind < 4
                                 ? one_of(scans)
                                 : formatted("type='{}'", one_of({"first", "last", "max_pool", "mean_pool"}));
    if (random() % 3 == 0 && along_tokens) unused += ", " + one_of(all);
    layers += formatted("{{name='l{}', {}, input=[{}]}},\n", index, type, unused);
    std::string name = formatted("'l{}'", index);
    if (const uint32_t residual = random() % 6; residual < 2) {
      layers += formatted("{{name='r{0}', type='highway', residual='l{0}'}},\n", index);
      layers += formatted("{{name='n{}', type='{}'}},\n", index, residual == 0 ? "layer_norm" : "stabilizer");
      name = formatted("'n{}'", index);
    }
    along_tokens = along_tokens && kind < 4;
    unused = all.emplace_back(name);
    if (along_tokens) of_tokens.push_back(unused);
    if (!along_tokens && index + 1 < end && random() % 2 == 0) {
      unused += ", " + one_of(of_tokens);
      along_tokens = true;
    }
  }
  layers +=
      formatted("{{type='{}', input=[{}, {}]}},\n", one_of({"softmax", "crf"}), unused, of_tokens.back());
  if (random() % 2 == 0) layers += "{type='max_pool', input='l0'}, {type='softmax'},\n";
  const bool has_intents = layers.ends_with("{type='softmax'},\n");
  return formatted(
      "layers = "
      "[\n{}]\n{}[data.words]\nnormalize={}\n{}\n[training]\nepochs=2\n[optimizer]\nlearning_rate=0.05\n",
      layers, has_intents ? "[data.intent]\ncolumn=2\n" : "", seed % 2 == 0,
      one_of({"", "begin='BOS'", "end='EOS'", "begin='BOS'\nend='EOS'"}));
}

Tagger train_with(const std::string& recipe) {
  const Scratch scratch;
  TrainOptions options{.train = scratch.write("trips.txt", testing::trip_columns()),
                       .config = scratch.write("recipe.toml", recipe)};
  if (recipe.find("known_values") != std::string::npos)
    options.values = {{{"to"}, Strings{"st. louis", "boston"}}};
  if (recipe.find("'vectors'") != std::string::npos)
    options.vectors = scratch.write("vectors.txt", "boston 1 2 3\nto -1 0 2\noslo 0 3 1\n");
  return train(options).tagger;
}

const Tagger& trips() {
  static const Tagger tagger = train_with(testing::kTripRecipe);
  return tagger;
}

Strings random_sentences(uint32_t seed, int count) {
  const Strings words = {"show", "flights", "from", "to",   "boston", "Boston",
                         "st.",  "louis",   "oslo", "7:30", "i"};
  std::mt19937 random(seed);
  Strings sentences(count);
  for (std::string& sentence : sentences) {
    for (uint32_t length = random() % 12; length > 0; --length)
      sentence += words[random() % words.size()] + ' ';
  }
  return sentences;
}

struct Input {
  Input(const Model& model, const Strings& sentences) : forms(model) {
    for (const std::string& sentence : sentences) {
      if (model.lexicon.begin() != data::kNoId) words.ids.push_back(forms.add_marker(model.lexicon.begin()));
      std::istringstream text(sentence);
      for (std::string word; text >> word;) words.ids.push_back(forms.add(word));
      if (model.lexicon.end() != data::kNoId) words.ids.push_back(forms.add_marker(model.lexicon.end()));
      words.close_sequence();
    }
  }

  std::vector<Ragged> scores_of_layers(const Model& model) const {
    nn::Context context;
    return model.network(forms.batch(words), context);
  }

  Forms forms;
  data::Sequences words;
};

Tensor without_markers(const Model& model, const Input& input, const Ragged& scores) {
  data::Sequences kept = input.words;
  for (int32_t& form : kept.ids) {
    const int32_t word = input.forms.word(form);
    if (word != data::kNoId && (word == model.lexicon.begin() || word == model.lexicon.end()))
      form = data::kNoId;
  }
  return labelled_rows(scores, kept).scores.values();
}

TEST(Engine, GivesTheScoresOfTheLayersForAnyRecipe) {
  constexpr uint32_t kRecipes = 120;
  double mean_int8_error = 0;
  for (uint32_t seed = 0; seed < kRecipes; ++seed) {
    const std::string recipe = random_recipe(seed);
    SCOPED_TRACE(recipe);
    const Tagger tagger = train_with(recipe);
    const Model& model = tagger.model();
    const Engine engine(model);
    const Input input(model, random_sentences(seed, 9));
    const std::vector<Ragged> expected = input.scores_of_layers(model);
    const std::vector<Ragged> fresh = engine.scores(input.forms, input.words, MarkerScores::wanted);
    for (size_t head = 0; head < expected.size(); ++head)
      ASSERT_TRUE(Near(fresh[head].values(), expected[head].values(), 5e-4));
    // Now from the cache, and with the markers' steps left out.
    const Ragged cached = engine.scores(input.forms, input.words, MarkerScores::unread)[0];
    ASSERT_TRUE(
        testing::SameBits(without_markers(model, input, cached), without_markers(model, input, fresh[0])));

    const Tagger small = tagger.quantize();
    const Tensor rounded =
        Engine(small.model()).scores(input.forms, input.words, MarkerScores::wanted)[0].values();
    const Tensor exact = input.scores_of_layers(small.model())[0].values();
    // A batch norm of a nearly constant column magnifies the rounding, so only the mean is held tightly.
    const double int8_error = mean(abs(rounded - exact)).item() / mean(abs(exact)).item();
    ASSERT_LT(int8_error, 0.15);
    mean_int8_error += int8_error / kRecipes;
  }
  EXPECT_LT(mean_int8_error, 0.01);
}

TEST(Engine, RunsASharedLstmInADirectionOfItsOwn) {
  const Tagger tagger = train_with(R"(layers = [
    {name='words_in', type='embedding', width=4}, {name='ahead', type='lstm', width=4},
    {name='back', same_as='ahead', backwards=true, input='words_in'}, {type='softmax', input=['ahead', 'back']}])");
  const Input input(tagger.model(), random_sentences(1, 5));
  EXPECT_TRUE(Near(Engine(tagger.model()).scores(input.forms, input.words, MarkerScores::wanted)[0].values(),
                   input.scores_of_layers(tagger.model())[0].values(), 1e-5));
}

TEST(Engine, ASteadyCallAsksTheSystemForNoMemory) {
  if (!testing::pool_is_on()) GTEST_SKIP() << "the pool is off";
  for (const Tagger& tagger : {trips(), trips().quantize()}) {
    const Engine engine(tagger.model());
    const Input input(tagger.model(), random_sentences(1, 3));
    const testing::WithThreads one(1);
    const auto run = [&] { engine.scores(input.forms, input.words, MarkerScores::unread); };
    run();
    run();
    const int64_t before = memory_use().system_allocations;
    run();
    EXPECT_EQ(memory_use().system_allocations, before);
  }
}

TEST(Bulk, KeepsTheOrderAndGivesWhatEachSentenceGetsAlone) {
  const Strings sentences = random_sentences(2, 1500);
  for (const Tagger& tagger : {trips(), trips().quantize()}) {
    const testing::WithThreads two(2);
    const std::vector<Prediction> together = tagger.predict(sentences);
    ASSERT_EQ(together.size(), sentences.size());
    for (size_t i = 0; i < sentences.size(); i += 7)
      ASSERT_TRUE(together[i] == tagger.predict(sentences[i])) << i;
  }
}

TEST(Bulk, EightThreadsShareAModelThatHasSeenNoWordYet) {
  const Scratch scratch;
  trips().quantize().save(scratch.path());
  const Strings sentences = random_sentences(3, 120);
  const std::vector<Prediction> expected = load(scratch.path()).predict(sentences);
  const Tagger shared = load(scratch.path());
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (size_t thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (size_t i = thread; i < sentences.size(); i += 8)
        EXPECT_TRUE(shared.predict(sentences[i]) == expected[i]);
      EXPECT_TRUE(shared.predict(sentences) == expected);
    });
  }
}

TEST(Fork, TheChildTagsAsTheParentDoes) {
  const testing::WithThreads two(2);
  const Strings sentences = random_sentences(4, 200);
  const std::vector<Prediction> expected = trips().predict(sentences);
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(20);
    ::_exit(trips().predict(sentences) == expected ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Quantized, WeightsMoveByAtMostHalfAStepOfTheirRowOrColumn) {
  const Tagger small = trips().quantize();
  const NamedTensors rounded = small.model().network.state();
  for (const auto& [name, exact] : trips().model().network.state()) {
    if (exact.rank() != 2) {
      EXPECT_TRUE(testing::SameBits(*find(rounded, name), exact)) << name;
      continue;
    }
    const Tensor step = max(abs(exact), name.ends_with("table") ? 1 : 0, true) / 127;
    const double moved = max(abs(*find(rounded, name) - exact) / step).item();
    EXPECT_THAT(moved, ::testing::AllOf(::testing::Gt(0.3), ::testing::Lt(0.51))) << name;
  }
}

TEST(Quantized, SavingLoadingAndQuantizingAgainChangeNothing) {
  const Scratch scratch;
  const Tagger small = trips().quantize();
  small.save(scratch / "first");
  const Tagger loaded = load(scratch / "first");
  const Strings sentences = random_sentences(5, 20);
  EXPECT_TRUE(loaded.predict(sentences) == small.predict(sentences));
  loaded.quantize().save(scratch / "second");
  EXPECT_TRUE(testing::contents_of(scratch / "first") == testing::contents_of(scratch / "second"));
}

TEST(Quantized, TrainsFurtherInFloat32) {
  const Scratch scratch;
  trips().quantize().save(scratch / "small");
  const Tagger further = train({.train = scratch.write("trips.txt", testing::trip_columns()),
                                .epochs = 1,
                                .init = scratch / "small"})
                             .tagger;
  EXPECT_EQ(further.model().format, NumberFormat::float32);
  EXPECT_EQ(further.predict("fare to boston").tags.back(), "B-to");
}

TEST(Quantized, MissingScalesAndWeightsThatAreNotFiniteAreClearErrors) {
  const Scratch scratch;
  trips().quantize().save(scratch.path());
  auto parts = io::load_parts(scratch.path(), std::vector<std::string_view>{
                                                  "config.json", "vocabularies.json", "weights.safetensors"});
  parts[2].bytes = io::to_safetensors(trips().model().network.state());
  io::save_parts(scratch.path(), parts, io::Overwrite::yes);
  EXPECT_THAT([&] { load(scratch.path()); }, FailsWith<FileError>("expected scales", "embedding.table"));

  trips().save(scratch.path(), io::Overwrite::yes);
  const std::shared_ptr<Model> model = load_model(scratch.path());
  *model->network.state()[0].value.mutable_data<float>() = NAN;
  EXPECT_THAT([&] { quantized(*model); }, FailsWith<Error>("embedding.table", "not finite"));
}

TEST(Quantized, AModelOfFormatVersion3StillLoadsAndPredicts) {
  const Tagger tagger = load(testing::source_path("tests/tasks/model-v3"));
  const Prediction prediction = tagger.predict("Fare from St. Louis to Oslo?");
  EXPECT_EQ(tagger.model().format, NumberFormat::int8);
  ASSERT_EQ(prediction.spans.size(), 2);
  EXPECT_EQ(prediction.spans[1].text, "Oslo");
  // What the model of version 2 gives, from which this one was made.
  EXPECT_NEAR(prediction.spans[1].confidence, 0.98769, 2e-3);
  EXPECT_NEAR(prediction.intent.value().confidence, 0.99232, 2e-3);
}

}  // namespace
}  // namespace plait
