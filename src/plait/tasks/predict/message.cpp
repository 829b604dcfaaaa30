#include "plait/tasks/predict/message.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"
#include "plait/text/sentences.h"

namespace plait {
namespace {

using text::Gap;
using text::Token;

// Of a text with several passages. This bounds the memory for a book.
constexpr size_t kMostTokensForAnIntent = 10'000;

bool hides_unknown_marks(const Model& model) {
  if (model.is_imported()) return false;
  for (size_t head = 0; head < model.recipe.heads.size(); ++head) {
    if (model.target(head).per == Per::token && !model.network.head(head).scheme().has_spans()) return false;
  }
  return true;
}

// Whether a hidden mark belongs to a name, as in "St. Louis", "what's", "サン・ディエゴ" and "Winston-Salem".
bool is_part_of_a_name(const Model& model, const Token& before, const Token& mark, const Token& after) {
  if (mark.gap != Gap::none) return false;
  const std::string spelling = text::plain(mark.text);
  if (spelling == ".") return text::is_abbreviation(before.text);
  if (after.gap != Gap::none) return false;
  if (spelling != "-") return spelling == "'" || spelling == "·" || spelling == "・";
  return model.vocabularies.span_openers.find(text::fold(after.text)) == data::kNoId;
}

// A match starts and ends at tokens that the model sees.
void mark_patterns(const Model& model, Message& message) {
  if (!model.known_values.has_patterns()) return;
  std::vector<text::Extent> shown;
  for (const size_t index : message.shown)
    shown.push_back({message.tokens[index].start, message.tokens[index].end});
  for (size_t place = 0; auto& marks : model.known_values.pattern_marks(message.text, shown)) {
    message.pattern_marks.resize(message.tokens.size());
    message.pattern_marks[message.shown[place++]] = std::move(marks);
  }
}

// Punctuation inside a listed value, as in "Earth, Wind & Fire", parts nothing. Nor does it inside a match.
void keep_known_values_whole(const Model& model, Message& message) {
  std::vector<std::string> words;
  for (const size_t index : message.shown)
    words.push_back(model.tokenizer.bare_words(message.tokens[index].text));
  std::vector<bool> continues = model.known_values.continuations({words.begin(), words.end()});
  for (size_t place = 0; !message.pattern_marks.empty() && place < continues.size(); ++place) {
    if (text::KnownValues::continues_a_match(message.pattern_marks[message.shown[place]]))
      continues[place] = true;
  }
  std::erase_if(message.breaks, [&](size_t place) { return continues[place]; });
  std::erase_if(message.passage_ends, [&](size_t end) {
    return end < continues.size() && continues[end] &&
           message.tokens[message.shown[end]].gap != Gap::paragraph;
  });
}

void find_passages(const Model& model, Message& message) {
  const std::vector<Token>& tokens = message.tokens;
  const bool hides = hides_unknown_marks(model);
  const bool tags = model.recipe.first_target(Per::token).has_value();
  size_t index = 0;
  for (const size_t end : text::passage_ends(tokens, model.vocabularies.splitting.passage_tokens)) {
    const size_t start = message.shown.size();
    for (; index < end; ++index) {
      if (hides && tokens[index].is_unknown_mark) continue;
      const size_t before = message.shown.size() > start ? message.shown.back() : index - 1;
      if (tags && before + 1 != index &&
          (before + 2 != index ||
           !is_part_of_a_name(model, tokens[before], tokens[index - 1], tokens[index]))) {
        message.breaks.push_back(message.shown.size());
      }
      message.shown.push_back(index);
    }
    if (message.shown.size() > start) message.passage_ends.push_back(message.shown.size());
  }
  mark_patterns(model, message);
  if (!model.vocabularies.value_lists.empty() && message.breaks.size() + message.passage_ends.size() > 1)
    keep_known_values_whole(model, message);
}

}  // namespace

Message Message::of(const Model& model, std::string_view text, bool tokenized) {
  Message message{text, tokenized ? text::split_at_blanks(text) : model.tokenizer(text)};
  if (message.tokens.empty()) return message;
  message.shown.reserve(message.tokens.size());
  if (tokenized) {
    message.shown.resize(message.tokens.size());
    std::iota(message.shown.begin(), message.shown.end(), 0);
    message.passage_ends = {message.shown.size()};
    mark_patterns(model, message);
  } else {
    find_passages(model, message);
  }
  for (size_t passage = 0; passage < message.passage_ends.size(); ++passage) {
    if (std::cmp_greater(message.passage_ends[passage] - message.start_of(passage), io::kMaxSequenceLength))
      fail("the sentence is longer than the limit of {}", io::counted(io::kMaxSequenceLength, "token"));
  }
  if (message.passage_ends.size() == 1 || !model.recipe.first_target(Per::sequence)) return message;
  const size_t count = message.shown.empty() ? message.tokens.size() : message.shown.size();
  for (size_t place = 0; place < std::min(count, kMostTokensForAnIntent); ++place)
    message.whole.push_back(message.shown.empty() ? place : message.shown[place]);
  return message;
}

}  // namespace plait
