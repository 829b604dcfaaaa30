#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "plait/io/value.h"

namespace plait {

struct PredictOptions {
  static constexpr int64_t kMostBest = 100;
  // Of the tags in the taggings of one text, and of the probabilities at its tokens.
  static constexpr int64_t kMostEntries = 2'000'000;

  int64_t n_best = 0;           // gives so many taggings, best first
  bool probabilities = false;   // gives that of each tag at each token
  double intent_threshold = 0;  // an intent with less confidence counts as none
  bool tokenized = false;       // splits at spaces and tabs alone
  int64_t top = 0;              // ranks only so many intents; 0 for all
};

struct RankedLabel {
  std::string label;
  double confidence = 0;

  friend bool operator==(const RankedLabel&, const RankedLabel&) = default;
};

struct Span {
  std::string label;
  std::string text;   // as the sentence has it
  int64_t start = 0;  // in code points of the sentence
  int64_t end = 0;
  double confidence = 0;  // the probability of just this span, with this label
  std::string value;      // its canonical form, or else its text
  std::optional<RankedLabel> role;
  std::optional<RankedLabel> group;

  friend bool operator==(const Span&, const Span&) = default;
};

// One way to tag a sentence. Its spans have no confidence of their own.
struct Tagging {
  std::vector<std::string> tags;
  std::vector<Span> spans;
  double confidence = 0;

  friend bool operator==(const Tagging&, const Tagging&) = default;
};

// A head for each token fills `tags`, and `spans` if they are span tags. One for each sequence fills
// `ranking`.
struct HeadPrediction {
  std::string target;
  std::vector<std::string> tags;
  std::vector<Span> spans;
  std::vector<RankedLabel> ranking;

  friend bool operator==(const HeadPrediction&, const HeadPrediction&) = default;
};

struct Prediction {
  std::string sentence;
  std::vector<std::string> tokens;                         // as they were typed
  std::vector<std::pair<int64_t, int64_t>> token_offsets;  // the start and end of each, in code points

  // From the model's first head for each token, and its first for each sequence. Empty where it has none.
  std::vector<std::string> tags;
  std::vector<Span> spans;
  std::vector<RankedLabel> intents;   // the likeliest first; none for a text with nothing visible
  std::optional<RankedLabel> intent;  // the first of them, if it reaches the threshold
  bool has_spans = false;             // whether the tags are span tags
  bool has_intents = false;           // whether the model has a head for them

  // Only if the options ask for them, and the model has tags.
  std::optional<std::vector<Tagging>> n_best;
  std::optional<std::vector<std::vector<RankedLabel>>> tag_probabilities;  // ranked, for each token

  std::vector<HeadPrediction> other_heads;

  friend bool operator==(const Prediction&, const Prediction&) = default;
};

// To a line or a record of a file.
struct Reply {
  int64_t line = 0;
  std::optional<std::string> error;  // if it could not be read or tagged
  Prediction prediction;
  std::optional<io::Value> record;  // its other fields
};

}  // namespace plait
