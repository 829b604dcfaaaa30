#pragma once

#include "plait/kernels/attention.h"
#include "plait/kernels/cuda/random.h"

// A group owns one head of a tile of queries, or of keys, and meets the other side tile by tile in shared
// memory. The softmax keeps a running peak and total, as in FlashAttention, so no weight is ever stored.
namespace plait::kernels::gpu {

inline constexpr int kAttentionTile = 32;

template <class T>
struct QuerySummary {
  T peak;
  T total;     // of exp(score - peak)
  T expected;  // the weighted mean of the weights' gradients
};

template <class T>
struct AttentionTiles {
  // The padding keeps the rows of a column in different banks.
  using Square = T[kAttentionTile][kAttentionTile + 1];

  Square left, right;      // some columns of the two sides of a product
  Square weights, slopes;  // by query and key
  QuerySummary<T> running[kAttentionTile];
  T faded[kAttentionTile];  // what a higher peak leaves of the sums so far
};

// Every product of attention: two matrices in shared memory, of at most a tile each way, read through
// `left(row, k)` and `right(k, column)`. A thread takes two rows and two columns, and calls
// `finish(row, column, sum)` for each. Past an edge it reads its first again, so that the loop has no
// branches.
template <class T, class Left, class Right, class Finish>
PLAIT_DEVICE void multiply_tiles(Block block, int rows, int columns, int depth, const Left& left,
                                 const Right& right, const Finish& finish) {
  const int half_rows = (rows + 1) / 2;
  constexpr int kHalf = kAttentionTile / 2;
  block.for_each(half_rows * kHalf, [&](int64_t item) {
    const int row = static_cast<int>(item) / kHalf;
    const int column = static_cast<int>(item) % kHalf;
    if (column >= columns) return;
    const int i[] = {row, row + half_rows < rows ? row + half_rows : row};
    const int j[] = {column, column + kHalf < columns ? column + kHalf : column};
    T sums[4] = {};
    PLAIT_UNROLL_BY_4
    for (int k = 0; k < depth; ++k) {
      PLAIT_UNROLL
      for (int n = 0; n < 4; ++n) sums[n] = std::fma(left(i[n / 2], k), right(k, j[n % 2]), sums[n]);
    }
    PLAIT_UNROLL
    for (int n = 0; n < 4; ++n) {
      if ((n / 2 == 0 || i[1] != row) && (n % 2 == 0 || j[1] != column)) finish(i[n / 2], j[n % 2], sums[n]);
    }
  });
}

// A tile of the queries or keys of a sequence.
struct TokenTile {
  int64_t start, length;  // of the sequence
  int64_t first;          // within it

  PLAIT_DEVICE int64_t row() const { return start + first; }
  PLAIT_DEVICE int count() const {
    return length - first < kAttentionTile ? static_cast<int>(length - first) : kAttentionTile;
  }
};

struct Meeting {
  int64_t sequence, head;
  TokenTile queries, keys;
};

template <class T>
struct StridedRows {
  const T* data;
  int64_t stride;
};

template <class T>
struct Heads {
  using Shared = AttentionTiles<T>;
  static constexpr int kTile = kAttentionTile;

  StridedRows<T> queries, keys, values, d_result;
  Offsets layout, key_layout;
  int64_t heads, width;  // of a head
  T factor;
  bool causal, drops;
  KeySource key;
  DropoutRule<T> rule;
  int64_t first_sequence;

  // `tiles` counts each sequence's tiles on the group's own side.
  PLAIT_DEVICE Meeting first_meeting(int64_t group, Offsets tiles, bool owns_queries) const {
    const int64_t head = take_remainder(group, heads);
    const int64_t sequence = tiles.sequence_of(group);
    const int64_t first = (group - tiles.starts[sequence]) * kTile;
    const auto tile = [&](Offsets side, int64_t from) {
      return TokenTile{side.starts[sequence], side.starts[sequence + 1] - side.starts[sequence], from};
    };
    return {sequence, head, tile(layout, owns_queries || causal ? first : 0),
            tile(key_layout, owns_queries ? 0 : first)};
  }

  template <class Work>
  PLAIT_DEVICE void for_each_key_tile(Meeting at, const Work& work) const {
    for (; at.keys.first < (causal ? at.queries.first + 1 : at.keys.length); at.keys.first += kTile) work(at);
  }

  // Calls `work(query, key)`.
  template <class Work>
  PLAIT_DEVICE void for_each_pair(const Meeting& at, Block block, const Work& work) const {
    block.for_each(at.queries.count() * kTile, [&](int64_t item) {
      const int column = static_cast<int>(item) % kTile;
      if (column < at.keys.count()) work(static_cast<int>(item) / kTile, column);
    });
  }

  // Calls `work(token, value)` on a tile's part of a result.
  template <class Work>
  PLAIT_DEVICE void for_each_value(T* result, TokenTile own, int64_t head, Block block,
                                   const Work& work) const {
    block.for_each(own.count() * width, [&](int64_t token) {
      const int64_t column = take_remainder(token, width);
      work(token, result[((own.row() + token) * heads + head) * width + column]);
    });
  }
  PLAIT_DEVICE void clear(T* result, TokenTile own, int64_t head, Block block) const {
    for_each_value(result, own, head, block, [](int64_t /*token*/, T& value) { value = 0; });
  }

  // Copies some columns of a tile's rows to shared memory: those of one head, from `first` on.
  PLAIT_DEVICE void fetch(StridedRows<T> rows, TokenTile tile, int64_t head, int64_t first, int item,
                          typename Shared::Square& square) const {
    const int token = item / kTile;
    const int column = item % kTile;
    if (token < tile.count() && first + column < width)
      square[token][column] = rows.data[(tile.row() + token) * rows.stride + head * width + first + column];
  }
  PLAIT_DEVICE int columns_from(int64_t first) const {
    return width - first < kTile ? static_cast<int>(width - first) : kTile;
  }

  // The dot product of each query's row of `a` with each key's row of `b`.
  PLAIT_DEVICE void dots(StridedRows<T> a, StridedRows<T> b, const Meeting& at, Block block, Shared& shared,
                         typename Shared::Square& result) const {
    for (int64_t done = 0; done < width; done += kTile) {
      block.for_each(kTile * kTile, [&](int64_t item) {
        fetch(a, at.queries, at.head, done, static_cast<int>(item), shared.left);
        fetch(b, at.keys, at.head, done, static_cast<int>(item), shared.right);
      });
      multiply_tiles<T>(
          block, at.queries.count(), at.keys.count(), columns_from(done),
          [&](int query, int k) { return shared.left[query][k]; },
          [&](int k, int column) { return shared.right[column][k]; },
          [&](int query, int column, T sum) {
            result[query][column] = done == 0 ? sum : result[query][column] + sum;
          });
    }
  }

  // Adds the partners' `rows`, each times `weight(own token, partner)`, to a tile of a result, which first
  // fades if `faded` is not null.
  template <class Weight>
  PLAIT_DEVICE void mix(StridedRows<T> rows, TokenTile partners, T* result, TokenTile own, int64_t head,
                        const T* faded, Block block, Shared& shared, const Weight& weight) const {
    for (int64_t done = 0; done < width; done += kTile) {
      block.for_each(partners.count() * kTile, [&](int64_t item) {
        fetch(rows, partners, head, done, static_cast<int>(item), shared.right);
      });
      multiply_tiles<T>(
          block, own.count(), columns_from(done), partners.count(), weight,
          [&](int partner, int column) { return shared.right[partner][column]; },
          [&](int token, int column, T sum) {
            T& total = result[((own.row() + token) * heads + head) * width + done + column];
            total = (faded != nullptr ? total * faded[token] : total) + sum;
          });
    }
  }

  // A thread takes one block of random bits.
  PLAIT_DEVICE void drop(const Meeting& at, Block block, typename Shared::Square& square) const {
    if (!drops) return;
    constexpr int kDraws = DropoutRule<T>::kPerBlock;
    block.for_each(kTile / kDraws * kTile, [&](int64_t item) {
      const int first = static_cast<int>(item) / kTile * kDraws;
      const int column = static_cast<int>(item) % kTile;
      if (first >= at.queries.count() || column >= at.keys.count()) return;
      const int64_t query = at.queries.first + first;
      const int64_t band = at.head * ((at.queries.length + kQueryBand - 1) / kQueryBand) + query / kQueryBand;
      const int64_t place =
          (band * at.keys.length + at.keys.first + column) * kQueryBand + query % kQueryBand;
      const auto words = key.get().block(DropoutRule<T>::block_number(first_sequence + at.sequence, place));
      PLAIT_UNROLL
      for (int i = 0; i < kDraws; ++i) {
        if (first + i < at.queries.count())
          square[first + i][column] *= rule.scale(words.v[i / 2] >> (i % 2 * 16) & 0xFFFF);
      }
    });
  }

  // From the dot product in `weights`.
  PLAIT_DEVICE T score(const Meeting& at, const Shared& shared, int query, int column) const {
    const bool hidden = causal && at.keys.first + column > at.queries.first + query;
    return hidden ? T{kMinusInfinity<T>} : shared.weights[query][column] * factor;
  }

  PLAIT_DEVICE void start_summaries(Block block, Shared& shared) const {
    constexpr T kLowest = std::numeric_limits<T>::lowest();
    block.for_each(kTile, [&](int64_t query) { shared.running[query] = {kLowest, 0, 0}; });
  }

  // Takes a tile of keys into the running peaks and totals, and leaves exp(score - peak) in `weights`.
  PLAIT_DEVICE void summarize(const Meeting& at, Block block, Shared& shared) const {
    dots(queries, keys, at, block, shared, shared.weights);
    block.for_each(at.queries.count(), [&](int64_t query) {
      T peak = shared.running[query].peak;
      for (int column = 0; column < at.keys.count(); ++column) {
        const T next = score(at, shared, static_cast<int>(query), column);
        peak = next > peak ? next : peak;
      }
      shared.faded[query] = std::exp(shared.running[query].peak - peak);
      shared.running[query].peak = peak;
    });
    for_each_pair(at, block, [&](int query, int column) {
      shared.weights[query][column] = std::exp(score(at, shared, query, column) - shared.running[query].peak);
    });
    block.for_each(at.queries.count(), [&](int64_t query) {
      T total = shared.running[query].total * shared.faded[query];
      for (int column = 0; column < at.keys.count(); ++column) total += shared.weights[query][column];
      shared.running[query].total = total;
    });
  }

  // Leaves the gradients of the weights, as they were before dropout, in `slopes`.
  PLAIT_DEVICE void pull_to_weights(const Meeting& at, Block block, Shared& shared) const {
    dots(d_result, values, at, block, shared, shared.slopes);
    drop(at, block, shared.slopes);
  }

  // Leaves the weights before dropout, and the gradients of the dot products in `slopes`.
  PLAIT_DEVICE void pull_to_scores(const Meeting& at, const QuerySummary<T>* summaries, Block block,
                                   Shared& shared) const {
    dots(queries, keys, at, block, shared, shared.weights);
    pull_to_weights(at, block, shared);
    for_each_pair(at, block, [&](int query, int column) {
      const QuerySummary<T> summary = summaries[(at.queries.row() + query) * heads + at.head];
      const T weight = std::exp(score(at, shared, query, column) - summary.peak) / summary.total;
      shared.weights[query][column] = weight;
      shared.slopes[query][column] = weight * (shared.slopes[query][column] - summary.expected) * factor;
    });
  }
};

template <class T>
struct Attend {
  using Shared = AttentionTiles<T>;

  Heads<T> job;
  Offsets tiles;
  T* result;

  PLAIT_DEVICE void operator()(int64_t group, Block block, Shared& shared) const {
    const Meeting own = job.first_meeting(group, tiles, /*owns_queries=*/true);
    job.clear(result, own.queries, own.head, block);
    if (own.keys.length == 0) return;
    job.start_summaries(block, shared);
    job.for_each_key_tile(own, [&](const Meeting& at) {
      job.summarize(at, block, shared);
      job.drop(at, block, shared.weights);
      job.mix(job.values, at.keys, result, at.queries, at.head, shared.faded, block, shared,
              [&](int query, int key) { return shared.weights[query][key]; });
    });
    job.for_each_value(result, own.queries, own.head, block,
                       [&](int64_t query, T& value) { value /= shared.running[query].total; });
  }
};

// Also writes the summaries, which the keys' gradient then reads.
template <class T>
struct QueriesGradient {
  using Shared = AttentionTiles<T>;

  Heads<T> job;
  Offsets tiles;
  QuerySummary<T>* summaries;
  T* d_queries;

  PLAIT_DEVICE void operator()(int64_t group, Block block, Shared& shared) const {
    const Meeting own = job.first_meeting(group, tiles, /*owns_queries=*/true);
    job.clear(d_queries, own.queries, own.head, block);
    if (own.keys.length == 0) return;
    job.start_summaries(block, shared);
    job.for_each_key_tile(own, [&](const Meeting& at) {
      job.summarize(at, block, shared);
      job.pull_to_weights(at, block, shared);
      block.for_each(at.queries.count(), [&](int64_t query) {
        T sum = shared.running[query].expected * shared.faded[query];
        for (int key = 0; key < at.keys.count(); ++key)
          sum += shared.weights[query][key] * shared.slopes[query][key];
        shared.running[query].expected = sum;
      });
    });
    block.for_each(own.queries.count(), [&](int64_t query) {
      const QuerySummary<T> sums = shared.running[query];
      summaries[(own.queries.row() + query) * job.heads + own.head] = {sums.peak, sums.total,
                                                                       sums.expected / sums.total};
    });
    job.for_each_key_tile(own, [&](const Meeting& at) {
      job.pull_to_scores(at, summaries, block, shared);
      job.mix(job.keys, at.keys, d_queries, at.queries, at.head, nullptr, block, shared,
              [&](int query, int key) { return shared.slopes[query][key]; });
    });
  }
};

template <class T>
struct KeysAndValuesGradient {
  using Shared = AttentionTiles<T>;

  Heads<T> job;
  Offsets tiles;
  const QuerySummary<T>* summaries;
  T *d_keys, *d_values;

  PLAIT_DEVICE void operator()(int64_t group, Block block, Shared& shared) const {
    Meeting at = job.first_meeting(group, tiles, /*owns_queries=*/false);
    job.clear(d_keys, at.keys, at.head, block);
    job.clear(d_values, at.keys, at.head, block);
    for (; at.queries.first < at.queries.length; at.queries.first += kAttentionTile) {
      job.pull_to_scores(at, summaries, block, shared);
      job.drop(at, block, shared.weights);
      job.mix(job.queries, at.queries, d_keys, at.keys, at.head, nullptr, block, shared,
              [&](int key, int query) { return shared.slopes[query][key]; });
      job.mix(job.d_result, at.queries, d_values, at.keys, at.head, nullptr, block, shared,
              [&](int key, int query) { return shared.weights[query][key]; });
    }
  }
};

}  // namespace plait::kernels::gpu
