#pragma once

#include <cstring>
#include <type_traits>

#include "plait/kernels/cuda/softmax.h"

// A GPU has exponentials to spare, so the lattice is in logarithms. They are kept in the scores' own type,
// relative to each token's best tag. Where float32 is too coarse for that, the sequence is done again in
// float64, which most cards compute up to 64 times more slowly.
namespace plait::kernels::gpu {

// Up to this size, a float32 logarithm is rounded by at most 4e-6.
inline constexpr double kLargestNarrowLog = 128;

template <class T>
struct Lattice {
  const T *scores, *transitions;
  Offsets layout;
  int64_t tags;
  T *first_words, *second_words;  // (tokens, tags), as PathTotals fills them
  bool* widened;                  // for each sequence: whether its logarithms are float64 and the scores not
};

// A lattice, read as logarithms of the type `Log`.
template <class T, class Log>
struct PathTotals : Lattice<T> {
  static constexpr bool kWidened = !std::is_same_v<T, Log>;

  PLAIT_DEVICE Log move(int64_t from, int64_t to) const {
    return this->transitions[from * (this->tags + 1) + to];
  }

  // The log total of the paths that arrive at a tag of a token, before its own score. A widened one takes
  // both words of its place.
  PLAIT_DEVICE Log reach(int64_t at) const {
    if constexpr (kWidened) {
      const T words[] = {this->first_words[at], this->second_words[at]};
      Log value;
      std::memcpy(&value, words, sizeof value);
      return value;
    } else {
      return this->first_words[at];
    }
  }
  PLAIT_DEVICE void set_reach(int64_t at, Log value) const {
    std::memcpy(this->first_words + at, &value, sizeof(T));
    if constexpr (kWidened)
      std::memcpy(this->second_words + at, reinterpret_cast<const char*>(&value) + sizeof(T), sizeof(T));
  }
  // The same after its own score. Unless widened, it is stored, less the largest of its token.
  PLAIT_DEVICE Log through(int64_t at) const {
    if constexpr (kWidened) {
      return reach(at) + this->scores[at];
    } else {
      return this->second_words[at];
    }
  }

  // The paths that end in `from` at `token`, with the move on to `to`.
  PLAIT_DEVICE Log leaving(int64_t token, int64_t from, int64_t to) const {
    return through(token * this->tags + from) + move(from, to);
  }
  // Their share of all that arrive at `to`, whose log total is `all`.
  PLAIT_DEVICE T share(int64_t token, int64_t from, int64_t to, Log all) const {
    return all == kMinusInfinity<Log> ? 0 : std::exp(static_cast<T>(leaving(token, from, to) - all));
  }
  PLAIT_DEVICE Log arriving(int64_t token, int64_t to) const {
    Log peak = kMinusInfinity<Log>;
    for (int64_t from = 0; from < this->tags; ++from)
      peak = maximum<ScalarMath<Log>>(peak, leaving(token, from, to));
    Log total = 0;
    for (int64_t from = 0; from < this->tags; ++from) total += share(token, from, to, peak);
    return peak + std::log(total);
  }
  // The probability of `from` at a token and `to` at the next.
  PLAIT_DEVICE T pair(const T* marginals, int64_t token, int64_t from, int64_t to) const {
    const int64_t next = (token + 1) * this->tags + to;
    return marginals[next] == 0 ? 0 : marginals[next] * share(token, from, to, reach(next));
  }
};

// Calls `work` with the PathTotals that the forward pass has left for a sequence.
template <class T, class Work>
PLAIT_DEVICE auto with_totals(const Lattice<T>& lattice, int64_t sequence, const Work& work) {
  return lattice.widened[sequence] ? work(PathTotals<T, double>{lattice}) : work(PathTotals<T, T>{lattice});
}

// A group is a sequence.
template <class T>
struct ForwardBackward {
  using Shared = Lanes<double>;

  Lattice<T> lattice;
  const int64_t* gold;  // null if no loss is wanted
  T *marginals, *losses;

  PLAIT_DEVICE void operator()(int64_t sequence, Block block, Shared& shared) const {
    const Tokens tokens{lattice.layout.starts[sequence], lattice.layout.starts[sequence + 1] - 1};
    const PathTotals<T, T> narrow{lattice};
    const Total total = go_forward(narrow, tokens, block, shared);
    const bool widens = std::is_same_v<T, float> && !is_exact_enough(total, tokens, block, shared);
    block.for_each(1, [&](int64_t /*only*/) { lattice.widened[sequence] = widens; });
    if (!widens) return finish(narrow, total, sequence, tokens, block, shared);
    const PathTotals<T, double> wide{lattice};
    finish(wide, go_forward(wide, tokens, block, shared), sequence, tokens, block, shared);
  }

 private:
  struct Tokens {
    int64_t first, last;
  };
  // The log total of all paths is the sum of the two.
  struct Total {
    double taken_out, left;
  };

  PLAIT_DEVICE static double larger(double a, double b) { return a > b ? a : b; }
  PLAIT_DEVICE static double finite_or_zero(double x) { return x - x == 0 ? x : 0; }

  template <class Log>
  PLAIT_DEVICE Total go_forward(const PathTotals<T, Log>& totals, Tokens tokens, Block block,
                                Shared& shared) const {
    const int64_t tags = lattice.tags;
    double taken_out = 0;
    for (int64_t token = tokens.first; token <= tokens.last; ++token) {
      const int64_t row = token * tags;
      block.for_each(tags, [&](int64_t to) {
        totals.set_reach(row + to,
                         token == tokens.first ? totals.move(tags, to) : totals.arriving(token - 1, to));
      });
      if constexpr (!PathTotals<T, Log>::kWidened) {
        const auto through = [&](int64_t tag) {
          return static_cast<double>(totals.reach(row + tag)) + lattice.scores[row + tag];
        };
        const double peak =
            finite_or_zero(block.reduce(shared.lanes, tags, double{kMinusInfinity<double>}, through,
                                        [](double a, double b) { return larger(a, b); }));
        block.for_each(tags, [&](int64_t tag) {
          lattice.second_words[row + tag] = static_cast<T>(through(tag) - peak);
        });
        taken_out += peak;
      }
    }
    return {taken_out, tokens.first <= tokens.last ? totals.arriving(tokens.last, tags) : 0};
  }

  // Even a tag far behind may lie on the best path in the end, so all of them count.
  PLAIT_DEVICE bool is_exact_enough(Total total, Tokens tokens, Block block, Shared& shared) const {
    const auto size_at = [&](int64_t i) {
      const int64_t at = tokens.first * lattice.tags + i;
      return larger(std::abs(finite_or_zero(lattice.first_words[at])),
                    std::abs(finite_or_zero(lattice.second_words[at])));
    };
    const double largest = block.reduce(shared.lanes, (tokens.last + 1 - tokens.first) * lattice.tags, 0.0,
                                        size_at, [](double a, double b) { return larger(a, b); });
    return largest <= kLargestNarrowLog && std::abs(total.left) <= kLargestNarrowLog;
  }

  template <class Log>
  PLAIT_DEVICE void finish(const PathTotals<T, Log>& totals, Total total, int64_t sequence, Tokens tokens,
                           Block block, Shared& shared) const {
    const int64_t tags = lattice.tags;
    const int64_t first = tokens.first;
    const int64_t last = tokens.last;
    const double gold_score = block.sum(shared.lanes, gold != nullptr ? last + 1 - first : 0, [&](int64_t i) {
      const int64_t tag = gold[first + i];
      return static_cast<double>(totals.move(i == 0 ? tags : gold[first + i - 1], tag)) +
             lattice.scores[(first + i) * tags + tag] + (first + i == last ? totals.move(tag, tags) : 0);
    });
    block.for_each(gold != nullptr ? 1 : 0, [&](int64_t /*only*/) {
      const double all = total.taken_out + total.left;
      losses[sequence] = static_cast<T>(all == kMinusInfinity<double> ? -all
                                        : all < gold_score            ? 0
                                                                      : all - gold_score);
    });
    // Going back, each tag shares its probability out among those that lead to it.
    for (int64_t token = last; token >= first; --token) {
      block.for_each(tags, [&](int64_t from) {
        T sum = token == last ? totals.share(token, from, tags, static_cast<Log>(total.left)) : 0;
        for (int64_t to = 0; to < tags && token < last; ++to) sum += totals.pair(marginals, token, from, to);
        marginals[token * tags + from] = sum > 1 ? 1 : sum;
      });
    }
  }
};

template <class T>
struct ScoresGradient {
  Offsets layout;
  const T *marginals, *d_losses;
  const int64_t* gold;
  int64_t tags;
  T* d_scores;

  PLAIT_DEVICE void operator()(int64_t at) const {
    int64_t token = at;
    const int64_t tag = take_remainder(token, tags);
    d_scores[at] = d_losses[layout.sequence_of(token)] * (marginals[at] - static_cast<T>(gold[token] == tag));
  }
};

// One transition's gradient from every `parts`th sequence, to (parts, tags + 1, tags + 1).
template <class T>
struct TransitionsGradient {
  Lattice<T> lattice;
  const T *marginals, *d_losses;
  const int64_t* gold;
  int64_t parts;
  T* partial;

  // How much more often the model makes the move than the gold path does.
  PLAIT_DEVICE T excess(int64_t sequence, int64_t from, int64_t to) const {
    const int64_t first = lattice.layout.starts[sequence];
    const int64_t last = lattice.layout.starts[sequence + 1] - 1;
    const int64_t tags = lattice.tags;
    if (first > last || (from == tags && to == tags)) return 0;
    if (from == tags) return marginals[first * tags + to] - static_cast<T>(gold[first] == to);
    if (to == tags) return marginals[last * tags + from] - static_cast<T>(gold[last] == from);
    return with_totals(lattice, sequence, [&](const auto& totals) {
      T sum = 0;
      for (int64_t token = first; token < last; ++token) {
        sum += totals.pair(marginals, token, from, to) -
               static_cast<T>(gold[token] == from && gold[token + 1] == to);
      }
      return sum;
    });
  }

  PLAIT_DEVICE void operator()(int64_t at) const {
    int64_t sequence = at;
    const int64_t to = take_remainder(sequence, lattice.tags + 1);
    const int64_t from = take_remainder(sequence, lattice.tags + 1);
    T total = 0;
    for (; sequence < lattice.layout.sequences; sequence += parts)
      total += d_losses[sequence] * excess(sequence, from, to);
    partial[at] = total;
  }
};

// `list[run]` is where a run's record starts in the list: its first token, whether its sequence ends with it,
// its number of tags, its number of tags that may not follow, and then all of those tags.
template <class T>
struct RunProbability {
  Lattice<T> lattice;
  const T* marginals;
  const int64_t* list;
  double* result;

  PLAIT_DEVICE void operator()(int64_t run) const {
    const int64_t* record = list + list[run];
    result[run] = with_totals(lattice, lattice.layout.sequence_of(record[0]),
                              [&](const auto& totals) { return probability_of(record, totals); });
  }

  template <class Totals>
  PLAIT_DEVICE double probability_of(const int64_t* record, const Totals& totals) const {
    const int64_t count = record[2];
    const int64_t last = record[0] + count - 1;
    const int64_t* path = record + 4;
    double probability = record[1] != 0 ? marginals[last * lattice.tags + path[count - 1]] : 0;
    for (int64_t next = 0; next < lattice.tags && record[1] == 0; ++next) {
      bool allowed = true;
      for (int64_t i = 0; i < record[3]; ++i) allowed = allowed && path[count + i] != next;
      if (allowed) probability += totals.pair(marginals, last, path[count - 1], next);
    }
    for (int64_t i = 1; i < count; ++i) {
      const int64_t token = record[0] + i;
      probability *=
          totals.share(token - 1, path[i - 1], path[i], totals.reach(token * lattice.tags + path[i]));
    }
    return probability > 1 ? 1 : probability;
  }
};

// A group is a sequence.
template <class T>
struct BestScores {
  struct Shared {};

  const T *scores, *transitions;
  Offsets layout;
  int64_t tags;
  T* best;

  PLAIT_DEVICE void operator()(int64_t sequence, Block block, Shared& /*shared*/) const {
    const int64_t first = layout.starts[sequence];
    for (int64_t token = first; token < layout.starts[sequence + 1]; ++token) {
      block.for_each(tags, [&](int64_t to) {
        T peak = token == first ? transitions[tags * (tags + 1) + to] : T{kMinusInfinity<T>};
        for (int64_t from = 0; from < tags && token > first; ++from) {
          peak = maximum<ScalarMath<T>>(
              peak, best[(token - 1) * tags + from] + transitions[from * (tags + 1) + to]);
        }
        best[token * tags + to] = peak + scores[token * tags + to];
      });
    }
  }
};

// A group is a sequence, whose best path it finds from the end.
template <class T>
struct WalkBack {
  struct Candidate {
    T score;
    int64_t tag;
  };
  using Shared = Lanes<Candidate>;

  const T *best, *transitions;
  Offsets layout;
  int64_t tags;
  int64_t* path;

  // NaN wins, and then the lower tag among equals.
  PLAIT_DEVICE static Candidate better(Candidate a, Candidate b) {
    return a.score != a.score || a.score > b.score || (a.score == b.score && a.tag < b.tag) ? a : b;
  }

  PLAIT_DEVICE void operator()(int64_t sequence, Block block, Shared& shared) const {
    const int64_t first = layout.starts[sequence];
    const int64_t end = layout.starts[sequence + 1];
    for (int64_t token = end - 1, next = tags; token >= first; --token) {
      const Candidate winner = block.reduce(
          shared.lanes, tags, Candidate{kMinusInfinity<T>, tags},
          [&](int64_t tag) {
            return Candidate{best[token * tags + tag] + transitions[tag * (tags + 1) + next], tag};
          },
          [](Candidate a, Candidate b) { return better(a, b); });
      if (!(winner.score > kMinusInfinity<T>))
        return block.for_each(end - first, [&](int64_t i) { path[first + i] = -1; });
      next = winner.tag;
      block.for_each(1, [&](int64_t /*only*/) { path[token] = next; });
    }
  }
};

}  // namespace plait::kernels::gpu
