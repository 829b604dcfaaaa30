#include "plait/recipe/network.h"

#include "plait/io/toml.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/views.h"
#include "plait/recipe/dropout_by_word.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait {
namespace {

using testing::Near;

constexpr int64_t kTokens = 24;
constexpr int64_t kWords = 3;

Vocabularies vocabularies_with_a_word_for_each_token() {
  Vocabularies vocabularies;
  for (const int64_t size : {kTokens, int64_t{2}}) {
    data::Vocabulary& names = vocabularies.fields.emplace_back();
    while (names.size() < size) names.add(std::to_string(names.size()));
  }
  return vocabularies;
}

// Synonyms share their row of the table, so the network cannot know that they repeat.
TEST(Network, RepeatedWordsGetTheGradientsOfSynonymsWhateverPrecedesTheLstm) {
  const Layout layout{6, 3, 6, 4, 5};
  const Tensor synonyms = arange(kTokens);
  const Tensor words = remainder(synonyms, kWords);
  for (const std::string layers :
       {"", "{type = 'batch_norm'},",
        "{type = 'dense', width = 5, activation = 'tanh'}, {type = 'layer_norm'},",
        "{type = 'dropout', rate = 0.5},", "{type = 'dropout', rate = 0.5}, {type = 'batch_norm'},",
        "{type = 'lookahead'},", "{type = 'lstm', width = 3},",
        "{type = 'mean_pool'}, {type = 'dense', width = 3, input = ['embedding', 'mean_pool']},"}) {
    SCOPED_TRACE(layers);
    const std::string text = "defaults.dtype = 'float64'\nlayers = [{type = 'embedding', width = 4}," +
                             layers + "{type = 'bilstm', width = 3}, {type = 'softmax'}]";
    const Recipe recipe = parse_recipe(io::parse_toml(text, "r.toml"), "r.toml");
    const Vocabularies vocabularies = vocabularies_with_a_word_for_each_token();
    Network network(recipe, vocabularies);
    network.initialize(random::key(1));
    Tensors parameters;
    for (const NamedTensor& parameter : network.parameters()) parameters.push_back(parameter.value);
    const auto gradients = [&](const Tensor& ids) {
      Batch batch{.layout = layout};
      batch[Feature::word] = Ragged(ids, layout);
      return testing::gradient_of(testing::scalar_of([&](Tensors values) {
        values[0] = take_rows(values[0], words);
        const nn::Substitution substitution(network, values);
        nn::Context context(nn::Mode::training, random::key(2));
        return Tensors{network(batch, context)[0].values()};
      }))(parameters);
    };
    const Tensors expected = gradients(synonyms);
    const Tensors actual = gradients(words);
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(Near(actual[i], expected[i]));
  }
}

Recipe recipe_with(const std::string& layers) {
  return parse_recipe(io::parse_toml("defaults.dtype = 'float64'\nlayers = [" + layers + "]", "r.toml"),
                      "r.toml");
}

// Three spellings. The fourth token has the first one's spelling and the second one's word.
Batch spelled_batch() {
  Batch batch{.layout = {4, 3, 3}, .spellings = asarray(std::vector<int64_t>{0, 1, 2, 0, 0, 1, 1, 0, 2, 0})};
  batch[Feature::word] = Ragged(asarray(std::vector<int64_t>{0, 1, 2, 1, 0, 1, 1, 0, 2, 0}), batch.layout);
  batch[Feature::characters] = Ragged(asarray(std::vector<int64_t>{0, 1, 1, 0, 1, 1}), {2, 3, 1});
  return batch;
}

TEST(Network, DropoutByWordMasksEqualSpellingsAlike) {
  const Batch batch = spelled_batch();
  const Ragged x(ones({10, 4000}), batch.layout);
  const auto masks = [&](nn::Mode mode, uint64_t seed) {
    nn::Context context(mode, random::key(seed));
    return DropoutByWord(0.25)(x, batch, context).values();
  };
  const Tensor first = masks(nn::Mode::training, 1);
  const auto share_equal = [](const Tensor& a, const Tensor& b) {
    return mean(astype(equal(a, b), DType::float64)).item();
  };
  EXPECT_TRUE(Near(first, take_rows(first, batch.spellings)));
  EXPECT_NEAR(share_equal(first, zeros_like(first)), 0.25, 0.02);
  EXPECT_NEAR(mean(first).item(), 1, 0.03);
  // Independent masks agree in 0.25² + 0.75² of their places.
  EXPECT_NEAR(share_equal(slice(first, 0, 0, 2), slice(first, 0, 1, 3)), 0.625, 0.03);
  EXPECT_NEAR(share_equal(first, masks(nn::Mode::training, 2)), 0.625, 0.03);
  EXPECT_TRUE(Near(masks(nn::Mode::inference, 1), x.values()));
}

TEST(Network, GradientsThroughSpellingAndDropoutByWordMatchFiniteDifferences) {
  const Recipe recipe = recipe_with(
      "{type = 'embedding', width = 2}, {type = 'spelling', width = 3, character_width = 2, window = 2},"
      "{type = 'dropout', rate = 0.3, by_word = true, input = ['embedding', 'spelling']},"
      "{type = 'bilstm', width = 2}, {type = 'softmax'}");
  Vocabularies vocabularies = vocabularies_with_a_word_for_each_token();
  for (const char* character : {"a", "b"}) vocabularies.characters.add(character);
  Network network(recipe, vocabularies);
  network.initialize(random::key(1));
  Tensors parameters;
  for (const NamedTensor& parameter : network.parameters()) parameters.push_back(parameter.value);
  const auto scores = [&](const Tensors& values) {
    const nn::Substitution substitution(network, values);
    nn::Context context(nn::Mode::training, random::key(2));
    return Tensors{network(spelled_batch(), context)[0].values()};
  };
  EXPECT_TRUE(testing::MatchesFiniteDifferences(testing::scalar_of(scores), parameters));
}

TEST(Network, DropoutByWordNeedsTokens) {
  const Recipe recipe = recipe_with(
      "{type = 'embedding', width = 2}, {type = 'max_pool'}, {type = 'dropout', rate = 0.3, by_word = true},"
      "{type = 'softmax'}");
  const Vocabularies vocabularies = vocabularies_with_a_word_for_each_token();
  EXPECT_THAT([&] { Network(recipe, vocabularies); },
              testing::FailsWith<FileError>("'by_word' needs an input with a row for each token"));
}

}  // namespace
}  // namespace plait
