#include "plait/tasks/training/variations.h"

#include <algorithm>
#include <utility>

#include "plait/ops/random.h"

namespace plait {
namespace {

constexpr int64_t kNeighbours = 20;
// Shares of the sentences. Where there are tags, most must stay well formed.
constexpr double kStray = 0.15;
constexpr double kGarbledWithTags = 0.1;
constexpr double kSpliced = 0.5;
constexpr double kSplicedWithinIntent = 0.5;
// Chances for a span or a word.
constexpr double kOtherValue = 0.5;
constexpr double kNeighbourInValue = 0.4;
constexpr double kNeighbour = 0.2;
constexpr double kDropped = 0.12;
constexpr double kInserted = 0.08;
constexpr double kReplacedInStray = 0.6;
constexpr double kFromThesaurus = 0.6;

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }

}  // namespace

class Variations::Draws {
 public:
  explicit Draws(Tensor key) : key_(std::move(key)) {}

  double share() {
    constexpr int64_t kBlock = 128;
    if (left_.empty())
      left_ = random::uniform(random::fold_in(key_, blocks_++), {kBlock}, 0, 1, DType::float64)
                  .to_vector<double>();
    const double next = left_.back();
    left_.pop_back();
    return next;
  }
  bool happens(double chance) { return share() < chance; }
  int64_t below(int64_t count) { return static_cast<int64_t>(share() * static_cast<double>(count)); }
  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[below(std::ssize(items))];
  }

 private:
  Tensor key_;
  uint64_t blocks_ = 0;
  std::vector<double> left_;
};

Variations::Variations(const Model& teacher, std::span<const data::LabelledSentence> sources)
    : thesaurus_(teacher),
      has_tags_(teacher.recipe.first_target(Per::token).has_value()),
      has_intents_(teacher.recipe.first_target(Per::sequence).has_value()) {
  const TagScheme& scheme = teacher.network.head(0).scheme();
  for (const data::LabelledSentence& given : sources) {
    Source source{.words = given.tokens, .intent = given.intent.value_or("")};
    if (given.tags && scheme.has_spans()) {
      std::vector<int32_t> tags;
      for (const std::string& tag : *given.tags) tags.push_back(teacher.labels(0).find(tag));
      source.spans = scheme.decode(tags);
    }
    for (const auto& [first, last, label] : source.spans)
      values_[label].emplace_back(source.words.begin() + first, source.words.begin() + last);
    for (const std::string& word : source.words) words_.add(word);
    by_intent_[source.intent].push_back(sources_.size());
    sources_.push_back(std::move(source));
  }
  neighbours_ = thesaurus_.neighbours(words_.names(), kNeighbours);
}

Variations::Sentence Variations::operator()(const Tensor& key) const {
  Draws draws(key);
  const Source source = draws.one_of(sources_);
  if (has_intents_ && draws.happens(kStray)) {
    // Text on other topics has familiar words too.
    Words words = spliced(source, draws);
    for (std::string& word : words) {
      if (draws.happens(kReplacedInStray)) word = any_word(draws);
    }
    return {std::move(words), true};
  }
  if (has_tags_ && !(has_intents_ && draws.happens(kGarbledWithTags)))
    return {with_other_values(source, draws)};
  Words words = draws.happens(kSpliced) ? spliced(source, draws) : source.words;
  replace_by_neighbours(words, kNeighbour, draws);
  roughen(words, draws);
  return {std::move(words), true};
}

Variations::Words Variations::with_other_values(const Source& source, Draws& draws) const {
  Words words;
  const auto append = [&](Words more, double chance) {
    replace_by_neighbours(more, chance, draws);
    words.insert(words.end(), more.begin(), more.end());
  };
  const auto own = source.words.begin();
  int64_t copied = 0;
  for (const auto& [first, last, label] : source.spans) {
    append({own + copied, own + first}, kNeighbour / 2);
    append(draws.happens(kOtherValue) ? draws.one_of(values_.at(label)) : Words(own + first, own + last),
           kNeighbourInValue);
    copied = last;
  }
  append({own + copied, source.words.end()}, kNeighbour / 2);
  return words;
}

void Variations::replace_by_neighbours(Words& words, double chance, Draws& draws) const {
  for (std::string& word : words) {
    const std::vector<int32_t>& near = neighbours_[words_.find(word)];
    if (near.empty() || !draws.happens(chance)) continue;
    std::string other = thesaurus_.words()[draws.one_of(near)];
    if (is_capital(word[0]) && other[0] >= 'a' && other[0] <= 'z') other[0] += 'A' - 'a';
    word = std::move(other);
  }
}

// Its start, and the end of another.
Variations::Words Variations::spliced(const Source& source, Draws& draws) const {
  const Words other = draws.happens(kSplicedWithinIntent)
                          ? sources_[draws.one_of(by_intent_.at(source.intent))].words
                          : draws.one_of(sources_).words;
  Words words(source.words.begin(), source.words.begin() + 1 + draws.below(std::ssize(source.words)));
  words.insert(words.end(), other.begin() + draws.below(std::ssize(other)), other.end());
  return words;
}

void Variations::roughen(Words& words, Draws& draws) const {
  Words rough;
  for (const std::string& word : words) {
    if (draws.happens(kInserted)) rough.push_back(any_word(draws));
    if (!draws.happens(kDropped)) rough.push_back(word);
  }
  if (!rough.empty()) words = std::move(rough);
}

// A tokenizer lists the commoner words first.
std::string Variations::any_word(Draws& draws) const {
  const Words& known = thesaurus_.words();
  if (known.empty() || !draws.happens(kFromThesaurus)) return draws.one_of(draws.one_of(sources_).words);
  const double share = draws.share();
  return known[static_cast<size_t>(share * share * share * static_cast<double>(known.size()))];
}

}  // namespace plait
