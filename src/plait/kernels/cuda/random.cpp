#include "plait/kernels/cuda/random.h"

#include "plait/kernels/cuda/host.h"

namespace plait::kernels {

void gpu::random_values(const Tensor& key, const Distribution& distribution, const Tensor& result) {
  const Tensor halves = key.compact();
  const auto fill = [&]<class T>() {
    launch(Draw<T>{source_of(halves), distribution, out<T>(result)}, result.size());
  };
  is_floating(result.dtype()) ? visit_floating(result.dtype(), fill) : fill.operator()<int64_t>();
}

void gpu::random_permutation(const Tensor& key, const Tensor& result) {
  launch(Shuffle{source_of(key.compact()), out<int64_t>(result), result.size()}, 1);
}

void gpu::dropout_scales(const Tensor& key, const Layout& layout, double rate, const Tensor& result) {
  if (result.size() == 0) return;
  const UploadedLayout sequences(layout);
  visit_floating(result.dtype(), [&]<class T>() {
    launch(DropoutScales<T>{source_of(key.compact()), DropoutRule<T>(rate), sequences.offsets(),
                            result.size() / layout.rows(), out<T>(result)},
           result.size());
  });
}

}  // namespace plait::kernels
