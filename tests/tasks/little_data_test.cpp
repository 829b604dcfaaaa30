#include <cmath>
#include <random>
#include <set>

#include "plait/io/json.h"
#include "plait/ops/random.h"
#include "plait/tasks/model/model.h"
#include "plait/tasks/report.h"
#include "plait/tasks/training/hold_out.h"
#include "support/cli.h"

namespace plait {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using testing::Scratch;
using Sentences = std::vector<LabelledSentence>;
using Strings = std::vector<std::string>;

std::string random_word(std::mt19937& generator) {
  std::string word;
  for (size_t length = 4 + generator() % 4; length > 0; --length)
    word += static_cast<char>('a' + generator() % 26);
  return word;
}

// Generated and model-labelled. The last word is a name of its own, so no two sentences are alike.
Sentences requests(int count, uint32_t seed = 1, const Strings& intents = {"play", "book", "call"}) {
  std::mt19937 generator(seed);
  const Strings openings = {"please", "could you", "now", "i want to"};
  Sentences sentences;
  for (int index = 0; index < count; ++index) {
    const std::string& intent = intents[index % intents.size()];
    const std::string start = openings[generator() % openings.size()] + ' ' + intent + ' ';
    const std::string text = start + random_word(generator);
    sentences.push_back({.text = text,
                         .entities = {{{std::ssize(start), std::ssize(text), intent + "_name"}}},
                         .intent = intent});
  }
  return sentences;
}

// Nothing but learning each by heart tells the intent.
Sentences arbitrary(int count) {
  std::mt19937 generator(2);
  Sentences sentences;
  while (std::ssize(sentences) < count)
    sentences.push_back({.text = random_word(generator) + ' ' + random_word(generator),
                         .intent = generator() % 2 == 0 ? "a" : "b"});
  return sentences;
}

Sentences joined(Sentences first, const Sentences& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

double intent_accuracy(const Evaluation& evaluation) { return 1 - evaluation.heads.back().scores.error(); }

TEST(LittleData, EverySentenceIsLearnedAndNoneFlattersTheScores) {
  // Folds, a held-out part, and one of a stream. A copy must not stand on the other side of a split.
  for (const auto& [folds, window] : {std::pair(4, 0), {0, 0}, {0, 500}}) {
    const Scratch scratch;
    std::string lines;
    for (const LabelledSentence& each : window > 0 ? arbitrary(240) : joined(arbitrary(120), arbitrary(120)))
      lines += "__label__" + *each.intent + ' ' + each.text + '\n';
    const auto file = scratch.write("in.txt", lines);
    const TrainResult result = train({.train = file, .epochs = 5, .folds = folds, .window = window});
    EXPECT_EQ(result.dev.value().sequences, folds > 0 ? 240 : 40);
    EXPECT_LT(intent_accuracy(*result.dev), 0.75);
    EXPECT_EQ(intent_accuracy(result.tagger.evaluate({file})), 1);
    EXPECT_EQ(result.tagger.model().vocabularies.fields[0].size(), window > 0 ? 481 : 241);
    EXPECT_NE(result.tagger.model().temperatures[0], 1);
  }
}

TEST(LittleData, CopiesDoNotNarrowAnInterval) {
  const Tagger tagger = train({.train = requests(20), .epochs = 2}).tagger;
  const Sentences test = requests(30, 2);
  EXPECT_NEAR(tagger.evaluate({joined(test, test)}).heads[1].interval.low,
              tagger.evaluate({test}).heads[1].interval.low, 1e-9);
}

TEST(LittleData, FoldsShareOutEachIntentAndEachSentenceOnce) {
  data::Corpus corpus{.fields = std::vector<data::Field>(2)};
  for (int sequence = 0; sequence < 48; ++sequence) {
    corpus.fields[0].append((sequence < 24 ? "w" : "W") + std::to_string(sequence % 24));
    corpus.fields[1].append(sequence % 24 < 4 ? "rare" : "common");
    for (data::Field& field : corpus.fields) field.sequences.close_sequence();
    corpus.lines.push_back(sequence);
  }
  std::multiset<int64_t> scored;
  for (const auto& [rest, dev] : make_folds(corpus, 1, 4, 0, {}, random::key(1))) {
    EXPECT_EQ(rest.size() + dev.size(), 48);
    EXPECT_EQ(std::ranges::count_if(dev, [](int64_t each) { return each % 24 < 4; }), 2);
    for (const int64_t each : dev) EXPECT_THAT(dev, Contains((each + 24) % 48));
    scored.insert(dev.begin(), dev.end());
  }
  EXPECT_EQ(scored, std::multiset(corpus.lines.begin(), corpus.lines.end()));
}

TEST(LittleData, NonsenseGetsLittleConfidenceInEveryFormOfTheModel) {
  const Scratch scratch;
  const Tagger trained = train({.train = requests(60), .out = scratch / "model", .epochs = 15}).tagger;
  trained.quantize().save(scratch / "small");
  EXPECT_EQ(load(scratch / "model").predict("call zed").intents, trained.predict("call zed").intents);
  std::mt19937 generator(3);
  for (const Tagger& tagger : {trained, load(scratch / "small")}) {
    EXPECT_EQ(tagger.predict("please book zed", {.intent_threshold = 0.8}).intent.value().label, "book");
    for (int round = 0; round < 100; ++round) {
      const std::string text = random_word(generator) + ' ' + random_word(generator);
      ASSERT_LT(tagger.predict(text).intents[0].confidence, 0.6) << text;
    }
  }
}

// The probabilities if each gap to the best score, over 4, were raised to `power`.
std::vector<double> with_power(const std::vector<RankedLabel>& intents, double power) {
  std::vector<double> shares;
  double total = 0;
  for (const RankedLabel& each : intents) {
    const double gap = std::log(intents[0].confidence / each.confidence);
    total += shares.emplace_back(std::exp(-4 * std::pow(gap / 4, power)));
  }
  for (double& share : shares) share /= total;
  return shares;
}

TEST(LittleData, CalibrationFindsThePowerThatTheLabelsWereDrawnWith) {
  std::mt19937 generator(4);
  Strings words(12);
  for (std::string& word : words) word = random_word(generator);
  Sentences sentences;
  for (const std::string& word : words) sentences.push_back({.text = word, .intent = word});
  const Scratch scratch;
  const Tagger plain = train({.train = sentences, .epochs = 1}).tagger;
  ASSERT_EQ(plain.model().mix.power, 1);
  for (const double power : {0.6, 1.0}) {
    Sentences dev(3000);
    for (LabelledSentence& each : dev) {
      std::string text = words[generator() % words.size()];
      for (size_t more = generator() % 3; more > 0; --more) text += ' ' + words[generator() % words.size()];
      const std::vector<RankedLabel> intents = plain.predict(text).intents;
      const std::vector<double> shares = with_power(intents, power);
      each = {.text = text,
              .intent = intents[std::discrete_distribution(shares.begin(), shares.end())(generator)].label};
    }
    const auto out = scratch / std::to_string(power);
    const Tagger fitted = train({.train = sentences, .dev = dev, .out = out, .epochs = 1}).tagger;
    EXPECT_NEAR(fitted.model().mix.power, power, 0.1);
    EXPECT_EQ(load(out).predict(words[0]).intents, fitted.predict(words[0]).intents);
  }
}

TEST(LittleData, APowerKeepsTheRankingAndTheDoubtOfNonsense) {
  const Scratch scratch;
  const Sentences sentences = requests(25, 1, {"play", "book", "call", "wake", "order"});
  const Tagger plain = train({.train = sentences, .out = scratch / "model", .epochs = 3}).tagger;
  const std::shared_ptr<Model> model = load_model(scratch / "model");
  model->mix.power = 0.5;
  const Tagger raised(model);
  for (const char* text : {"please book", "could you call now", "i want to play book"}) {
    const std::vector<RankedLabel> before = plain.predict(text).intents;
    const std::vector<double> expected = with_power(before, 0.5);
    for (size_t place = 0; const auto& [label, confidence] : raised.predict(text).intents) {
      EXPECT_EQ(label, before[place].label);
      EXPECT_NEAR(confidence, expected[place++], 1e-4);
    }
  }
  EXPECT_NEAR(raised.predict("xyzzy").intents[0].confidence, 0.2, 0.01);
}

TEST(LittleData, ACommonIntentDoesNotSwallowTheOthers) {
  const Sentences sentences = joined(requests(6, 1, {"book", "call"}), requests(300, 2, {"play"}));
  const Tagger tagger = train({.train = sentences, .epochs = 3, .folds = 0}).tagger;
  EXPECT_EQ(intent_accuracy(tagger.evaluate({requests(30, 3)})), 1);
}

TEST(LittleData, TheVocabularyDoesNotSpellOutASentence) {
  const Sentences secret = {{.text = "my pin is zebra apple", .entities = {{{10, 15, "a"}, {16, 21, "b"}}}}};
  const Vocabularies known = train({.train = secret, .epochs = 1}).tagger.model().vocabularies;
  EXPECT_EQ(known.fields[0].names(), (Strings{"apple", "is", "my", "pin", "zebra", "<unk>"}));
  EXPECT_EQ(known.span_openers.names(), (Strings{"apple", "zebra"}));
}

TEST(FurtherTraining, ScoresOnlyWhatIsNewAndLearnsANewLabel) {
  const Scratch scratch;
  const Sentences old = requests(600);
  train({.train = old, .out = scratch / "old", .epochs = 2, .folds = 0});
  const Sentences both = joined(old, requests(36, 2, {"wake"}));
  const Sentences many = joined(old, requests(200, 2, {"wake"}));
  for (const auto& [corpus, folds] : {std::pair(many, 0), {both, 2}}) {
    const TrainResult result = train({.train = corpus, .epochs = 5, .folds = folds, .init = scratch / "old"});
    for (const auto& [label, matches] : result.dev.value().heads[1].scores.labels)
      EXPECT_EQ(matches.gold > 0, label == "wake");
    EXPECT_EQ(result.tagger.evaluate({requests(20, 3, {"wake"})}).sentence_accuracy, 1);
  }
  EXPECT_FALSE(train({.train = old, .epochs = 1, .init = scratch / "old"}).dev);
  // A few new sentences are all needed for learning.
  EXPECT_FALSE(train({.train = both, .epochs = 1, .folds = 0, .init = scratch / "old"}).dev);
  // The old sentences alone would choose the first epoch.
  EXPECT_EQ(train({.train = both, .dev = requests(200, 4), .epochs = 4, .init = scratch / "old"}).kept_epoch,
            4);
}

struct CrossVal : testing::Cli {};

TEST_F(CrossVal, FindsTheMislabelledLineAndItsFile) {
  Strings files(2);
  for (int line = 1; const LabelledSentence& each : requests(60)) {
    files[line > 30 ? 1 : 0] += "__label__" + (line == 35 ? "play" : *each.intent) + ' ' + each.text + '\n';
    ++line;
  }
  scratch.write("a.txt", files[0]);
  scratch.write("b.txt", files[1]);
  const std::string command = "plait crossval --train a.txt b.txt --folds 3 --epochs 5";
  const io::Value result = run(command + " --json").json();
  const auto first = [&](const char* key) {
    return io::to_json(result.find(key)->as<io::Value::List>()->at(0));
  };
  EXPECT_THAT(first("suspects"),
              AllOf(HasSubstr(R"("file": "b.txt", "line": 5,)"), HasSubstr(requests(60)[34].text),
                    HasSubstr(R"("gold": "play", "predicted": "book")")));
  EXPECT_EQ(first("confusions"), R"({"gold": "play", "predicted": "book", "count": 1})");
  EXPECT_THAT(first("thresholds"), HasSubstr(R"("threshold": 0.0, "answered": 1.0, "accuracy": 0.983)"));
  EXPECT_THAT(io::to_json(*result.find("intervals")), HasSubstr(R"("intent_accuracy": [0.911)"));
  EXPECT_THAT(run(command).out,
              AllOf(HasSubstr("b.txt:5: "), HasSubstr("intent accuracy 98.3% (91.1 to 99.7)")));
  EXPECT_EQ(run(command + " --json --threads 1").out, io::to_json(result) + '\n');
  expect_one_error("plait crossval --train a.txt --folds 31", 1, "31 folds need as many distinct sentences");
}

TEST_F(CrossVal, InspectNamesASentenceUnderTwoLabels) {
  scratch.write("in.csv", "text,intent\nOkay,yes\nnever,no\nokay,thanks\n");
  EXPECT_THAT(run("plait inspect in.csv").out,
              HasSubstr("in.csv:4: 'okay' has the label 'thanks' here, and 'yes' at in.csv:2"));
}

}  // namespace
}  // namespace plait
