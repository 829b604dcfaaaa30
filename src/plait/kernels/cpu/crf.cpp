#include "plait/kernels/crf.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/crf_log_lattice.h"
#include "plait/kernels/cpu/crf_rows.h"
#include "plait/kernels/cpu/crf_transitions.h"
#include "plait/kernels/cpu/denormals.h"
#include "plait/kernels/cpu/gemm.h"
#include "plait/kernels/cpu/sequence_loop.h"

// Forward-backward runs on rescaled probabilities, so that a step is one matrix product. Underflow could then
// lose a path that matters later. So the forward pass rounds what underflows down, and the backward pass
// rounds it up: where the two agree, both are right. A sequence where they do not is done again in
// logarithms.
namespace plait::kernels {
namespace {

// A group's rows stay in the L2 cache from the forward pass to the backward one.
constexpr int64_t kGroupElements = 1 << 16;

template <class T>
class ForwardBackward {
 public:
  ForwardBackward(const CrfInput& input, const CrfLattice& lattice, const Tensor& gold, const Tensor& losses)
      : input_(input),
        tags_(input.tags()),
        scores_(input.scores.data<T>()),
        transitions_(input.transitions.data<T>()),
        gold_(gold ? gold.data<int64_t>() : nullptr),
        losses_(losses ? losses.mutable_data<T>() : nullptr),
        marginals_(lattice.marginals.mutable_data<T>()),
        forward_(lattice.forward.mutable_data<T>()),
        backward_(lattice.backward.mutable_data<T>()),
        needs_logs_(lattice.needs_logs.mutable_data<bool>()),
        derived_(CrfTransitions<T>::of(input)),
        factors_(derived_->factors(input)),
        rescalings_(input.layout.rows()),
        end_totals_(input.layout.sequences()) {}

  // No result depends on which sequences share a group.
  void run_group(int64_t first, int64_t last) const {
    const FlushDenormals flush;
    // Longest first, so that those still running at a step are the leading rows.
    std::vector<int64_t> lanes(last - first);
    std::iota(lanes.begin(), lanes.end(), first);
    std::ranges::stable_sort(lanes, std::greater(), [&](int64_t sequence) { return length(sequence); });
    std::fill(needs_logs_ + first, needs_logs_ + last, false);
    const Buffer<T> buffer(2 * std::ssize(lanes) * stride());
    T* other = buffer.data() + std::ssize(lanes) * stride();
    go_forwards(lanes, buffer.data(), other);
    go_backwards(lanes, buffer.data(), other);
    for (const int64_t sequence : lanes) {
      const double loss = needs_logs_[sequence] ? redo_in_logs(sequence) : loss_of(sequence);
      if (losses_ != nullptr) losses_[sequence] = static_cast<T>(std::max(loss, 0.0));
    }
  }

 private:
  int64_t length(int64_t sequence) const { return input_.layout.length(sequence); }
  int64_t stride() const { return round_up(tags_, 64 / sizeof(T)); }
  int64_t live(const std::vector<int64_t>& lanes, int64_t step) const {
    return std::ranges::partition_point(lanes, [&](int64_t each) { return length(each) > step; }) -
           lanes.begin();
  }
  void multiply_lanes(const T* rows, int64_t count, const PackedMatrix<T>& factors, T* result) const {
    multiply(Matrix<T>{rows, count, tags_, stride()}, factors, Destination<T>{result, stride()});
  }

  void go_forwards(const std::vector<int64_t>& lanes, T* reach, T* next) const {
    for (int64_t step = 0; step < length(lanes[0]); ++step, std::swap(reach, next)) {
      for (int64_t lane = 0, count = live(lanes, step); lane < count; ++lane) {
        const int64_t token = input_.layout.start(lanes[lane]) + step;
        T* row = reach + lane * stride();
        if (step == 0) std::copy_n(&factors_.lower[tags_ * (tags_ + 1)], tags_, row);
        const int64_t at = token * tags_;
        rescalings_[token] = rows_.forward(scores_ + at, tags_, row, backward_ + at, forward_ + at);
        if (step + 1 < length(lanes[lane])) continue;
        double total = 0;
        for (int64_t tag = 0; tag < tags_; ++tag)
          total += row[tag] * factors_.lower[tag * (tags_ + 1) + tags_];
        end_totals_[lanes[lane]] = total;
      }
      multiply_lanes(reach, live(lanes, step + 1), factors_.onwards.value(), next);
    }
  }

  void go_backwards(const std::vector<int64_t>& lanes, T* ahead, T* next) const {
    // Rounding alone stays within this.
    const double tolerance = std::numeric_limits<T>::epsilon() * (32 + static_cast<double>(tags_) / 4);
    for (int64_t step = length(lanes[0]) - 1; step >= 0; --step, std::swap(ahead, next)) {
      const int64_t count = live(lanes, step);
      for (int64_t lane = 0; lane < count; ++lane) {
        const int64_t sequence = lanes[lane];
        const auto expect_one = [&](double sum) {
          needs_logs_[sequence] |= !(std::abs(sum - 1) <= tolerance);
        };
        const int64_t token = input_.layout.start(sequence) + step;
        T* row = ahead + lane * stride();
        if (step + 1 == length(sequence)) {
          const auto scale = static_cast<T>(1 / end_totals_[sequence]);
          for (int64_t tag = 0; tag < tags_; ++tag)
            row[tag] = factors_.upper[tag * (tags_ + 1) + tags_] * scale;
        }
        const int64_t at = token * tags_;
        expect_one(rows_.backward(scores_ + at, tags_, rescalings_[token].total, forward_ + at, row,
                                  backward_ + at, marginals_ + at));
        if (step == 0)
          expect_one(std::inner_product(row, row + tags_, &factors_.upper[tags_ * (tags_ + 1)], 0.0));
      }
      if (step > 0) multiply_lanes(ahead, count, factors_.back.value(), next);
    }
  }

  double loss_of(int64_t sequence) const {
    if (gold_ == nullptr || length(sequence) == 0) return 0;
    const auto cost = [&](int64_t from, int64_t to) {
      return double{factors_.shift} - transitions_[from * (tags_ + 1) + to];
    };
    double loss = 0;
    int64_t before = tags_;
    for (int64_t token = input_.layout.start(sequence), end = token + length(sequence); token < end;
         ++token) {
      const auto [peak, total] = rescalings_[token];
      const int64_t tag = gold_[token];
      loss += std::log(double{total}) + cost(before, tag) + (double{peak} - scores_[token * tags_ + tag]);
      before = tag;
    }
    return loss + std::log(end_totals_[sequence]) + cost(before, tags_);
  }

  // Returns the loss.
  double redo_in_logs(int64_t sequence) const {
    const LogLattice lattice(input_, derived_->in_logs(input_), sequence);
    const int64_t start = input_.layout.start(sequence);
    for (int64_t position = 0; position < length(sequence); ++position) {
      T* row = marginals_ + (start + position) * tags_;
      for (int64_t tag = 0; tag < tags_; ++tag)
        row[tag] = static_cast<T>(std::min(lattice.marginal(position, tag), 1.0));
    }
    for (T* rows : {forward_, backward_}) std::fill_n(rows + start * tags_, length(sequence) * tags_, T{0});
    return gold_ == nullptr ? 0 : lattice.loss(gold_ + start);
  }

  const CrfInput& input_;
  int64_t tags_;
  const T *scores_, *transitions_;
  const int64_t* gold_;
  T *losses_, *marginals_, *forward_, *backward_;
  bool* needs_logs_;
  CrfRows<T> rows_ = crf_rows<T>();
  std::shared_ptr<const CrfTransitions<T>> derived_;
  const Factors<T>& factors_;
  Buffer<Rescaling<T>> rescalings_;
  Buffer<double> end_totals_;
};

// The expected count of each move between two tokens, with each sequence weighted. It is one product over all
// tokens, and leaves out the sequences that need logarithms.
template <class T>
void expected_moves(const CrfInput& input, const CrfLattice& lattice, const T* weights, T* moves) {
  const int64_t tags = input.tags();
  const int64_t pairs = input.layout.rows() - 1;
  std::fill_n(moves, input.transitions.size(), T{0});
  if (pairs < 1) return;
  const T* forward = lattice.forward.data<T>();
  const Buffer<T> weighted(lattice.forward.size());
  for (int64_t sequence = 0; sequence < input.layout.sequences(); ++sequence) {
    if (input.layout.length(sequence) == 0) continue;
    const int64_t first = input.layout.start(sequence) * tags;
    const int64_t last = first + (input.layout.length(sequence) - 1) * tags;
    std::transform(forward + first, forward + last, &weighted[first],
                   [by = weights[sequence]](T x) { return by * x; });
    std::fill_n(&weighted[last], tags, T{0});
  }
  multiply(Matrix<T>{weighted.data(), pairs, tags, tags}.transposed(),
           Matrix<T>::of(lattice.backward).block(1, 0, pairs, tags), Destination<T>{moves, tags + 1});
  crf_rows<T>().scale_by_factors(input.transitions.data<T>(), input.transitions.size(),
                                 CrfTransitions<T>::of(input)->factors(input).shift, moves);
}

// The same for those sequences. Each group of them has its own sums, so threads change no bit.
template <class T>
void add_moves_in_logs(const CrfInput& input, const CrfLattice& lattice, const T* weights, T* moves) {
  constexpr int64_t kMostGroups = 8;
  std::vector<int64_t> sequences;
  for (int64_t sequence = 0; sequence < input.layout.sequences(); ++sequence) {
    if (lattice.needs_logs.data<bool>()[sequence]) sequences.push_back(sequence);
  }
  if (sequences.empty()) return;
  const auto derived = CrfTransitions<T>::of(input);
  const LogMoves& logs = derived->in_logs(input);
  std::vector<Buffer<double>> groups(std::min(divide_up(std::ssize(sequences), 4), kMostGroups));
  parallel_for(std::ssize(groups), [&](int64_t group) {
    const FlushDenormals flush;
    groups[group] = Buffer<double>(logs.stride * logs.stride);
    std::fill_n(groups[group].data(), logs.stride * logs.stride, 0);
    for (size_t i = group; i < sequences.size(); i += groups.size()) {
      const LogLattice likely(input, logs, sequences[i], lattice.marginals);
      likely.add_moves(weights[sequences[i]], groups[group].data());
    }
  });
  for (const Buffer<double>& counts : groups) {
    for (int64_t from = 0; from < logs.edge; ++from) {
      for (int64_t to = 0; to < logs.edge; ++to)
        moves[from * (logs.edge + 1) + to] += static_cast<T>(counts[to * logs.stride + from]);
    }
  }
}

template <class T>
void gradient(const CrfInput& input, const CrfLattice& lattice, const int64_t* gold, const T* weights,
              T* d_scores, T* d_moves) {
  const FlushDenormals flush;
  const int64_t tags = input.tags();
  const T* marginals = lattice.marginals.data<T>();
  expected_moves(input, lattice, weights, d_moves);
  add_moves_in_logs(input, lattice, weights, d_moves);
  for (int64_t sequence = 0; sequence < input.layout.sequences(); ++sequence) {
    const int64_t first = input.layout.start(sequence);
    const int64_t last = first + input.layout.length(sequence) - 1;
    if (last < first) continue;
    const T weight = weights[sequence];
    for (int64_t i = first * tags; i < (last + 1) * tags; ++i) d_scores[i] = weight * marginals[i];
    for (int64_t token = first; token <= last; ++token) {
      d_scores[token * tags + gold[token]] -= weight;
      if (token > first) d_moves[gold[token - 1] * (tags + 1) + gold[token]] -= weight;
    }
    // A start or end score counts exactly where the first or last token's score does.
    for (int64_t tag = 0; tag < tags; ++tag) {
      d_moves[tags * (tags + 1) + tag] += d_scores[first * tags + tag];
      d_moves[tag * (tags + 1) + tags] += d_scores[last * tags + tag];
    }
  }
}

// Given the scores, the tags are a Markov chain. `move(position, from, to)` is a pair's probability.
template <class Marginal, class Move>
double probability_of(const CrfInput& input, const CrfRun& run, const Marginal& marginal, const Move& move) {
  double probability = marginal(run.start, run.tags[0]);
  for (int64_t i = 1; i <= std::ssize(run.tags) && probability != 0; ++i) {
    const int64_t position = run.start + i;
    const int64_t from = run.tags[i - 1];
    double onward = 0;
    if (i < std::ssize(run.tags)) {
      onward = move(position, from, run.tags[i]);
    } else if (position == input.layout.length(run.sequence) || run.not_next.empty()) {
      break;
    } else {
      for (int64_t to = 0; to < input.tags(); ++to) {
        if (std::ranges::count(run.not_next, to) == 0) onward += move(position, from, to);
      }
    }
    probability = onward == 0 ? 0 : probability * std::min(onward / marginal(position - 1, from), 1.0);
  }
  return probability;
}

template <class T>
std::vector<double> run_probabilities(const CrfInput& input, const CrfLattice& lattice,
                                      std::span<const CrfRun> runs) {
  const int64_t tags = input.tags();
  const auto derived = CrfTransitions<T>::of(input);
  const double shift = derived->factors(input).shift;
  const T* transitions = input.transitions.data<T>();
  std::optional<LogLattice> logs;
  int64_t sequence_in_logs = -1;
  std::vector<double> probabilities;
  for (const CrfRun& run : runs) {
    const int64_t first = input.layout.start(run.sequence) * tags;
    const T* marginals = lattice.marginals.data<T>() + first;
    const T* forward = lattice.forward.data<T>() + first;
    const T* backward = lattice.backward.data<T>() + first;
    const bool needs_logs = lattice.needs_logs.data<bool>()[run.sequence];
    if (needs_logs && std::exchange(sequence_in_logs, run.sequence) != run.sequence)
      logs.emplace(input, derived->in_logs(input), run.sequence);
    probabilities.push_back(probability_of(
        input, run, [&](int64_t position, int64_t tag) { return double{marginals[position * tags + tag]}; },
        [&](int64_t position, int64_t from, int64_t to) {
          if (needs_logs) return logs->move(position, from, to);
          return std::exp(transitions[from * (tags + 1) + to] - shift) *
                 forward[(position - 1) * tags + from] * backward[position * tags + to];
        }));
  }
  return probabilities;
}

}  // namespace

void cpu::crf_forward_backward(const CrfInput& input, const CrfLattice& lattice, const Tensor& tags,
                               const Tensor& losses) {
  const int64_t sequences = input.layout.sequences();
  if (sequences == 0) return;
  const int64_t elements = input.scores.size();
  const int64_t worthwhile = std::min<int64_t>(available_threads(), 1 + 4 * elements / kElementsPerChunk);
  const int64_t groups = std::max(worthwhile, divide_up(elements, kGroupElements));
  visit_floating(input.scores.dtype(), [&]<class T>() {
    const ForwardBackward<T> pass(input, lattice, tags, losses);
    parallel_ranges(sequences, divide_up(sequences, groups),
                    [&](int64_t first, int64_t last) { pass.run_group(first, last); });
  });
}

void cpu::crf_gradient(const CrfInput& input, const CrfLattice& lattice, const Tensor& tags,
                       const Tensor& d_losses, const Tensor& d_scores, const Tensor& d_transitions) {
  visit_floating(input.scores.dtype(), [&]<class T>() {
    gradient(input, lattice, tags.data<int64_t>(), d_losses.data<T>(), d_scores.mutable_data<T>(),
             d_transitions.mutable_data<T>());
  });
}

void cpu::crf_best_scores(const CrfInput& input, const Tensor& best) {
  const int64_t tags = input.tags();
  visit_floating(best.dtype(), [&]<class T>() {
    const auto step = crf_rows<T>().viterbi;
    const T* scores = input.scores.data<T>();
    const auto derived = CrfTransitions<T>::of(input);
    const ViterbiMoves<T> moves = derived->bounds(input).moves(input);
    T* table = best.mutable_data<T>();
    for_each_sequence(input.layout, 4 * tags, [&](int64_t sequence) {
      const int64_t first = input.layout.start(sequence) * tags;
      const int64_t last = input.layout.start(sequence + 1) * tags;
      for (int64_t at = first; at < last; at += tags)
        step(at == first ? nullptr : table + at - tags, moves, scores + at, table + at);
    });
  });
}

std::vector<double> cpu::crf_run_probabilities(const CrfInput& input, const CrfLattice& lattice,
                                               std::span<const CrfRun> runs) {
  return visit_floating(input.scores.dtype(),
                        [&]<class T>() { return run_probabilities<T>(input, lattice, runs); });
}

}  // namespace plait::kernels
