#include "plait/kernels/cpu/crf_log_lattice.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "plait/kernels/cpu/crf_log_rows.h"
#include "plait/kernels/cpu/gemm.h"

// A step leaves logarithms for one product with the transitions' factors. Only the nodes whose sum underflows
// there are added up term by term.
namespace plait::kernels {
namespace {

constexpr double kForbidden = -std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// Beside a sum of this size, the terms that underflow are nothing.
constexpr double kLeastTotal = 1e-200;
// A node that is less likely hands nothing back.
constexpr double kLeastMarginal = 1e-45;

// NaN wins.
double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }

Buffer<double> filled(int64_t count, double value) {
  Buffer<double> buffer(count);
  std::fill_n(buffer.data(), count, value);
  return buffer;
}

}  // namespace

LogMoves::LogMoves(const CrfInput& input)
    : edge(input.tags()),
      stride(round_up(edge + 1, CrfLogRows::kMultiple)),
      into(filled(stride * stride, kForbidden)),
      peaks(stride),
      onwards(stride * stride),
      back(stride * stride) {
  visit_floating(input.transitions.dtype(), [&]<class T>() {
    const T* move = input.transitions.data<T>();
    for (int64_t from = 0; from <= edge; ++from) {
      for (int64_t to = 0; to <= edge; ++to) into[to * stride + from] = *move++;
    }
  });
  into[edge * stride + edge] = kForbidden;
  const CrfLogRows& rows = crf_log_rows();
  for (int64_t to = 0; to < stride; ++to) {
    peaks[to] = rows.peak(&into[to * stride], stride);
    const double* row = &into[to * stride];
    int64_t first = 0;
    int64_t last = stride;
    while (last > 1 && row[last - 1] == kForbidden) --last;
    while (first + 1 < last && row[first] == kForbidden) ++first;
    first -= first % CrfLogRows::kMultiple;
    sources.push_back({first, round_up(last, CrfLogRows::kMultiple) - first});
    has_nan |= !(peaks[to] < -kForbidden);
    rows.exp(&into[to * stride], peaks[to] == kForbidden ? 0 : peaks[to], stride, &back[to * stride]);
  }
  copy_to_rows(Matrix<double>{back.data(), stride, stride, stride}.transposed(), onwards.data(), stride);
}

LogLattice::LogLattice(const CrfInput& input, const LogMoves& moves, int64_t sequence,
                       const Tensor& marginals)
    : moves_(moves),
      length_(input.layout.length(sequence)),
      scores_(filled(at(length_ + 1), kForbidden)),
      peaks_(filled(at(length_ + 1), 0)),
      totals_(at(length_ + 1)),
      forward_(filled(at(length_ + 1), kForbidden)),
      weights_(filled(at(length_ + 1), 0)),
      marginals_(filled(at(length_ + 1), 0)),
      ratios_(filled(at(length_ + 1), 0)),
      is_faint_(at(length_ + 1)) {
  visit_floating(input.scores.dtype(), [&]<class T>() {
    for (int64_t position = 0; position < length_; ++position) {
      const int64_t first = (input.layout.start(sequence) + position) * moves.edge;
      double* row = &scores_[at(position)];
      std::copy_n(input.scores.data<T>() + first, moves.edge, row);
      if (!marginals) continue;
      std::transform(row, row + moves.edge, marginals.data<T>() + first, row,
                     [](double score, T marginal) { return marginal == 0 ? kForbidden : score; });
    }
  });
  scores_[at(length_) + moves.edge] = forward_[moves.edge] = 0;
  weights_[moves.edge] = 1;
  if (moves.has_nan) log_total_ = kNaN;
  for (int64_t position = 0; position <= length_ && std::isfinite(log_total_); ++position) advance(position);
  if (std::isnan(log_total_)) std::fill_n(marginals_.data(), at(length_ + 1), kNaN);
  if (!std::isfinite(log_total_)) return;
  marginals_[at(length_) + moves.edge] = 1;
  for (int64_t position = length_; position > 0; --position) share_out(position);
}

void LogLattice::advance(int64_t position) {
  const CrfLogRows& rows = crf_log_rows();
  const int64_t width = moves_.stride;
  const int64_t here = at(position);
  double* scores = &scores_[here];
  double* peaks = &peaks_[here];
  double* totals = &totals_[here];
  rows.mix(&weights_[here - width], moves_.onwards.data(), width, totals);
  double score_peak = kForbidden;
  for (int64_t to = 0; to < width; ++to) {
    is_faint_[here + to] = totals[to] < kLeastTotal;
    if (scores[to] == kForbidden) {
      peaks[to] = kForbidden;
    } else if (is_faint_[here + to]) {
      const auto [first, count] = moves_.sources[to];
      peaks[to] =
          rows.add_up(&forward_[here - width + first], &moves_.into[to * width + first], count, totals[to]);
    } else {
      peaks[to] = moves_.peaks[to];
    }
    if (peaks[to] == kForbidden) {
      scores[to] = kForbidden;
      totals[to] = 1;
    }
    score_peak = larger(score_peak, scores[to]);
  }
  if (!std::isfinite(score_peak)) {
    log_total_ = score_peak == kForbidden ? kForbidden : kNaN;
    return;
  }
  double* forward = &forward_[here];
  rows.log(totals, width, forward);
  for (int64_t to = 0; to < width; ++to) {
    scores[to] -= score_peak;
    forward[to] += peaks[to] + scores[to];
  }
  const double peak = rows.peak(forward, width);
  rows.exp(forward, peak, width, &weights_[here]);
  for (int64_t to = 0; to < width; ++to) forward[to] -= peak;
  log_total_ += peak;
}

// For the faint nodes that matter, adds `weight` times the probability of the move from each tag to the row
// `sums_for(to)`.
template <class SumsFor>
void LogLattice::add_faint_moves(int64_t position, double weight, const SumsFor& sums_for) const {
  const int64_t width = moves_.stride;
  Buffer<double> shares;
  for (int64_t to = 0, node = at(position); to <= moves_.edge; ++to, ++node) {
    if (!is_faint_[node] || marginals_[node] < kLeastMarginal) continue;
    if (shares.data() == nullptr) shares = Buffer<double>(width);
    const auto [first, count] = moves_.sources[to];
    for (int64_t i = 0; i < count; ++i)
      shares[i] = forward_[at(position - 1) + first + i] + moves_.into[to * width + first + i];
    crf_log_rows().exp(shares.data(), peaks_[node], count, shares.data());
    const double ratio = marginals_[node] / totals_[node];
    double* sums = sums_for(to) + first;
    for (int64_t i = 0; i < count; ++i) sums[i] += weight * (shares[i] * ratio);
  }
}

// Going back, each node shares its probability out among those that lead to it, so nothing can overflow.
void LogLattice::share_out(int64_t position) {
  const int64_t width = moves_.stride;
  const int64_t here = at(position);
  for (int64_t node = here; node < here + width; ++node) {
    if (!is_faint_[node] && marginals_[node] >= kLeastMarginal)
      ratios_[node] = marginals_[node] / totals_[node];
  }
  double* before = &marginals_[here - width];
  crf_log_rows().mix(&ratios_[here], moves_.back.data(), width, before);
  for (int64_t from = 0; from < width; ++from) before[from] *= weights_[here - width + from];
  add_faint_moves(position, 1, [&](int64_t /*to*/) { return before; });
}

double LogLattice::move(int64_t position, int64_t from, int64_t to) const {
  const int64_t node = at(position) + to;
  if (!(marginals_[node] > 0)) return marginals_[node];
  const double before = forward_[at(position - 1) + from];
  const double transition = moves_.into[to * moves_.stride + from];
  // Each sum rounds as it did in the node's total.
  const double gap =
      is_faint_[node] ? before + transition - peaks_[node] : before + (transition - peaks_[node]);
  return marginals_[node] * std::exp(gap) / totals_[node];
}

void LogLattice::add_moves(double weight, double* counts) const {
  const int64_t width = moves_.stride;
  const int64_t pairs = length_ - 1;
  if (pairs == 0 || log_total_ == kForbidden) return;
  if (std::isnan(log_total_)) return static_cast<void>(std::fill_n(counts, width * width, kNaN));
  const Buffer<double> products(width * width);
  multiply(Matrix<double>{&ratios_[at(1)], pairs, width, width}.transposed(),
           Matrix<double>{&weights_[at(0)], pairs, width, width},
           Destination<double>{products.data(), width});
  for (int64_t i = 0; i < width * width; ++i) counts[i] += weight * (products[i] * moves_.back[i]);
  for (int64_t position = 1; position < length_; ++position)
    add_faint_moves(position, weight, [&](int64_t to) { return counts + to * width; });
}

double LogLattice::loss(const int64_t* tags) const {
  if (!std::isfinite(log_total_)) return -log_total_;
  double loss = log_total_;
  for (int64_t position = 0, from = moves_.edge; position <= length_; ++position) {
    const int64_t to = position < length_ ? tags[position] : moves_.edge;
    loss -= scores_[at(position) + to] + moves_.into[to * moves_.stride + from];
    from = to;
  }
  return loss;
}

}  // namespace plait::kernels
