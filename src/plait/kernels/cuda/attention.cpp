#include "plait/kernels/cuda/attention.h"

#include <vector>

#include "plait/kernels/cuda/host.h"

namespace plait::kernels {
namespace gpu {
namespace {

// Holds what the kernels read of a job, on the device.
class Staged {
 public:
  Staged(const Attention& job, const Tensor& d_result)
      : job_(job),
        held_{with_whole_rows(job.queries), with_whole_rows(job.keys), with_whole_rows(job.values),
              with_whole_rows(d_result)},
        key_(job.key ? job.key.compact() : job.key) {
    // The offsets of both sides' rows and tiles travel in one copy.
    std::vector<int64_t> offsets;
    for (const Layout* side : {&job.layout, &job.key_layout}) {
      for (int64_t i = 0; i <= side->sequences(); ++i) offsets.push_back(side->start(i));
      offsets.push_back(0);
      for (int64_t i = 0; i < side->sequences(); ++i)
        offsets.push_back(offsets.back() + divide_up(side->length(i), kAttentionTile));
      (side == &job.layout ? query_groups_ : key_groups_) = offsets.back() * job.heads;
    }
    offsets_ = uploaded(asarray(offsets));
  }

  template <class T>
  Heads<T> heads() const {
    const auto rows = [&](size_t i) {
      return StridedRows<T>{in<T>(held_[i]), held_[i] ? held_[i].strides()[0] : 0};
    };
    const int64_t width = job_.queries.shape(1) / job_.heads;
    return {.queries = rows(0),
            .keys = rows(1),
            .values = rows(2),
            .d_result = rows(3),
            .layout = part(0),
            .key_layout = part(2),
            .heads = job_.heads,
            .width = width,
            .factor = 1 / std::sqrt(static_cast<T>(width)),
            .causal = job_.causal,
            .drops = job_.dropout > 0,
            .key = key_ ? source_of(key_) : KeySource{},
            .rule = DropoutRule<T>(job_.dropout),
            .first_sequence = job_.first_sequence};
  }

  Offsets query_tiles() const { return part(1); }
  Offsets key_tiles() const { return part(3); }
  int64_t query_groups() const { return query_groups_; }
  int64_t key_groups() const { return key_groups_; }

 private:
  static Tensor with_whole_rows(const Tensor& x) { return !x || x.strides()[1] == 1 ? x : x.compact(); }

  Offsets part(int64_t index) const {
    const int64_t sequences = job_.layout.sequences();
    return {in<int64_t>(offsets_) + index * (sequences + 1), sequences};
  }

  const Attention& job_;
  Tensors held_;
  Tensor key_, offsets_;
  int64_t query_groups_ = 0, key_groups_ = 0;
};

}  // namespace
}  // namespace gpu

void gpu::attention(const Attention& job, const Tensor& result) {
  if (result.size() == 0) return;
  const Staged staged(job, {});
  visit_floating(result.dtype(), [&]<class T>() {
    launch(Attend<T>{staged.heads<T>(), staged.query_tiles(), out<T>(result)}, staged.query_groups());
  });
}

void gpu::attention_gradient(const Attention& job, const Tensor& d_result, const Tensor& d_queries,
                             const Tensor& d_keys, const Tensor& d_values) {
  if (d_result.shape(1) == 0) return;
  const Staged staged(job, d_result);
  visit_floating(d_result.dtype(), [&]<class T>() {
    const Tensor memory =
        scratch({job.layout.rows(), job.heads, sizeof(QuerySummary<T>) / sizeof(T)}, dtype_of<T>);
    auto* summaries = reinterpret_cast<QuerySummary<T>*>(out<T>(memory));
    const Heads<T> heads = staged.heads<T>();
    launch(QueriesGradient<T>{heads, staged.query_tiles(), summaries, out<T>(d_queries)},
           staged.query_groups());
    launch(KeysAndValuesGradient<T>{heads, staged.key_tiles(), summaries, out<T>(d_keys), out<T>(d_values)},
           staged.key_groups());
  });
}

}  // namespace plait::kernels
