#include "plait/corpus/parts/names.h"

#include <algorithm>
#include <unordered_map>

#include "plait/core/format.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

struct Names {
  Rank Meaning::* role;
  Rank rank;
  std::string_view words;
};

constexpr Names kNames[] = {
    {&Meaning::text, Rank::own, "text"},
    {&Meaning::text, Rank::plain, "utt utterance sentence query seqin"},
    {&Meaning::text, Rank::usual,
     "question message tweet review phrase content input example instruction prompt texta textb"},
    {&Meaning::text, Rank::possible, "body comment document data texts sentences utterances examples"},
    {&Meaning::tokens, Rank::own, "tokens"},
    {&Meaning::tokens, Rank::plain, "words token word form"},
    {&Meaning::markup, Rank::own,
     "annotutt sentenceannotation answerannotation annotatedtext annotatedutterance"},
    {&Meaning::tags, Rank::own, "tags"},
    {&Meaning::tags, Rank::plain,
     "nertags nertag ner nerlabels nerlabel slottags slottag slotlabels slotlabel biotags biotag bio iob "
     "iob2 "
     "iobtags iobtag wordlabels seqout ne"},
    {&Meaning::tags, Rank::usual, "tag labels label slots slot entity entities"},
    {&Meaning::tags, Rank::possible, "upos"},
    {&Meaning::tags, Rank::faint, "pos postags postag xpos chunktags chunktag chunk"},
    {&Meaning::entities, Rank::own, "entities"},
    {&Meaning::entities, Rank::plain, "spans ents entity entites slots entitylabels"},
    {&Meaning::entities, Rank::usual, "label labels annotations ner tags"},
    {&Meaning::intent, Rank::own, "intent"},
    {&Meaning::intent, Rank::plain,
     "intents intentname intentlabel intentstr intenttext labeltext labelname labelstr cats accept"},
    {&Meaning::intent, Rank::usual, "label labels category categories class intentid"},
    {&Meaning::intent, Rank::possible, "target sentiment topic tag tags choice choices classes labelid"},
    {&Meaning::intent, Rank::faint, "scenario domain emotion"},
};

// Such as "user_text" and "gold_label".
constexpr Names kEndings[] = {
    {&Meaning::text, Rank::possible, "text utterance sentence query message question"},
    {&Meaning::tags, Rank::possible, "tags labels"},
    {&Meaning::entities, Rank::possible, "entities spans slots"},
    {&Meaning::intent, Rank::possible, "intent label category"},
};

constexpr std::string_view kSentenceIds =
    "sentenceid sentid sentenceidx sentenceindex sentenceno sentencenumber sentencenum sentno sent "
    "utteranceid "
    "uttid";
constexpr std::string_view kDocumentIds =
    "doc docid docno docidx docname dockey document documentid file fileid filename article articleid "
    "paragraph paragraphid parid dialogid dialogueid conversationid";
constexpr std::string_view kReplies =
    "response responses reply replies answer answers completion output bot assistant";
constexpr std::string_view kBookkeeping =
    "id idx index no uid uuid guid unnamed0 annotator createdat updatedat leadtime timestamp date split "
    "partition locale lang language";

// "Sentence #" is a sentence's id.
std::string normalized(std::string_view name) {
  std::string letters;
  for (const char c : io::ascii_lower(name)) {
    if (c == '#') letters += "id";
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) letters += c;
  }
  return letters;
}

template <class Use>
void for_each_word(std::string_view words, const Use& use) {
  while (!words.empty()) use(io::take_word(words));
}

std::unordered_map<std::string_view, Meaning> all_meanings() {
  std::unordered_map<std::string_view, Meaning> meanings;
  for (const Names& names : kNames)
    for_each_word(names.words, [&](std::string_view word) { meanings[word].*names.role = names.rank; });
  for_each_word(kSentenceIds, [&](std::string_view word) {
    meanings[word] = {.is_sentence_id = true, .is_bookkeeping = true};
  });
  for_each_word(kBookkeeping, [&](std::string_view word) { meanings[word].is_bookkeeping = true; });
  for_each_word(kDocumentIds, [&](std::string_view word) {
    meanings[word].is_document_id = true;
    meanings[word].is_bookkeeping = word.ends_with("id");
  });
  return meanings;
}

// Such as "reply", "bot_message" and "AnswerText".
bool names_reply(std::string_view lower) {
  bool found = false;
  for_each_word(kReplies, [&](std::string_view word) {
    found = found || lower.ends_with(word) ||
            (lower.starts_with(word) && (lower.substr(word.size()) == "text" || lower[word.size()] < 'a'));
  });
  return found;
}

}  // namespace

Meaning meaning_of(std::string_view name) {
  constexpr size_t kLongestName = 40;
  static const std::unordered_map<std::string_view, Meaning> meanings = all_meanings();
  if (name.size() > kLongestName) return {};
  const std::string letters = normalized(name);
  if (const auto found = meanings.find(letters); found != meanings.end()) return found->second;
  const std::string lower = io::ascii_lower(io::trimmed(name));
  Meaning meaning;
  meaning.is_bookkeeping = lower.empty() || lower.starts_with('_') || lower.ends_with("_id") ||
                           lower.ends_with(" id") || name.ends_with("Id");
  meaning.is_reply = names_reply(lower);
  const size_t last_word = lower.find_last_of("_- .");
  // Not "context", nor a whole sentence that ends in such a word.
  if (last_word == std::string::npos || std::ranges::count(lower, ' ') > 1) return meaning;
  for (const Names& endings : kEndings) {
    for_each_word(endings.words, [&](std::string_view word) {
      if (std::string_view(lower).substr(last_word + 1) == word) meaning.*endings.role = endings.rank;
    });
  }
  if (meaning.is_reply) meaning.text = Rank::none;
  return meaning;
}

std::string_view field_of(const ReadOptions& options, std::string_view role) {
  for (const auto& [name, field] : options.fields) {
    if (name == role) return field;
  }
  return {};
}

size_t find_column(std::string_view field, std::span<const std::string> names, size_t width) {
  if (const auto same = std::ranges::find(names, field); same != names.end()) return same - names.begin();
  if (const std::optional<int64_t> number = io::parse_integer(field)) return find_column(*number, width);
  const auto alike = std::ranges::find(names, io::ascii_lower(field), io::ascii_lower);
  if (alike != names.end()) return alike - names.begin();
  if (names.empty())
    fail("there is no column {}: no header names the columns, so give its number", io::in_quotes(field));
  fail("there is no column {}; {}", io::in_quotes(field), io::suggestion(field, names));
}

size_t find_column(int64_t number, size_t width) {
  const auto count = static_cast<int64_t>(width);
  if (number == 0) fail("columns count from 1, or from -1 on the right; got 0");
  if (number > count || number < -count)
    fail("there is no column {}: the line has {}", number, io::counted(count, "column"));
  return number > 0 ? number - 1 : count + number;
}

}  // namespace plait::corpus
