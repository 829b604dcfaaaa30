#include "plait/text/ngrams.h"

#include <zlib.h>

#include <algorithm>

namespace plait::text {
namespace {

// The key of a word is the checksum of "w WORD", that of a pair "p FIRST SECOND", and that of characters the
// checksum of just them. A sentence lies between empty words, and a word between spaces.
constexpr size_t kFewestCharacters = 3;
constexpr size_t kMostCharacters = 5;
constexpr size_t kMostWordBytes = 64;  // of a word; the rest of an address tells nothing

// Calling the library for each byte would take longer than the rest of this file.
const z_crc_t* const kTable = get_crc_table();

uint32_t extended(uint32_t checksum, std::string_view bytes) {
  uint32_t state = ~checksum;
  for (const unsigned char byte : bytes) state = kTable[(state ^ byte) & 0xFF] ^ (state >> 8);
  return ~state;
}

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

void Ngrams::clear() {
  for (std::vector<uint32_t>& group : keys_) group.clear();
  pair_ = extended(0, "p  ");
}

void Ngrams::add(std::string_view word) {
  keys_[kWords].push_back(extended(extended(0, "w "), word));
  keys_[kWords].push_back(extended(pair_, word));
  pair_ = extended(extended(extended(0, "p "), word), " ");

  size_t size = std::min(word.size(), kMostWordBytes);
  while (size < word.size() && !starts_character(word[size])) ++size;
  // Those of the runs that end at the last character, the shortest first.
  std::array<uint32_t, kMostCharacters> runs = {extended(0, " ")};
  size_t length = 1;
  const auto append = [&](std::string_view character) {
    length = std::min(length + 1, kMostCharacters);
    for (size_t run = length; run-- > 0;) {
      runs[run] = extended(run == 0 ? 0 : runs[run - 1], character);
      if (run + 1 >= kFewestCharacters) keys_[kCharacters].push_back(runs[run]);
    }
  };
  for (size_t first = 0, last = 1; first < size; first = last++) {
    while (last < size && !starts_character(word[last])) ++last;
    append(word.substr(first, last - first));
  }
  append(" ");
}

void Ngrams::finish() { keys_[kWords].push_back(pair_); }

}  // namespace plait::text
