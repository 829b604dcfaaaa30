#pragma once

#include <utf8proc.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <string_view>
#include <vector>

// Characters and words on their way to pieces. All text here is known to be UTF-8.
namespace plait::text::subwords {

// Bytes of the text that was given.
struct Extent {
  uint32_t start = 0;
  uint32_t end = 0;
};

// The memory of one call: the stack, and the heap only for very long words.
class Scratch : public std::pmr::monotonic_buffer_resource {
 public:
  Scratch() : monotonic_buffer_resource(stack_, sizeof stack_) {}

 private:
  alignas(std::max_align_t) std::byte stack_[16 << 10];
};

inline bool is_ascii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }
inline bool continues_character(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

inline uint32_t character_size(char first) {
  const auto byte = static_cast<uint8_t>(first);
  return 1 + (byte >= 0xC0 ? 1 : 0) + (byte >= 0xE0 ? 1 : 0) + (byte >= 0xF0 ? 1 : 0);
}

// Returns the code point at `at`, and moves that past it.
inline int32_t take_character(std::string_view text, uint32_t& at) {
  const uint32_t size = character_size(text[at]);
  int32_t code = static_cast<uint8_t>(text[at++]);
  if (size > 1) code &= 0x7F >> size;
  for (uint32_t i = 1; i < size; ++i) code = code << 6 | (text[at++] & 0x3F);
  return code;
}

// Unicode's property White_Space.
constexpr bool is_white_space(int32_t code) {
  if (code < 0x1680) return code == ' ' || (code >= '\t' && code <= '\r') || code == 0x85 || code == 0xA0;
  return code <= 0x3000 && (code == 0x1680 || (code >= 0x2000 && code <= 0x200A) || code == 0x2028 ||
                            code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000);
}

// A normalized word, with the character of the text that each of its bytes came from.
class Word {
 public:
  explicit Word(Scratch& scratch) : bytes_(kFirstRoom, &scratch), origins_(kFirstRoom, &scratch) {}

  bool empty() const { return size_ == 0; }
  std::string_view text() const { return {bytes_.data(), size_}; }
  // Where the bytes from `first` to before `last` came from.
  Extent origin(uint32_t first, uint32_t last) const {
    return {origins_[first].start, origins_[last - 1].end};
  }

  void clear() { size_ = 0; }
  void append(std::string_view character, Extent origin) {
    make_room(character.size());
    for (const char byte : character) put(byte, origin);
  }
  void append(int32_t code, Extent origin) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto size = static_cast<size_t>(utf8proc_encode_char(code, bytes.data()));
    append({reinterpret_cast<const char*>(bytes.data()), size}, origin);
  }
  // ASCII that stands unchanged at `start` of the text.
  void append_ascii(std::string_view ascii, uint32_t start) {
    make_room(ascii.size());
    char* bytes = &bytes_[size_];
    Extent* origins = &origins_[size_];
    size_ += ascii.size();
    for (const char byte : ascii) {
      *bytes++ = byte;
      *origins++ = {start, start + 1};
      ++start;
    }
  }

 private:
  static constexpr size_t kFirstRoom = 32;

  void make_room(size_t count) {
    if (size_ + count < bytes_.size()) return;
    bytes_.resize(size_ + count + kFirstRoom);
    origins_.resize(bytes_.size());
  }
  void put(char byte, Extent origin) {
    origins_[size_] = origin;
    bytes_[size_++] = byte;
  }

  std::pmr::vector<char> bytes_;
  std::pmr::vector<Extent> origins_;
  size_t size_ = 0;
};

}  // namespace plait::text::subwords
