#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "plait.h"
#include "plait/core/threads.h"
#include "plait/io/json.h"
#include "plait/tasks/report.h"
#include "plait/tasks/train.h"
#include "support/files.h"
#include "support/trips.h"

namespace plait {
namespace {

using ::testing::HasSubstr;

using TaggerHandle = std::unique_ptr<plait_tagger, decltype(&plait_free_tagger)>;
using PredictionHandle = std::unique_ptr<plait_prediction, decltype(&plait_free_prediction)>;

constexpr std::array kSentences = {"show flights from zürich to st. louis", "", "fare to denver",
                                   "what is the fare from boston to oslo today?"};

const std::string& model_folder() {
  static const testing::Scratch scratch;
  static const std::string folder = [] {
    train({.train = scratch.write("trips.txt", testing::trip_columns()),
           .out = scratch / "model",
           .config = scratch.write("trips.toml", testing::kTripRecipe)});
    return (scratch / "model").string();
  }();
  return folder;
}

std::string taken(char* text) {
  std::string copy = text != nullptr ? text : "NULL";
  plait_free_text(text);
  return copy;
}

class CInterface : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(tagger, nullptr); }

  PredictionHandle predict(const char* sentence, const plait_options* options = nullptr) const {
    return {plait_predict(tagger.get(), sentence, options, nullptr), plait_free_prediction};
  }

  static std::string json_of(const PredictionHandle& prediction) {
    return taken(plait_to_json(prediction.get(), nullptr));
  }

  // The message of a call that fails.
  template <class Function, class... Arguments>
  static std::string failure_of(Function function, Arguments... arguments) {
    char* error = nullptr;
    EXPECT_FALSE(function(arguments..., &error));
    EXPECT_FALSE(function(arguments..., nullptr));
    return taken(error);
  }

  TaggerHandle tagger{plait_load(model_folder().c_str(), nullptr, nullptr), plait_free_tagger};
  const Tagger reference = load(model_folder());
};

TEST_F(CInterface, EachSpanHasAMeaning) {
  tagger.reset(plait_load(testing::source_path("tests/tasks/model-v6").c_str(), nullptr, nullptr));
  const PredictionHandle trip = predict("fly from NYC to Oslo");
  ASSERT_EQ(trip->span_count, 2);
  EXPECT_STREQ(trip->meanings[0].value, "New York");
  EXPECT_STREQ(trip->meanings[1].value, "Oslo");
  EXPECT_STREQ(trip->meanings[1].role, "to");
  EXPECT_STREQ(trip->meanings[1].group, "1");
  EXPECT_GT(std::min(trip->meanings[1].role_confidence, trip->meanings[1].group_confidence), 0.5);
  const PredictionHandle weather = predict("weather in Oslo");
  ASSERT_EQ(weather->span_count, 1);
  EXPECT_EQ(weather->meanings[0].role, nullptr);
  EXPECT_EQ(weather->meanings[0].group, nullptr);
}

TEST_F(CInterface, APredictionOutlivesItsSentenceAndItsTagger) {
  const PredictionHandle found = predict(std::string(kSentences[0]).c_str());
  tagger.reset();
  const Prediction expected = reference.predict(kSentences[0]);

  EXPECT_EQ(std::vector<std::string>(found->tokens, found->tokens + found->token_count), expected.tokens);
  EXPECT_EQ(std::vector<std::string>(found->tags, found->tags + found->token_count), expected.tags);
  ASSERT_EQ(found->intent_count, 2);
  EXPECT_EQ(found->intent, found->intents);
  EXPECT_STREQ(found->intents[0].label, "flight");
  EXPECT_EQ(found->intents[1].confidence, expected.intents[1].confidence);

  ASSERT_EQ(found->span_count, 2);
  const plait_span& to = found->spans[1];
  EXPECT_STREQ(to.label, "to");
  EXPECT_STREQ(to.text, "st. louis");
  EXPECT_EQ(to.confidence, expected.spans[1].confidence);
  // The ü before it takes two bytes.
  EXPECT_THAT((std::array{to.start, to.end, to.byte_start, to.byte_end}),
              ::testing::ElementsAre(28, 37, 29, 38));
}

TEST_F(CInterface, AnEmptySentenceHasNothing) {
  const PredictionHandle found = predict("");
  EXPECT_EQ(found->token_count + found->span_count + found->intent_count, 0);
  EXPECT_EQ(found->intent, nullptr);
}

TEST_F(CInterface, EachOptionReachesTheTagger) {
  const char* sentence = kSentences[3];
  const std::pair<plait_options, PredictOptions> cases[] = {
      {{.intent_threshold = 1}, {.intent_threshold = 1}},
      {{.n_best = 3}, {.n_best = 3}},
      {{.probabilities = true}, {.probabilities = true}},
      {{.tokenized = true}, {.tokenized = true}}};
  for (const auto& [options, expected] : cases) {
    const std::string json = json_of(predict(sentence, &options));
    EXPECT_EQ(json, io::to_json(to_value(reference.predict(sentence, expected))));
    EXPECT_NE(json, json_of(predict(sentence)));
  }
  EXPECT_EQ(predict(sentence, &cases[0].first)->intent, nullptr);
}

TEST_F(CInterface, ManySentencesKeepTheirOrder) {
  std::array<plait_prediction*, kSentences.size()> found{};
  char stale = 0;
  char* error = &stale;
  ASSERT_TRUE(
      plait_predict_many(tagger.get(), kSentences.data(), found.size(), nullptr, found.data(), &error));
  EXPECT_EQ(error, nullptr);
  const auto expected = reference.predict(std::vector<std::string>(kSentences.begin(), kSentences.end()));
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(json_of({found[i], plait_free_prediction}), io::to_json(to_value(expected[i])));
  }
  EXPECT_TRUE(plait_predict_many(tagger.get(), nullptr, 0, nullptr, nullptr, nullptr));
}

TEST_F(CInterface, ThreadsShareATaggerAndGetTheirOwnErrors) {
  std::vector<std::string> expected;
  for (const char* sentence : kSentences)
    expected.push_back(io::to_json(to_value(reference.predict(sentence))));
  std::vector<std::jthread> threads;
  for (int self = 0; self < 8; ++self) {
    threads.emplace_back([&, self] {
      const plait_options wrong{.n_best = -1 - self};
      for (size_t round = 0; round < 20; ++round) {
        const size_t which = (self + round) % kSentences.size();
        EXPECT_EQ(json_of(predict(kSentences[which])), expected[which]);
        EXPECT_THAT(failure_of(plait_predict, tagger.get(), "fare", &wrong),
                    HasSubstr("got " + std::to_string(wrong.n_best)));
      }
    });
  }
}

TEST_F(CInterface, SetsTheThreadCount) {
  EXPECT_TRUE(plait_set_thread_count(3, nullptr));
  EXPECT_EQ(thread_count(), 3);
  EXPECT_TRUE(plait_set_thread_count(0, nullptr));
  EXPECT_THAT(failure_of(plait_set_thread_count, -1), HasSubstr("got -1"));
}

TEST_F(CInterface, BadInputIsAMessage) {
  EXPECT_THAT(failure_of(plait_load, "no-such-\xff", nullptr), HasSubstr("no-such-\\x"));
  EXPECT_THAT(failure_of(plait_load, nullptr, nullptr), HasSubstr("expected a folder, got NULL"));
  EXPECT_THAT(failure_of(plait_load, model_folder().c_str(), "gpu"), HasSubstr("'cpu' or 'cuda', got 'gpu'"));
  EXPECT_THAT(failure_of(plait_predict, nullptr, "fare", nullptr), HasSubstr("expected a tagger"));
  EXPECT_THAT(failure_of(plait_predict, tagger.get(), nullptr, nullptr), HasSubstr("expected a sentence"));
  EXPECT_THAT(failure_of(plait_predict, tagger.get(), "z\xfcrich", nullptr), HasSubstr("UTF-8"));
  EXPECT_THAT(failure_of(plait_to_json, nullptr), HasSubstr("expected a prediction"));
}

TEST_F(CInterface, OneBadSentenceAmongManyWritesNoPrediction) {
  std::array<plait_prediction*, 2> found{};
  const auto failure_with = [&](const char* second, plait_prediction** room) {
    const std::array sentences = {"fare", second};
    return failure_of(plait_predict_many, tagger.get(), sentences.data(), found.size(), nullptr, room);
  };
  EXPECT_THAT(failure_with("z\xfcrich", found.data()), HasSubstr("UTF-8"));
  EXPECT_THAT(failure_with(nullptr, found.data()), HasSubstr("at index 1"));
  EXPECT_THAT(failure_with("fare", nullptr), HasSubstr("room for the predictions"));
  EXPECT_THAT(found, ::testing::Each(nullptr));
}

}  // namespace
}  // namespace plait
