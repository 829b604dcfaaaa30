#include "plait/tasks/training/text_habits.h"

#include <set>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait {
namespace {

// Tokens show their habits long before this many. Entities in raw text are all looked at.
constexpr int64_t kMostSampledTokens = 500'000;

}  // namespace

void TextHabits::observe(const data::Corpus& corpus) {
  entities_.observe(corpus);
  std::optional<TagScheme> scheme;
  if (tags_ && marks_spans(corpus.fields[*tags_].vocabulary))
    scheme.emplace(corpus.fields[*tags_].vocabulary);
  for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) {
    if (const data::RawText* raw = corpus.text_of(sequence)) {
      has_raw_text_ = true;
      learner_.observe_text(raw->text, tags_ ? raw->mentions : std::span<const data::Mention>(),
                            corpus.file_of(sequence), corpus.lines[sequence]);
    }
    if (sampled_tokens_ < kMostSampledTokens) observe_tokens(corpus, sequence, scheme ? &*scheme : nullptr);
  }
}

void TextHabits::observe_tokens(const data::Corpus& corpus, int64_t sequence, const TagScheme* scheme) {
  std::vector<std::string_view> words;
  const auto& [vocabulary, sequences] = corpus.fields[kWordsField];
  for (const int32_t id : sequences[sequence]) words.emplace_back(vocabulary[id]);
  sampled_tokens_ += std::ssize(words);

  std::vector<text::Stretch> spans;
  for (const auto& [first, last, label] : scheme != nullptr
                                              ? scheme->decode(corpus.fields[*tags_].sequences[sequence])
                                              : std::vector<TokenSpan>()) {
    spans.push_back({static_cast<size_t>(first), static_cast<size_t>(last)});
    for (int64_t place = first; place < last; ++place)
      (place == first ? openers_ : followers_).add(words[place]);
  }

  if (const data::RawText* raw = corpus.text_of(sequence)) {
    const text::Splitting no_rules;
    if (tags_) learner_.observe_sentences(text::Tokenizer(no_rules)(raw->text));
    return;
  }
  learner_.observe_tokens(words, spans);
  std::vector<text::Token> tokens;
  for (std::string_view word : words) {
    text::Token& token = tokens.emplace_back(text::Token{.text = word, .gap = text::Gap::space});
    token.is_mark = text::is_punctuation(io::take_code_point(word));
    // Their spaces are lost, and a quote after a stop mostly closes.
    if (token.text == "\"" || token.text == "''" || token.text == "'") token.gap = text::Gap::none;
  }
  learner_.observe_sentences(tokens);
}

void TextHabits::update_span_openers(Vocabularies& known) const {
  const data::Vocabulary earlier = std::exchange(known.span_openers, {});
  const data::Vocabulary& words = known.fields[kWordsField];
  if (words.find("-") != data::kNoId) return;
  data::Vocabulary followers;
  for (const std::string& word : followers_.names()) followers.add(text::fold(word));
  std::set<std::string> openers;
  for (const data::Vocabulary* some : {&earlier, &openers_}) {
    for (const std::string& word : some->names()) {
      const std::string folded = text::fold(word);
      const bool is_known = words.find(folded) != data::kNoId || words.find(word) != data::kNoId;
      if (is_known && followers.find(folded) == data::kNoId) openers.insert(folded);
    }
  }
  for (const std::string& word : openers) known.span_openers.add(word);
}

void TextHabits::report(Notes& notes) const {
  const auto warn = [&](const text::SplittingLearner::Slips& slips, std::string_view outcome) {
    if (slips.count == 0) return;
    notes.warn(formatted(
        "{}: an entity starts or ends inside a word, as in {}{}; {}. If that is a slip, note that offsets "
        "count code points, and 'end' is past the last",
        slips.first_place, io::in_quotes(slips.example),
        slips.count > 1 ? formatted(" and {} more", io::with_commas(slips.count - 1)) : "", outcome));
  };
  warn(learner_.followed_slips(), "the model will split such words");
  warn(learner_.widened_slips(), "that is too rare to learn, so the entity gets the whole word");
}

}  // namespace plait
