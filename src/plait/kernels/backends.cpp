#include "plait/kernels/backends.h"

// The version of a kernel for the device that holds `tensor`.
#define FOR_DEVICE(kernel, tensor) ((tensor).device() == Device::cpu ? cpu::kernel : gpu::kernel)

namespace plait::kernels {

void attention(const Attention& job, const Tensor& result) { FOR_DEVICE(attention, result)(job, result); }

void attention_gradient(const Attention& job, const Tensor& d_result, const Tensor& d_queries,
                        const Tensor& d_keys, const Tensor& d_values) {
  FOR_DEVICE(attention_gradient, d_result)(job, d_result, d_queries, d_keys, d_values);
}

void batch_norm(const BatchNormForward& job) { FOR_DEVICE(batch_norm, job.x)(job); }

void batch_norm_gradient(const BatchNormBackward& job) { FOR_DEVICE(batch_norm_gradient, job.x)(job); }

void crf_forward_backward(const CrfInput& input, const CrfLattice& lattice, const Tensor& tags,
                          const Tensor& losses) {
  FOR_DEVICE(crf_forward_backward, input.scores)(input, lattice, tags, losses);
}

void crf_gradient(const CrfInput& input, const CrfLattice& lattice, const Tensor& tags,
                  const Tensor& d_losses, const Tensor& d_scores, const Tensor& d_transitions) {
  FOR_DEVICE(crf_gradient, d_scores)(input, lattice, tags, d_losses, d_scores, d_transitions);
}

std::vector<double> crf_run_probabilities(const CrfInput& input, const CrfLattice& lattice,
                                          std::span<const CrfRun> runs) {
  return FOR_DEVICE(crf_run_probabilities, input.scores)(input, lattice, runs);
}

void crf_best_scores(const CrfInput& input, const Tensor& best) {
  FOR_DEVICE(crf_best_scores, best)(input, best);
}

void crf_decode(const CrfInput& input, const Tensor& tags) { FOR_DEVICE(crf_decode, tags)(input, tags); }

void elementwise(std::span<const Step> steps, std::span<const Tensor> inputs,
                 std::span<const Tensor> results) {
  FOR_DEVICE(elementwise, results[0])(steps, inputs, results);
}

void layer_norm(const LayerNorm& job, const Tensor& bias, const Tensor& result) {
  FOR_DEVICE(layer_norm, result)(job, bias, result);
}

void layer_norm_gradient(const LayerNorm& job, const Tensor& d_result, const Tensor& d_x,
                         const Tensor& d_scale, const Tensor& d_bias) {
  FOR_DEVICE(layer_norm_gradient, d_x)(job, d_result, d_x, d_scale, d_bias);
}

void linear(const Linear& job, const Tensor& result, const Tensor& slopes) {
  FOR_DEVICE(linear, result)(job, result, slopes);
}

void activation_gradient(Activation activation, const Tensor& saved, const Tensor& d_result,
                         const Tensor& d_sums, const Tensor& d_bias) {
  FOR_DEVICE(activation_gradient, d_sums)(activation, saved, d_result, d_sums, d_bias);
}

void lstm_forward(const Tensor& x, const Layout& layout, std::span<const int64_t> words,
                  std::span<const LstmPass> passes, const Tensor& hidden) {
  FOR_DEVICE(lstm_forward, x)(x, layout, words, passes, hidden);
}

std::vector<LstmWeightGradients> lstm_backward(const Tensor& d_hidden, const Layout& layout,
                                               std::span<const int64_t> words,
                                               std::span<const LstmPass> passes, const Tensor& d_x) {
  return FOR_DEVICE(lstm_backward, d_hidden)(d_hidden, layout, words, passes, d_x);
}

void matmul(const Tensor& a, const Tensor& b, const Tensor& result) {
  FOR_DEVICE(matmul, result)(a, b, result);
}

void random_values(const Tensor& key, const Distribution& distribution, const Tensor& result) {
  FOR_DEVICE(random_values, result)(key, distribution, result);
}

void random_permutation(const Tensor& key, const Tensor& result) {
  FOR_DEVICE(random_permutation, result)(key, result);
}

void dropout_scales(const Tensor& key, const Layout& layout, double rate, const Tensor& result) {
  FOR_DEVICE(dropout_scales, result)(key, layout, rate, result);
}

void reduce(Reducer reducer, const Tensor& x, const Tensor& result) {
  FOR_DEVICE(reduce, x)(reducer, x, result);
}

void cumsum(const Tensor& x, bool reverse, const Tensor& result) {
  FOR_DEVICE(cumsum, x)(x, reverse, result);
}

void find_extremes(Extreme extreme, const Tensor& x, const Tensor& result) {
  FOR_DEVICE(find_extremes, x)(extreme, x, result);
}

void segment_sum(const Tensor& x, const Layout& layout, const Tensor& result) {
  FOR_DEVICE(segment_sum, x)(x, layout, result);
}

void segment_argmax(const Tensor& x, const Layout& layout, const Tensor& result) {
  FOR_DEVICE(segment_argmax, x)(x, layout, result);
}

void add_rows(const Tensor& values, std::span<const int64_t> places, const Tensor& sums) {
  FOR_DEVICE(add_rows, sums)(values, places, sums);
}

void write_rows(const RowSet& rows, std::byte* table) { FOR_DEVICE(write_rows, rows.values())(rows, table); }

void take_rows(const Tensor& table, const Tensor& indices, const Tensor& result) {
  FOR_DEVICE(take_rows, table)(table, indices, result);
}

void gather(const Tensor& table, const Tensor& indices, const Tensor& result) {
  FOR_DEVICE(gather, table)(table, indices, result);
}

void scatter_add(const Tensor& values, const Tensor& indices, const Tensor& table) {
  FOR_DEVICE(scatter_add, table)(values, indices, table);
}

void softmax(const Tensor& x, bool logarithm, const Tensor& result) {
  FOR_DEVICE(softmax, x)(x, logarithm, result);
}

void softmax_cross_entropy(const Tensor& logits, const Tensor& targets, const Tensor& losses,
                           const Tensor& scales) {
  FOR_DEVICE(softmax_cross_entropy, logits)(logits, targets, losses, scales);
}

void softmax_cross_entropy_gradient(const Tensor& logits, const Tensor& targets, const Tensor& scales,
                                    const Tensor& d_losses, const Tensor& d_logits) {
  FOR_DEVICE(softmax_cross_entropy_gradient, logits)(logits, targets, scales, d_losses, d_logits);
}

void candidate_softmax(const Tensor& logits, const Tensor& shifts, const Tensor& hits, const Tensor& others,
                       const Tensor& totals) {
  FOR_DEVICE(candidate_softmax, logits)(logits, shifts, hits, others, totals);
}

void argsort(const Tensor& x, bool descending, const Tensor& result) {
  FOR_DEVICE(argsort, x)(x, descending, result);
}

void sparse_times_dense(const Compressed& a, const Tensor& b, const Tensor& result) {
  FOR_DEVICE(sparse_times_dense, result)(a, b, result);
}

void sparse_times_sparse(const Compressed& a, const Compressed& b, const Pattern& product,
                         const Tensor& result) {
  FOR_DEVICE(sparse_times_sparse, result)(a, b, product, result);
}

void dense_dots(const Tensor& x, const Tensor& y, const Pattern& at, const Tensor& result) {
  FOR_DEVICE(dense_dots, result)(x, y, at, result);
}

void sparse_dots(const Compressed& x, const Compressed& y, const Pattern& at, const Tensor& result) {
  FOR_DEVICE(sparse_dots, result)(x, y, at, result);
}

void update(const Update& job, std::span<const UpdateTarget> targets) {
  if (!targets.empty()) FOR_DEVICE(update, targets[0].parameter)(job, targets);
}

}  // namespace plait::kernels
