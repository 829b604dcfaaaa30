#include "plait/kernels/cuda/crf.h"

#include <vector>

#include "plait/kernels/cuda/host.h"

namespace plait::kernels {
namespace gpu {
namespace {

// Later passes only read what the first has saved, and must not count as a write.
template <class T>
Lattice<T> lattice_of(const CrfInput& input, const UploadedLayout& layout, const CrfLattice& saved) {
  return {in<T>(input.scores),
          in<T>(input.transitions),
          layout.offsets(),
          input.tags(),
          const_cast<T*>(in<T>(saved.forward)),
          const_cast<T*>(in<T>(saved.backward)),
          const_cast<bool*>(in<bool>(saved.needs_logs))};
}

std::vector<int64_t> records_of(const Layout& layout, std::span<const CrfRun> runs) {
  std::vector<int64_t> list(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    const CrfRun& run = runs[i];
    list[i] = std::ssize(list);
    list.insert(list.end(), {layout.start(run.sequence) + run.start,
                             run.start + std::ssize(run.tags) == layout.length(run.sequence) ? 1 : 0,
                             std::ssize(run.tags), std::ssize(run.not_next)});
    list.insert(list.end(), run.tags.begin(), run.tags.end());
    list.insert(list.end(), run.not_next.begin(), run.not_next.end());
  }
  return list;
}

}  // namespace
}  // namespace gpu

void gpu::crf_forward_backward(const CrfInput& input, const CrfLattice& lattice, const Tensor& tags,
                               const Tensor& losses) {
  const UploadedLayout layout(input.layout);
  const Tensor gold = uploaded(tags);
  visit_floating(input.scores.dtype(), [&]<class T>() {
    launch(ForwardBackward<T>{lattice_of<T>(input, layout, lattice), in<int64_t>(gold),
                              out<T>(lattice.marginals), out<T>(losses)},
           input.layout.sequences(), input.tags());
  });
}

void gpu::crf_gradient(const CrfInput& input, const CrfLattice& lattice, const Tensor& tags,
                       const Tensor& d_losses, const Tensor& d_scores, const Tensor& d_transitions) {
  constexpr int64_t kMaxParts = 32;
  const UploadedLayout layout(input.layout);
  const Tensor gold = uploaded(tags);
  const Tensor partial =
      scratch({1, std::min(input.layout.sequences(), kMaxParts), d_transitions.size()}, d_scores.dtype());
  visit_floating(d_scores.dtype(), [&]<class T>() {
    const T* marginals = in<T>(lattice.marginals);
    launch(ScoresGradient<T>{layout.offsets(), marginals, in<T>(d_losses), in<int64_t>(gold), input.tags(),
                             out<T>(d_scores)},
           d_scores.size());
    launch(TransitionsGradient<T>{lattice_of<T>(input, layout, lattice), marginals, in<T>(d_losses),
                                  in<int64_t>(gold), partial.shape(1), out<T>(partial)},
           partial.size());
  });
  gpu::reduce(Reducer::sum, partial, d_transitions);
}

std::vector<double> gpu::crf_run_probabilities(const CrfInput& input, const CrfLattice& lattice,
                                               std::span<const CrfRun> runs) {
  const UploadedLayout layout(input.layout);
  const Tensor list = uploaded(asarray(records_of(input.layout, runs)));
  const Tensor result = scratch({std::ssize(runs)}, DType::float64);
  visit_floating(input.scores.dtype(), [&]<class T>() {
    launch(RunProbability<T>{lattice_of<T>(input, layout, lattice), in<T>(lattice.marginals),
                             in<int64_t>(list), out<double>(result)},
           result.size());
  });
  return result.to_vector<double>();
}

void gpu::crf_best_scores(const CrfInput& input, const Tensor& best) {
  const UploadedLayout layout(input.layout);
  visit_floating(best.dtype(), [&]<class T>() {
    launch(BestScores<T>{in<T>(input.scores), in<T>(input.transitions), layout.offsets(), input.tags(),
                         out<T>(best)},
           input.layout.sequences(), input.tags());
  });
}

void gpu::crf_decode(const CrfInput& input, const Tensor& tags) {
  const Tensor best = Tensor::empty(input.scores.spec());
  gpu::crf_best_scores(input, best);
  const UploadedLayout layout(input.layout);
  visit_floating(best.dtype(), [&]<class T>() {
    launch(WalkBack<T>{in<T>(best), in<T>(input.transitions), layout.offsets(), input.tags(),
                       out<int64_t>(tags)},
           input.layout.sequences(), input.tags());
  });
}

}  // namespace plait::kernels
