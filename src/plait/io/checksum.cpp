#include "plait/io/checksum.h"

#include <array>
#include <bit>
#include <cstring>

#include "plait/kernels/crc_fold.h"

namespace plait::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kPolynomial = 0xC96C5795D7870F42;

// Table k advances a byte that k more follow, so that a step takes eight bytes.
constexpr auto kTables = [] {
  std::array<std::array<uint64_t, 256>, 8> tables{};
  for (uint64_t byte = 0; byte < 256; ++byte) {
    uint64_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * kPolynomial);
      table[byte] = crc;
    }
  }
  return tables;
}();

uint64_t advanced(uint64_t crc, const char* eight_bytes) {
  uint64_t word = 0;
  std::memcpy(&word, eight_bytes, sizeof word);
  word ^= crc;
  crc = 0;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) crc ^= kTables[7 - i][(word >> (8 * i)) & 0xFF];
  return crc;
}

// Of two polynomials, whose highest bit stands for 1.
uint64_t product(uint64_t a, uint64_t b) {
  uint64_t sum = 0;
  for (; a != 0; a <<= 1, b = (b >> 1) ^ ((b & 1) * kPolynomial)) sum ^= (a >> 63) * b;
  return sum;
}

// What so many bits of zeros multiply a checksum by.
uint64_t factor_of(size_t zeros) {
  uint64_t factor = uint64_t{1} << 63;
  for (uint64_t power = factor >> 1; zeros > 0; zeros >>= 1, power = product(power, power)) {
    if (zeros % 2 == 1) factor = product(factor, power);
  }
  return factor;
}

uint64_t after(uint64_t crc, std::string_view bytes) {
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) crc = advanced(crc, bytes.data());
  for (const char byte : bytes)
    crc = kTables[0][(crc ^ static_cast<unsigned char>(byte)) & 0xFF] ^ (crc >> 8);
  return crc;
}

uint64_t by_folding(std::string_view bytes, kernels::CrcFold fold) {
  constexpr size_t kBlock = kernels::kFoldedBytes;
  // A carry-less product of reflected bits comes out one place higher.
  static const std::array factors = {factor_of(8 * kBlock + 63), factor_of(8 * kBlock - 1)};
  std::array<char, kBlock> folded{};
  bytes.copy(folded.data(), kBlock);
  for (char& byte : std::span(folded).first(sizeof(uint64_t))) byte = static_cast<char>(~byte);
  const size_t whole = bytes.size() / kBlock * kBlock;
  fold(folded, factors, bytes.substr(kBlock, whole - kBlock));
  return ~after(after(0, {folded.data(), kBlock}), bytes.substr(whole));
}

// Each step waits for the last, so four parts go side by side and are joined afterwards.
uint64_t in_four_parts(std::string_view bytes) {
  std::array<uint64_t, 4> parts = {~uint64_t{0}};
  const size_t part_size = bytes.size() / parts.size() / 8 * 8;
  for (size_t at = 0; at < part_size; at += 8) {
#pragma GCC unroll 4
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = advanced(parts[i], &bytes[i * part_size + at]);
  }
  uint64_t crc = 0;
  for (const uint64_t factor = factor_of(8 * part_size); const uint64_t part : parts)
    crc = product(crc, factor) ^ part;
  return ~after(crc, bytes.substr(parts.size() * part_size));
}

}  // namespace

uint64_t crc64_joined(uint64_t first, uint64_t second, size_t second_size) {
  return product(first, factor_of(8 * second_size)) ^ second;
}

uint64_t crc64(std::string_view bytes) {
  if (bytes.size() < 2 * kernels::kFoldedBytes) return ~after(~uint64_t{0}, bytes);
  const kernels::CrcFold fold = kernels::crc_fold();
  return fold != nullptr ? by_folding(bytes, fold) : in_four_parts(bytes);
}

}  // namespace plait::io
