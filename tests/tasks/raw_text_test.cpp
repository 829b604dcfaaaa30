#include <map>
#include <set>
#include <tuple>

#include "plait/io/json.h"
#include "plait/io/text.h"
#include "plait/tasks/model/model.h"
#include "plait/tasks/report.h"
#include "support/cli.h"
#include "support/errors.h"
#include "support/scripts.h"

namespace plait {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using testing::FailsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Sentences = std::vector<LabelledSentence>;
using Strings = std::vector<std::string>;
using Offsets = std::set<std::tuple<int64_t, int64_t, std::string>>;

// The files are generated and model-labelled.
std::filesystem::path corpus_file(const std::string& name) {
  return testing::source_path("tests/tasks/texts/" + name + ".jsonl");
}

Sentences sentences_in(const std::filesystem::path& file) {
  Sentences sentences;
  const auto reader = corpus::open(file, {});
  for (corpus::Record record; reader->next(record);) sentences.push_back(record.sentence);
  return sentences;
}

const Tagger& trained_on(const std::string& name) {
  static std::map<std::string, Tagger> taggers;
  if (!taggers.contains(name))
    taggers.emplace(name, train({.train = corpus_file(name), .epochs = 40}).tagger);
  return taggers.at(name);
}

const Tagger& assistant() { return trained_on("no-punctuation"); }

Strings values_in(const Prediction& prediction) {
  Strings values;
  for (const Span& span : prediction.spans) values.push_back(span.text);
  return values;
}

template <class Spans>
Offsets offsets_of(const Spans& spans, int64_t shift = 0) {
  Offsets offsets;
  for (const auto& span : spans) offsets.emplace(span.start + shift, span.end + shift, span.label);
  return offsets;
}

struct InsideWords : ::testing::TestWithParam<const char*> {};

TEST_P(InsideWords, PredictFindsWhatEvalScores) {
  const std::string name = "split-" + std::string(GetParam());
  const Tagger& tagger = trained_on(name + ".train");
  for (const LabelledSentence& sentence : sentences_in(corpus_file(name + ".test")))
    EXPECT_EQ(offsets_of(tagger.predict(sentence.text).spans), offsets_of(*sentence.entities))
        << sentence.text;
  EXPECT_EQ(tagger.evaluate({corpus_file(name + ".test")}).heads[0].scores.total.f1(), 1);
}

INSTANTIATE_TEST_SUITE_P(RawText, InsideWords,
                         ::testing::Values("possessive", "turkish-suffix", "clock", "number-unit",
                                           "korean-particle", "thai"));

TEST(RawText, ACorpusThatStreamsLearnsTheSameBoundaries) {
  const Tagger tagger = train({.train = corpus_file("split-clock.train"), .epochs = 1, .window = 100}).tagger;
  EXPECT_THAT(tagger.tokenize("4:37"), ElementsAre("4", ":", "37"));
  EXPECT_EQ(tagger.model().vocabularies.fields[0].find("0:00"), data::kNoId);
}

TEST(RawText, NoHiddenCharacterChangesAValue) {
  EXPECT_THAT(values_in(assistant().predict("set the freezer to -18 degrees")), ElementsAre("-18"));
  EXPECT_THAT(values_in(assistant().predict("send .50 dollars")), ElementsAre(".50"));
  EXPECT_THAT(values_in(assistant().predict("send $5 dollars")), ElementsAre("5"));
  EXPECT_THAT(values_in(assistant().predict("send 1/2 dollars")), ElementsAre("1/2"));
  EXPECT_THAT(values_in(assistant().predict("send 1\u200B8 dollars!")), ElementsAre("1\u200B8"));
}

TEST(RawText, NoHiddenCharacterJoinsTwoSpans) {
  for (const char* rest :
       {", Rome", ". Thanks", "; Rome", "/Rome", " & Rome", " | Rome", " -> Rome", " + Rome", " - Rome",
        "-Rome", " (Rome)", " 🙂 Rome", "\n\nRome", ".Thanks", "... rome"}) {
    const Prediction prediction = assistant().predict("weather in Oslo" + std::string(rest), {.n_best = 5});
    EXPECT_THAT(values_in(prediction), Contains("Oslo")) << rest;
    for (const Tagging& tagging : prediction.n_best.value()) {
      for (const Span& span : tagging.spans) EXPECT_FALSE(span.start < 15 && span.end > 15) << rest;
    }
  }
  for (const char* city : {"New York", "New\nYork", "New-York"})
    EXPECT_THAT(values_in(assistant().predict("weather in " + std::string(city) + "?")), ElementsAre(city));
}

TEST(RawText, PunctuationInsideAListedValuePartsNothing) {
  const Tagger tagger = train({.train = corpus_file("no-punctuation"),
                               .epochs = 20,
                               .values = {{{"city"}, Strings{"Paris, Texas", "Oslo", "New York"}}}})
                            .tagger;
  EXPECT_THAT(values_in(tagger.predict("weather in Paris, Texas")), ElementsAre("Paris, Texas"));
}

TEST(RawText, VariantsFindTheirPlainForms) {
  const Tagger& emoji = trained_on("emoji-variants");
  for (const auto& [typed, plain] : {std::pair("👍🏽", "👍"), {"👍👍", "👍"}, {"❤️", "❤"}})
    EXPECT_EQ(emoji.predict(typed).intents, emoji.predict(plain).intents);
  EXPECT_EQ(emoji.predict("👍🏽").intent.value().label, "yes");
  EXPECT_EQ(emoji.predict("❤️").intent.value().label, "thanks");
  const Tagger& turkish = trained_on("turkish-capital-i");
  EXPECT_EQ(turkish.predict("IŞIĞI AÇ").intent.value().label, "light");
  EXPECT_EQ(turkish.predict("IŞIĞI AÇ").intents, turkish.predict("ışığı aç").intents);
  const Prediction wide = assistant().predict("ｗｅａｔｈｅｒ　ｉｎ　Ｏｓｌｏ？");
  EXPECT_EQ(wide.intents, assistant().predict("weather in Oslo?").intents);
  EXPECT_THAT(values_in(wide), ElementsAre("Ｏｓｌｏ"));
}

TEST(RawText, AnythingVisibleGetsARankingOfIntents) {
  for (const char* text : {"?", "🦄", "... !", "\u0301"}) {
    EXPECT_EQ(assistant().predict(text).intents.size(), assistant().intents().size()) << text;
    EXPECT_EQ(assistant().predict(text, {.top = 2}).intents.size(), 2);
  }
  EXPECT_THAT(assistant().predict(" \u200B").intents, IsEmpty());
}

TEST(RawText, ADocumentIsTaggedAsItsSentencesAreAndHasOneIntent) {
  const Strings sentences = {"Weather in Oslo. ", "Send 12 dollars!\n", "Is it cold in New\nYork today\n\n",
                             "pay 14 now"};
  std::string document;
  Offsets expected;
  double best = 1;
  for (const std::string& sentence : sentences) {
    const Prediction alone = assistant().predict(sentence, {.n_best = 1});
    expected.merge(offsets_of(alone.spans, std::ssize(document)));
    best *= alone.n_best->at(0).confidence;
    document += sentence;
  }
  const Prediction whole = assistant().predict(document, {.n_best = 20, .probabilities = true});
  EXPECT_THAT(values_in(whole), ElementsAre("Oslo", "12", "New\nYork", "14"));
  EXPECT_EQ(offsets_of(whole.spans), expected);
  EXPECT_EQ(whole.tag_probabilities->size(), whole.tokens.size());
  ASSERT_EQ(whole.n_best->size(), 20);
  EXPECT_EQ(whole.n_best->at(0).tags, whole.tags);
  EXPECT_NEAR(whole.n_best->at(0).confidence, best, 1e-5);
  EXPECT_TRUE(std::ranges::is_sorted(*whole.n_best, std::greater(), &Tagging::confidence));
  EXPECT_EQ(assistant().predict("Weather in Oslo. Rome too").intents,
            assistant().predict("Weather in Oslo Rome too").intents);
}

TEST(RawText, ALongDocumentTrainsAsItsSentences) {
  LabelledSentence document{.entities = std::vector<data::Entity>()};
  for (int sentence = 0; sentence < 30; ++sentence) {
    const int64_t start = std::ssize(document.text) + 9;
    document.text += "We go to Yes. No today. ";
    document.entities->push_back({start, start + 7, "place"});
  }
  struct : Progress {
    void note(std::string_view line) override { notes += line; }
    std::string notes;
  } listener;
  train({.train = Sentences{document}, .epochs = 1, .progress = &listener});
  EXPECT_THAT(listener.notes, HasSubstr("on 30 sentences"));
}

TEST(RawText, AnAnswerThatCannotFitIsRefused) {
  std::string text;
  for (int token = 0; token < 30'000; ++token) text += "a ";
  EXPECT_THAT([&] { assistant().predict(text, {.n_best = 100}); },
              FailsWith("--n-best", "limit of 2,000,000"));
}

// Gold spans are partly the model's own and partly random, so that some are right and many cut words.
TEST(RawText, EvalEqualsScoringWhatPredictGives) {
  std::mt19937 generator(3);
  for (const char* name :
       {"no-punctuation", "split-thai.train", "split-korean-particle.train", "split-clock.train"}) {
    const Tagger& tagger = trained_on(name);
    const Sentences real = sentences_in(corpus_file(name));
    Sentences sentences;
    Matches expected;
    int64_t right_intents = 0;
    while (sentences.size() < 150) {
      const LabelledSentence& base = real[generator() % real.size()];
      LabelledSentence sentence{
          .text = testing::random_text(generator, 5) + base.text + testing::random_text(generator, 5),
          .entities = std::vector<data::Entity>(),
          .intent = base.intent};
      const Prediction prediction = tagger.predict(sentence.text);
      const std::vector<size_t> bytes = io::code_point_starts(sentence.text);
      for (const Span& span : prediction.spans) {
        ASSERT_EQ(span.text,
                  sentence.text.substr(bytes.at(span.start), bytes.at(span.end) - bytes[span.start]));
        data::Entity gold{span.start, span.end, generator() % 5 == 0 ? "other" : span.label};
        if (generator() % 4 == 0) gold.end = gold.start + 1;
        if (generator() % 5 > 0) sentence.entities->push_back(gold);
      }
      expected.predicted += std::ssize(prediction.spans);
      expected.gold += std::ssize(*sentence.entities);
      for (const auto& span : offsets_of(*sentence.entities))
        expected.correct += offsets_of(prediction.spans).contains(span) ? 1 : 0;
      right_intents += prediction.intent && prediction.intent->label == sentence.intent ? 1 : 0;
      sentences.push_back(std::move(sentence));
    }
    const Evaluation evaluation = tagger.evaluate({sentences});
    const Matches& found = evaluation.heads[0].scores.total;
    EXPECT_EQ(std::tie(found.gold, found.predicted, found.correct),
              std::tie(expected.gold, expected.predicted, expected.correct));
    EXPECT_TRUE(expected.correct > 0 && expected.correct < expected.gold) << name;
    if (evaluation.heads.size() > 1) {
      EXPECT_EQ(150 - evaluation.heads[1].scores.wrong, right_intents);
    }
  }
}

TEST(RawText, EvalIsNotToldWhereTheEntitiesEnd) {
  const Sentences possessive = {{.text = "weather in Zagreb's", .entities = {{{11, 17, "city"}}}}};
  const Evaluation evaluation = assistant().evaluate({possessive}, {.mistakes = true});
  EXPECT_EQ(evaluation.heads[0].scores.total.correct, 0);
  EXPECT_THAT(to_text(evaluation), HasSubstr("gold       weather in [Zagreb](city) 's\n"));
}

// It was written by format version 3, which also gave these figures when it went on for two more epochs.
TEST(RawText, ACheckpointThatWasCutAtTheEntitiesStillResumes) {
  const testing::Scratch scratch;
  std::filesystem::copy(testing::source_path("tests/tasks/checkpoint-v3"), scratch / "checkpoint");
  TrainOptions options{.train = corpus_file("mixed"), .out = scratch.path(), .epochs = 3, .resume = true};
  train(options);
  options.epochs = 4;
  const TrainResult result = train(options);
  EXPECT_EQ(result.last_epoch.tokens, 292);
  EXPECT_NEAR(result.last_epoch.loss(), 0.554064,
              0.005);  // two lines have characters that are now made plain
  options.train = corpus_file("no-punctuation");
  EXPECT_THAT([&] { train(options); }, FailsWith("other --train"));
}

struct Records : testing::Cli {};

TEST_F(Records, KeepTheirOtherFieldsAndABadLineStopsNothing) {
  assistant().save(scratch / "model");
  scratch.write("in.jsonl", R"({"id": 12345678901234567890, "text": "pay 14 now", "tags": [1.10]})"
                            "\n{oops\n"
                            R"({"id": 3, "text": "weather in Oslo"})"
                            "\n");
  const testing::Outputs outputs =
      run("plait predict model in.jsonl --json --top 1 >all; echo $?; sed -n 1p all; sed 1d all >&2");
  EXPECT_THAT(outputs.out, ::testing::StartsWith("1\n"));
  EXPECT_THAT(outputs.out, HasSubstr(R"("record": {"id": 12345678901234567890, "tags": [1.10]})"));
  EXPECT_EQ(run("sed -n 2p all").json().find("line")->as<int64_t>()[0], 2);
  EXPECT_EQ(run("sed -n 3p all").json().find("intents")->as<io::Value::List>()->size(), 1);
  EXPECT_THAT(outputs.err, HasSubstr("plait: in.jsonl:2: "));

  scratch.write("in.csv", "id,subject,body\n007,Hi,\"weather in New\nYork\"\n");
  EXPECT_EQ(run("plait predict model in.csv --fields text=body").out,
            "007\tHi\tweather in [New York](city)\tweather\n");
  EXPECT_EQ(run("printf 'pay 14 now\\ncaf\\351\\nno\\n' | plait predict model").out,
            "pay [14](amount) now\tpay\n\nno\tno\n");
}

struct Doubts : testing::Cli {};

TEST_F(Doubts, InspectGivesTheWarningsOfTrain) {
  scratch.write("in.jsonl", R"({"text": "to Oslo", "entities": [[3, 6, "city"]], "intent": "go"}
                               {"text": "to Rome", "entities": [[3, 7, "CITY"]], "intent": "go"})");
  const io::Value warnings = *run("plait inspect in.jsonl --json").json().find("warnings");
  EXPECT_EQ(io::to_json(warnings),
            io::to_json(
                *run("plait train --train in.jsonl --out model --epochs 1 --json").json().find("warnings")));
  for (const char* part :
       {"'city' and 'CITY' differ only in case", "one intent teaches nothing", "as in 'Osl]o'"})
    EXPECT_THAT(io::to_json(warnings), HasSubstr(part));
}

TEST_F(Doubts, OneIntentAloneMakesNoModel) {
  const Sentences greetings = {{.text = "hello", .intent = "greet"}, {.text = "hi there", .intent = "greet"}};
  EXPECT_THAT([&] { train({.train = greetings}); }, FailsWith("one intent teaches nothing"));
}

struct WebText : testing::PublicData {
  WebText() : PublicData("nlu") {}
};

TEST_F(WebText, DocumentsLoseNoRecall) {
  const Tagger tagger = train({.train = data("web/train.jsonl"), .epochs = 6}).tagger;
  Sentences documents;
  io::LineReader lines(data("web/test.jsonl"));
  int64_t current = 0;
  for (std::string_view line; lines.next(line);) {
    const int64_t number = *io::parse_json(line, "").find("doc")->as<int64_t>();
    if (std::exchange(current, number) != number)
      documents.push_back({.entities = std::vector<data::Entity>()});
    const LabelledSentence sentence = corpus::parse_sentence(line, "");
    const int64_t start = std::ssize(io::code_point_starts(documents.back().text)) - 1;
    for (const data::Entity& entity : *sentence.entities)
      documents.back().entities->push_back({entity.start + start, entity.end + start, entity.label});
    documents.back().text += sentence.text + '\n';
  }
  const double by_sentence = tagger.evaluate({data("web/test.jsonl")}).heads[0].scores.total.recall();
  EXPECT_GT(by_sentence, 0.3);
  EXPECT_NEAR(tagger.evaluate({documents}).heads[0].scores.total.recall(), by_sentence, 0.02);
}

TEST_F(WebText, HandlesAreFoundHoweverTheyAreTyped) {
  const Tagger tagger = train({.train = data("tweets-500/train.jsonl"), .epochs = 10}).tagger;
  for (const std::string name : {"ada_lind", "Bo99", "nrk"}) {
    const Prediction typed = tagger.predict("thanks @" + name + " for the lift");
    EXPECT_EQ(typed.tags, tagger.predict("thanks @ " + name + " for the lift").tags);
    EXPECT_THAT(typed.spans, Not(IsEmpty()));
  }
}

}  // namespace
}  // namespace plait
