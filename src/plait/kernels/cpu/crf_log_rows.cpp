#include "plait/kernels/cpu/crf_log_rows.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/crf_log_rows.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

using M = VectorMath<double>;
constexpr auto kDoubles = kTag<double>;
constexpr int64_t kStep = kLanes<double>;
static_assert(CrfLogRows::kMultiple % kStep == 0);

HWY_INLINE Vector<double> load(const double* values) { return hn::LoadU(kDoubles, values); }

// 0 below `least`. Where scores lie far apart most vectors are, and then cost nothing.
HWY_INLINE Vector<double> exp_from(double least, Vector<double> x) {
  const auto matters = x >= M::constant(least);
  if (hn::AllFalse(kDoubles, matters)) return M::constant(0);
  return hn::IfThenElseZero(matters, hn::Exp(kDoubles, hn::IfThenElseZero(matters, x)));
}

double peak_of_row(const double* values, int64_t count) {
  Vector<double> peaks = M::constant(-kInfinity<double>);
  auto has_nan = hn::MaskFalse(kDoubles);
  for (int64_t i = 0; i < count; i += kStep) {
    peaks = hn::Max(peaks, load(values + i));
    has_nan = hn::Or(has_nan, M::is_nan(load(values + i)));
  }
  return hn::AllFalse(kDoubles, has_nan) ? hn::ReduceMax(kDoubles, peaks)
                                         : std::numeric_limits<double>::quiet_NaN();
}

void exp_of_row(const double* values, double shift, int64_t count, double* result) {
  for (int64_t i = 0; i < count; i += kStep)
    hn::StoreU(exp_from(-700, load(values + i) - M::constant(shift)), kDoubles, result + i);
}

void log_of_row(const double* values, int64_t count, double* result) {
  for (int64_t i = 0; i < count; i += kStep)
    hn::StoreU(hn::Log(kDoubles, load(values + i)), kDoubles, result + i);
}

void mix_weighted_rows(const double* weights, const double* matrix, int64_t count, double* result) {
  std::fill_n(result, count, 0);
  // Four rows for each load and store of the result.
  constexpr int64_t kRows = 4;
  for (int64_t next = 0; next < count;) {
    const double* rows[kRows] = {matrix, matrix, matrix, matrix};
    double by[kRows] = {};
    for (int64_t found = 0; found < kRows && next < count; ++next) {
      rows[found] = matrix + next * count;
      by[found] = weights[next];
      found += weights[next] != 0 ? 1 : 0;
    }
    for (int64_t i = 0; i < count; i += kStep) {
      Vector<double> sum = load(result + i);
#pragma GCC unroll 4
      for (int64_t row = 0; row < kRows; ++row) sum = M::fma(M::constant(by[row]), load(rows[row] + i), sum);
      hn::StoreU(sum, kDoubles, result + i);
    }
  }
}

double add_up_in_logs(const double* a, const double* b, int64_t count, double& total) {
  // A term that lies further below the peak is lost in rounding.
  constexpr double kLeastGap = -45;
  Vector<double> firsts = M::constant(-kInfinity<double>);
  Vector<double> seconds = firsts;
  for (int64_t i = 0; i < count; i += kStep) {
    const Vector<double> terms = load(a + i) + load(b + i);
    seconds = hn::Max(seconds, hn::Min(firsts, terms));
    firsts = hn::Max(firsts, terms);
  }
  const Vector<double> peak = hn::MaxOfLanes(kDoubles, firsts);
  const auto matter = [&](Vector<double> terms) PLAIT_VECTOR_LAMBDA {
    return hn::CountTrue(kDoubles, terms - peak >= M::constant(kLeastGap));
  };
  total = 1;
  if (matter(firsts) + matter(seconds) <= 1) return hn::GetLane(peak);
  Vector<double> sums = M::constant(0);
  for (int64_t i = 0; i < count; i += kStep) sums += exp_from(kLeastGap, load(a + i) + load(b + i) - peak);
  total = hn::ReduceSum(kDoubles, sums);
  return hn::GetLane(peak);
}

CrfLogRows describe_log_rows() {
  return {peak_of_row, exp_of_row, log_of_row, mix_weighted_rows, add_up_in_logs};
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

const CrfLogRows& crf_log_rows() {
  static const CrfLogRows rows = PLAIT_FOR_TARGET(describe_log_rows)();
  return rows;
}

}  // namespace plait::kernels
#endif
