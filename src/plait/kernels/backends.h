#pragma once

#include "plait/kernels/attention.h"
#include "plait/kernels/batch_norm.h"
#include "plait/kernels/crf.h"
#include "plait/kernels/elementwise.h"
#include "plait/kernels/layer_norm.h"
#include "plait/kernels/linear.h"
#include "plait/kernels/lstm.h"
#include "plait/kernels/matmul.h"
#include "plait/kernels/random.h"
#include "plait/kernels/reduce.h"
#include "plait/kernels/rows.h"
#include "plait/kernels/softmax.h"
#include "plait/kernels/sort.h"
#include "plait/kernels/sparse.h"
#include "plait/kernels/update.h"

// Every kernel is defined once in cpu/ and once in cuda/, and backends.cpp chooses by the device. So a kernel
// that one of them lacks does not link.
// clang-format off
#define PLAIT_FOR_EACH_KERNEL(DO) \
  DO(attention) \
  DO(attention_gradient) \
  DO(batch_norm) \
  DO(batch_norm_gradient) \
  DO(crf_forward_backward) \
  DO(crf_gradient) \
  DO(crf_run_probabilities) \
  DO(crf_best_scores) \
  DO(crf_decode) \
  DO(elementwise) \
  DO(layer_norm) \
  DO(layer_norm_gradient) \
  DO(linear) \
  DO(activation_gradient) \
  DO(lstm_forward) \
  DO(lstm_backward) \
  DO(matmul) \
  DO(random_values) \
  DO(random_permutation) \
  DO(dropout_scales) \
  DO(reduce) \
  DO(cumsum) \
  DO(find_extremes) \
  DO(segment_sum) \
  DO(segment_argmax) \
  DO(add_rows) \
  DO(write_rows) \
  DO(take_rows) \
  DO(gather) \
  DO(scatter_add) \
  DO(softmax) \
  DO(softmax_cross_entropy) \
  DO(softmax_cross_entropy_gradient) \
  DO(candidate_softmax) \
  DO(argsort) \
  DO(sparse_times_dense) \
  DO(sparse_times_sparse) \
  DO(dense_dots) \
  DO(sparse_dots) \
  DO(update)
// clang-format on

#define PLAIT_DECLARE_KERNEL(name) decltype(kernels::name) name;

namespace plait::kernels {
namespace cpu {
PLAIT_FOR_EACH_KERNEL(PLAIT_DECLARE_KERNEL)
}
namespace gpu {
PLAIT_FOR_EACH_KERNEL(PLAIT_DECLARE_KERNEL)
}
}  // namespace plait::kernels
