#include <algorithm>
#include <cmath>
#include <sstream>

#include "plait/core/cuda/queue.h"
#include "plait/core/threads.h"
#include "plait/io/json.h"
#include "plait/io/safetensors.h"
#include "plait/ops/creation.h"
#include "plait/ops/random.h"
#include "plait/tasks/model/model.h"
#include "plait/tasks/report.h"
#include "plait/tasks/train.h"
#include "plait/tasks/training/checkpoint.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/files.h"

namespace plait {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using testing::FailsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::Scratch;
using Sentences = std::vector<LabelledSentence>;
using Strings = std::vector<std::string>;

// From words such as "new_york/city", which is a span of two tokens.
LabelledSentence sentence_of(const std::string& intent, const std::string& text) {
  LabelledSentence sentence{.tags = Strings(), .intent = intent};
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const size_t slash = std::min(word.find('/'), word.size());
    std::istringstream parts(word.substr(0, slash));
    for (std::string part, prefix = "B-"; std::getline(parts, part, '_'); prefix = "I-") {
      sentence.tokens.push_back(part);
      sentence.tags->push_back(slash == word.size() ? "O" : prefix + word.substr(slash + 1));
    }
  }
  return sentence;
}

// Generated and model-labelled. After "about" stands a city, an artist or neither, so only the name tells.
Sentences requests() {
  const Strings cities = {"oslo", "lima", "new_york", "rome", "cape_town", "kyiv"};
  Sentences sentences;
  for (const std::string& city : cities) {
    for (const std::string& other : cities) {
      if (city != other)
        sentences.push_back(sentence_of("go", "fly from " + other + "/city to " + city + "/city"));
    }
    for (const char* ask : {"tell me", "more"})
      sentences.push_back(sentence_of("ask", ask + (" about " + city + "/city")));
  }
  for (const std::string artist : {"abba", "queen", "pink_floyd", "adele", "bob_dylan", "sade"}) {
    for (const char* ask : {"play", "please play"})
      sentences.push_back(sentence_of("play", ask + (" " + artist + "/artist")));
    for (const char* ask : {"tell me", "more"})
      sentences.push_back(sentence_of("ask", ask + (" about " + artist + "/artist")));
  }
  for (const std::string thing : {"it", "that", "yourself", "life"})
    sentences.push_back(sentence_of("ask", "more about " + thing));
  return sentences;
}

TrainResult train_on(Sentences sentences, TrainOptions options = {}) {
  options.train = std::move(sentences);
  options.epochs = options.epochs.value_or(25);
  return train(options);
}

const Tagger& assistant() {
  static const Tagger tagger = train_on(requests()).tagger;
  return tagger;
}

Strings spans_of(const Prediction& prediction) {
  Strings spans;
  for (const Span& span : prediction.spans) spans.push_back(span.label + ":" + span.text);
  return spans;
}

std::string weights_of(const Tagger& tagger) { return io::to_safetensors(tagger.model().network.state()); }

struct Listener : Progress {
  void note(std::string_view line) override { notes.append(line).push_back('\n'); }
  void epoch_done(const Epoch& epoch) override { rates.push_back(epoch.tally.learning_rate); }

  std::string notes;
  std::vector<double> rates;
};

TEST(DefaultModel, FindsUnknownWordsByTheirContextInAnyCase) {
  const Prediction prediction = assistant().predict("Fly from Zagreb to NEW YORK!");
  EXPECT_THAT(spans_of(prediction), ElementsAre("city:Zagreb", "city:NEW YORK"));
  EXPECT_EQ(prediction.intent.value().label, "go");
  EXPECT_EQ(prediction.spans.at(0).confidence,
            assistant().predict("fly from zagreb to new york").spans.at(0).confidence);
}

TEST(DefaultModel, ASentenceIsTaggedTheSameAloneAndBesideALongOne) {
  std::string lengthy;
  for (int i = 0; i < 8; ++i) lengthy += "fly from rome to lima ";
  const Prediction alone = assistant().predict("more about zappa");
  for (const Prediction& beside : {assistant().predict(Strings{alone.sentence, "", lengthy})[0],
                                   assistant().predict(Strings{lengthy, alone.sentence})[1]}) {
    ASSERT_EQ(beside.tags, alone.tags);
    EXPECT_NEAR(beside.intents[0].confidence, alone.intents[0].confidence, 1e-5);
  }
  EXPECT_THAT(assistant().predict("", {.n_best = 2, .probabilities = true}).tags, IsEmpty());
}

// Three tokens have 41 legal taggings with two labels, so the n best are all of them.
TEST(DefaultModel, ConfidencesAndTagProbabilitiesAreSumsOverTheTaggings) {
  const Prediction prediction = assistant().predict("play zed yow", {.n_best = 100, .probabilities = true});
  const std::vector<Tagging>& taggings = prediction.n_best.value();
  ASSERT_EQ(taggings.size(), 41);
  EXPECT_EQ(taggings[0].tags, prediction.tags);
  const auto share = [&](const auto& holds) {
    double total = 0;
    for (const Tagging& tagging : taggings) total += holds(tagging) ? tagging.confidence : 0;
    return total;
  };
  EXPECT_NEAR(share([](const Tagging&) { return true; }), 1, 1e-4);
  ASSERT_FALSE(prediction.spans.empty());
  for (Span span : prediction.spans) {
    const double confidence = std::exchange(span.confidence, 0);
    EXPECT_NEAR(confidence,
                share([&](const Tagging& each) { return std::ranges::count(each.spans, span) > 0; }), 1e-4);
  }
  for (const RankedLabel& tag : prediction.tag_probabilities.value().at(2)) {
    EXPECT_NEAR(tag.confidence, share([&](const Tagging& each) { return each.tags[2] == tag.label; }), 1e-4);
  }
}

TEST(DefaultModel, AThresholdGivesNoIntent) {
  const Prediction sure = assistant().predict("play abba", {.intent_threshold = 0.5});
  EXPECT_EQ(sure.intent.value().label, "play");
  const Prediction none =
      assistant().predict("play abba", {.intent_threshold = std::nextafter(sure.intent->confidence, 2)});
  EXPECT_FALSE(none.intent);
  EXPECT_EQ(none.intents, sure.intents);
  EXPECT_EQ(to_text(none), "play [abba](artist)\t(none)\n");
  EXPECT_THAT([] { assistant().predict("a", {.intent_threshold = 2}); }, FailsWith("from 0 to 1"));
}

TEST(DefaultModel, EvenRandomWeightsGiveOnlyLegalTags) {
  for (const Strings& names :
       {Strings{"O", "B-a", "I-a", "B-b", "I-b"}, {"O", "B-a", "I-a", "E-a", "S-a", "S-b"}}) {
    data::Field tags;
    for (const std::string& name : names) tags.vocabulary.add(name);
    const auto head = crf_head(tags.vocabulary);
    const Ragged scores(random::uniform(random::key(1), {300, std::ssize(names)}, -5, 5),
                        Layout::uniform(60, 5));
    nn::Context building = nn::Context::for_building(random::key(2));
    head->decode(scores, building);
    tags.sequences = head->read(scores).labels;
    EXPECT_THAT(tags.counts(), ::testing::Each(::testing::Gt(0)));
    EXPECT_EQ(rewrite_tags(tags, head->scheme().notation()), 0);
  }
}

TEST(DefaultModel, EvaluationListsMistakesAndReadsAnyScheme) {
  LabelledSentence iobes = sentence_of("go", "fly from cape_town/city to oslo/city");
  iobes.tags = {"O", "O", "B-city", "E-city", "O", "S-city"};
  const Evaluation evaluation = assistant().evaluate(
      {Sentences{iobes, sentence_of("hear", "play abba/band")}}, {.mistakes = true, .confusions = true});
  EXPECT_DOUBLE_EQ(evaluation.error(), 1.0 / 8);
  EXPECT_DOUBLE_EQ(evaluation.sentence_accuracy, 0.5);
  EXPECT_TRUE(std::isfinite(evaluation.loss));
  EXPECT_DOUBLE_EQ(evaluation.heads[0].confidence.value().error, 1.0 / 3);
  EXPECT_THAT(to_text(evaluation),
              ::testing::StartsWith("line 2, tags:\n  gold       play [abba](band)\n"
                                    "  predicted  play [abba](artist)\n"
                                    "line 2, intent: play abba\n  gold       hear\n  predicted  play\n"));
  EXPECT_THAT(io::to_json(to_value(evaluation)),
              HasSubstr(R"("confusions": [{"gold": "band", "predicted": "artist", "count": 1}])"));
}

TEST(DefaultModel, TagsThatMarkNoSpansAreNotScoredAsOutside) {
  const Sentences parts_of_speech = {{.tokens = {"more", "about"}, .tags = Strings{"ADJ", "ADP"}}};
  EXPECT_THAT([&] { assistant().evaluate({parts_of_speech}); }, FailsWith("finds spans", "'ADJ'"));
}

TEST(DefaultModel, LearnsFromTagsAloneIntentsAloneOrAMixture) {
  Sentences tags = requests();
  Sentences intents = requests();
  for (LabelledSentence& sentence : tags) sentence.intent.reset();
  for (LabelledSentence& sentence : intents) sentence.tags.reset();
  const Prediction tagged = train_on(tags, {.epochs = 10}).tagger.predict("please play queen");
  EXPECT_THAT(spans_of(tagged), ElementsAre("artist:queen"));
  EXPECT_THAT(tagged.intents, IsEmpty());
  const Prediction classed = train_on(intents, {.epochs = 5}).tagger.predict("please play queen");
  EXPECT_THAT(classed.tags, IsEmpty());
  EXPECT_EQ(classed.intent.value().label, "play");

  EXPECT_EQ(assistant().evaluate({intents}).heads.size(), 1);
  tags.insert(tags.end(), intents.begin(), intents.end());
  const Tagger mixed = train_on(tags, {.epochs = 4, .minibatch = 8}).tagger;
  EXPECT_EQ(to_text(mixed.predict("please play queen")), "please play [queen](artist)\tplay\n");
}

TEST(DefaultModel, JoinedIntentsAreOneSetAndIob1IsRewritten) {
  Sentences sentences = {sentence_of("b#a", "to oslo/city"), sentence_of("a#b", "to new_york/city"),
                         sentence_of("a", "hi")};
  sentences[0].tags = {"O", "I-city"};
  sentences[1].tags = {"O", "I-city", "I-city"};
  Listener listener;
  const Tagger tagger = train_on(sentences, {.progress = &listener}).tagger;
  EXPECT_THAT(listener.notes, HasSubstr("rewrote 2 tags as legal IOB2"));
  EXPECT_THAT(tagger.model().labels(1).names(), ElementsAre("b#a", "a"));
  EXPECT_EQ(tagger.evaluate({sentences}).sentence_accuracy, 1);
}

TEST(DefaultModel, HoldsOutDevDataOrSaysThatItOverlaps) {
  Listener listener;
  Sentences sentences = requests();
  sentences.push_back(sentence_of("rare", "only once/time"));
  const TrainResult held = train_on(sentences, {.epochs = 1, .folds = 0, .progress = &listener});
  EXPECT_THAT(listener.notes, HasSubstr("holding out 11 of the 71"));
  EXPECT_EQ(held.dev.value().sequences, 11);
  EXPECT_THAT(held.tagger.model().labels(1).names(), Contains("rare"));

  const Sentences dev = {sentence_of("go", "fly home"), sentences[0]};
  EXPECT_THAT(train_on(sentences, {.dev = dev, .epochs = 1}).warnings,
              ElementsAre(HasSubstr("1 of the 2 dev sentences")));
}

// The model is sure of its own view, so dev labels that often disagree with it call for a higher temperature.
TEST(DefaultModel, NoisyDevLabelsLowerTheConfidence) {
  Sentences dev = requests();
  for (size_t i = 0; i < dev.size(); i += 2) dev[i].intent = dev[i].intent == "go" ? "ask" : "go";
  const TrainResult result = train_on(requests(), {.dev = dev, .epochs = 10});
  EXPECT_NEAR(result.dev.value().heads[1].confidence.value().error, 0.5, 0.05);
  EXPECT_NEAR(result.tagger.predict("play abba").intents[0].confidence, 0.5, 0.15);
}

TEST(DefaultModel, KeepsTheEpochThatDidBestOnDev) {
  // The more it learns, the worse it does on these.
  Sentences dev;
  while (dev.size() < 200) dev.push_back(sentence_of("go", "more about life"));
  for (LabelledSentence& sentence : dev) sentence.tags.reset();
  Sentences sentences = requests();
  for (int copy = 0; copy < 10; ++copy)
    sentences.insert(sentences.end(), {sentences[0], sentences[1], sentences[2]});
  const Scratch scratch;
  const TrainResult result = train_on(
      sentences,
      {.dev = dev, .config = scratch.write("slow.toml", "optimizer.learning_rate = 3e-4"), .epochs = 20});
  EXPECT_LT(result.kept_epoch, 20);
  EXPECT_EQ(result.dev.value().error(), 0);
}

TEST(DefaultModel, AListedNameIsFoundThoughNoSentenceHeldIt) {
  const Scratch scratch;
  // More names than a run could learn by heart, from the same letters in both lists.
  std::string cities = "oslo\nlima\nNew York\nrome\nSt. Gallen\n";
  Strings artists = {"abba", "queen", "AC/DC"};
  for (int i = 0; i < 4000; ++i) {
    std::string name;
    for (int rest = i * 7919 % 4001 + 4001; rest > 0; rest /= 20) name += static_cast<char>('b' + rest % 20);
    if (i % 5 == 0) name.insert(1, 1, ' ');
    i % 2 == 0 ? void(cities += name + "\n") : artists.push_back(name);
  }
  train_on(requests(), {.out = scratch / "model",
                        .epochs = 40,
                        .values = {{{"city"}, scratch.write("cities.txt", cities)}, {{"artist"}, artists}}});
  std::filesystem::remove(scratch / "cities.txt");
  const Tagger tagger = load(scratch / "model");
  EXPECT_THAT(spans_of(tagger.predict("more about st gallen")), ElementsAre("city:st gallen"));
  EXPECT_THAT(spans_of(tagger.predict("more about AC/DC")), ElementsAre("artist:AC/DC"));
  for (size_t i = 10; i < 30; ++i) {
    EXPECT_THAT(spans_of(tagger.predict("more about " + artists[i])), ElementsAre("artist:" + artists[i]));
  }
  EXPECT_THAT(spans_of(tagger.predict("fly from zagreb to rome")), ElementsAre("city:zagreb", "city:rome"));
  EXPECT_THAT([&] { train_on(requests(), {.values = {{{"citty"}, artists}}}); },
              FailsWith("did you mean 'city'?"));
}

struct CudaTagger : ::testing::Test {
  void SetUp() override { PLAIT_SKIP_WITHOUT(Device::cuda); }
};

TEST_F(CudaTagger, TrainsAndPredictsAsTheCpuDoes) {
  const Scratch scratch;
  const auto loss_on = [&](Device device) {
    return train_on(requests(), {.out = scratch / to_string(device),
                                 .device = device,
                                 .epochs = 1,
                                 .values = {{{"city"}, Strings{"oslo"}}}})
        .last_epoch.loss();
  };
  EXPECT_NEAR(loss_on(Device::cuda), loss_on(Device::cpu), 1e-3);
  assistant().save(scratch / "whole");
  const Prediction expected = assistant().predict("fly from Lima to cape town");
  const Prediction found = load(scratch / "whole", Device::cuda).predict(expected.sentence);
  EXPECT_EQ(found.tags, expected.tags);
  EXPECT_NEAR(found.spans.at(1).confidence, expected.spans.at(1).confidence, 1e-4);
  EXPECT_NEAR(found.intents.at(0).confidence, expected.intents.at(0).confidence, 1e-4);
  EXPECT_EQ(load(scratch / "cuda").predict("play abba").tags.size(), 2);
}

TEST_F(CudaTagger, AStepUploadsOnceAndDoesNotWait) {
  struct Counter : Progress {
    void note(std::string_view /*line*/) override { before = cuda::waits; }
    void epoch_done(const Epoch& epoch) override {
      waits.push_back(cuda::waits - before);
      uploads.push_back(cuda::uploads);
      steps.push_back(epoch.tally.minibatches);
    }
    int64_t before = 0;
    std::vector<int64_t> waits, uploads, steps;
  } counter;
  train_on(requests(), {.device = Device::cuda, .epochs = 2, .minibatch = 30, .progress = &counter});
  ASSERT_GT(counter.steps.at(1), 5);
  // The losses and the guesses, once for 32 steps.
  EXPECT_EQ(counter.waits[0], 2 * divide_up(counter.steps[0], 32));
  // The weights went before the first epoch.
  EXPECT_EQ(counter.uploads[1] - counter.uploads[0], counter.steps[1]);
}

TEST(DefaultModel, PretrainedVectorsPlaceWordsThatTrainingNeverSaw) {
  const Scratch scratch;
  std::string vectors;
  for (const char* city : {"oslo", "lima", "rome", "kyiv", "Zagreb"})
    vectors += city + std::string(" 1 0 0\n");
  for (const char* artist : {"abba", "queen", "adele", "sade", "zappa"})
    vectors += artist + std::string(" 0 1 0\n");
  train_on(requests(), {.out = scratch / "model", .vectors = scratch.write("vectors.txt", vectors)});
  const Tagger tagger = load(scratch / "model");
  EXPECT_THAT(spans_of(tagger.predict("more about zagreb")), ElementsAre("city:zagreb"));
  EXPECT_THAT(spans_of(tagger.predict("more about zappa")), ElementsAre("artist:zappa"));
}

TEST(FurtherTraining, StartsFromTheSavedWeightsAndLearnsNewWordsAndLabels) {
  const Scratch scratch;
  assistant().save(scratch / "old");
  Sentences news = {sentence_of("wake", "wake me at seven/time"),
                    sentence_of("wake", "alarm at half_past_six/time")};
  const auto still = scratch.write("still.toml", "optimizer.learning_rate = 1e-9");
  const TrainResult unmoved = train_on(news, {.config = still, .epochs = 1, .init = scratch / "old"});
  EXPECT_THAT(spans_of(unmoved.tagger.predict("fly from new york to lima")),
              ElementsAre("city:new york", "city:lima"));
  EXPECT_THAT(unmoved.warnings, Contains(HasSubstr("will forget")));
  const auto start_score = [](const Tagger& tagger) {
    const NamedTensors state = tagger.model().network.state();
    const Tensor& moves = *find(state, "slots.head.crf.transitions");
    return moves.to_vector<float>()[moves.size() - moves.shape(1)];
  };
  EXPECT_NEAR(start_score(unmoved.tagger), start_score(assistant()), 1e-6);

  for (const LabelledSentence& sentence : requests()) news.push_back(sentence);
  train_on(news, {.out = scratch / "new", .init = scratch / "old"});
  EXPECT_EQ(to_text(load(scratch / "new").predict("wake me at seven")), "wake me at [seven](time)\twake\n");
  EXPECT_EQ(to_text(load(scratch / "new").predict("play sade")), "play [sade](artist)\tplay\n");
}

TEST(FurtherTraining, TakesAModelOfFormatVersion1) {
  const Tagger tagger = train_on({sentence_of("fare", "fare via oslo/via")},
                                 {.init = testing::source_path("tests/tasks/model-v1")})
                            .tagger;
  EXPECT_THAT(tagger.model().labels(0).names(), Contains("B-via"));
  EXPECT_THAT(spans_of(tagger.predict("fare via oslo")), ElementsAre("via:oslo"));
}

struct Resuming : ::testing::Test {
  ~Resuming() override { set_thread_count(0); }

  void interrupt_after(int steps, TrainOptions options) const {
    options.interrupted = [&] { return --steps == 0; };
    EXPECT_THAT([&] { train_on(requests(), options); }, FailsWith<Interrupted>("--resume"));
  }

  Scratch scratch;
};

TEST_F(Resuming, AnInterruptedRunEndsWithTheSameFilesOnAnyNumberOfThreads) {
  Listener straight;
  set_thread_count(1);
  train_on(requests(), {.out = scratch / "straight", .epochs = 4, .progress = &straight});

  Listener broken;
  set_thread_count(2);
  TrainOptions options{.out = scratch / "broken", .epochs = 4, .resume = true, .progress = &broken};
  for (const int steps : {1, 16, 5}) interrupt_after(steps, options);
  EXPECT_FALSE(io::holds_model(scratch / "broken"));
  EXPECT_NO_THROW(load(scratch / "broken" / "checkpoint"));
  train_on(requests(), options);
  EXPECT_TRUE(testing::contents_of(scratch / "broken") == testing::contents_of(scratch / "straight"));
  EXPECT_EQ(broken.rates, straight.rates);
}

TEST_F(Resuming, FourEpochsAreTwoAndTwoMoreWithADecayingRate) {
  const auto config = scratch.write(
      "decay.toml", "optimizer = {schedule = 'exponential', decay = 0.5}\ntraining.keep = 'last'");
  Listener straight;
  Listener halves;
  const Tagger whole = train_on(requests(), {.config = config, .epochs = 4, .progress = &straight}).tagger;
  train_on(requests(), {.out = scratch / "model", .config = config, .epochs = 2, .progress = &halves});
  const TrainResult resumed =
      train_on(requests(), {.out = scratch / "model", .epochs = 4, .resume = true, .progress = &halves});
  EXPECT_TRUE(weights_of(resumed.tagger) == weights_of(whole));
  EXPECT_EQ(halves.rates, straight.rates);
  EXPECT_NEAR(straight.rates.at(3) / straight.rates.at(1), 0.25, 0.05);
}

TEST_F(Resuming, RefusesOtherDataOrSettingsAndNeverLosesARun) {
  const auto out = scratch / "model";
  interrupt_after(15, {.out = out, .epochs = 3});
  const auto before = testing::contents_of(out);
  Sentences other = requests();
  other[3].intent = "ask";
  EXPECT_THAT([&] { train_on(requests(), {.out = out}); }, FailsWith("unfinished run", "--resume"));
  EXPECT_THAT([&] { train_on(other, {.out = out, .epochs = 3, .resume = true}); },
              FailsWith("other --train"));
  EXPECT_THAT([&] { train_on(requests(), {.out = out, .seed = 2, .resume = true}); },
              FailsWith("training.seed"));
  EXPECT_THAT([&] { train_on(requests(), {.out = out, .epochs = 1, .resume = true}); },
              FailsWith("reached epoch 2"));
  EXPECT_TRUE(testing::contents_of(out) == before);

  assistant().save(scratch / "saved");
  EXPECT_THAT([&] { train_on(requests(), {.out = scratch / "saved", .resume = true}); },
              FailsWith("no checkpoint"));
}

TEST_F(Resuming, CountsThatNoRunCouldHaveReachedAreRefused) {
  const TrainOptions options{.out = scratch.path(), .resume = true};
  interrupt_after(2, options);
  const auto folder = checkpoint_folder(scratch.path());
  const Checkpoint saved = load_checkpoint(folder);
  const auto expect_refusal = [&](const auto& change, const char* cause) {
    Checkpoint changed = saved;
    change(changed);
    save_checkpoint(folder, *load_model(folder), changed);
    EXPECT_THAT([&] { train_on(requests(), options); }, FailsWith(cause));
  };
  expect_refusal([](Checkpoint& run) { run.position.steps = int64_t{1} << 40; }, "does not lie in epoch 1");
  expect_refusal([](Checkpoint& run) { run.position.epochs = 1; }, "does not lie in epoch 2");
  expect_refusal([](Checkpoint& run) { run.position.this_epoch.tokens = INT64_MAX; }, "'tokens' must be");
  expect_refusal([](Checkpoint& run) { run.stream.window = INT64_MAX; }, "'window' must be");
  for (const int64_t steps : {int64_t{-1}, INT64_MAX}) {
    const auto change = [&](Checkpoint& run) {
      std::ranges::find(run.optimizer, "steps", &NamedTensor::name)->value = full({}, steps, DType::int64);
    };
    expect_refusal(change, "'steps' does not fit a run of 2 steps");
  }
}

struct SluTraining : testing::PublicData {
  SluTraining() : PublicData("slu") {}
};

// A short run; `./run bench tagger` takes the whole one. Always answering "flight" gets 71% right.
TEST_F(SluTraining, TheDefaultModelLearnsAtisAndReadsItsText) {
  const TrainResult result = train({.train = data("atis/train"), .dev = data("atis/dev"), .epochs = 3});
  EXPECT_GT(result.dev.value().heads[0].scores.total.f1(), 0.92);
  EXPECT_LT(result.dev.value().heads[1].scores.error(), 0.12);
  const Prediction prediction = result.tagger.predict("I'd like flights from St. Louis to Denver.");
  EXPECT_THAT(prediction.tokens,
              ElementsAre("I'd", "like", "flights", "from", "St.", "Louis", "to", "Denver", "."));
  EXPECT_THAT(spans_of(prediction), ElementsAre("fromloc.city_name:St. Louis", "toloc.city_name:Denver"));
}

}  // namespace
}  // namespace plait
