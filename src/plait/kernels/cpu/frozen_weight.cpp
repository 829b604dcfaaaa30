#include "plait/kernels/cpu/frozen_weight.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "plait/core/huge_pages.h"
#include "plait/core/threads.h"
#include "plait/kernels/cpu/activate.h"
#include "plait/kernels/cpu/denormals.h"
#include "plait/kernels/cpu/gemm_tiles.h"
#include "plait/kernels/cpu/int8_tiles.h"
#include "plait/kernels/cpu/narrow_loops.h"

namespace plait::kernels {
namespace {

constexpr int64_t kDeepestExactSum = std::numeric_limits<int32_t>::max() / (kHighestLevel * 128);
// A narrow weight of up to so many values is not worth widening at each product.
constexpr int64_t kMostWidened = 64 << 10;
// So many rows go through the panels together, and stay in the L2 cache.
constexpr int64_t kRowsAtOnce = 96;
// A product of fewer rows takes as long as this many, since it waits for the weights to arrive.
constexpr int64_t kFewRows = 4;

template <class T>
Buffer<T> room_for_weights(int64_t count) {
  Buffer<T> buffer(count);
  prefer_huge_pages(buffer.data(), count * sizeof(T));
  return buffer;
}

// Some rows of a product, and some of its panels.
struct Share {
  int64_t first_row, rows;
  int64_t first_panel, panels;
};

// Calls `body(share)` over a whole product, and gives no thread fewer than `least_work` multiply-adds.
template <class Body>
void share_out(int64_t rows, int64_t panels, int64_t panel_size, int64_t least_work, const Body& body) {
  if (rows == 0) return;
  const int64_t worthwhile = std::max(rows, kFewRows) * panels * panel_size / least_work;
  const int64_t threads = worthwhile < 2 ? 1 : std::min<int64_t>(worthwhile, available_threads());
  const int64_t fewest = divide_up(rows, kRowsAtOnce);
  // Threads that share out the rows each read all weights, so they do that only if each gets many.
  const bool by_rows = 2 * rows >= threads * kRowsAtOnce || panels < threads;
  const int64_t row_parts = by_rows ? std::min(rows, round_up(fewest, threads)) : fewest;
  const int64_t panel_parts = by_rows ? 1 : threads;
  const auto run = [&](int64_t task) {
    const int64_t down = task % row_parts;
    const int64_t across = task / row_parts;
    const int64_t first_row = rows * down / row_parts;
    const int64_t first_panel = panels * across / panel_parts;
    body(Share{first_row, rows * (down + 1) / row_parts - first_row, first_panel,
               panels * (across + 1) / panel_parts - first_panel});
  };
  if (threads > 1) return parallel_for(row_parts * panel_parts, run);
  for (int64_t task = 0; task < row_parts; ++task) run(task);
}

void activate_block(Activation activation, const Destination<float>& c, int64_t rows, int64_t columns) {
  if (activation == Activation::none) return;
  for (int64_t row = 0; row < rows; ++row) activate(activation, c.from(row, 0).data, columns);
}

class FloatPanels final : public FrozenWeight::Packing {
 public:
  // A band of rows at a time, so that a mapped weight is never in memory beside its panels.
  explicit FloatPanels(const Tensor& weight) : packed_(Matrix<float>{}) {
    const GemmTiles<float>& tiles = gemm_tiles<float>();
    const Matrix<float> whole = Matrix<float>::of(weight);
    const int64_t width = tiles.panel_width;
    packed_.rows = whole.rows;
    packed_.columns = whole.columns;
    packed_.panels = room_for_weights<float>(whole.rows * round_up(whole.columns, width));
    sweep_rows(weight, [&](int64_t first, int64_t last) {
      for (int64_t column = 0; column < whole.columns; column += width) {
        tiles.pack(whole.block(first, column, last - first, std::min(width, whole.columns - column)),
                   &packed_.panels[column * whole.rows + first * width]);
      }
    });
  }

  void run(const float* a, int64_t rows, const Destination<float>& c, Use use) const override {
    const int64_t depth = packed_.rows;
    if (!use.is_cold || depth == 0) {
      multiply(Matrix<float>{a, rows, depth, depth}, packed_, c, use.sweep);
      return activate_block(use.activation, c, rows, packed_.columns);
    }
    const int64_t width = gemm_tiles<float>().panel_width;
    share_out(rows, divide_up(packed_.columns, width), depth * width, kLeastWork, [&](Share share) {
      const FlushDenormals flush;
      const int64_t end = std::min((share.first_panel + share.panels) * width, packed_.columns);
      for (int64_t column = share.first_panel * width; column < end; column += kActivatedColumns) {
        const int64_t columns = std::min(kActivatedColumns, end - column);
        const Destination<float> part = c.from(share.first_row, column);
        multiply_in_pieces({a + share.first_row * depth, share.rows, depth, depth}, column, columns, part);
        activate_block(use.activation, part, share.rows, columns);
      }
    });
  }

 private:
  static constexpr int64_t kLeastWork = 1 << 18;
  // So many are still in the cache when they are activated. It is whole panels of any width.
  static constexpr int64_t kActivatedColumns = 256;
  // Few rows want the waits spread finely. Many would spend more on putting their sums aside.
  static constexpr int64_t kPieceWeightsPerTile = 2048;
  // Of twice as many rows or more, only so many fetch, since that slows a tile by a twentieth.
  static constexpr int64_t kFetchingRows = 4 * kTileRows;
  // A weight this small stays in the L2 cache between calls.
  static constexpr int64_t kMostUnfetched = 64 << 10;

  // All rows meet one piece of a panel, and meanwhile the next piece is fetched.
  void multiply_in_pieces(const Matrix<float>& a, int64_t first, int64_t columns,
                          const Destination<float>& c) const {
    const GemmTiles<float>& tiles = gemm_tiles<float>();
    const int64_t width = tiles.panel_width;
    const int64_t stride = a.columns * width;
    const float* weights = &packed_.panels[first * a.columns];
    if (a.rows <= kTileRows || packed_.rows * packed_.columns <= kMostUnfetched)
      return tiles.multiply(a, {weights, stride, columns}, c);
    const float* const end = packed_.panels.data() + a.columns * round_up(packed_.columns, width);
    const int64_t piece =
        divide_up(a.columns, divide_up(stride, divide_up(a.rows, kTileRows) * kPieceWeightsPerTile));
    const int64_t plain = a.rows < 2 * kFetchingRows ? 0 : (a.rows - kFetchingRows) / kTileRows * kTileRows;
    for (int64_t column = 0; column < columns; column += width) {
      for (int64_t k = 0; k < a.columns; k += piece) {
        const int64_t depth = std::min(piece, a.columns - k);
        const Panels<float> b{weights, stride, std::min(width, columns - column)};
        weights += depth * width;
        const Destination<float> sums = (k == 0 ? c : c.accumulating()).from(0, column);
        if (plain > 0) tiles.multiply(a.block(0, k, plain, depth), b, sums);
        tiles.multiply_fetching(a.block(plain, k, a.rows - plain, depth), b, sums.from(plain, 0),
                                {weights, 1, std::min(depth * width, end - weights), 0});
      }
    }
  }

  PackedMatrix<float> packed_;
};

// Strips of columns in the format that they came in. A product widens as much as the L1 cache holds at a
// time.
class NarrowStrips final : public FrozenWeight::Packing {
 public:
  NarrowStrips(const Tensor& weight, const Narrow& narrow)
      : whole_(narrow.matrix()),
        scales_(narrow.scales()),
        strips_(room_for_weights<std::byte>(bytes_before(0, round_up(whole_.columns, width_)))) {
    sweep_rows(weight, [&](int64_t first, int64_t last) {
      for (int64_t column = 0; column < whole_.columns; column += width_) {
        const int64_t bytes = std::min(width_, whole_.columns - column) * size_of(whole_.format);
        for (int64_t row = first; row < last; ++row)
          std::copy_n(narrow.matrix().block(row, column, 1, 1).values, bytes,
                      &strips_[bytes_before(row, column)]);
      }
    });
    whole_.values = strips_.data();
  }

  void run(const float* a, int64_t rows, const Destination<float>& c, Use use) const override {
    const Matrix<float> left{a, rows, whole_.rows, whole_.rows};
    share_out(rows, divide_up(whole_.columns, width_), whole_.rows * width_, kLeastWork, [&](Share share) {
      const FlushDenormals flush;
      for (int64_t i = 0; i < share.panels; ++i) {
        const int64_t strip =
            share.first_panel + (use.sweep == Sweep::left_to_right ? i : share.panels - 1 - i);
        const Destination<float> part = c.from(share.first_row, strip * width_);
        multiply_strip(left.rows_of(share.first_row, share.rows), strip * width_, part);
        activate_block(use.activation, part, share.rows, std::min(width_, whole_.columns - strip * width_));
      }
    });
  }

 private:
  static constexpr int64_t kLeastWork = 1 << 19;
  static constexpr int64_t kWidenedAtOnce = 4096;

  int64_t bytes_before(int64_t row, int64_t column) const {
    return (column * whole_.rows + row * width_) * size_of(whole_.format);
  }

  void multiply_strip(const Matrix<float>& a, int64_t column, const Destination<float>& c) const {
    alignas(64) float panels[kWidenedAtOnce];
    const int64_t most = kWidenedAtOnce / width_;
    const int64_t stride = most * tiles_.panel_width;
    for (int64_t k = 0; k < whole_.rows; k += most) {
      NarrowBlock block =
          whole_.block(k, column, std::min(most, whole_.rows - k), std::min(width_, whole_.columns - column));
      block.values = &strips_[bytes_before(k, column)];
      block.stride = width_;
      widen(block, tiles_.panel_width, stride, panels);
      tiles_.multiply(a.columns_of(k, block.rows), {panels, stride, block.columns},
                      k == 0 ? c : c.accumulating());
    }
  }

  const GemmTiles<float>& tiles_ = gemm_tiles<float>();
  int64_t width_ = 2 * tiles_.panel_width;  // that of the widest tile
  NarrowBlock whole_;
  Tensor scales_;
  Buffer<std::byte> strips_;
};

class IntegerPanels final : public FrozenWeight::Packing {
 public:
  // `weight` is in int8, with a scale for each column.
  explicit IntegerPanels(const Tensor& weight)
      : depth_(weight.shape(0)),
        columns_(weight.shape(1)),
        integers_(room_for_weights<int8_t>(padded_depth() * round_up(columns_, tiles_.panel_width))),
        scales_(Narrow::of(weight)->scales().to_vector<float>()),
        totals_(columns_) {
    static_assert(kSweptRows % kQuad == 0);
    const NarrowBlock& whole = Narrow::of(weight)->matrix();
    sweep_rows(weight, [&](int64_t first, int64_t last) {
      tiles_.pack(whole.block(first, 0, last - first, columns_), padded_depth() * tiles_.panel_width,
                  &integers_[first * tiles_.panel_width]);
    });
    if (tiles_.order != nullptr) order_quads();
    const std::vector<uint8_t> ones(padded_depth(), 1);
    const RowGrid units{0, 1, nullptr, 0};
    tiles_.multiply({ones.data(), &units, 1, padded_depth() / kQuad}, panels(0, columns_),
                    {totals_.data(), 0}, Sweep::left_to_right, /*gelu=*/false);
  }

  void run(const float* a, int64_t rows, const Destination<float>& c, Use use) const override {
    const int64_t width = tiles_.panel_width;
    share_out(rows, divide_up(columns_, width), depth_ * width, kLeastWork, [&](Share share) {
      // The pool has a lock, which a step of a recurrence should not have to take.
      Outlier near[4096];
      const int64_t most = share.rows * most_outliers(depth_);
      const int64_t room = most + divide_up(share.rows * padded_depth() + 64, sizeof(Outlier));
      const Buffer<Outlier> far = room > std::ssize(near) ? Buffer<Outlier>(room) : Buffer<Outlier>();
      Outlier* outliers = far.data() != nullptr ? far.data() : near;
      auto* const levels = reinterpret_cast<uint8_t*>(outliers + most);
      RowGrid grids[kRowsAtOnce];
      for (int64_t i = 0; i < share.rows; ++i) {
        grids[i] = tiles_.round_row(a + (share.first_row + i) * depth_, depth_, levels + i * padded_depth(),
                                    outliers);
        outliers += grids[i].outlier_count;
      }
      const int64_t column = share.first_panel * width;
      const Int8Panels b = panels(column, std::min(share.panels * width, columns_ - column));
      const Destination<float> part = c.from(share.first_row, column);
      const bool gelu = use.activation == Activation::gelu;
      tiles_.multiply({levels, grids, share.rows, padded_depth() / kQuad}, b, part, use.sweep, gelu);
      if (!gelu) activate_block(use.activation, part, share.rows, b.columns);
    });
  }

 private:
  static constexpr int64_t kLeastWork = 1 << 22;

  void order_quads() {
    static_assert(kDeepestExactSum / kQuad < std::numeric_limits<uint16_t>::max());
    const int64_t count = divide_up(columns_, tiles_.panel_width);
    orders_.resize(count * order_size());
    for (int64_t panel = 0; panel < count; ++panel) {
      tiles_.order(&integers_[panel * tiles_.panel_width * padded_depth()], padded_depth() / kQuad,
                   &orders_[panel * order_size()]);
    }
  }

  int64_t order_size() const { return padded_depth() / kQuad + 1; }
  int64_t padded_depth() const { return round_up(depth_, kQuad); }
  Int8Panels panels(int64_t column, int64_t count) const {
    return {&integers_[column * padded_depth()],
            orders_.empty() ? nullptr : &orders_[column / tiles_.panel_width * order_size()],
            &scales_[column], &totals_[column], count};
  }

  const Int8Tiles& tiles_ = int8_tiles();
  int64_t depth_, columns_;
  Buffer<int8_t> integers_;
  std::vector<uint16_t> orders_;
  std::vector<float> scales_, totals_;
};

std::unique_ptr<const FrozenWeight::Packing> packed(const Tensor& weight, Precision precision) {
  if (precision == Precision::int8 && weight.size() > 0 && weight.shape(0) <= kDeepestExactSum)
    return std::make_unique<IntegerPanels>(narrowed(weight, NumberFormat::int8, ScalePer::column));
  if (const Narrow* narrow = Narrow::of(weight); narrow != nullptr && weight.size() > kMostWidened)
    return std::make_unique<NarrowStrips>(weight, *narrow);
  return std::make_unique<FloatPanels>(widened(weight));
}

}  // namespace

FrozenWeight::FrozenWeight(const Tensor& weight, Precision precision)
    : rows_(weight.shape(0)), columns_(weight.shape(1)), packing_(packed(weight, precision)) {}

}  // namespace plait::kernels
