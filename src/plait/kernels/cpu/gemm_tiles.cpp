#include "plait/kernels/cpu/gemm_tiles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "plait/kernels/cpu/fetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/gemm_tiles.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

// Up to three rows have too few accumulators to hide the latency of a multiply-add unless they span four
// vectors.
constexpr int64_t kWideVectors = 4;
constexpr int64_t kWideRows = kTileRows * kPanelVectors / kWideVectors;

// A fetch takes a step for so many of the inner index.
constexpr int64_t kDepthPerFetch = 4;

template <class T, int64_t kRows, int64_t kVectors, bool kFetches = false>
HWY_NOINLINE void tile(const T* a, int64_t a_stride, int64_t depth, const T* b, int64_t panel_stride,
                       const Destination<T>& c, Fetch* fetch = nullptr) {
  Vector<T> sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int64_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < kVectors; ++j) {
      sums[i][j] = c.addend == nullptr ? hn::Zero(kTag<T>)
                                       : hn::LoadU(kTag<T>, c.addend + i * c.addend_stride + j * kLanes<T>);
    }
#pragma GCC unroll 8
    for (int64_t j = 0; j < kVectors * kLanes<T>; j += 64 / sizeof(T))
      __builtin_prefetch(c.data + i * c.stride + j, 1);
  }
  if constexpr (kFetches) {
    Fetch own = *fetch;
    for (; depth >= kDepthPerFetch; depth -= kDepthPerFetch) {
      own.step();
#pragma GCC unroll 4
      for (int64_t k = 0; k < kDepthPerFetch; ++k, ++a, b += kPanelWidth<T>)
        add_outer_product(a, a_stride, b, 0, sums);
    }
    *fetch = own;
  }
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k, b += kPanelWidth<T>)
    add_outer_product(a + k, a_stride, b, panel_stride, sums);
  store_tile(sums, c.data, c.stride);
}

// The columns that are left at the right edge, which go through a buffer if they end within a vector.
template <class T, int64_t kRows, int64_t kVectors>
void edge_tile(const Matrix<T>& a, const T* b, int64_t panel_stride, int64_t columns,
               const Destination<T>& c) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  if constexpr (kVectors > 1) {
    if (columns <= kWidth - kLanes<T>)
      return edge_tile<T, kRows, kVectors - 1>(a, b, panel_stride, columns, c);
  }
  if (columns == kWidth) return tile<T, kRows, kVectors>(a.data, a.row_stride, a.columns, b, panel_stride, c);
  alignas(64) T buffer[kRows][kWidth] = {};
  for (int64_t i = 0; i < kRows && c.addend != nullptr; ++i) {
    std::copy_n(c.addend + i * c.addend_stride, columns, buffer[i]);
  }
  tile<T, kRows, kVectors>(a.data, a.row_stride, a.columns, b, panel_stride,
                           {buffer[0], kWidth, buffer[0], kWidth});
  for (int64_t i = 0; i < kRows; ++i) std::copy_n(buffer[i], columns, c.data + i * c.stride);
}

template <class T, int64_t kRows>
void row_of_tiles(const Matrix<T>& a, const Panels<T>& b, const Destination<T>& c) {
  if constexpr (kRows > 1) {
    if (a.rows < kRows) return row_of_tiles<T, kRows - 1>(a, b, c);
  }
  constexpr int64_t kVectors = kRows <= kWideRows ? kWideVectors : kPanelVectors;
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  const T* panel = b.data;
  int64_t column = 0;
  for (; column + kWidth <= b.columns; column += kWidth, panel += kVectors / kPanelVectors * b.stride) {
    tile<T, kRows, kVectors>(a.data, a.row_stride, a.columns, panel, b.stride, c.from(0, column));
  }
  if (column < b.columns)
    edge_tile<T, kRows, kVectors>(a, panel, b.stride, b.columns - column, c.from(0, column));
}

template <class T>
void multiply_panels(const Matrix<T>& a, const Panels<T>& b, const Destination<T>& c) {
  // Tiles of even height: 4 + 4 rows run at full speed, where 6 + 2 do not.
  for (int64_t row = 0, tiles = divide_up(a.rows, kTileRows); tiles > 0; --tiles) {
    const int64_t height = divide_up(a.rows - row, tiles);
    row_of_tiles<T, kTileRows>(a.block(row, 0, height, a.columns), b, c.from(row, 0));
    row += height;
  }
}

template <class T, int64_t kRows>
HWY_INLINE void fetching_tile(const Matrix<T>& a, const T* b, const Destination<T>& c, Fetch& fetch) {
  if constexpr (kRows > kTileRows / 2) {
    if (a.rows < kRows) return fetching_tile<T, kRows - 1>(a, b, c, fetch);
  }
  tile<T, kRows, kPanelVectors, true>(a.data, a.row_stride, a.columns, b, 0, c, &fetch);
}

template <class T>
void multiply_fetching(const Matrix<T>& a, const Panels<T>& b, const Destination<T>& c,
                       const Matrix<T>& next) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  constexpr int64_t kSize = sizeof(T);
  const int64_t tiles = divide_up(a.rows, kTileRows);
  const int64_t whole = b.columns / kWidth;
  // A lone tile has no time to spare.
  if (tiles < 2 || whole == 0 || next.rows == 0) return multiply_panels(a, b, c);
  const int64_t low = a.rows / tiles;
  const int64_t higher = a.rows - low * tiles;
  Fetch fetch(next.data, next.rows, next.columns * kSize, next.row_stride * kSize,
              tiles * whole * (a.columns / kDepthPerFetch));
  for (int64_t index = 0, row = 0; index < tiles; ++index) {
    const int64_t height = index < higher ? low + 1 : low;
    for (int64_t panel = 0; panel < whole; ++panel)
      fetching_tile<T, kTileRows>(a.rows_of(row, height), b.data + panel * b.stride,
                                  c.from(row, panel * kWidth), fetch);
    row += height;
  }
  if (whole * kWidth < b.columns)
    multiply_panels(a, {b.data + whole * b.stride, b.stride, b.columns - whole * kWidth},
                    c.from(0, whole * kWidth));
}

template <class T>
void copy_elements(const Matrix<T>& source, T* destination, int64_t stride) {
  for (int64_t i = 0; i < source.rows; ++i) {
    for (int64_t j = 0; j < source.columns; ++j) {
      destination[i * stride + j] = source.data[i * source.row_stride + j * source.column_stride];
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
HWY_INLINE void transpose_4x4(const float* source, int64_t source_stride, float* destination,
                              int64_t stride) {
  const hn::Full128<float> tag;
  const auto load = [&](int64_t i) PLAIT_VECTOR_LAMBDA { return hn::LoadU(tag, source + i * source_stride); };
  const auto even_low = hn::InterleaveLower(tag, load(0), load(2));
  const auto even_high = hn::InterleaveUpper(tag, load(0), load(2));
  const auto odd_low = hn::InterleaveLower(tag, load(1), load(3));
  const auto odd_high = hn::InterleaveUpper(tag, load(1), load(3));
  hn::StoreU(hn::InterleaveLower(tag, even_low, odd_low), tag, destination);
  hn::StoreU(hn::InterleaveUpper(tag, even_low, odd_low), tag, destination + stride);
  hn::StoreU(hn::InterleaveLower(tag, even_high, odd_high), tag, destination + 2 * stride);
  hn::StoreU(hn::InterleaveUpper(tag, even_high, odd_high), tag, destination + 3 * stride);
}

// Sixteen columns at a time fill whole cache lines of the destination.
void transpose_by_fours(const Matrix<float>& source, float* destination, int64_t stride) {
  const int64_t rows = source.rows / 4 * 4;
  const int64_t columns = source.columns / 4 * 4;
  for (int64_t strip = 0; strip < columns; strip += 16) {
    const int64_t end = std::min(strip + 16, columns);
    for (int64_t i = 0; i < rows; i += 4) {
      for (int64_t j = strip; j < end; j += 4) {
        transpose_4x4(source.data + j * source.column_stride + i, source.column_stride,
                      destination + i * stride + j, stride);
      }
    }
  }
  copy_elements(source.block(0, columns, rows, source.columns - columns), destination + columns, stride);
  copy_elements(source.block(rows, 0, source.rows - rows, source.columns), destination + rows * stride,
                stride);
}

// As many rows and columns as a vector has lanes.
HWY_INLINE void transpose_square(const float* source, int64_t source_stride, float* destination,
                                 int64_t stride) {
  constexpr int64_t kSide = kLanes<float>;
  constexpr auto kFloats = kTag<float>;
  Vector<float> rows[kSide];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) rows[i] = hn::LoadU(kFloats, source + i * source_stride);
  // Each round is a perfect shuffle. AVX2 has none across its halves, so it swaps those first.
  constexpr int64_t kGroup = HWY_TARGET == HWY_AVX2 ? 4 : kSide;
#pragma GCC unroll 4
  for (int64_t i = 0; i < kSide - kGroup; ++i) {
    const Vector<float> lower = hn::ConcatLowerLower(kFloats, rows[i + kGroup], rows[i]);
    rows[i + kGroup] = hn::ConcatUpperUpper(kFloats, rows[i + kGroup], rows[i]);
    rows[i] = lower;
  }
#pragma GCC unroll 4
  for (int round = 0; round < std::countr_zero<uint64_t>(kGroup); ++round) {
    Vector<float> next[kSide];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSide; i += 2) {
      const int64_t first = i / kGroup * kGroup + i % kGroup / 2;
      const Vector<float> a = rows[first];
      const Vector<float> b = rows[first + kGroup / 2];
      next[i] = kGroup == 4 ? hn::InterleaveLower(kFloats, a, b) : hn::InterleaveWholeLower(kFloats, a, b);
      next[i + 1] =
          kGroup == 4 ? hn::InterleaveUpper(kFloats, a, b) : hn::InterleaveWholeUpper(kFloats, a, b);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i) rows[i] = next[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) hn::StoreU(rows[i], kFloats, destination + i * stride);
}

// For a source whose columns are contiguous.
void copy_transposing(const Matrix<float>& source, float* destination, int64_t stride) {
  constexpr int64_t kStrip = 16;
  const int64_t rows = source.rows / kLanes<float> * kLanes<float>;
  const int64_t columns = source.columns / kStrip * kStrip;
  for (int64_t strip = 0; strip < columns; strip += kStrip) {
    for (int64_t i = 0; i < rows; i += kLanes<float>) {
      for (int64_t j = strip; j < strip + kStrip; j += kLanes<float>)
        transpose_square(source.data + j * source.column_stride + i, source.column_stride,
                         destination + i * stride + j, stride);
    }
  }
  transpose_by_fours(source.block(0, columns, rows, source.columns - columns), destination + columns, stride);
  transpose_by_fours(source.block(rows, 0, source.rows - rows, source.columns), destination + rows * stride,
                     stride);
}
#endif

template <class T>
void copy_matrix(const Matrix<T>& source, T* destination, int64_t stride) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(T) == 4) {
    if (source.row_stride == 1 && source.column_stride != 1)
      return copy_transposing(source, destination, stride);
  }
#endif
  copy_elements(source, destination, stride);
}

template <class T>
void pack_panels(const Matrix<T>& source, T* panels) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  const int64_t depth = source.rows;
  int64_t packed = 0;
  if (source.column_stride == 1) {
    // A few rows at a time, so that both the reads and the writes are runs.
    constexpr int64_t kBand = 8;
    packed = source.columns / kWidth * kWidth;
    for (int64_t band = 0; band < depth; band += kBand) {
      for (int64_t column = 0; column < packed; column += kWidth) {
        for (int64_t k = band; k < std::min(band + kBand, depth); ++k) {
          const T* from = source.data + k * source.row_stride + column;
          T* to = panels + column * depth + k * kWidth;
          for (int64_t j = 0; j < kWidth; j += kLanes<T>)
            hn::Store(hn::LoadU(kTag<T>, from + j), kTag<T>, to + j);
        }
      }
    }
  }
  for (int64_t column = packed; column < source.columns; column += kWidth) {
    const int64_t width = std::min(kWidth, source.columns - column);
    if (width < kWidth) std::fill_n(panels + column * depth, kWidth * depth, T{0});
    copy_matrix(source.block(0, column, depth, width), panels + column * depth, kWidth);
  }
}

template <class T>
GemmTiles<T> describe_tiles() {
  return {kPanelWidth<T>, copy_matrix<T>, pack_panels<T>, multiply_panels<T>, multiply_fetching<T>};
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

template <class T>
const GemmTiles<T>& gemm_tiles() {
  static const GemmTiles<T> tiles = PLAIT_FOR_TARGET(describe_tiles<T>)();
  return tiles;
}

template const GemmTiles<float>& gemm_tiles();
template const GemmTiles<double>& gemm_tiles();

}  // namespace plait::kernels
#endif
