// The frozen layers and parameter groups of a recipe.

#include "plait/tasks/model/model.h"
#include "plait/tasks/train.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/tensors.h"
#include "support/trips.h"

namespace plait {
namespace {

using namespace testing;

class FineTuning : public ::testing::Test {
 protected:
  TrainResult tuned(const std::string& changes) const {
    return train({.train = corpus_,
                  .config = scratch_.write("changes.toml", changes),
                  .epochs = 1,
                  .init = scratch_ / "base"});
  }

  bool moved(const TrainResult& result, const std::string& name) const {
    return !SameBits(*find(result.tagger.model().network.state(), name),
                     *find(base_.tagger.model().network.state(), name));
  }

  Scratch scratch_;
  std::filesystem::path corpus_ = scratch_.write("trips.txt", trip_columns());
  TrainResult base_ = train({.train = corpus_,
                             .out = scratch_ / "base",
                             .config = scratch_.write("trips.toml", kTripRecipe),
                             .epochs = 1});
};

TEST_F(FineTuning, FrozenLayersKeepTheirWeightsAndStillCount) {
  const TrainResult result = tuned("training.frozen = ['embedding', 'encoder.forward']");
  EXPECT_FALSE(moved(result, "embedding.table"));
  EXPECT_FALSE(moved(result, "encoder.forward.input_weight"));
  EXPECT_TRUE(moved(result, "encoder.backward.input_weight"));
  EXPECT_EQ(result.tagger.model().network.parameters().size(),
            base_.tagger.model().network.parameters().size());
}

TEST_F(FineTuning, GroupsGoByNameAndRole) {
  const TrainResult result = tuned(
      "optimizer.groups = [{roles = ['bias', 'table'], rate_factor = 0}, {names = 'slots', rate_factor = "
      "2}]");
  EXPECT_FALSE(moved(result, "embedding.table"));
  EXPECT_FALSE(moved(result, "intent.bias"));
  EXPECT_TRUE(moved(result, "intent.weight"));
  EXPECT_TRUE(moved(result, "slots.bias"));
}

TEST_F(FineTuning, ARecipeWithoutThemStoresNeitherKey) {
  const io::Value& document = base_.tagger.model().recipe.document;
  EXPECT_EQ(document.find("training")->find("frozen"), nullptr);
  EXPECT_EQ(document.find("optimizer")->find("groups"), nullptr);
}

TEST_F(FineTuning, MistakesAreNamedWithTheirLine) {
  const std::pair<std::string, std::string> faults[] = {
      {"training.frozen = ['encode']",
       "no variable lies under 'encode'; there are 'embedding', 'batch_norm', 'encoder'"},
      {"training.frozen = ['embedding', 'batch_norm', 'encoder', 'intent', 'slots']",
       "'frozen' leaves nothing"},
      {"optimizer.groups = [{names = ['slot'], rate_factor = 2}]", "no variable lies under 'slot'"},
      {"optimizer.groups = [{roles = ['biases'], rate_factor = 2}]", "expected the role"},
      {"optimizer.groups = [{rate_factor = 2}]", "a group needs 'names' or 'roles'"},
      {"optimizer.groups = [{roles = 'bias'}]", "a group needs 'rate_factor'"},
      {"optimizer.groups = [{roles = 'bias', weight_decay = 0}]",
       "'weight_decay' needs the optimizer 'adamw'"}};
  for (const auto& fault : faults)
    EXPECT_THAT([&] { tuned("\n" + fault.first); }, FailsWith<FileError>("changes.toml:2: " + fault.second));
}

}  // namespace
}  // namespace plait
