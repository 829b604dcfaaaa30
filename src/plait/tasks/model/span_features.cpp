#include "plait/tasks/model/span_features.h"

#include <algorithm>
#include <string>
#include <utility>

#include "plait/io/checksum.h"
#include "plait/io/text.h"
#include "plait/text/spelling.h"

namespace plait {
namespace {

constexpr int64_t kNear = 6;  // words
constexpr int64_t kFar = 15;
constexpr int64_t kMostCounted = 4;
constexpr size_t kMostOwnWords = 6;
constexpr size_t kLettersOfAnAffix = 2;
// A smaller value makes a feature cost more to rely on.
constexpr float kStrong = 1, kMiddling = 0.5F, kWeak = 0.25F;

enum Kind : uint8_t {
  kBias,
  kIntent,
  kWordAt,
  kPairAt,
  kBothSides,
  kLastPlainWord,
  kSinceLastSpan,
  kUntilNextSpan,
  kFarBefore,
  kFarAfter,
  kOwnWord,
  kOpening,
  kEnding,
  kMark,
  kRank,
  kRankAndWord,
  kPreviousSpan,
  kPreviousSpanAndWord,
  kLastName,
  kLastNameAndWord,
  kLastNameAndGap,
  kLastOfLabel,
  kLastOfLabelAndWord,
  kNextSpan,
  kWithLabel
};

template <class... Parts>
uint64_t hash_of(Parts... parts) {
  uint64_t bits = 0;
  for (const uint64_t part : {static_cast<uint64_t>(parts)...}) {
    bits = (bits ^ part) + 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    bits ^= bits >> 31;
  }
  return bits;
}

std::pair<uint64_t, uint64_t> affixes_of(std::string_view word) {
  const std::vector<size_t> starts = io::code_point_starts(word);
  const size_t letters = std::min(kLettersOfAnAffix, starts.size() - 1);
  return {io::crc64(word.substr(0, starts[letters])),
          io::crc64(word.substr(starts[starts.size() - 1 - letters]))};
}

}  // namespace

SpanFeatures::SpanFeatures(std::span<const text::Token> tokens, std::span<const LabelledExtent> spans,
                           std::string_view intent)
    : intent_(io::crc64(intent)) {
  auto token = tokens.begin();
  const auto pass_words_until = [&](int64_t start) {
    uint64_t mark = 0;
    for (; token != tokens.end() && token->end <= start; ++token)
      (token->is_mark ? mark : items_.emplace_back()) = io::crc64(text::normalize(token->text));
    return mark;
  };
  std::map<uint64_t, int64_t> counts;
  for (const LabelledExtent& span : spans) {
    Place place{.label = hash_of(io::crc64(span.label)), .mark_before = pass_words_until(span.start)};
    place.item = std::ssize(items_);
    place.earlier = counts[place.label]++;
    for (; token != tokens.end() && token->start < span.end; ++token) {
      const std::string word = text::normalize(token->text);
      const auto [opening, ending] = affixes_of(word);
      if (place.words.empty()) place.opening = opening;
      place.ending = ending;
      if (place.words.size() < kMostOwnWords) place.words.push_back(io::crc64(word));
    }
    items_.push_back(place.label);
    places_.push_back(std::move(place));
  }
  pass_words_until(INT64_MAX);
  for (Place& place : places_) place.later = counts[place.label] - place.earlier - 1;
}

uint64_t SpanFeatures::item_at(int64_t place) const {
  return place >= 0 && place < std::ssize(items_) ? items_[place] : 0;
}

std::vector<SpanFeatures::Feature> SpanFeatures::next() const {
  const Place& own = places_[answered_];
  std::vector<Feature> features;
  // Once for all labels, which so learn from each other, and once for this one.
  const auto add = [&](float value, Kind kind, auto... parts) {
    const uint64_t key = hash_of(kind, parts...);
    for (const uint64_t each : {key, hash_of(kWithLabel, key, own.label)})
      features.push_back({static_cast<int64_t>(each >> 1), value});
  };
  const auto at = [&](int64_t offset) { return item_at(own.item + offset); };
  const int64_t previous = answered_ > 0 ? places_[answered_ - 1].item : -1;
  const int64_t following = answered_ + 1 < places_.size() ? places_[answered_ + 1].item : std::ssize(items_);
  const int64_t gap = own.item - previous - 1;

  add(kStrong, kBias);
  add(kMiddling, kIntent, intent_);
  for (const int64_t offset : {-1, 1}) add(kStrong, kWordAt, offset, at(offset));
  for (const int64_t offset : {-3, -2, 2}) add(kMiddling, kWordAt, offset, at(offset));
  for (const int64_t offset : {-2, 1}) add(kMiddling, kPairAt, offset, at(offset), at(offset + 1));
  add(kMiddling, kBothSides, at(-1), at(1));
  for (int64_t back = 1; back <= std::min(own.item, kFar); ++back) {
    if (back <= std::min(gap, kNear)) add(kMiddling, kSinceLastSpan, at(-back));
    add(kWeak, kFarBefore, at(-back));
  }
  for (int64_t ahead = 1; ahead <= kFar && own.item + ahead < std::ssize(items_); ++ahead) {
    if (ahead <= kNear && own.item + ahead < following) add(kMiddling, kUntilNextSpan, at(ahead));
    add(kWeak, kFarAfter, at(ahead));
  }
  // As "to" does in "to [Portland] [Oregon]".
  size_t first = answered_;
  while (first > 0 && std::cmp_less(answered_ - first, kNear) &&
         places_[first - 1].item + 1 == places_[first].item)
    --first;
  add(kMiddling, kLastPlainWord, item_at(places_[first].item - 1));

  for (const uint64_t word : own.words) add(kWeak, kOwnWord, word);
  add(kWeak, kOpening, own.opening);
  add(kWeak, kEnding, own.ending);
  add(kMiddling, kMark, own.mark_before, last_name_);

  const int64_t earlier = std::min(own.earlier, kMostCounted);
  add(kMiddling, kRank, earlier, own.later > 0);
  add(kMiddling, kRankAndWord, earlier, at(-1));
  add(kMiddling, kNextSpan, item_at(following), std::min(following - own.item, kMostCounted));
  add(kMiddling, kPreviousSpan, item_at(previous), previous_answer_, gap > 0);
  add(kMiddling, kPreviousSpanAndWord, previous_answer_, at(-1));
  add(kMiddling, kLastName, last_name_, labels_with_that_name_.contains(own.label));
  add(kMiddling, kLastNameAndGap, last_name_, std::min(gap, kMostCounted));
  for (int64_t back = 1; back <= std::min(gap, kMostCounted); ++back)
    add(kMiddling, kLastNameAndWord, last_name_, at(-back));
  const auto last = last_answers_.find(own.label);
  const uint64_t last_of_label = last != last_answers_.end() ? last->second : 1;
  add(kMiddling, kLastOfLabel, last_of_label);
  add(kMiddling, kLastOfLabelAndWord, last_of_label, at(-1));
  return features;
}

void SpanFeatures::answer(std::string_view name) {
  const uint64_t label = places_[answered_++].label;
  last_answers_[label] = previous_answer_ = io::crc64(name);
  if (name.empty()) return;
  if (std::exchange(last_name_, previous_answer_) != previous_answer_) labels_with_that_name_.clear();
  labels_with_that_name_.insert(label);
}

}  // namespace plait
