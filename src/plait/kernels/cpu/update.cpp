#include "plait/kernels/update.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "plait/core/memory.h"
#include "plait/core/strided.h"
#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/denormals.h"
#include "plait/kernels/cpu/thin_product.h"
#include "plait/kernels/cpu/update_loops.h"
#include "plait/kernels/rows.h"

namespace plait::kernels {
namespace {

constexpr int64_t kUpdateChunk = 8192;
constexpr int64_t kProductRows = 4 * kTileRows;

// Elements of a tensor, or rows of a ThinProduct.
struct Chunk {
  size_t tensor;
  int64_t first, count;
};

void add_chunks(size_t tensor, int64_t size, int64_t chunk, std::vector<Chunk>& chunks) {
  for (int64_t first = 0; first < size; first += chunk)
    chunks.push_back({tensor, first, std::min(chunk, size - first)});
}

template <class T>
const T* read_chunk(const Tensor& gradient, const Chunk& chunk, T* scratch) {
  if (const RowSet* rows = RowSet::of(gradient)) {
    rows->write_range(chunk.first, chunk.first + chunk.count, reinterpret_cast<std::byte*>(scratch));
    return scratch;
  }
  return static_cast<const T*>(
      StridedReader(gradient, gradient.shape()).read(chunk.first, chunk.count, scratch));
}

// A target's memory, taken before the threads start because taking it counts as a write.
struct Written {
  std::byte *parameter, *first_moment, *second_moment, *average;

  template <class T>
  Learning<T> as() const {
    const auto typed = [](std::byte* bytes) { return reinterpret_cast<T*>(bytes); };
    return {typed(parameter), typed(first_moment), typed(second_moment), typed(average)};
  }
};

// The chunk is one of the values of the target's RowSet.
template <class T>
void update_touched_rows(const ElementUpdate& job, const UpdateTarget& target, const Chunk& chunk,
                         const T* gradient, const Learning<T>& to) {
  const RowSet& rows = *RowSet::of(target.gradient);
  const auto* indices = rows.indices().data<int64_t>();
  const int64_t width = rows.values().shape(1);
  const UpdateLoops<T>& loops = update_loops<T>();
  for (int64_t done = 0, row = chunk.first / width, column = chunk.first % width; done < chunk.count;
       ++row, column = 0) {
    const int64_t count = std::min(width - column, chunk.count - done);
    const Learning<T> piece = to + (indices[row] * width + column);
    // The rows lie far apart, so the processor cannot guess which come next.
    const int64_t ahead = indices[std::min(row + 2, rows.indices().size() - 1)] * width;
    for (const T* values : {to.parameter, to.first_moment, to.second_moment}) {
      for (int64_t at = 0; values != nullptr && at < std::min<int64_t>(width, 256); at += 64 / sizeof(T))
        __builtin_prefetch(values + ahead + at, 1);
    }
    if (target.missed_decays) loops.decay_average(target.missed_decays.data<double>()[row], piece, count);
    loops.apply(job, gradient + done, piece, count);
    done += count;
  }
}

double gradient_norm(std::span<const UpdateTarget> targets) {
  Tensors parts;
  std::vector<Chunk> chunks;
  for (const UpdateTarget& target : targets) {
    const RowSet* rows = RowSet::of(target.gradient);
    const Tensor& part = parts.emplace_back(rows != nullptr ? rows->values() : target.gradient);
    // A product is written out here, where all threads can share the work.
    part.storage().read();
    add_chunks(parts.size() - 1, part.size(), kUpdateChunk, chunks);
  }
  std::vector<double> sums(chunks.size());
  parallel_for(std::ssize(chunks), [&](int64_t index) {
    const Chunk& chunk = chunks[index];
    visit_floating(parts[chunk.tensor].dtype(), [&]<class T>() {
      alignas(64) T scratch[kUpdateChunk];
      const T* values = read_chunk(parts[chunk.tensor], chunk, scratch);
      const FlushDenormals flush;
      sums[index] = update_loops<T>().sum_of_squares(values, chunk.count);
    });
  });
  return std::sqrt(std::accumulate(sums.begin(), sums.end(), 0.0));
}

std::vector<ElementUpdate> clipped(const Update& job, std::span<const UpdateTarget> targets) {
  const double norm = job.max_norm > 0 ? gradient_norm(targets) : 0;
  const double scale = norm > job.max_norm ? job.max_norm / norm : 1;
  std::vector<ElementUpdate> jobs;
  jobs.reserve(targets.size());
  for (const UpdateTarget& target : targets) {
    jobs.push_back({target.rule, job.average_decay});
    std::visit([&](auto& rule) { rule.gradient_scale *= scale; }, jobs.back().rule);
  }
  return jobs;
}

}  // namespace

void cpu::update(const Update& job, std::span<const UpdateTarget> targets) {
  const std::vector<ElementUpdate> jobs = clipped(job, targets);
  const auto memory_of = [](const Tensor& tensor) { return tensor ? tensor.mutable_bytes() : nullptr; };
  Tensors gradients;
  std::vector<const ThinProduct*> products;
  std::vector<Written> written;
  std::vector<Chunk> bands;
  std::vector<Chunk> chunks;
  for (const UpdateTarget& target : targets) {
    const Tensor& gradient =
        gradients.emplace_back(target.lazy ? RowSet::of(target.gradient)->values() : target.gradient);
    if (products.emplace_back(ThinProduct::of(gradient)) != nullptr) {
      add_chunks(written.size(), gradient.shape(0), kProductRows, bands);
    } else {
      add_chunks(written.size(), gradient.size(), kUpdateChunk, chunks);
    }
    written.push_back({memory_of(target.parameter), memory_of(target.first_moment),
                       memory_of(target.second_moment), memory_of(target.average)});
  }
  // A loop of their own leaves each direction of an LSTM on the core that has just run it.
  parallel_for(std::ssize(bands), [&](int64_t index) {
    const Chunk& band = bands[index];
    const FlushDenormals flush;
    visit_floating(gradients[band.tensor].dtype(), [&]<class T>() {
      const ThinProduct& product = *products[band.tensor];
      const Matrix<T> left = Matrix<T>::of(product.left());
      const PackedMatrix<T>& right = product.right<T>();
      update_loops<T>().apply_product(jobs[band.tensor], left.block(band.first, 0, band.count, left.columns),
                                      right, written[band.tensor].as<T>() + band.first * right.columns);
    });
  });
  parallel_for(std::ssize(chunks), [&](int64_t index) {
    const Chunk& chunk = chunks[index];
    visit_floating(gradients[chunk.tensor].dtype(), [&]<class T>() {
      alignas(64) T scratch[kUpdateChunk];
      const T* gradient = read_chunk(gradients[chunk.tensor], chunk, scratch);
      const Learning<T> to = written[chunk.tensor].as<T>();
      const FlushDenormals flush;
      if (targets[chunk.tensor].lazy)
        return update_touched_rows(jobs[chunk.tensor], targets[chunk.tensor], chunk, gradient, to);
      update_loops<T>().apply(jobs[chunk.tensor], gradient, to + chunk.first, chunk.count);
    });
  });
}

}  // namespace plait::kernels
