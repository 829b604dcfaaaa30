#include <algorithm>
#include <cmath>
#include <sstream>

#include "plait/nn/basic.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/losses.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/train/metrics.h"
#include "plait/train/trainer.h"
#include "support/errors.h"
#include "support/files.h"

namespace plait {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using ::testing::HasSubstr;

std::vector<int32_t> ids_of(const std::string& text, data::Vocabulary& tags) {
  std::istringstream words(text);
  std::vector<int32_t> ids;
  for (std::string word; words >> word;) ids.push_back(tags.add(word));
  return ids;
}

std::string spans_of(const std::string& text) {
  data::Vocabulary tags;
  const std::vector<int32_t> ids = ids_of(text, tags);
  const TagScheme scheme(tags);
  std::string spans;
  for (const auto& [first, last, label] : scheme.decode(ids)) {
    spans += scheme.labels()[label] + std::to_string(first) + std::to_string(last) + " ";
  }
  return spans;
}

TagScores score(const std::string& gold, const std::string& predicted) {
  data::Vocabulary tags;
  const std::vector<int32_t> gold_ids = ids_of(gold, tags);
  const std::vector<int32_t> predicted_ids = ids_of(predicted, tags);
  TagScorer scorer{TagScheme(tags)};
  scorer.add(gold_ids, predicted_ids);
  return scorer.scores();
}

TEST(Spans, EverySchemeMarksTheSameSpans) {
  for (const char* tags :
       {"I-a I-a B-a O I-b I-c", "B-a I-a B-a O B-b B-c", "B-a E-a S-a O S-b S-c", "B-a L-a U-a O U-b U-c"}) {
    EXPECT_EQ(spans_of(tags), "a02 a23 b45 c56 ") << tags;
  }
  EXPECT_EQ(spans_of("B I O B"), "_02 _34 ");
}

TEST(Spans, IllegalSequencesReadAsInConlleval) {
  EXPECT_EQ(spans_of("O E-a E-a I-a B-b I-c"), "a12 a23 a34 b45 c56 ");
  EXPECT_EQ(spans_of("B-a-b I-a-b"), "a-b02 ");
}

// As the notation that it is found to have, the number of changes, and the tags in `notation`.
std::string rewritten(const std::string& text, Notation notation) {
  data::Field tags;
  tags.sequences.append_sequence(ids_of(text, tags.vocabulary));
  std::string result(to_string(TagScheme(tags.vocabulary).notation_of(tags.sequences)));
  result += " " + std::to_string(rewrite_tags(tags, notation));
  for (const int32_t id : tags.sequences.ids) result += " " + tags.vocabulary[id];
  return result;
}

TEST(Spans, TagsAreRewrittenFromTheirSpans) {
  EXPECT_EQ(rewritten("I-a I-a B-a O I-b", Notation::iob2), "IOB1 2 B-a I-a B-a O B-b");
  EXPECT_EQ(rewritten("B-a I-a I-a B-a O I-b", Notation::iobes), "IOB2 3 B-a I-a E-a S-a O S-b");
  EXPECT_EQ(rewritten("B-a E-a S-a", Notation::bilou), "IOBES 2 B-a L-a U-a");
  EXPECT_EQ(rewritten("B-a L-a U-a", Notation::iob2), "BILOU 2 B-a I-a B-a");
  EXPECT_EQ(rewritten("I O B I B", Notation::iob2), "IOB2 1 B O B I B");
}

TEST(Scores, ConfusionsPairTheSpansThatOverlap) {
  std::string shown;
  for (const auto& [gold, predicted, count] :
       score("B-a O B-a B-b I-b O B-c B-c", "B-b O B-b B-b O B-a O B-c").confusions) {
    shown += gold + ">" + predicted + std::to_string(count) + " ";
  }
  EXPECT_EQ(shown, "a>b2 >a1 b>b1 c>1 ");
}

TEST(Scores, ConfidenceIsJudgedInTenBinsOfEqualCount) {
  std::vector<Verdict> verdicts(16, {0.9, true});
  verdicts[0].right = false;
  verdicts.insert(verdicts.begin(), 4, {0.25, false});
  const ConfidenceScores scores = score_confidence(verdicts);
  EXPECT_DOUBLE_EQ(scores.error, 5.0 / 20);
  EXPECT_DOUBLE_EQ(scores.confident_error, 1.0 / 16);
  EXPECT_NEAR(scores.calibration_error, (0.4 + 7 * 0.1 + 2 * 0.25) / 10, 1e-12);
}

TEST(Scores, ASpanNeedsBothItsEnds) {
  const TagScores scores = score("B-LOC E-LOC B-LOC I-LOC E-LOC", "B-LOC I-LOC I-LOC I-LOC E-LOC");
  EXPECT_EQ(scores.total.gold, 2);
  EXPECT_EQ(scores.total.predicted, 1);
  EXPECT_EQ(scores.total.correct, 0);
  EXPECT_EQ(scores.total.f1(), 0);
}

TEST(Scores, PrecisionAndRecallCountSpans) {
  const TagScores scores = score("B-a I-a O B-b O O", "B-a I-a O B-a O B-b");
  EXPECT_DOUBLE_EQ(scores.total.precision(), 1.0 / 3);
  EXPECT_DOUBLE_EQ(scores.total.recall(), 0.5);
  EXPECT_DOUBLE_EQ(scores.total.f1(), 0.4);
  EXPECT_DOUBLE_EQ(scores.labels.at(0).matches.f1(), 2.0 / 3);
}

TEST(Scores, PlainTagsCountByTokenAndKeepTheirNames) {
  const TagScores scores = score("NOUN NOUN INTJ", "NOUN VERB INTJ");
  EXPECT_FALSE(scores.by_spans);
  EXPECT_DOUBLE_EQ(1 - scores.error(), 2.0 / 3);
  std::vector<std::string> names;
  for (const LabelMatches& label : scores.labels) names.push_back(label.label);
  EXPECT_THAT(names, ElementsAre("INTJ", "NOUN", "VERB"));
}

std::string report_of(std::unique_ptr<Progress> (*make)(std::FILE*), int minibatches) {
  const testing::Scratch scratch;
  std::FILE* file = std::fopen((scratch / "log").c_str(), "w");
  auto progress = make(file);
  Epoch epoch{.number = 1, .of = 1, .planned_tokens = int64_t{10} * minibatches, .milestone = true};
  const Tally step{
      .minibatches = 1, .tokens = 10, .scored = 10, .wrong = 1, .summed_loss = 5, .seconds = 0.125};
  for (int i = 0; i < minibatches; ++i) {
    epoch.tally += step;
    progress->minibatch_done(epoch, step);
  }
  progress->epoch_done(epoch);
  progress.reset();
  std::fclose(file);
  return testing::read_file(scratch / "log");
}

TEST(Progress, LinesCoverTheFirstTenThenEveryHundredThenTheEpoch) {
  std::string expected;
  for (int i = 1; i <= 10; ++i) {
    expected += "  minibatches " + std::to_string(i) + "-" + std::to_string(i) +
                ": loss 0.5000, error 10.00%, 10 tokens\n";
  }
  // The time left comes every ten seconds, which is 80 of the 250 minibatches.
  expected +=
      "  32% done, 0:21 left\n"
      "  minibatches 11-100: loss 0.5000, error 10.00%, 900 tokens\n"
      "  64% done, 0:11 left\n"
      "  minibatches 101-200: loss 0.5000, error 10.00%, 1,000 tokens\n"
      "  96% done, 0:01 left\n"
      "epoch 1/1: loss 0.5000, error 10.00%, 2,500 tokens, 80 tokens/s\n";
  EXPECT_EQ(report_of(progress_for, 250), expected);
}

TEST(Progress, TheBarIsRedrawnOnOneLine) {
  const std::string report = report_of(bar_progress, 16);
  EXPECT_THAT(report, HasSubstr("\r\x1b[K[========        ]  50% 0:01 left"));
  EXPECT_EQ(std::ranges::count(report, '\n'), 1);
}

// Learns to map each of three ids to itself.
struct TrainerTest : ::testing::Test {
  TrainerTest() { model.build(random::key(1), sequences.gather(std::vector<int64_t>{0})); }

  Tally fit(int64_t epochs, double loss_factor) {
    optim::Adam optimizer(model.parameters(), {.learning_rate = 0.1});
    const auto objective = [&](const data::Minibatch& minibatch, nn::Context& context) -> Outcome {
      const Ragged ids = sequences.gather(minibatch.sequences);
      const Tensor scores = model(ids, context).values();
      const Tensor loss = softmax_cross_entropy(scores, ids.values(), {.reduction = Reduction::sum});
      return {loss * Scalar(loss_factor), argmax(scores, 1), ids.values()};
    };
    data::Minibatches minibatches(sequences, {.size = 2});
    Progress silence;
    return Trainer(model, optimizer, objective, random::key(2)).fit(minibatches, epochs, silence);
  }

  data::Sequences sequences{{0, 1, 2}, {0, 2, 3}};
  nn::Embedding model{3, 3};
};

TEST_F(TrainerTest, ReportsTheLastEpoch) {
  const Tally tally = fit(50, 1);
  EXPECT_EQ(tally.minibatches, 2);
  EXPECT_EQ(tally.tokens, 3);
  EXPECT_EQ(tally.error(), 0);
  EXPECT_LT(tally.loss(), 0.1);
}

TEST_F(TrainerTest, ALossThatIsNotANumberStopsBeforeTheWeightsChange) {
  const std::vector<float> before = model.parameters()[0].value.to_vector<float>();
  EXPECT_THAT([&] { fit(1, std::nan("")); }, FailsWith("diverged", "step 1"));
  EXPECT_EQ(model.parameters()[0].value.to_vector<float>(), before);
}

}  // namespace
}  // namespace plait
