#include "plait/kernels/cpu/gemm.h"

#include <algorithm>

#include "plait/core/storage.h"
#include "plait/core/threads.h"
#include "plait/kernels/cpu/denormals.h"
#include "plait/kernels/cpu/gemm_tiles.h"

namespace plait::kernels {
namespace {

// A tile's rows of A stay in the L1 cache while they meet a block of B, which stays in the L2 cache.
constexpr int64_t kMaxDepthBytes = 2560;
constexpr int64_t kBlockBytes = 192 << 10;
// So many rows of a block of the result are still in the L1 or L2 cache when they are finished.
constexpr int64_t kBandRows = 4 * kTileRows;
// The last so many rows fetch the next block of B. Any more would push it out of the L2 cache again.
constexpr int64_t kFetchingRows = 20 * kTileRows;
// Multiply-adds that take a few microseconds, which repays handing them to another thread.
constexpr int64_t kWorkPerTask = 1 << 17;
constexpr int64_t kTasksPerThread = 4;

// The size of the fewest equal parts that are at most `limit` and multiples of `step`.
int64_t even_part(int64_t total, int64_t limit, int64_t step) {
  const int64_t steps = divide_up(total, step);
  return divide_up(steps, divide_up(steps, std::max<int64_t>(limit / step, 1))) * step;
}

// Calls `body(first, last)` in parallel on about equal ranges that start at multiples of `step`.
template <class Body>
void share_out(int64_t count, int64_t step, int64_t work_per_item, Sweep sweep, const Body& body) {
  const int64_t threads = available_threads();
  const int64_t steps = divide_up(count, step);
  const int64_t worthwhile = std::clamp<int64_t>(count * work_per_item / kWorkPerTask, 1, steps);
  const int64_t per_thread = threads == 1 ? 1 : std::clamp<int64_t>(worthwhile / threads, 1, kTasksPerThread);
  const int64_t tasks = std::min(worthwhile, threads * per_thread);
  parallel_for(tasks, [&](int64_t task) {
    // Each thread keeps its own part, whichever way it goes through it.
    if (sweep == Sweep::right_to_left) task += per_thread - 1 - 2 * (task % per_thread);
    body(steps * task / tasks * step, std::min(count, steps * (task + 1) / tasks * step));
  });
}

// A block of B, and what should be fetched for the next one.
template <class T>
struct Supplied {
  Panels<T> panels;
  Matrix<T> next = {};
};

// One thread's part of a product. `supply(k, column, depth, width)` gives that block of B.
template <class T, class Supply>
void multiply_blocks(const Matrix<T>& a, int64_t first, int64_t last, const Destination<T>& c, Sweep sweep,
                     const Finish<T>* finish, const Supply& supply) {
  const GemmTiles<T>& tiles = gemm_tiles<T>();
  const FlushDenormals flush;
  const int64_t block_depth = even_part(a.columns, kMaxDepthBytes / sizeof(T), 1);
  const int64_t block_width =
      even_part(last - first, kBlockBytes / sizeof(T) / block_depth, tiles.panel_width);
  const int64_t blocks = divide_up(last - first, block_width);
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t column = first + (sweep == Sweep::left_to_right ? block : blocks - 1 - block) * block_width;
    const Destination<T> part = c.from(0, column);
    for (int64_t k = 0; k < a.columns; k += block_depth) {
      const int64_t depth = std::min(block_depth, a.columns - k);
      const auto [b, next] = supply(k, column, depth, std::min(block_width, last - column));
      const bool finishes = finish != nullptr && k + depth == a.columns;
      if (!finishes && next.rows == 0) {
        tiles.multiply(a.columns_of(k, depth), b, k == 0 ? part : part.accumulating());
        continue;
      }
      const int64_t band = even_part(a.rows, kBandRows, kTileRows);
      const int64_t fetching = std::min(a.rows, kFetchingRows);
      const auto fetched_by = [&, runs = next.rows](int64_t row) {
        return runs * std::max<int64_t>(row + fetching - a.rows, 0) / fetching;
      };
      for (int64_t row = 0; row < a.rows; row += band) {
        const int64_t height = std::min(band, a.rows - row);
        const Destination<T> sums = (k == 0 ? part : part.accumulating()).from(row, 0);
        tiles.multiply_fetching(a.block(row, k, height, depth), b, sums,
                                next.rows_of(fetched_by(row), fetched_by(row + height) - fetched_by(row)));
        if (finishes) (*finish)(sums.data, height, b.columns);
      }
    }
  }
}

// Tiles broadcast from rows of A, so any other layout is copied into `buffer`.
template <class T>
Matrix<T> with_contiguous_rows(const Matrix<T>& a, Buffer<T>& buffer) {
  if (a.column_stride == 1 || a.columns == 1) return a;
  const int64_t stride = padded_stride<T>(a.columns);
  buffer = Buffer<T>(a.rows * stride);
  copy_to_rows(a, buffer.data(), stride);
  return {buffer.data(), a.rows, a.columns, stride};
}

// Writes the result if there is nothing to multiply.
template <class T>
bool is_trivial(const Matrix<T>& a, int64_t columns, const Destination<T>& c, const Finish<T>* finish) {
  if (a.rows == 0 || columns == 0) return true;
  for (int64_t row = 0; row < a.rows && a.columns == 0; ++row) {
    for (int64_t j = 0; j < columns; ++j) {
      c.data[row * c.stride + j] = c.addend == nullptr ? 0 : c.addend[row * c.addend_stride + j];
    }
  }
  if (a.columns == 0 && finish != nullptr) (*finish)(c.data, a.rows, columns);
  return a.columns == 0;
}

// Threads share the longer side. Sharing rows makes each of them read all of B.
bool shares_rows(int64_t rows, int64_t columns) { return rows > columns && available_threads() > 1; }

template <class T>
Sweep next_sweep(const PackedMatrix<T>& b) {
  const bool forwards = !b.last_swept_forwards.load(std::memory_order_relaxed);
  b.last_swept_forwards.store(forwards, std::memory_order_relaxed);
  return forwards ? Sweep::left_to_right : Sweep::right_to_left;
}

template <class T>
void multiply_packed(const Matrix<T>& a, const PackedMatrix<T>& b, const Destination<T>& c, Sweep sweep,
                     const Finish<T>* finish) {
  if (is_trivial(a, b.columns, c, finish)) return;
  Buffer<T> buffer;
  const Matrix<T> left = with_contiguous_rows(a, buffer);
  const int64_t width = gemm_tiles<T>().panel_width;
  const auto panels = [&](int64_t k, int64_t column, int64_t /*depth*/, int64_t columns) {
    return Supplied<T>{{b.panels.data() + column * b.rows + k * width, b.rows * width, columns}};
  };
  if (shares_rows(a.rows, b.columns)) {
    share_out(a.rows, kTileRows, b.rows * b.columns, sweep, [&](int64_t first, int64_t last) {
      multiply_blocks(left.block(first, 0, last - first, a.columns), 0, b.columns, c.from(first, 0), sweep,
                      finish, panels);
    });
  } else {
    // A few rows take as long as a whole tile of them, since they wait for B to arrive.
    share_out(
        b.columns, width, std::max(a.rows, kTileRows / 2) * b.rows, sweep,
        [&](int64_t first, int64_t last) { multiply_blocks(left, first, last, c, sweep, finish, panels); });
  }
}

// The block that follows this one in a sweep from left to right, turned so that its rows are contiguous. It
// may be another task's, since a thread mostly takes those in order.
template <class T>
Matrix<T> block_after(const Matrix<T>& b, int64_t k, int64_t column, int64_t depth, int64_t width) {
  k += depth;
  if (k == b.rows) {
    k = 0;
    column += width;
  }
  if (column == b.columns || (b.column_stride != 1 && b.row_stride != 1)) return {};
  const Matrix<T> next = b.block(k, column, std::min(depth, b.rows - k), std::min(width, b.columns - column));
  return b.column_stride == 1 ? next : next.transposed();
}

template <class T>
void multiply_packing(const Matrix<T>& a, const Matrix<T>& b, const Destination<T>& c,
                      const Finish<T>* finish) {
  if (is_trivial(a, b.columns, c, finish)) return;
  const GemmTiles<T>& tiles = gemm_tiles<T>();
  // Packing all of B first sends it through memory once more, so columns are shared while they go round.
  const bool has_columns_enough = b.columns >= 3 * available_threads() * tiles.panel_width;
  if (shares_rows(has_columns_enough ? a.rows / 2 : a.rows, b.columns))
    return multiply_packed(a, PackedMatrix<T>(b), c, Sweep::right_to_left, finish);
  Buffer<T> buffer;
  const Matrix<T> left = with_contiguous_rows(a, buffer);
  share_out(b.columns, tiles.panel_width, std::max(a.rows, kTileRows) * b.rows, Sweep::left_to_right,
            [&](int64_t first, int64_t last) {
              const Buffer<T> block(kBlockBytes / sizeof(T));
              multiply_blocks(left, first, last, c, Sweep::left_to_right, finish,
                              [&](int64_t k, int64_t column, int64_t depth, int64_t columns) {
                                tiles.pack(b.block(k, column, depth, columns), block.data());
                                return Supplied<T>{{block.data(), depth * tiles.panel_width, columns},
                                                   block_after(b, k, column, depth, columns)};
                              });
            });
}

template <class T>
struct KeptPacking final : Storage::Derived {
  KeptPacking(const Matrix<T>& seen, std::shared_ptr<const PackedMatrix<T>> copy)
      : matrix(seen), packed(std::move(copy)) {}

  Matrix<T> matrix;
  std::shared_ptr<const PackedMatrix<T>> packed;
};

}  // namespace

template <class T>
void copy_to_rows(const Matrix<T>& source, T* destination, int64_t stride) {
  if (source.rows == 0) return;
  share_out(source.rows, 64 / sizeof(T), 8 * source.columns, Sweep::left_to_right,
            [&](int64_t first, int64_t last) {
              gemm_tiles<T>().copy(source.block(first, 0, last - first, source.columns),
                                   destination + first * stride, stride);
            });
}

template <class T>
PackedMatrix<T>::PackedMatrix(const Matrix<T>& matrix)
    : rows(matrix.rows),
      columns(matrix.columns),
      panels(rows * round_up(columns, gemm_tiles<T>().panel_width)) {
  if (rows == 0 || columns == 0) return;
  share_out(columns, gemm_tiles<T>().panel_width, 8 * rows, Sweep::left_to_right,
            [&](int64_t first, int64_t last) {
              gemm_tiles<T>().pack(matrix.block(0, first, rows, last - first), panels.data() + first * rows);
            });
}

template <class T>
std::shared_ptr<const PackedMatrix<T>> PackedMatrix<T>::kept_with(const Tensor& matrix) {
  const Matrix<T> view = Matrix<T>::of(matrix);
  const auto kept = std::dynamic_pointer_cast<const KeptPacking<T>>(matrix.storage().derived());
  const bool seen = kept != nullptr && kept->matrix == view;
  if (seen && kept->packed != nullptr) return kept->packed;
  const auto packed = seen ? std::make_shared<const PackedMatrix>(view) : nullptr;
  matrix.storage().set_derived(std::make_shared<KeptPacking<T>>(view, packed));
  return packed;
}

template <class T>
void multiply(const Matrix<T>& a, const PackedMatrix<T>& b, const Destination<T>& c) {
  multiply_packed<T>(a, b, c, next_sweep(b), nullptr);
}

template <class T>
void multiply(const Matrix<T>& a, const PackedMatrix<T>& b, const Destination<T>& c, Sweep sweep) {
  multiply_packed<T>(a, b, c, sweep, nullptr);
}

template <class T>
void multiply(const Matrix<T>& a, const Matrix<T>& b, const Destination<T>& c) {
  multiply_packing<T>(a, b, c, nullptr);
}

template <class T>
void multiply(const Matrix<T>& a, const Tensor& b, const Destination<T>& c) {
  if (const auto packed = PackedMatrix<T>::kept_with(b)) return multiply(a, *packed, c);
  multiply(a, Matrix<T>::of(b), c);
}

template <class T>
void multiply(const Matrix<T>& a, const Tensor& b, const Destination<T>& c, Finish<T> finish) {
  if (const auto packed = PackedMatrix<T>::kept_with(b))
    return multiply_packed(a, *packed, c, next_sweep(*packed), &finish);
  multiply_packing(a, Matrix<T>::of(b), c, &finish);
}

template void copy_to_rows(const Matrix<float>&, float*, int64_t);
template void copy_to_rows(const Matrix<double>&, double*, int64_t);
template struct PackedMatrix<float>;
template struct PackedMatrix<double>;
template void multiply(const Matrix<float>&, const PackedMatrix<float>&, const Destination<float>&, Sweep);
template void multiply(const Matrix<float>&, const PackedMatrix<float>&, const Destination<float>&);
template void multiply(const Matrix<double>&, const PackedMatrix<double>&, const Destination<double>&);
template void multiply(const Matrix<float>&, const Matrix<float>&, const Destination<float>&);
template void multiply(const Matrix<double>&, const Matrix<double>&, const Destination<double>&);
template void multiply(const Matrix<double>&, const PackedMatrix<double>&, const Destination<double>&, Sweep);
template void multiply(const Matrix<float>&, const Tensor&, const Destination<float>&);
template void multiply(const Matrix<double>&, const Tensor&, const Destination<double>&);
template void multiply(const Matrix<float>&, const Tensor&, const Destination<float>&, Finish<float>);
template void multiply(const Matrix<double>&, const Tensor&, const Destination<double>&, Finish<double>);

}  // namespace plait::kernels
