#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace plait::kernels {

inline constexpr size_t kFoldedBytes = 256;

// Shortens a message without changing its remainder, by carry-less products. For each block of `kFoldedBytes`
// in `blocks`, the two halves of every 16 bytes of `folded` are multiplied by the two `factors`, and the
// block is added. Null if the processor has no instruction for that.
using CrcFold = void (*)(std::span<char, kFoldedBytes> folded, std::array<uint64_t, 2> factors,
                         std::string_view blocks);
CrcFold crc_fold();

}  // namespace plait::kernels
