#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The forms under which words are looked up. None is empty unless the word is.
namespace plait::text {

// In Turkish and its relatives, the lower case of "I" is "ı".
enum class CapitalI : uint8_t { dotted, dotless };

bool is_ascii(std::string_view text);

// In NFC, with straight quotes, ordinary letters for full-width and decorated ones, emoji without their
// variants and repeats, and nothing that cannot be seen.
std::string plain(std::string_view word);
// The same in lower case.
std::string fold(std::string_view word, CapitalI capital_i = CapitalI::dotted);
// The same with every digit as 0: the entry of a word in a normalized vocabulary.
std::string normalize(std::string_view word, CapitalI capital_i = CapitalI::dotted);
// Folded, and without the differences that capitals or casual writing lose: "ı" and "i", "ß" and "ss", Greek
// accents, and the vowel points of Arabic and Hebrew.
std::string skeleton(std::string_view word);

// May be empty.
std::string without_punctuation(std::string_view word);

}  // namespace plait::text
