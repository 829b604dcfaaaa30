#include "plait/kernels/cpu/segment_max.h"

#include <algorithm>

#include "plait/core/threads.h"
#include "plait/kernels/cpu/tile_kernels.h"

namespace plait::kernels {

void segment_max(const Tensor& x, const Layout& layout, const Tensor& result) {
  if (result.size() == 0) return;
  const int64_t width = result.size() / layout.sequences();
  const int64_t row_bytes = width * size_of(x.dtype());
  const TileKernel larger = tile_kernel(Formula::maximum, x.dtype(), x.dtype());
  const std::byte* rows = x.bytes();
  std::byte* maxima = result.mutable_bytes();
  parallel_ranges(
      layout.sequences(), rows_per_chunk(x.size() / layout.sequences()), [&](int64_t first, int64_t last) {
        for (int64_t sequence = first; sequence < last; ++sequence) {
          std::byte* best = maxima + sequence * row_bytes;
          if (layout.length(sequence) == 0) {
            std::fill_n(best, row_bytes, std::byte{0});
            continue;
          }
          std::copy_n(rows + layout.start(sequence) * row_bytes, row_bytes, best);
          for (int64_t row = layout.start(sequence) + 1; row < layout.start(sequence + 1); ++row) {
            const void* operands[] = {best, rows + row * row_bytes};
            larger(operands, best, width);
          }
        }
      });
}

}  // namespace plait::kernels
