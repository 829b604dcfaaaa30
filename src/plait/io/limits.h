#pragma once

#include <cstdint>

// Input past a limit is refused before memory is taken for it. docs/formats.md lists them for users.
namespace plait::io {

inline constexpr int64_t kMaxLineBytes = int64_t{16} << 20;
inline constexpr int64_t kMaxPassedLineBytes = int64_t{1} << 30;  // by a reader that goes on after a bad line
inline constexpr int64_t kMaxSequenceLength = 100'000;
inline constexpr int64_t kMaxStreams = 256;
inline constexpr int64_t kMaxStreamWidth = int64_t{1} << 30;
inline constexpr int64_t kMaxMatrixExtent = int64_t{1} << 27;
inline constexpr int64_t kMaxValuesOnALine = 2'000'000;  // of JSON Lines, or in an item of a JSON list
inline constexpr int64_t kMaxCells = 16'384;             // in a row, as in Excel
inline constexpr int64_t kMaxYamlBytes = int64_t{64} << 20;
inline constexpr int64_t kMaxYamlValues = 2'000'000;
inline constexpr int64_t kMaxGlossaryEntries = 4'000'000;
// Corpora and word vectors shrink to between a third and a thirtieth.
inline constexpr int64_t kMaxGzipRatio = 100;
inline constexpr int64_t kGzipBytesOfAnyRatio = int64_t{8} << 20;
inline constexpr int kMaxNesting = 64;
inline constexpr int64_t kMaxTomlBytes = int64_t{64} << 10;
inline constexpr int64_t kMaxHeaderBytes = int64_t{16} << 20;  // of a manifest or a safetensors file

}  // namespace plait::io
