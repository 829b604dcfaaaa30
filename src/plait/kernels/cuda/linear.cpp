#include "plait/kernels/cuda/linear.h"

#include "plait/kernels/cuda/host.h"

namespace plait::kernels {

void gpu::linear(const Linear& job, const Tensor& result, const Tensor& slopes) {
  gpu::matmul(job.x, job.weight, result);
  if (!job.bias && job.activation == Activation::none) return;
  visit_floating(result.dtype(), [&]<class T>() {
    launch(
        BiasAndActivate<T>{in<T>(job.bias), out<T>(result), out<T>(slopes), result.shape(1), job.activation},
        result.size());
  });
}

void gpu::activation_gradient(Activation activation, const Tensor& saved, const Tensor& d_result,
                              const Tensor& d_sums, const Tensor& d_bias) {
  if (d_bias.size() == 0) return;
  const Bands shape = bands_for(d_sums.shape(0), d_bias.size());
  const Tensor by_band = shape.bands == 1 ? d_bias : scratch({1, shape.bands, shape.width}, d_bias.dtype());
  visit_floating(d_sums.dtype(), [&]<class T>() {
    launch(ActivationGradient<T>{shape, in<T>(saved), in<T>(d_result), out<T>(d_sums), out<T>(by_band),
                                 activation},
           shape.bands * shape.strips);
  });
  if (shape.bands > 1) gpu::reduce(Reducer::sum, by_band, d_bias);
}

}  // namespace plait::kernels
