#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/corpus/parts/remarks.h"

namespace plait::corpus {

using TagSet = std::set<std::string, std::less<>>;

// Whether it is "O", or could mark a part of a span in any spelling: "B-city", "b_city", "city-B" or "B".
bool looks_like_span_tag(std::string_view tag);

// How one file writes its span tags. A part of speech such as "N-S" looks like one, so only all of a file's
// tags together can tell.
class TagSpelling {
 public:
  // Changes no tag.
  TagSpelling() = default;
  // `names` are those of tags that are numbers.
  explicit TagSpelling(const TagSet& tags, std::span<const std::string> names = {});

  bool marks_spans() const { return place_ != Place::none; }
  // Whether this could be one of the file's span tags.
  bool fits(std::string_view tag) const;
  // Writes the tag as in "B-city", with "I" for the middle of a span.
  void respell(std::string& tag) const;
  // Notes it if a tag of the sample was respelled.
  void tell(Account& account) const;

 private:
  enum class Place : uint8_t { none, prefix, suffix, alone };

  Place place_ = Place::none;
  std::vector<std::string> names_;
  std::string example_;
};

// Takes the intent from the end of the tags, where ATIS's .iob files have it, and removes their BOS and EOS.
std::string take_closing_intent(std::vector<std::string>& tokens, std::vector<std::string>& tags);

// The name of a label that is a number. `option` gave the names.
const std::string& name_of(int64_t number, std::span<const std::string> names, std::string_view option);
// An intent as it stands, or its name if it is a number and there are `names`.
std::string_view intent_named(std::string_view intent, std::span<const std::string> names);

}  // namespace plait::corpus
