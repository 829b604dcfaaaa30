#include "plait/recipe/network.h"

#include "plait/io/toml.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/random.h"
#include "plait/ops/rows.h"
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

}  // namespace
}  // namespace plait
