// The fuzzer of the tokenizer, the sentence splitter and the rules that they learn.

#include "harness.h"
#include "plait/io/text.h"
#include "plait/text/splitting_learner.h"

namespace plait::fuzz {

void try_raw(std::string_view input) {
  static const Tagger tagger = load(source("tests/tasks/model-v4"));
  Prediction prediction;
  if (!accepts([&] { prediction = tagger.predict(input, {.n_best = 2, .probabilities = true}); })) return;
  print(prediction);
  const std::vector<size_t> bytes = io::code_point_starts(input);
  const auto slice = [&](int64_t start, int64_t end) {
    return input.substr(bytes.at(start), bytes.at(end) - bytes.at(start));
  };
  for (const Span& span : prediction.spans) require(span.text == slice(span.start, span.end));
  require(prediction.tokens.empty() == prediction.intents.empty());

  // Entities all over the text call for every kind of rule.
  std::vector<data::Mention> entities;
  for (int64_t start = 0; start + 3 < std::ssize(bytes); start += 7) entities.push_back({start, start + 3});
  text::SplittingLearner learner;
  learner.observe_text(input, entities, "", 1);
  learner.observe_tokens(std::vector<std::string_view>(prediction.tokens.begin(), prediction.tokens.end()),
                         {});
  const text::Splitting splitting = learner.learned();
  for (const text::Token& token : text::Tokenizer(splitting)(input))
    require(token.text == slice(token.start, token.end));
}

}  // namespace plait::fuzz
