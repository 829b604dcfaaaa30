#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plait/text/characters.h"

// The places between the characters of a run, and what each is like before a model has its say.
namespace plait::text {

enum class Joint : uint8_t {
  fixed,      // inside a token
  hinge,      // beside a mark inside a word, which comes apart if both its sides are known
  loose,      // the same without a mark
  gathering,  // between tokens, unless it is inside a known word or between unknown letters
  open,       // between tokens, unless it is inside a known word
  cut,        // between tokens
};

struct Junction {
  Joint joint = Joint::open;
  std::string pattern;  // the name that a rule has for it, if any
  bool in_address = false;
};

// The patterns that are not made of a mark and what stands around it.
namespace pattern {
inline constexpr std::string_view kAddress = "address";
inline constexpr std::string_view kDigitLetter = "0a";
inline constexpr std::string_view kLetterDigit = "a0";
inline constexpr std::string_view kDigits = "00";
inline constexpr std::string_view kCamelCase = "aA";
inline constexpr std::string_view kSign = "-0";
inline constexpr std::string_view kBound = "<0";
inline constexpr std::string_view kThinGap = "thin space";
inline constexpr std::string_view kEmoji = "repeated emoji";
inline constexpr std::string_view kHan = "Han";
inline constexpr std::string_view kThai = "Thai";
inline constexpr std::string_view kHangul = "Hangul";
}  // namespace pattern

// One before each character; that of the first is a cut.
void find_junctions(Run run, std::vector<Junction>& junctions);

// The letters around `place`, up to anything else.
struct Letters {
  size_t first = 0;
  size_t last = 0;
};
Letters letters_around(Run run, size_t place);

}  // namespace plait::text
