#include "plait/kernels/cpu/int8_tiles.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/int8_tiles.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/byte_products-inl.h"
#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

using M = VectorMath<float>;

constexpr int64_t kVectors = 4;
// Without VNNI, x86 sums pairs of products in 16 bits, and takes a second multiplication to widen them.
template <bool kDot>
constexpr bool kSumsIn16Bits = !kDot && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
template <bool kDot>
constexpr int64_t kMostRows = HWY_TARGET > HWY_AVX3 && !HWY_ARCH_ARM_A64 ? 2
                              : kSumsIn16Bits<kDot>                      ? 4
                                                                         : 6;
constexpr int64_t kPanelWidth = kVectors * kLanes<float>;

void pack_rows(const NarrowBlock& rows, int64_t panel_stride, int8_t* panels) {
  static_assert(kPanelWidth == kLanes<int8_t>);
  const auto* const weights = reinterpret_cast<const int8_t*>(rows.values);
  for (int64_t column = 0; column < rows.columns; column += kPanelWidth, panels += panel_stride) {
    const auto load = [&](int64_t row) PLAIT_VECTOR_LAMBDA {
      if (row >= rows.rows) return hn::Zero(kTag<int8_t>);
      return hn::LoadN(kTag<int8_t>, weights + row * rows.stride + column,
                       std::min(kPanelWidth, rows.columns - column));
    };
    for (int64_t row = 0; row < rows.rows; row += kQuad) {
      hn::StoreInterleaved4(load(row), load(row + 1), load(row + 2), load(row + 3), kTag<int8_t>,
                            panels + row * kPanelWidth);
    }
  }
}

struct Spread {
  float low, high, squares;
};

HWY_INLINE Spread spread_of(const float* row, int64_t count) {
  constexpr int64_t kChains = 4;
  Vector<float> lows = M::constant(row[0]);
  Vector<float> highs = lows;
  Vector<float> squares[kChains];
  for (Vector<float>& chain : squares) chain = M::constant(0);
  int64_t index = 0;
  for (; index + kChains * kLanes<float> <= count; index += kChains * kLanes<float>) {
    Vector<float> x[kChains];
#pragma GCC unroll 4
    for (int64_t i = 0; i < kChains; ++i) {
      x[i] = hn::LoadU(kTag<float>, row + index + i * kLanes<float>);
      squares[i] = M::fma(x[i], x[i], squares[i]);
    }
    lows = hn::Min(lows, hn::Min(hn::Min(x[0], x[1]), hn::Min(x[2], x[3])));
    highs = hn::Max(highs, hn::Max(hn::Max(x[0], x[1]), hn::Max(x[2], x[3])));
  }
  Vector<float> total = (squares[0] + squares[1]) + (squares[2] + squares[3]);
  for_each_vector<float>(count - index, [&](auto at) PLAIT_VECTOR_LAMBDA {
    total = M::fma(at.load(row + index), at.load(row + index), total);
    lows = hn::Min(lows, at.load(row + index, row[0]));
    highs = hn::Max(highs, at.load(row + index, row[0]));
  });
  return {hn::ReduceMin(kTag<float>, lows), hn::ReduceMax(kTag<float>, highs),
          hn::ReduceSum(kTag<float>, total)};
}

// Lists the values beyond `limit`, and narrows the spread to the others and zero. Gives their number.
HWY_INLINE int64_t set_aside(const float* row, int64_t count, float limit, Outlier* outliers,
                             Spread& spread) {
  Vector<float> lows = M::constant(0);
  Vector<float> highs = lows;
  int64_t found = 0;
  const auto others = [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<float> x = at.load(row);
    const auto far = hn::Abs(x) > M::constant(limit);
    if (HWY_UNLIKELY(!hn::AllFalse(kTag<float>, far))) {
      uint8_t bits[8] = {};
      hn::StoreMaskBits(kTag<float>, far, bits);
      for (uint32_t left = bits[0] | bits[1] << 8; left != 0 && found < most_outliers(count);
           left &= left - 1)
        outliers[found++].index = static_cast<int32_t>(at.index + std::countr_zero(left));
    }
    return hn::IfThenZeroElse(far, x);
  };
  for_each_vector<float>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<float> x = others(at);
    lows = hn::Min(lows, x);
    highs = hn::Max(highs, x);
  });
  spread.low = hn::ReduceMin(kTag<float>, lows);
  spread.high = hn::ReduceMax(kTag<float>, highs);
  return found;
}

RowGrid round_row(const float* row, int64_t count, uint8_t* levels, Outlier* outliers) {
  // Below this, squares may have underflowed.
  constexpr float kLeastSquares = 1e-20F;
  Spread spread = spread_of(row, count);
  const float squared_limit = spread.squares * (kOutlierRatio * kOutlierRatio / static_cast<float>(count));
  const bool has_outliers = spread.squares > kLeastSquares &&
                            std::max(spread.low * spread.low, spread.high * spread.high) > squared_limit;
  const int64_t found = has_outliers ? set_aside(row, count, std::sqrt(squared_limit), outliers, spread) : 0;

  const float low = spread.low;
  const float step = (spread.high - low) / kHighestLevel;
  const Vector<float> per_step = M::constant(step >= std::numeric_limits<float>::min() ? 1 / step : 0);
  const hn::Rebind<uint8_t, hn::ScalableTag<float>> bytes;
  for_each_vector<float>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    // The sum has the nearest integer in its lowest bits.
    const Vector<float> rounded =
        M::fma(at.load(row, low) - M::constant(low), per_step, M::constant(0x1.8p23));
    hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(kTag<uint32_t>, rounded)), bytes, levels + at.index);
  });
  for (Outlier& outlier : std::span(outliers, found)) {
    levels[outlier.index] = 0;
    outlier.excess = row[outlier.index] - low;
  }
  return {low, std::isnan(spread.squares) ? spread.squares : step, outliers, found};
}

// Whether the products of this quad and the next can share their 16-bit sums, whatever the levels are.
HWY_INLINE bool can_pair(const int8_t* quad) {
  constexpr int16_t kMost = std::numeric_limits<int16_t>::max() / kHighestLevel;
  const auto by_twos = [](Vector<int8_t> x) PLAIT_VECTOR_LAMBDA {
    return hn::SatWidenMulPairwiseAdd(kTag<int16_t>, hn::Set(kTag<uint8_t>, 1), x);
  };
  const Vector<int8_t> zero = hn::Zero(kTag<int8_t>);
  Vector<int16_t> largest = hn::Zero(kTag<int16_t>);
  for (int64_t j = 0; j < kVectors; ++j, quad += kLanes<int8_t>) {
    const Vector<int8_t> first = hn::Load(kTag<int8_t>, quad);
    const Vector<int8_t> second = hn::Load(kTag<int8_t>, quad + kQuad * kPanelWidth);
    largest = hn::Max(largest, by_twos(hn::Max(first, zero)) + by_twos(hn::Max(second, zero)));
    largest = hn::Max(largest, hn::Neg(by_twos(hn::Min(first, zero)) + by_twos(hn::Min(second, zero))));
  }
  return hn::AllFalse(kTag<int16_t>, largest > hn::Set(kTag<int16_t>, kMost));
}

void order_quads(const int8_t* panel, int64_t quads, uint16_t* order) {
  int64_t pairs = 0;
  int64_t singles = 0;
  for (int64_t quad = 0; quad < quads; ++quad) {
    if (quad + 1 < quads && can_pair(panel + quad * kQuad * kPanelWidth)) {
      order[++pairs] = static_cast<uint16_t>(quad++);
    } else {
      order[quads - singles++] = static_cast<uint16_t>(quad);
    }
  }
  order[0] = static_cast<uint16_t>(pairs);
}

HWY_INLINE Vector<uint8_t> four_levels(const uint8_t* levels) {
  int32_t four = 0;
  std::memcpy(&four, levels, kQuad);
  return hn::BitCast(kTag<uint8_t>, hn::Set(kTag<int32_t>, four));
}

// Adds the products of one quad, or of two, for rows of levels that are `stride` apart.
template <bool kDot, int64_t kQuads, int64_t kRows>
HWY_INLINE void add_quads(const uint8_t* levels, int64_t stride, const int8_t* panel,
                          Vector<int32_t> (&sums)[kRows][kVectors]) {
  const auto weights = [&](int64_t j)
                           PLAIT_VECTOR_LAMBDA { return hn::Load(kTag<int8_t>, panel + j * kLanes<int8_t>); };
  // Whichever operand needs fewer registers is held, and the other passes through one.
  if constexpr (kSumsIn16Bits<kDot> || kRows < kVectors) {
    Vector<uint8_t> held[kRows][kQuads];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kRows * kQuads; ++i)
      held[i / kQuads][i % kQuads] = four_levels(levels + i / kQuads * stride + i % kQuads * kQuad);
#pragma GCC unroll 16
    for (int64_t place = 0; place < kVectors * kRows; ++place) {
      const int64_t i = place % kRows;
      const int64_t j = place / kRows;
      if constexpr (kSumsIn16Bits<kDot>) {
        Vector<int16_t> narrow = hn::SatWidenMulPairwiseAdd(kTag<int16_t>, held[i][0], weights(j));
        if constexpr (kQuads == 2)
          narrow += hn::SatWidenMulPairwiseAdd(kTag<int16_t>, held[i][1], weights(kVectors + j));
        sums[i][j] += hn::WidenMulPairwiseAdd(kTag<int32_t>, narrow, hn::Set(kTag<int16_t>, 1));
      } else {
        add_products<kDot>(held[i][0], weights(j), sums[i][j]);
      }
    }
  } else {
    Vector<int8_t> held[kVectors];
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors; ++j) held[j] = weights(j);
#pragma GCC unroll 6
    for (int64_t i = 0; i < kRows; ++i) {
      const Vector<uint8_t> passing = four_levels(levels + i * stride);
#pragma GCC unroll 4
      for (int64_t j = 0; j < kVectors; ++j) add_products<kDot>(passing, held[j], sums[i][j]);
    }
  }
}

// Out of line, and with sums that leave through memory, so that they all stay in registers. `b` is one panel.
// For each quad it fetches `pace` more bytes from `ahead`, which are at most half of what it reads.
template <bool kDot, int64_t kRows>
HWY_NOINLINE void sum_tile(const Int8Rows& a, const Int8Panels& b, const int8_t* ahead, int64_t pace,
                           int32_t* tile) {
  if constexpr (kRows > 1) {
    if (a.rows < kRows) return sum_tile<kDot, kRows - 1>(a, b, ahead, pace, tile);
  }
  Vector<int32_t> sums[kRows][kVectors];
#pragma GCC unroll 24
  for (int64_t i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kTag<int32_t>);
  const auto fetch = [&](int64_t quads) PLAIT_VECTOR_LAMBDA {
#pragma GCC unroll 4
    for (int64_t at = 0; at < quads * kQuad * kPanelWidth / 2; at += 64) __builtin_prefetch(ahead + at, 0, 2);
    ahead += quads * pace;
  };
  const int64_t stride = a.quads * kQuad;
  if constexpr (kSumsIn16Bits<kDot>) {
    const std::span<const uint16_t> order(b.orders + 1, a.quads);
    for (const int64_t quad : order.first(b.orders[0])) {
      fetch(2);
      add_quads<kDot, 2>(a.levels + quad * kQuad, stride, b.weights + quad * kQuad * kPanelWidth, sums);
    }
    for (const int64_t quad : order.subspan(size_t{2} * b.orders[0])) {
      fetch(1);
      add_quads<kDot, 1>(a.levels + quad * kQuad, stride, b.weights + quad * kQuad * kPanelWidth, sums);
    }
  } else {
    for (int64_t k = 0; k < stride; k += kQuad) {
      fetch(1);
      add_quads<kDot, 1>(a.levels + k, stride, b.weights + k * kPanelWidth, sums);
    }
  }
#pragma GCC unroll 24
  for (int64_t i = 0; i < kRows * kVectors; ++i)
    hn::Store(sums[i / kVectors][i % kVectors], kTag<int32_t>, tile + i * kLanes<int32_t>);
}

// GELU is max(x, 0) less a bump that depends on |x|. This is a minimax fit to it, which ends at 4.
HWY_INLINE Vector<float> rough_gelu(Vector<float> x) {
  // Unlike Min, this keeps NaN.
  const Vector<float> t = M::select(hn::Abs(x) > M::constant(4), M::constant(4), hn::Abs(x));
  Vector<float> series = M::constant(-0.000637926295);
#pragma GCC unroll 6
  for (const double next :
       {0.00985671178, -0.0572326186, 0.139124682, -0.0417184312, -0.391471584, 0.500625158})
    series = M::fma(series, t, M::constant(next));
  return hn::NegMulAdd(series, t, hn::ZeroIfNegative(x));
}

// From a tile's integer sums to its part of the result. `b` is one panel.
template <bool kPartial, bool kGelu>
HWY_NOINLINE void finish_tile(const int32_t* tile, std::span<const RowGrid> grids, const Int8Panels& b,
                              Destination<float> c) {
  const auto position = [columns = b.columns](int64_t j) {
    return Position<float, kPartial>{j * kLanes<float>,
                                     std::clamp<int64_t>(columns - j * kLanes<float>, 0, kLanes<float>)};
  };
  const auto* const words = reinterpret_cast<const int32_t*>(b.weights);
  const float* const scales = b.scales;
  const float* const totals = b.totals;
  for (const RowGrid grid : grids) {
    Vector<float> sums[kVectors];
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors; ++j, tile += kLanes<int32_t>)
      sums[j] = hn::ConvertTo(kTag<float>, hn::Load(kTag<int32_t>, tile)) * M::constant(grid.step);
    for (const Outlier outlier : std::span(grid.outliers, grid.outlier_count)) {
      const auto index = static_cast<uint32_t>(outlier.index);
#pragma GCC unroll 4
      for (int64_t j = 0; j < kVectors; ++j) {
        const Vector<int32_t> quads =
            hn::Load(kTag<int32_t>, words + index / kQuad * kPanelWidth + j * kLanes<int32_t>);
        const Vector<int32_t> weights =
            hn::ShiftRight<24>(hn::ShiftLeftSame(quads, 24 - 8 * (outlier.index & 3)));
        sums[j] = M::fma(hn::ConvertTo(kTag<float>, weights), M::constant(outlier.excess), sums[j]);
      }
    }
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors; ++j) {
      const auto at = position(j);
      const Vector<float> addend = c.addend == nullptr ? M::constant(0) : at.load(c.addend);
      const Vector<float> sum =
          M::fma(sums[j], at.load(scales), M::fma(M::constant(grid.low), at.load(totals), addend));
      at.store(kGelu ? rough_gelu(sum) : sum, c.data);
    }
    c = c.from(1, 0);
  }
}

// A panel stays in the L1 cache while all rows meet it, and meanwhile the next one is fetched.
template <bool kDot>
void multiply_panels(const Int8Rows& a, const Int8Panels& b, const Destination<float>& c, Sweep sweep,
                     bool gelu) {
  const int64_t panels = divide_up(b.columns, kPanelWidth);
  const int64_t panel_bytes = a.quads * kQuad * kPanelWidth;
  const int64_t tiles = divide_up(a.rows, kMostRows<kDot>);
  const int64_t low = a.rows / tiles;
  const int64_t higher = a.rows - low * tiles;
  // A lone tile has no time to spare.
  const int64_t pace = tiles == 1 ? 0 : kQuad * kPanelWidth / tiles;
  const bool forwards = sweep == Sweep::left_to_right;
  for (int64_t i = 0; i < panels; ++i) {
    const int64_t column = (forwards ? i : panels - 1 - i) * kPanelWidth;
    const Int8Panels panel{b.weights + column * a.quads * kQuad,
                           kSumsIn16Bits<kDot> ? b.orders + column / kPanelWidth * (a.quads + 1) : nullptr,
                           b.scales + column, b.totals + column, std::min(kPanelWidth, b.columns - column)};
    const auto finish = panel.columns < kPanelWidth
                            ? (gelu ? finish_tile<true, true> : finish_tile<true, false>)
                            : (gelu ? finish_tile<false, true> : finish_tile<false, false>);
    const int8_t* next = panel.weights + (i + 1 == panels ? 0 : forwards ? panel_bytes : -panel_bytes);
    for (int64_t index = 0, row = 0; index < tiles; ++index) {
      const int64_t height = index < higher ? low + 1 : low;
      const Destination<float> part = c.from(row, column);
      for (int64_t j = 0; j < height; ++j) {
#pragma GCC unroll 4
        for (int64_t k = 0; k < kPanelWidth; k += 16) __builtin_prefetch(part.data + j * c.stride + k, 1);
      }
      alignas(64) int32_t tile[kMostRows<kDot> * kPanelWidth];
      sum_tile<kDot, kMostRows<kDot>>({a.levels + row * a.quads * kQuad, a.grids + row, height, a.quads},
                                      panel, next + index * a.quads * pace, pace, tile);
      finish(tile, {a.grids + row, static_cast<size_t>(height)}, panel, part);
      row += height;
    }
  }
}

template <bool kDot>
Int8Tiles tiles_with() {
  return {kDot,      kPanelWidth,          pack_rows, kSumsIn16Bits<kDot> ? order_quads : nullptr,
          round_row, multiply_panels<kDot>};
}

Int8Tiles describe_int8_tiles() {
  return has_dot_products() ? tiles_with<kMayHaveDotProducts>() : tiles_with<false>();
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

const Int8Tiles& int8_tiles() {
  static const Int8Tiles tiles = PLAIT_FOR_TARGET(describe_int8_tiles)();
  return tiles;
}

}  // namespace plait::kernels
#endif
