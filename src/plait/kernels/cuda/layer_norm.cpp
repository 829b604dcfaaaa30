#include "plait/kernels/cuda/layer_norm.h"

#include "plait/kernels/cuda/host.h"

namespace plait::kernels {
namespace gpu {
namespace {

template <class T>
SummedRows<T> rows_of(const LayerNorm& job) {
  return {in<T>(job.x), in<T>(job.residual), job.scale.size(), static_cast<T>(job.epsilon)};
}

}  // namespace
}  // namespace gpu

void gpu::layer_norm(const LayerNorm& job, const Tensor& bias, const Tensor& result) {
  if (result.size() == 0) return;
  visit_floating(result.dtype(), [&]<class T>() {
    launch(NormalizeRows<T>{rows_of<T>(job), in<T>(job.scale), in<T>(bias), out<T>(result)},
           result.size() / bias.size(), bias.size() / 2);
  });
}

void gpu::layer_norm_gradient(const LayerNorm& job, const Tensor& d_result, const Tensor& d_x,
                              const Tensor& d_scale, const Tensor& d_bias) {
  if (d_bias.size() == 0) return;
  const Bands shape = bands_for(d_x.size() / d_bias.size(), d_bias.size());
  const auto by_band = [&](const Tensor& total) {
    return shape.bands == 1 ? total : scratch({1, shape.bands, shape.width}, total.dtype());
  };
  const Tensor scale_sums = by_band(d_scale);
  const Tensor bias_sums = by_band(d_bias);
  const Tensor statistics = scratch({shape.rows, 2}, d_x.dtype());
  visit_floating(d_x.dtype(), [&]<class T>() {
    auto* saved = reinterpret_cast<RowStatistics<T>*>(out<T>(statistics));
    launch(NormalizeRowsGradient<T>{rows_of<T>(job), in<T>(job.scale), in<T>(d_result), out<T>(d_x), saved},
           shape.rows, shape.width / 2);
    launch(ScaleAndBiasGradient<T>{shape, rows_of<T>(job), saved, in<T>(d_result), out<T>(scale_sums),
                                   out<T>(bias_sums)},
           shape.bands * shape.strips);
  });
  if (shape.bands == 1) return;
  gpu::reduce(Reducer::sum, scale_sums, d_scale);
  gpu::reduce(Reducer::sum, bias_sums, d_bias);
}

}  // namespace plait::kernels
