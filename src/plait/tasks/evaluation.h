#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plait/data/per.h"
#include "plait/train/metrics.h"

namespace plait {

namespace inference {
class Engine;
}

class Head;
struct Dataset;
struct Model;
struct Reading;
struct Scored;

struct EvaluateOptions {
  bool mistakes = false;    // lists the wrong sentences
  bool confusions = false;  // reports the confusions of each head
  bool confidence = true;
};

struct HeadScores {
  std::string target;
  Per per = Per::token;
  TagScores scores;
  std::optional<ConfidenceScores> confidence;  // of its spans, or else of its labels
  std::vector<Verdict> verdicts;               // that those rest on
  Interval interval;                           // of its F1, which without spans is its accuracy
};

// A sentence that a head got wrong. There is a label for each token, or one for the sentence.
struct Mistake {
  std::string file;
  int64_t line = 0;
  size_t head = 0;  // its place in the evaluation
  std::vector<std::string> tokens;
  std::vector<std::string> gold;
  std::vector<std::string> predicted;
  std::string text;            // as it was written, or else its tokens
  double confidence = 0;       // the highest of a wrong label or span
  double gold_confidence = 0;  // of the sentence's label; 0 for tags
};

struct Evaluation {
  int64_t sequences = 0;
  int64_t tokens = 0;
  // That of all heads, for each position of the first. A label that the model never saw has no loss.
  double loss = 0;
  double sentence_accuracy = 0;  // the share of sequences that every head got wholly right
  Interval sentence_interval;
  std::vector<HeadScores> heads;  // those that the corpus has labels for; those for each token come first
  // Of the spans that have a role or a group, under names such as "city.from". Only raw text can have them.
  std::optional<TagScores> roles, groups;
  EvaluateOptions options;
  std::vector<Mistake> mistakes;
  std::vector<std::string> notes;  // on how the corpus was read
  std::vector<std::string> warnings;

  double error() const { return heads.front().scores.error(); }
};

// Raw text is scored by the offsets of what `predict` gives for it. An `engine` stands in for the model's
// layers.
Evaluation evaluate(const Model& model, const Dataset& dataset, const EvaluateOptions& options = {},
                    const inference::Engine* engine = nullptr);

// A model, and sequences that it has not learned.
struct Trial {
  const Model* model = nullptr;
  const Dataset* dataset = nullptr;
};

// The trials together, as if of one model. All have the same recipe and labels.
Evaluation evaluate(std::span<const Trial> trials, const EvaluateOptions& options = {});
// Scores the dataset's tokens alone, and no confidence: a quicker guide to the best epoch.
Evaluation evaluate_tokens(const Model& model, const Dataset& dataset);

// A verdict on each span of `reading`. `gold_scheme` also knows the labels that the head does not.
std::vector<Verdict> judge(const Head& head, const TagScheme& gold_scheme, const Scored& scored,
                           const Reading& reading, double temperature);

}  // namespace plait
