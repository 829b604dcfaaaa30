#include "plait/io/checksum.h"

#include <gtest/gtest.h>

#include <string>

namespace plait::io {
namespace {

TEST(Checksum, GivesThePublishedCheckValue) { EXPECT_EQ(crc64("123456789"), 0x995DC9BBDF1939FA); }

TEST(Checksum, AgreesWithTheDefinitionAtAnyLength) {
  std::string bytes;
  for (uint64_t crc = ~uint64_t{0}; bytes.size() < 1600;) {
    ASSERT_EQ(crc64(bytes), ~crc) << bytes.size();
    const size_t half = bytes.size() / 2;
    ASSERT_EQ(crc64_joined(crc64(bytes.substr(0, half)), crc64(bytes.substr(half)), bytes.size() - half),
              ~crc);
    bytes.push_back(static_cast<char>(crc >> 17));
    crc ^= static_cast<unsigned char>(bytes.back());
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 == 1 ? 0xC96C5795D7870F42 : 0);
  }
}

}  // namespace
}  // namespace plait::io
