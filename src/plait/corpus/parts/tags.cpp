#include "plait/corpus/parts/tags.h"

#include <algorithm>
#include <optional>

#include "plait/core/format.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

struct Parts {
  char letter = 0;  // in its canonical form, or 0 if the tag has none there
  std::string_view label;
};

// BMES and BMEWO call the middle M, and the latter a whole span W.
char canonical_letter(char letter) {
  constexpr std::string_view kGiven = "BIESLUMWbieslumw";
  constexpr std::string_view kCanonical = "BIESLUIS";
  const size_t place = kGiven.find(letter);
  return place == std::string_view::npos ? '\0' : kCanonical[place % kCanonical.size()];
}

bool is_joint(char c) { return c == '-' || c == '_'; }
bool is_outside(std::string_view tag) { return tag == "O" || tag == "o"; }

Parts as_prefixed(std::string_view tag) {
  return tag.size() > 2 && is_joint(tag[1]) ? Parts{canonical_letter(tag[0]), tag.substr(2)} : Parts{};
}

Parts as_suffixed(std::string_view tag) {
  if (tag.size() <= 2 || !is_joint(tag[tag.size() - 2])) return {};
  return {canonical_letter(tag.back()), tag.substr(0, tag.size() - 2)};
}

Parts as_letter(std::string_view tag) { return tag.size() == 1 ? Parts{canonical_letter(tag[0])} : Parts{}; }

// The count of tags that can be read so, if they behave as span tags do: some span has both a start and a
// continuation, or there is a tag for what is outside all spans.
int64_t count_fitting(const TagSet& tags, Parts (*read)(std::string_view)) {
  int64_t fitting = 0;
  std::set<std::string_view> begun, continued;
  for (const std::string& tag : tags) {
    const auto [letter, label] = read(tag);
    fitting += letter != 0 ? 1 : 0;
    if (letter == 'B') begun.insert(label);
    if (letter == 'I' || letter == 'E' || letter == 'L') continued.insert(label);
  }
  const bool has_outside = std::ranges::any_of(tags, is_outside);
  const bool has_long_span =
      std::ranges::any_of(begun, [&](auto label) { return continued.contains(label); });
  return has_long_span || (has_outside && (!begun.empty() || read == as_prefixed)) ? fitting : 0;
}

}  // namespace

bool looks_like_span_tag(std::string_view tag) {
  return is_outside(tag) || tag == "B" || tag == "I" || as_prefixed(tag).letter != 0 ||
         as_suffixed(tag).letter != 0;
}

TagSpelling::TagSpelling(const TagSet& tags, std::span<const std::string> names)
    : names_(names.begin(), names.end()) {
  const bool are_numbers = !names.empty() && std::ranges::all_of(tags, [](const auto& tag) {
    return io::parse_integer(tag).has_value();
  });
  if (!are_numbers) names_.clear();
  const TagSet named = are_numbers ? TagSet(names.begin(), names.end()) : tags;
  const int64_t inside = std::ssize(named) - std::ranges::count_if(named, is_outside);
  const int64_t prefixed = count_fitting(named, as_prefixed);
  const int64_t suffixed = count_fitting(named, as_suffixed);
  const bool all_begin = std::ranges::all_of(named, [](const auto& tag) { return tag.starts_with("B-"); });
  if (inside == 0 || all_begin || (2 * prefixed > inside && prefixed >= suffixed)) {
    place_ = Place::prefix;
  } else if (2 * suffixed > inside) {
    place_ = Place::suffix;
  } else if (count_fitting(named, as_letter) == inside) {
    place_ = Place::alone;
  }
  for (const std::string& tag : tags) {
    if (are_numbers || (is_outside(tag) && !example_.empty())) continue;
    std::string respelled = tag;
    respell(respelled);
    if (respelled != tag)
      example_ = formatted("{} is read as {}", io::in_quotes(tag), io::in_quotes(respelled));
  }
}

bool TagSpelling::fits(std::string_view tag) const {
  return looks_like_span_tag(tag) || (place_ == Place::alone && as_letter(tag).letter != 0);
}

void TagSpelling::respell(std::string& tag) const {
  if (!names_.empty()) {
    if (const std::optional<int64_t> number = io::parse_integer(tag))
      tag = name_of(*number, names_, "--tag-names");
  }
  if (place_ == Place::none) return;
  if (is_outside(tag)) {
    tag[0] = 'O';
  } else if (place_ == Place::prefix) {
    if (const char letter = as_prefixed(tag).letter) {
      tag[0] = letter;
      tag[1] = '-';
    }
  } else if (place_ == Place::suffix) {
    if (const char letter = as_suffixed(tag).letter) {
      std::rotate(tag.begin(), tag.end() - 2, tag.end());
      tag[0] = letter;
      tag[1] = '-';
    }
  } else if (const char letter = as_letter(tag).letter) {
    tag[0] = letter;
  }
}

void TagSpelling::tell(Account& account) const {
  if (!example_.empty()) account.notes.push_back(formatted("the tag {}, and others alike", example_));
}

std::string take_closing_intent(std::vector<std::string>& tokens, std::vector<std::string>& tags) {
  if (tags.empty() || is_outside(tags.back()) || tags.back().starts_with("B-") ||
      tags.back().starts_with("I-"))
    fail("expected the intent after the tags, as in the other sentences");
  std::string intent = std::move(tags.back());
  tags.pop_back();
  if (!tokens.empty() && tokens.back() == "EOS") {
    if (tags.size() == tokens.size()) tags.pop_back();
    tokens.pop_back();
  } else if (tokens.size() == tags.size() + 1) {
    tags.emplace_back("O");
  }
  if (!tokens.empty() && tokens.front() == "BOS") {
    if (tags.size() == tokens.size()) tags.erase(tags.begin());
    tokens.erase(tokens.begin());
  }
  return intent;
}

const std::string& name_of(int64_t number, std::span<const std::string> names, std::string_view option) {
  if (number < 0 || number >= std::ssize(names))
    fail("{} gives names for 0 to {}, and none for {}", option, names.size() - 1, number);
  return names[number];
}

std::string_view intent_named(std::string_view intent, std::span<const std::string> names) {
  const std::optional<int64_t> number = names.empty() ? std::nullopt : io::parse_integer(intent);
  return number ? name_of(*number, names, "--intent-names") : intent;
}

}  // namespace plait::corpus
