// Scores lie with a row for each key and a lane for each query. So the softmax runs down the lanes, and never
// across a vector, and all five products of the backward pass read their operands as they lie. Queries go in
// blocks, so memory grows with a sequence's length and not with its square.

#include "plait/kernels/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/denormals.h"
#include "plait/kernels/cpu/dropout.h"
#include "plait/kernels/cpu/gemm_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/attention.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kQueriesPerBlock = 4 * kQueryBand;
// This many rows of a product's right side stay in the L1 cache.
constexpr int64_t kBlockDepth = 64;

// Scratch rows, which are aligned and padded to whole vectors.
template <class T>
struct Padded {
  T* data;
  int64_t stride;

  Padded from(int64_t row, int64_t column) const { return {data + row * stride + column, stride}; }
  Matrix<T> matrix(int64_t rows, int64_t columns) const { return {data, rows, columns, stride}; }
};

// Shrinks to the rows of `a` and the columns that are left.
template <class T, int64_t kRows, int64_t kVectors>
HWY_NOINLINE void tile(const Matrix<T>& a, Padded<T> b, int64_t columns, Padded<T> c, bool adds) {
  if constexpr (kRows > 1) {
    if (a.rows < kRows) return tile<T, kRows - 1, kVectors>(a, b, columns, c, adds);
  }
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kLanes<T>) return tile<T, kRows, kVectors - 1>(a, b, columns, c, adds);
  }
  Vector<T> sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int64_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < kVectors; ++j)
      sums[i][j] = adds ? hn::Load(kTag<T>, c.from(i, j * kLanes<T>).data) : hn::Zero(kTag<T>);
  }
  const T* column = a.data;
  for (int64_t k = a.columns; k > 0; --k, column += a.column_stride, b.data += b.stride)
    add_outer_product(column, a.row_stride, b.data, 0, sums);
  store_tile(sums, c.data, c.stride);
}

// Sets `c` to a times b, or adds that. Unlike the general product it packs nothing: `a` has any strides.
template <class T>
void product(const Matrix<T>& a, Padded<T> b, int64_t columns, Padded<T> c, bool adds = false) {
  const int64_t tiles = divide_up(a.rows, kTileRows);
  const int64_t low = a.rows / tiles;
  const int64_t higher = a.rows - low * tiles;
  for (int64_t column = 0; column < columns; column += kPanelWidth<T>) {
    for (int64_t k = 0; k < a.columns; k += kBlockDepth) {
      for (int64_t index = 0, row = 0; index < tiles; ++index) {
        const int64_t height = index < higher ? low + 1 : low;
        tile<T, kTileRows, kPanelVectors>(a.block(row, k, height, std::min(kBlockDepth, a.columns - k)),
                                          b.from(k, column), columns - column, c.from(row, column),
                                          adds || k > 0);
        row += height;
      }
    }
  }
}

template <class T>
void clear(Padded<T> rows, int64_t count) {
  std::fill_n(rows.data, count * rows.stride, T{0});
}

template <class T>
void copy_in(const Matrix<T>& source, Padded<T> rows) {
  if (source.column_stride != 1) {
    const int64_t last_vector = (source.columns - 1) / kLanes<T> * kLanes<T>;
    for (int64_t i = 0; i < source.rows; ++i)
      hn::Store(hn::Zero(kTag<T>), kTag<T>, rows.from(i, last_vector).data);
    return gemm_tiles<T>().copy(source, rows.data, rows.stride);
  }
  for (int64_t i = 0; i < source.rows; ++i) {
    for_each_vector<T>(source.columns, [&](auto at) PLAIT_VECTOR_LAMBDA {
      hn::Store(at.load(source.row(i)), kTag<T>, rows.from(i, at.index).data);
    });
  }
}

// Multiplies each row by its factor, if there are any.
template <class T>
void copy_out(const Matrix<T>& source, const Destination<T>& destination, const T* factors = nullptr) {
  for (int64_t i = 0; i < source.rows; ++i) {
    const Vector<T> factor = hn::Set(kTag<T>, factors != nullptr ? factors[i] : T{1});
    for_each_vector<T>(source.columns, [&](auto at) PLAIT_VECTOR_LAMBDA {
      at.store(hn::Load(kTag<T>, source.row(i) + at.index) * factor, destination.from(i, 0).data);
    });
  }
}

template <class T>
HWY_INLINE void prefetch(const Matrix<T>& block) {
  for (int64_t i = 0; i < block.rows; ++i) {
    for (int64_t j = 0; j < block.columns; j += 64 / sizeof(T))
      __builtin_prefetch(block.row(i) + j * block.column_stride);
  }
}

// Takes one head of one sequence at a time, in memory that serves them all.
template <class T>
class Worker {
  using M = VectorMath<T>;

 public:
  Worker(const Attention& job, int64_t most_queries, int64_t most_keys, bool backward)
      : job_(job),
        all_queries_(Matrix<T>::of(job.queries)),
        all_keys_(Matrix<T>::of(job.keys)),
        all_values_(Matrix<T>::of(job.values)),
        width_(job.queries.shape(1) / job.heads),
        factor_(1 / std::sqrt(static_cast<T>(width_))),
        drops_(job.dropout > 0) {
    const int64_t block = std::min(round_up(most_queries, kQueryBand), kQueriesPerBlock);
    const int64_t row = round_up(width_, 64 / sizeof(T));
    const int64_t lanes = padded_stride<T>(block);
    const int64_t extra = backward ? 1 : 0;
    struct Part {
      Padded<T>& rows;
      int64_t count, stride;
    };
    const Part parts[] = {{keys_, most_keys, row},
                          {values_, most_keys, row},
                          {block_, block, row},
                          {transposed_, width_, block},
                          {weights_, most_keys, lanes},
                          {inverse_totals_, 1, block},
                          {scales_, drops_ ? block / kQueryBand : 0, most_keys * kQueryBand},
                          {slopes_, extra * most_keys, lanes},
                          {d_keys_, extra * most_keys, row},
                          {d_values_, extra * most_keys, row}};
    int64_t size = 0;
    for (const Part& part : parts) size += part.count * part.stride;
    memory_ = Buffer<T>(size);
    T* next = memory_.data();
    for (const Part& part : parts) {
      part.rows = {next, part.stride};
      next += part.count * part.stride;
    }
  }

  // A head's part of each row is too short for the processor to foresee the next. A long
  // sequence has work enough to hide the wait.
  void prefetch_head(int64_t index, std::span<const Matrix<T>> of_queries,
                     std::span<const Matrix<T>> of_keys) const {
    const int64_t sequence = index / job_.heads;
    const auto prefetch_all = [&](const Layout& layout, std::span<const Matrix<T>> matrices) {
      const int64_t rows = std::min(layout.length(sequence), kQueriesPerBlock / 2);
      for (const Matrix<T>& x : matrices)
        prefetch(x.block(layout.start(sequence), index % job_.heads * width_, rows, width_));
    };
    prefetch_all(job_.layout, of_queries);
    prefetch_all(job_.key_layout, of_keys);
  }

  void forward(int64_t index, const Destination<T>& result) {
    start(index);
    for (first_ = 0; first_ < query_count_; first_ += kQueriesPerBlock) {
      if (key_count_ == 0) {
        write_zeros(result);
        continue;
      }
      weigh(/*drops=*/drops_);
      product(weights_.matrix(seen(), count()).transposed(), values_, width_, block_);
      copy_out(block_.matrix(count(), width_), at_queries(result), inverse_totals_.data);
    }
  }

  void backward(int64_t index, const Matrix<T>& d_result, const std::array<Destination<T>, 3>& gradients) {
    start(index);
    clear(d_keys_, key_count_);
    clear(d_values_, key_count_);
    for (first_ = 0; first_ < query_count_; first_ += kQueriesPerBlock) {
      if (key_count_ == 0) {
        write_zeros(gradients[0]);
        continue;
      }
      weigh(/*drops=*/false);
      copy_in(of_queries(d_result).transposed(), transposed_);
      product(values_.matrix(seen(), width_), transposed_, count(), slopes_);
      for (int64_t lane = 0; lane < count(); lane += kLanes<T>) pull_back(lane);

      copy_in(of_queries(d_result), block_);
      product(weights_.matrix(seen(), count()), block_, width_, d_values_, /*adds=*/true);
      copy_in(of_queries(all_queries_), block_);
      product(slopes_.matrix(seen(), count()), block_, width_, d_keys_, /*adds=*/true);
      product(slopes_.matrix(seen(), count()).transposed(), keys_, width_, block_);
      copy_out(block_.matrix(count(), width_), at_queries(gradients[0]));
    }
    copy_out(d_keys_.matrix(key_count_, width_), gradients[1].from(key_row_, head_ * width_));
    copy_out(d_values_.matrix(key_count_, width_), gradients[2].from(key_row_, head_ * width_));
  }

 private:
  // The block's queries, and the keys that any of them sees.
  int64_t count() const { return std::min(kQueriesPerBlock, query_count_ - first_); }
  int64_t seen() const { return job_.causal ? first_ + count() : key_count_; }

  Matrix<T> of_queries(const Matrix<T>& x) const {
    return x.block(query_row_ + first_, head_ * width_, count(), width_);
  }
  Destination<T> at_queries(const Destination<T>& whole) const {
    return whole.from(query_row_ + first_, head_ * width_);
  }
  // Those of a vector of queries, which lie kQueryBand apart from key to key.
  const T* scales_of(int64_t lane) const {
    return drops_ ? scales_.from(lane / kQueryBand, lane % kQueryBand).data : nullptr;
  }

  void start(int64_t index) {
    sequence_ = index / job_.heads;
    head_ = index % job_.heads;
    query_row_ = job_.layout.start(sequence_);
    query_count_ = job_.layout.length(sequence_);
    key_row_ = job_.key_layout.start(sequence_);
    key_count_ = job_.key_layout.length(sequence_);
    // A head's part of the rows is a stride apart that often maps them all to a few cache sets.
    copy_in(all_keys_.block(key_row_, head_ * width_, key_count_, width_), keys_);
    copy_in(all_values_.block(key_row_, head_ * width_, key_count_, width_), values_);
  }

  void write_zeros(const Destination<T>& whole) const {
    for (int64_t i = 0; i < count(); ++i) std::fill_n(at_queries(whole).from(i, 0).data, width_, T{0});
  }

  // Leaves the block's weights, not yet divided by their totals.
  void weigh(bool drops) {
    copy_in(of_queries(all_queries_).transposed(), transposed_);
    product(keys_.matrix(seen(), width_), transposed_, count(), weights_);
    if (drops_) draw_scales();
    for (int64_t lane = 0; lane < count(); lane += kLanes<T>) {
      if (job_.causal) hide_later_keys(lane);
      exponentiate(lane, drops ? scales_of(lane) : nullptr);
    }
  }

  void draw_scales() {
    const DrawScales<T> draw = scale_drawer<T>();
    const int64_t first_band = head_ * divide_up(query_count_, kQueryBand) + first_ / kQueryBand;
    for (int64_t band = 0; band * kQueryBand < count(); ++band) {
      draw(key_in(job_.key), DropoutRule<T>(job_.dropout), job_.first_sequence + sequence_,
           (first_band + band) * key_count_ * kQueryBand, seen() * kQueryBand, scales_.from(band, 0).data);
    }
  }

  void hide_later_keys(int64_t lane) {
    for (int64_t key = first_ + lane + 1; key < seen(); ++key) {
      T* scores = weights_.from(key, lane).data;
      const auto earlier = hn::FirstN(kTag<T>, std::min(key - first_ - lane, kLanes<T>));
      hn::Store(M::select(earlier, M::constant(-kInfinity<T>), hn::Load(kTag<T>, scores)), kTag<T>, scores);
    }
  }

  void exponentiate(int64_t lane, const T* scales) {
    const Padded<T> scores = weights_.from(0, lane);
    const int64_t keys = seen();
    Vector<T> peak = M::constant(-kInfinity<T>);
    for (int64_t key = 0; key < keys; ++key)
      peak = hn::Max(peak, hn::Load(kTag<T>, scores.from(key, 0).data));
    const Vector<T> factor = M::constant(factor_);
    Vector<T> total = M::constant(0);
    for (int64_t key = 0; key < keys; ++key) {
      T* place = scores.from(key, 0).data;
      const Vector<T> weight = M::exp_nonpositive((hn::Load(kTag<T>, place) - peak) * factor);
      total += weight;
      hn::Store(scales != nullptr ? weight * hn::Load(kTag<T>, scales + key * kQueryBand) : weight, kTag<T>,
                place);
    }
    hn::Store(M::constant(1) / total, kTag<T>, inverse_totals_.data + lane);
  }

  // Finishes the weights, and turns their gradients in `slopes_` into those of the scores.
  void pull_back(int64_t lane) {
    const Padded<T> weights = weights_.from(0, lane);
    const Padded<T> slopes = slopes_.from(0, lane);
    const T* scales = scales_of(lane);
    const auto dropped = [scales](Vector<T> x, int64_t key) PLAIT_VECTOR_LAMBDA {
      return scales != nullptr ? x * hn::Load(kTag<T>, scales + key * kQueryBand) : x;
    };
    const int64_t keys = seen();
    const Vector<T> inverse = hn::Load(kTag<T>, inverse_totals_.data + lane);
    Vector<T> expected = M::constant(0);
    for (int64_t key = 0; key < keys; ++key) {
      expected += hn::Load(kTag<T>, weights.from(key, 0).data) *
                  dropped(hn::Load(kTag<T>, slopes.from(key, 0).data), key);
    }
    expected *= inverse;
    const Vector<T> factor = M::constant(factor_);
    for (int64_t key = 0; key < keys; ++key) {
      const Vector<T> weight = hn::Load(kTag<T>, weights.from(key, 0).data) * inverse;
      const Vector<T> slope = dropped(hn::Load(kTag<T>, slopes.from(key, 0).data), key);
      hn::Store((slope - expected) * weight * factor, kTag<T>, slopes.from(key, 0).data);
      hn::Store(dropped(weight, key), kTag<T>, weights.from(key, 0).data);
    }
  }

  const Attention& job_;
  Matrix<T> all_queries_, all_keys_, all_values_;
  int64_t width_;  // of a head
  T factor_;
  bool drops_;
  Buffer<T> memory_;
  Padded<T> keys_, values_, d_keys_, d_values_;
  Padded<T> block_, transposed_;  // with a row, or a lane, for each query of the block
  Padded<T> weights_, slopes_, inverse_totals_, scales_;
  int64_t sequence_ = 0, head_ = 0;
  int64_t query_row_ = 0, query_count_ = 0, key_row_ = 0, key_count_ = 0;
  int64_t first_ = 0;  // the block's first query, within the sequence
};

// The heads from `first` up to `last`, counted through all sequences. Without `d_result` it is the forward
// pass, which has one result.
template <class T>
void attend(const Attention& job, int64_t first, int64_t last, const Tensor& d_result,
            const std::array<Destination<T>, 3>& results) {
  int64_t most_queries = 0;
  int64_t most_keys = 0;
  for (int64_t sequence = first / job.heads; sequence * job.heads < last; ++sequence) {
    most_queries = std::max(most_queries, job.layout.length(sequence));
    most_keys = std::max(most_keys, job.key_layout.length(sequence));
  }
  Worker<T> worker(job, most_queries, most_keys, static_cast<bool>(d_result));
  const auto rows_of = [](const Destination<T>& c) { return Matrix<T>{c.data, 0, 0, c.stride}; };
  const Matrix<T> incoming = d_result ? Matrix<T>::of(d_result) : Matrix<T>{};
  const std::array of_queries{Matrix<T>::of(job.queries), rows_of(results[0]), incoming};
  const std::array of_keys{Matrix<T>::of(job.keys), Matrix<T>::of(job.values), rows_of(results[1]),
                           rows_of(results[2])};
  for (int64_t index = first; index < last; ++index) {
    if (index + 1 < last && job.layout.sequences() > 1)
      worker.prefetch_head(index + 1, std::span(of_queries).first(d_result ? 3 : 2),
                           std::span(of_keys).first(d_result ? 4 : 2));
    d_result ? worker.backward(index, incoming, results) : worker.forward(index, results[0]);
  }
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {
namespace {

template <class T>
Destination<T> whole(const Tensor& x) {
  return {x.mutable_data<T>(), x.shape(1)};
}

template <class T>
void share_out_heads(const Attention& job, const Tensor& d_result,
                     const std::array<Destination<T>, 3>& results) {
  const int64_t sequences = job.layout.sequences();
  if (sequences == 0 || job.queries.shape(1) == 0) return;
  static const auto attend_to_range = PLAIT_FOR_TARGET(attend<T>);
  const int64_t heads = sequences * job.heads;
  const int64_t mean_cost = job.queries.size() / heads * (job.key_layout.rows() / sequences + 16) / 8;
  parallel_ranges(heads, rows_per_chunk(mean_cost), [&](int64_t first, int64_t last) {
    const FlushDenormals flush;
    attend_to_range(job, first, last, d_result, results);
  });
}

}  // namespace

void cpu::attention(const Attention& job, const Tensor& result) {
  visit_floating(result.dtype(), [&]<class T>() { share_out_heads<T>(job, {}, {whole<T>(result)}); });
}

void cpu::attention_gradient(const Attention& job, const Tensor& d_result, const Tensor& d_queries,
                             const Tensor& d_keys, const Tensor& d_values) {
  visit_floating(d_result.dtype(), [&]<class T>() {
    share_out_heads<T>(job, d_result, {whole<T>(d_queries), whole<T>(d_keys), whole<T>(d_values)});
  });
}

}  // namespace plait::kernels
#endif
