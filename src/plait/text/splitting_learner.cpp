#include "plait/text/splitting_learner.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/text/sentences.h"

namespace plait::text {
namespace {

// A cut amid letters is a habit of the data, and no slip, if so many words show it, or if one entity in so
// many has such a cut.
constexpr size_t kWordsThatShowAHabit = 3;
constexpr int64_t kEntitiesForEachInnerCut = 10;

// Split tokens leave a pattern whole unless they cut it so much more often.
constexpr int64_t kApartForEachInside = 5;
constexpr int64_t kWeightAtASpan = 3;

// A tagger has learned to read on past a stop if one training sequence in so many makes it.
constexpr int64_t kSequencesForEachWithSeveral = 10;
constexpr double kShareOfLengths = 0.95;

// People write these onto a word. If data holds them as tokens, it has cut them off.
constexpr std::array kParticles = {"은",   "는",   "이",   "가", "을",   "를",   "의",   "에",
                                   "에서", "에게", "한테", "께", "로",   "으로", "와",   "과",
                                   "랑",   "이랑", "도",   "만", "까지", "부터", "보다", "처럼"};
constexpr std::array kProclitics = {"و", "ف", "ب", "ل", "ك", "ال", "لل", "ו", "ב", "ל", "מ", "ה", "כ", "ש"};

bool is_all_a_to_z(std::string_view word) {
  return std::ranges::all_of(word, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

bool is_lone_mark(std::string_view token) {
  const int32_t first = plain_code_point(io::take_code_point(token));
  return token.empty() &&
         (is_punctuation(first) || first == '+' || first == '<' || first == '>' || first == '~');
}

std::string_view first_character(std::string_view token) {
  std::string_view rest = token;
  io::take_code_point(rest);
  return token.substr(0, token.size() - rest.size());
}

std::string_view last_character(std::string_view token) {
  size_t start = token.size() - 1;
  while (start > 0 && (token[start] & 0xC0) == 0x80) --start;
  return token.substr(start);
}

bool is_short_hangul(std::string_view token) {
  if (is_ascii(token)) return false;
  RunReader reader(token);
  const Run run = reader.next();
  return !run.empty() && run.size() <= 2 && run[0].script == Script::hangul &&
         run.back().script == Script::hangul;
}

bool has_case(int32_t letter) { return is_upper_case(letter) || is_lower_case(letter); }

}  // namespace

void SplittingLearner::Slips::add(const Slips& more) {
  if (more.count > 0 && (count == 0 || more.first_text < first_text)) {
    first_text = more.first_text;
    first_place = more.first_place;
    example = more.example;
  }
  count += more.count;
}

void SplittingLearner::observe_text(std::string_view text, std::span<const data::Mention> entities,
                                    std::string_view file, int64_t line) {
  ++texts_;
  std::vector<std::pair<int64_t, bool>> boundaries;
  for (const data::Mention& entity : entities)
    boundaries.insert(boundaries.end(), {{entity.start, true}, {entity.end, false}});
  if (boundaries.empty() && is_ascii(text)) return;
  std::ranges::sort(boundaries);
  entities_ += std::ssize(entities);
  auto boundary = boundaries.begin();
  RunReader reader(text);
  for (Run run = reader.next(); !run.empty(); run = reader.next()) {
    has_thai_text_ = has_thai_text_ || std::ranges::count(run, Script::thai, &Character::script) > 0;
    junctions_.clear();
    for (; boundary != boundaries.end() && boundary->first < run.back().end; ++boundary) {
      const auto [position, starts] = *boundary;
      // A boundary between a letter and its accent moves outwards.
      const auto after = starts ? std::ranges::upper_bound(run, position, {}, &Character::end)
                                : std::ranges::lower_bound(run, position, {}, &Character::start);
      if (after != run.begin() && after != run.end())
        observe_boundary(run, after - run.begin(), starts, file, line);
    }
  }
}

void SplittingLearner::observe_boundary(Run run, size_t place, bool starts, std::string_view file,
                                        int64_t line) {
  if (junctions_.empty()) find_junctions(run, junctions_);
  const Junction& junction = junctions_[place];
  if (junction.in_address) needed_.add(std::string(pattern::kAddress), Cut::always);
  if (junction.joint == Joint::open) return;
  std::string name = junction.pattern;
  if (!name.empty() && name != pattern::kDigits && name != pattern::kCamelCase) {
    needed_.add(name, Cut::always);
    if (name == "a-a" || name == "a/a") needed_.add({'0', name[1], '0'}, Cut::always);
    return;
  }
  constexpr auto kReach = static_cast<size_t>(Splitting::kLongestAffix);
  const size_t from = place - std::min(place, kReach);
  const Run near = run.subspan(from, std::min(run.size() - from, 2 * kReach));
  const auto [first, last] = name.empty() ? letters_around(near, place - from) : Letters{0, near.size()};
  const std::string_view before = text_of(near.subspan(first, place - from - first));
  const std::string_view after = text_of(near.subspan(place - from, last - (place - from)));
  if (name.empty()) name = starts ? prefix_pattern(before) : suffix_pattern(after);
  // Arabic, Hebrew and the scripts of India write their small words onto others.
  if (run[place].kind == Kind::letter && !has_case(run[place].code)) return needed_.add(name, Cut::always);
  ++inner_boundaries_;
  InnerCut& cut = inner_cuts_[name];
  if (cut.words.size() < kWordsThatShowAHabit) cut.words.insert(fold(std::string(before).append(after)));
  cut.slips.add(
      {1, texts_, formatted("{}:{}", file, line), formatted("{}{}{}", before, starts ? '[' : ']', after)});
}

void SplittingLearner::observe_tokens(std::span<const std::string_view> tokens,
                                      std::span<const Stretch> spans) {
  std::vector<int64_t> span_of(tokens.size(), -1);
  for (int64_t span = 0; span < std::ssize(spans); ++span)
    std::fill_n(span_of.begin() + static_cast<int64_t>(spans[span].first),
                spans[span].last - spans[span].first, span);
  for (size_t place = 0; place < tokens.size(); ++place) {
    observe_word(tokens[place]);
    if (place + 1 == tokens.size()) break;
    const bool at_edge = span_of[place] != span_of[place + 1];
    const bool opens_span =
        span_of[place] >= 0 && !at_edge && (place == 0 || span_of[place - 1] != span_of[place]);
    observe_pair(tokens[place], tokens[place + 1], at_edge, opens_span);
    if (at_edge && span_of[place + 1] < 0 && is_short_hangul(tokens[place + 1]))
      endings_.emplace(tokens[place + 1]);
    if (place == 0 || !is_lone_mark(tokens[place])) continue;
    // A stop, a comma or a colon between two tokens mostly had a space after it.
    const bool amid_spans = span_of[place - 1] >= 0 && span_of[place + 1] >= 0;
    const bool is_pause = tokens[place].find_first_of(".,:") != std::string_view::npos;
    if (amid_spans || !is_pause)
      observe_mark(tokens[place - 1], tokens[place], tokens[place + 1], amid_spans ? kWeightAtASpan : 1);
  }
}

void SplittingLearner::observe_word(std::string_view word) {
  if (is_all_a_to_z(word) || !words_.emplace(word).second) return;
  std::set<std::string> patterns;
  RunReader reader(word);
  for (Run run = reader.next(); !run.empty(); run = reader.next()) {
    find_junctions(run, junctions_);
    for (const Junction& junction : junctions_) {
      if (!junction.in_address && !junction.pattern.empty()) patterns.insert(junction.pattern);
    }
  }
  for (const std::string& name : patterns) ++evidence_[name].inside;
}

void SplittingLearner::observe_pair(std::string_view left, std::string_view right, bool at_edge,
                                    bool opens_span) {
  if (is_all_a_to_z(left) && is_all_a_to_z(right)) return;
  const std::string name = pattern_between(last_character(left), first_character(right));
  if (name.empty()) {
    // As in "Samsun 'a" and "l' hôtel".
    const bool enclitic = is_lone_mark(first_character(right));
    if (!at_edge || is_lone_mark(enclitic ? right : left)) return;
    if (const std::string inner = enclitic ? pattern_between(last_character(left), right)
                                           : pattern_between(left, first_character(right));
        inner.size() == 3) {
      ++evidence_[inner].clitics;
    }
  } else if (name == pattern::kSign || name == pattern::kBound || name == ".0") {
    if (opens_span && is_lone_mark(left)) evidence_[name].apart += kWeightAtASpan;
  } else if (name != pattern::kDigits && name != pattern::kCamelCase) {
    ++evidence_[name].apart;
  }
}

void SplittingLearner::observe_mark(std::string_view left, std::string_view mark, std::string_view right,
                                    int64_t weight) {
  const std::string name =
      pattern_between(last_character(left), std::string(mark).append(first_character(right)));
  if (!name.empty()) evidence_[name].apart += weight;
}

// If they were written together.
std::string SplittingLearner::pattern_between(std::string_view left, std::string_view right) {
  const std::string together = std::string(left).append(right);
  RunReader reader(together);
  const Run run = reader.next();
  const auto after = std::ranges::find(run, together.data() + left.size(),
                                       [](const Character& each) { return each.text.data(); });
  if (after == run.end()) return "";
  find_junctions(run, junctions_);
  return junctions_[after - run.begin()].pattern;
}

void SplittingLearner::observe_sentences(std::span<const Token> tokens) {
  ++sequences_;
  ++lengths_[std::ssize(tokens)];
  if (sentence_ends(tokens).size() > 1) ++with_several_sentences_;
}

Splitting SplittingLearner::learned(Splitting earlier) const {
  Splitting splitting = std::move(earlier);
  for (const auto& [name, cut] : needed_.rules()) splitting.add(name, cut);
  for (const auto& [name, cut] : inner_cuts_) {
    if (is_followed(name, cut)) splitting.add(name, Cut::always);
  }
  // Without spaces, a whole sentence would be one word.
  if (has_thai_text_) splitting.add(std::string(pattern::kThai), Cut::always);
  add_rules_of_tokens(splitting);
  if (with_several_sentences_ * kSequencesForEachWithSeveral < sequences_) return splitting;
  for (int64_t shorter = 0; const auto& [length, count] : lengths_) {
    if (static_cast<double>(shorter) >= kShareOfLengths * static_cast<double>(sequences_)) break;
    splitting.passage_tokens = std::max(splitting.passage_tokens, length);
    shorter += count;
  }
  return splitting;
}

bool SplittingLearner::is_followed(const std::string& name, const InnerCut& cut) const {
  const bool is_common = inner_boundaries_ * kEntitiesForEachInnerCut >= entities_;
  return is_common || cut.words.size() >= kWordsThatShowAHabit || needed_.find(name);
}

void SplittingLearner::add_rules_of_tokens(Splitting& splitting) const {
  for (const auto& [name, evidence] : evidence_) {
    const auto [inside, apart, clitics] = evidence;
    if (name == pattern::kHan || name == pattern::kThai || name == pattern::kHangul) {
      // The tokens are words, or else single characters.
      const bool has_words = inside * 100 > apart;
      if (has_words && name == pattern::kHan) splitting.add(name, Cut::at_known_words);
      if (!has_words && name != pattern::kHan) splitting.add(name, Cut::in_unknown_words);
    } else if (apart > (name == pattern::kDigitLetter ? 1 : kApartForEachInside) * inside ||
               (clitics > 0 && inside == 0)) {
      splitting.add(name, Cut::in_unknown_words);
    }
  }
  // Some are words too, so one alone shows nothing.
  const auto add_affixes = [&](const auto& affixes, const auto& pattern_of) {
    auto seen = affixes | std::views::filter([&](const char* affix) { return words_.contains(affix); });
    if (std::ranges::distance(seen) < 2) return false;
    for (const char* affix : seen) splitting.add(pattern_of(affix), Cut::in_unknown_words);
    return true;
  };
  if (add_affixes(kParticles, suffix_pattern)) {
    for (const std::string& ending : endings_) splitting.add(suffix_pattern(ending), Cut::in_unknown_words);
  }
  add_affixes(kProclitics, prefix_pattern);
}

SplittingLearner::Slips SplittingLearner::slips(bool followed) const {
  Slips all;
  for (const auto& [name, cut] : inner_cuts_) {
    if (is_followed(name, cut) == followed) all.add(cut.slips);
  }
  return all;
}

}  // namespace plait::text
