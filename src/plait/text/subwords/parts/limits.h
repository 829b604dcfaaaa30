#pragma once

#include <cstddef>
#include <cstdint>

// docs/formats.md lists these for users.
namespace plait::text::subwords {

inline constexpr int64_t kMaxFileBytes = int64_t{64} << 20;
inline constexpr int64_t kMaxJsonValues = 5'000'000;
inline constexpr int32_t kMaxPieces = 1'000'000;
inline constexpr int32_t kMaxMerges = 1'000'000;
inline constexpr size_t kMaxPieceBytes = 1024;
// With these two, the bytes of a normalized text can be counted in 32 bits.
inline constexpr size_t kMaxReplacementBytes = 64;
inline constexpr size_t kMaxTextBytes = size_t{32} << 20;

}  // namespace plait::text::subwords
