#include "plait/text/lexicon.h"

#include <algorithm>

#include "plait/io/text.h"

namespace plait::text {
namespace {

using data::kNoId;

// A quarter of Turkish words have "ı", and a few foreign names must not make a corpus pass for it.
constexpr int64_t kWordsForEachDotlessI = 50;

bool is_lower_case_ascii(std::string_view word) {
  return std::ranges::all_of(word, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

}  // namespace

Aliases Aliases::of_plain_forms(const data::Vocabulary& names) {
  Aliases aliases;
  for (int32_t id = 0; id < names.size(); ++id) {
    if (!is_ascii(names[id])) aliases.add(plain(names[id]), id);
  }
  return aliases;
}

void Aliases::add(std::string_view spelling, int32_t id) {
  if (!spelling.empty() && spellings_.add(spelling) == std::ssize(ids_)) ids_.push_back(id);
}

int32_t Aliases::find(std::string_view spelling) const {
  const int32_t index = spellings_.find(spelling);
  return index == kNoId ? kNoId : ids_[index];
}

CapitalI capital_i_of(const data::Vocabulary& words) {
  const int64_t dotless = std::ranges::count_if(
      words.names(), [](const std::string& word) { return word.find("ı") != std::string::npos; });
  return dotless * kWordsForEachDotlessI > words.size() ? CapitalI::dotless : CapitalI::dotted;
}

Lexicon::Lexicon(const data::Vocabulary& words, const Markers& markers, bool normalized)
    : words_(words),
      begin_(words.find(markers.begin)),
      end_(words.find(markers.end)),
      unknown_(words.find(markers.unknown)),
      normalized_(normalized),
      capital_i_(capital_i_of(words)),
      drops_apostrophes_(words.find("s") != kNoId) {
  for (int32_t id = 0; id < words.size(); ++id) {
    if (id == begin_ || id == end_ || is_lower_case_ascii(words[id])) continue;
    if (!is_ascii(words[id])) longest_beyond_ascii_ = std::max(longest_beyond_ascii_, words[id].size());
    const std::string folded = fold(words[id]);
    if (folded.find('\'') != std::string::npos) drops_apostrophes_ = false;
    if (folded != words[id]) folded_.add(folded, id);
    if (const std::string bare = skeleton(folded); bare != folded) skeletons_.add(bare, id);
    if (const std::string bare = without_punctuation(folded); bare != folded) unpunctuated_.add(bare, id);
  }
  splits_negation_ = knows("n't");
}

int32_t Lexicon::find(std::string_view word) const {
  const bool ascii = is_ascii(word);
  int32_t id = kNoId;
  const auto found = [&](int32_t candidate) { return (id = candidate) != kNoId; };
  if (!ascii && found(find_exactly(io::composed(word)))) return id;
  if (!normalized_ && found(find_exactly(ascii ? word : plain(word)))) return id;
  if (capital_i_ == CapitalI::dotless && found(find_exactly(entry_of(word, capital_i_)))) return id;
  const std::string entry = entry_of(word, CapitalI::dotted);
  if (found(find_exactly(entry)) || found(folded_.find(entry))) return id;
  if (ascii) return skeletons_.find(entry);
  const std::string bare = skeleton(entry);
  return found(find_exactly(bare)) ? id : skeletons_.find(bare);
}

int32_t Lexicon::encode(std::string_view word) const {
  if (const int32_t id = find(word); id != kNoId) return id;
  const std::string bare = without_punctuation(plain(word));
  if (const int32_t id = bare == word ? kNoId : find(bare); id != kNoId) return id;
  const int32_t id = unpunctuated_.find(entry_of(bare, CapitalI::dotted));
  return id != kNoId ? id : unknown_;
}

std::string Lexicon::in_lower_case(std::string_view word) const {
  // Not every keyboard has "İ".
  const bool is_known_with_dot = capital_i_ == CapitalI::dotless &&
                                 find_exactly(entry_of(word, CapitalI::dotless)) == kNoId &&
                                 find_exactly(entry_of(word, CapitalI::dotted)) != kNoId;
  return fold(word, is_known_with_dot ? CapitalI::dotted : capital_i_);
}

int32_t Lexicon::find_exactly(std::string_view word) const {
  const int32_t id = words_.find(word);
  return id == begin_ || id == end_ ? kNoId : id;
}

std::string Lexicon::entry_of(std::string_view word, CapitalI capital_i) const {
  return normalized_ ? normalize(word, capital_i) : fold(word, capital_i);
}

}  // namespace plait::text
