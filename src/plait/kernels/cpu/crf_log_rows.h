#pragma once

#include <cstdint>

namespace plait::kernels {

// The vector work of a LogLattice.
struct CrfLogRows {
  // Of every `count`.
  static constexpr int64_t kMultiple = 8;

  // NaN wins.
  double (*peak)(const double* values, int64_t count);
  // exp(value - shift), for values of at most `shift`. What would be denormal is 0.
  void (*exp)(const double* values, double shift, int64_t count, double* result);
  // Of positive values.
  void (*log)(const double* values, int64_t count, double* result);
  // The rows of a square matrix, weighted and added up. A weight of 0 costs nothing.
  void (*mix)(const double* weights, const double* matrix, int64_t count, double* result);
  // The sum of all exp(a + b) is exp(peak) times `total`. Returns the peak.
  double (*add_up)(const double* a, const double* b, int64_t count, double& total);
};

const CrfLogRows& crf_log_rows();

}  // namespace plait::kernels
