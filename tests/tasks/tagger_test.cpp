#include "plait/tasks/tagger.h"

#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <thread>

#include "plait/io/file.h"
#include "plait/io/json.h"
#include "plait/io/safetensors.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/tasks/model/model.h"
#include "plait/tasks/train.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/trips.h"

namespace plait {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using ::testing::IsEmpty;
using testing::Scratch;
using Strings = std::vector<std::string>;

// Each as "label:text".
Strings spans_of(const Prediction& prediction) {
  Strings spans;
  for (const Span& span : prediction.spans) spans.push_back(span.label + ":" + span.text);
  return spans;
}

TrainResult train_trips(TrainOptions options = {}) {
  const Scratch scratch;
  options.train = scratch.write("trips.txt", testing::trip_columns());
  options.config = scratch.write("trips.toml", testing::kTripRecipe);
  return train(options);
}

const Tagger& trips() {
  static const Tagger tagger = train_trips().tagger;
  return tagger;
}

TEST(Tagger, TagsWhatPeopleType) {
  const Prediction prediction = trips().predict("  I'd fly to ZÜRICH, from St. Louis!");
  EXPECT_THAT(prediction.tokens,
              ElementsAre("I", "'d", "fly", "to", "ZÜRICH", ",", "from", "St.", "Louis", "!"));
  EXPECT_THAT(prediction.tags, ElementsAre("O", "O", "O", "O", "B-to", "O", "O", "B-from", "I-from", "O"));
  ASSERT_THAT(spans_of(prediction), ElementsAre("to:ZÜRICH", "from:St. Louis"));
  EXPECT_EQ(prediction.spans[1].start, 26);
  EXPECT_EQ(prediction.spans[1].end, 35);
  EXPECT_THAT(prediction.spans[1].confidence, ::testing::AllOf(::testing::Gt(0.5), ::testing::Le(1)));
  ASSERT_EQ(prediction.intents.size(), 2);
  EXPECT_EQ(prediction.intents[0].label, "flight");
  EXPECT_NEAR(prediction.intents[0].confidence + prediction.intents[1].confidence, 1, 1e-6);
}

TEST(Tagger, CopesWithUnknownWordsAndEmptySentences) {
  const std::vector<Prediction> predictions =
      trips().predict(Strings{"", "?", "kindly show flights to denver", "fare to st., louis"});
  EXPECT_THAT(predictions[0].tokens, IsEmpty());
  EXPECT_THAT(predictions[0].intents, IsEmpty());
  EXPECT_THAT(predictions[1].tags, ElementsAre("O"));
  EXPECT_THAT(spans_of(predictions[2]), ::testing::Contains("to:denver"));
  EXPECT_THAT(predictions[3].tags, ElementsAre("O", "O", "B-to", "O", "I-to"));
  EXPECT_THAT([] { trips().predict("caf\xE9"); }, FailsWith("UTF-8"));
}

TEST(Tagger, ASentenceIsTaggedTheSameAloneAndBesideALongOne) {
  const std::string brief = "fare to boston";
  std::string lengthy;
  for (int i = 0; i < 10; ++i) lengthy += "from denver to zürich ";
  const Prediction alone = trips().predict(brief);
  ASSERT_EQ(alone.spans.size(), 1);
  for (const Prediction& beside :
       {trips().predict(Strings{brief, lengthy})[0], trips().predict(Strings{lengthy, brief})[1]}) {
    ASSERT_EQ(beside.tags, alone.tags);
    EXPECT_NEAR(beside.spans[0].confidence, alone.spans[0].confidence, 1e-5);
    EXPECT_NEAR(beside.intents[0].confidence, alone.intents[0].confidence, 1e-5);
  }
}

TEST(Tagger, EightThreadsShareOneLoadedModel) {
  const Scratch scratch;
  trips().save(scratch / "model");
  const Tagger tagger = load(scratch / "model");
  Strings sentences = {"fare to boston"};
  while (sentences.size() < 8) sentences.push_back(sentences.back() + " from denver");
  std::vector<std::vector<Prediction>> results(sentences.size());
  {
    std::vector<std::jthread> threads;
    for (size_t i = 0; i < sentences.size(); ++i) {
      threads.emplace_back([&, i] {
        for (int round = 0; round < 20; ++round) results[i].push_back(tagger.predict(sentences[i]));
      });
    }
  }
  for (size_t i = 0; i < sentences.size(); ++i)
    EXPECT_THAT(results[i], ::testing::Each(trips().predict(sentences[i])));
}

TEST(Tagger, EvaluationCountsUnknownLabelsAsWrongAndLeavesOutMarkers) {
  const Scratch scratch;
  const Evaluation evaluation = trips().evaluate({scratch.write(
      "test.txt",
      "Fare fare O\nto fare O\nBoston fare B-to\n\nfare price O\nto price O\ndenver price B-city\n")});
  EXPECT_EQ(evaluation.sequences, 2);
  EXPECT_EQ(evaluation.tokens, 6);
  EXPECT_DOUBLE_EQ(evaluation.error(), 1.0 / 6);
  EXPECT_DOUBLE_EQ(evaluation.heads[0].scores.total.f1(), 0.5);
  EXPECT_DOUBLE_EQ(evaluation.heads[1].scores.error(), 0.5);
  EXPECT_DOUBLE_EQ(evaluation.sentence_accuracy, 0.5);
  EXPECT_LT(evaluation.loss, 0.1);
  EXPECT_THAT([&] { trips().evaluate({scratch.write("a.ctf", "|S0 1:1")}); }, FailsWith("trained on text"));
  EXPECT_THAT([&] { trips().evaluate({scratch.write("b.txt", "a x O\nb y O")}); },
              FailsWith("b.txt:2:", "'x'"));
}

TEST(Tagger, AModelOfFormatVersion1StillLoadsAndPredicts) {
  const Prediction prediction = load(testing::source_path("tests/tasks/model-v1"))
                                    .predict("what is the fare from St. Louis to Zürich today?");
  EXPECT_THAT(spans_of(prediction), ElementsAre("from:St. Louis", "to:Zürich"));
  EXPECT_EQ(prediction.intents.at(0).label, "fare");
}

TEST(Tagger, AModelOfFormatVersion2StillLoadsAndPredicts) {
  const Prediction prediction =
      load(testing::source_path("tests/tasks/model-v2")).predict("Fare from St. Louis to Oslo?");
  ASSERT_THAT(spans_of(prediction), ElementsAre("from:St. Louis", "to:Oslo"));
  EXPECT_NEAR(prediction.spans[1].confidence, 0.98769, 1e-4);
  EXPECT_EQ(prediction.intent.value().label, "fare");
  EXPECT_NEAR(prediction.intent.value().confidence, 0.99232, 1e-4);
}

TEST(Tagger, AModelOfFormatVersion4StillLoadsAndPredicts) {
  const Tagger tagger = load(testing::source_path("tests/tasks/model-v4"));
  const Prediction prediction = tagger.predict("wake me at 4:37");
  EXPECT_THAT(spans_of(prediction), ElementsAre("hour:4", "minute:37"));
  EXPECT_NEAR(prediction.intents.at(1).confidence, 5.173e-5, 1e-7);
  EXPECT_NEAR(tagger.predict("xyzzy").intents.at(0).confidence, 0.5, 0.05);
}

// The first is what the model's own Python code gave.
TEST(Tagger, ModelsOfFormatVersion5StillLoadAndPredict) {
  const Prediction recorded =
      load(testing::source_path("tests/tasks/model-v5-own")).predict("fly to Cape Town");
  EXPECT_EQ(recorded.intent.value().label, "book");
  EXPECT_NEAR(recorded.intent.value().confidence, 0.9953, 1e-4);
  const Prediction encoded =
      load(testing::source_path("tests/tasks/model-v5-encoder")).predict("a fare Ur Az");
  EXPECT_THAT(spans_of(encoded), ElementsAre("city:Ur Az"));
  EXPECT_NEAR(encoded.spans.at(0).confidence, 0.9997, 1e-3);
  EXPECT_EQ(encoded.intent.value().label, "fare");
}

TEST(Tagger, AModelWhoseManifestLacksAPartIsRefused) {
  for (const std::string name : {"model-v5-own", "model-v5-encoder", "model-v6", "model-v6-student"}) {
    const testing::Scratch scratch;
    std::filesystem::copy(testing::source_path("tests/tasks") / name, scratch / name);
    const std::filesystem::path manifest = scratch / name / io::kManifestName;
    const io::Value whole = io::parse_json(io::File::open(manifest).read_exactly(file_size(manifest)), name);
    for (const auto& [part, entry] : *whole.find("parts")->as<io::Value::Table>()) {
      io::Value lacking = whole;
      lacking.find("parts")->erase(part);
      std::ofstream(manifest) << io::to_json(lacking);
      EXPECT_THROW(load(scratch / name), FileError) << name << " without " << part;
    }
  }
}

// Roles rest on hashes, so this also fails if a feature of a span changes its key.
TEST(Tagger, AModelOfFormatVersion6StillLoadsAndPredicts) {
  const Tagger tagger = load(testing::source_path("tests/tasks/model-v6"));
  const Prediction trip = tagger.predict("to nyc out of Cape Town");
  ASSERT_THAT(spans_of(trip), ElementsAre("city:nyc", "city:Cape Town"));
  EXPECT_EQ(trip.spans[0].value, "New York");
  EXPECT_EQ(trip.spans[0].role.value().label, "to");
  EXPECT_EQ(trip.spans[1].role.value().label, "from");
  EXPECT_NEAR(trip.spans[1].role.value().confidence, 0.88182, 1e-4);
  EXPECT_EQ(trip.spans[1].group.value().label, "1");
  EXPECT_THAT(spans_of(tagger.predict("where is ab-42 now")), ElementsAre("ticket:ab-42"));
}

TEST(Tagger, RolesWithoutTheirWeightsAreAClearError) {
  const Scratch scratch;
  std::vector<io::ModelPart> parts = parts_of(*load_model(testing::source_path("tests/tasks/model-v6")));
  std::erase_if(parts, [](const io::ModelPart& part) { return part.name == "roles.safetensors"; });
  io::save_parts(scratch.path(), parts, io::Overwrite::yes);
  EXPECT_THAT([&] { load(scratch.path()); }, FailsWith<FileError>("config-", "does not hold their weights"));
}

TEST(Tagger, WeightsThatDoNotFitTheConfigurationAreAClearError) {
  const Scratch scratch;
  for (const char* name : {"tests/tasks/model-v1", "tests/tasks/model-v2"}) {
    std::vector<io::ModelPart> parts = parts_of(*load_model(testing::source_path(name)));
    const NamedTensors state =
        io::read_safetensors(testing::file_starting(testing::source_path(name), "weights"));
    for (size_t i = 0; i < state.size(); ++i) {
      const Tensor& right = state[i].value;
      Tensors wrong = {zeros({0}, right.dtype()), astype(right, DType::float64), astype(right, DType::int32)};
      if (right.dtype() == DType::int64) wrong.push_back(full({}, INT64_MAX, DType::int64));
      for (const Tensor& value : wrong) {
        NamedTensors changed = state;
        changed[i].value = value;
        parts[2] = io::safetensors_part(parts[2].name, changed);
        io::save_parts(scratch.path(), parts, io::Overwrite::yes);
        EXPECT_THAT([&] { load(scratch.path()); }, FailsWith<FileError>("weights-", "do not fit"))
            << state[i].name << " as " << to_string(value.spec());
      }
    }
  }
}

TEST(Tagger, ScoresThatAreNotFiniteAreAnErrorAndNoPrediction) {
  const auto loaded = [] { return load_model(testing::source_path("tests/tasks/model-v1")); };
  const auto refuses = [](const std::shared_ptr<Model>& model) {
    EXPECT_THAT([&] { Tagger(model).predict("fare to denver"); }, FailsWith("damaged", "not finite"));
  };
  for (const char* name : {"slots.weight", "intent.weight"}) {
    for (const float weight : {NAN, INFINITY}) {
      const std::shared_ptr<Model> model = loaded();
      const NamedTensors state = model->network.state();
      *find(state, name)->mutable_data<float>() = weight;
      refuses(model);
    }
  }
  for (const size_t head : {0, 1}) {
    const std::shared_ptr<Model> model = loaded();
    model->temperatures[head] = 1e-320;
    refuses(model);
  }
}

TEST(Training, TheSeedChoosesTheWeights) {
  const auto weights = [](int64_t seed) {
    return io::to_safetensors(train_trips({.seed = seed, .epochs = 1}).tagger.model().network.state());
  };
  EXPECT_TRUE(weights(1) == weights(1));
  EXPECT_FALSE(weights(1) == weights(2));
}

TEST(Training, CtfStreamsMustLineUp) {
  const Scratch scratch;
  scratch.write("query.wl", "BOS\nEOS\n");
  scratch.write("slots.wl", "O\n");
  TrainOptions options{.train = scratch.write("in.ctf", "0 |S0 0:1 |S2 0:1\n1 |S0 0:1 |S2 0:1\n1 |S0 1:1\n")};
  EXPECT_THAT([&] { train(options); }, FailsWith<FileError>("in.ctf", "--config"));
  options.config = testing::source_path("recipes/atis/bilstm.toml");
  EXPECT_THAT([&] { train(options); },
              FailsWith<FileError>("in.ctf:2:", "2 samples of stream 'S2'", "found 1"));
  scratch.write("in.ctf", "");
  EXPECT_THAT([&] { train(options); }, FailsWith<FileError>("in.ctf", "empty"));
}

}  // namespace
}  // namespace plait
