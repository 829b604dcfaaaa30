// The CUDA kernels at odd sizes and several launch sizes. The oracle is the CPU's code in float64, which
// shares only the scalar formulas with them, and which the other tests hold to their definitions.

#include <array>
#include <cmath>

#include "plait/core/cuda/launch.h"
#include "plait/core/cuda/queue.h"
#include "plait/core/memory.h"
#include "plait/kernels/crf.h"
#include "plait/ops/attention.h"
#include "plait/ops/crf.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/losses.h"
#include "plait/ops/lstm.h"
#include "plait/ops/matmul.h"
#include "plait/ops/normalization.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/segments.h"
#include "plait/ops/softmax.h"
#include "plait/ops/sorting.h"
#include "plait/ops/subscript.h"
#include "plait/ops/views.h"
#include "plait/optim/optimizer.h"
#include "plait/transforms/compile.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/nan.h"
#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;
using A = const Tensors&;

Tensor on_cuda(const Tensor& x) { return to_device(x, Device::cuda); }
Tensor ids(uint32_t seed, const Shape& shape, int64_t count) {
  return astype(floor(sample(seed, shape, 0, count)), DType::int64);
}

struct Case {
  const char* name;
  std::vector<Shape> shapes;
  Function function;

  friend void PrintTo(const Case& each, std::ostream* stream) { *stream << each.name; }
};

Layout many_lengths() {
  std::vector<int64_t> lengths;
  for (int i = 0; i < 75; ++i) lengths.push_back(i % 4);
  return Layout(lengths);
}

// A plain pass, a backward one with peepholes, and one with a projection too.
Tensors three_passes(A a, const Layout& layout) {
  return {lstm({a[0], layout},
               std::array{LstmPass{a[1], a[2], a[3], false, 0.1}, LstmPass{a[1], a[2], a[3], true, 0, a[4]},
                          LstmPass{a[1], slice(a[2], 0, 0, 5), a[3], true, 0.2, a[4], a[5]}})
              .values()};
}

std::vector<Shape> lstm_shapes(int64_t tokens) {
  return {{tokens, 7}, {7, 44}, {11, 44}, {44}, {3, 11}, {11, 5}};
}

Tensors crf_results(A a, double scale) {
  const Ragged scores(a[0] * scale, {5, 0, 1, 17});
  const Tensor forbidden = to_device(
      equal(ids(1, a[1].shape(), 9), 0) & ~astype(eye(a[1].shape(0)), DType::boolean), a[1].device());
  const Tensor transitions = where(forbidden, -INFINITY, a[1] * scale);
  const Tensor best = crf_decode(scores, transitions).values();
  return {crf_loss(scores, a[1] * scale, ids(2, {23}, a[0].shape(1))) / scale,
          crf_marginals(scores, transitions, scale).values(), best};
}

// Three steps, with clipping and averages, on dense gradients and on rows.
template <class Optimizer>
Tensors stepped(A a) {
  NamedTensors parameters;
  for (int i = 0; i < 30; ++i) parameters.push_back({std::to_string(i), copy(a[i == 27 ? 0 : 1])});
  Optimizer optimizer(parameters, {}, {.max_norm = 2, .average_decay = 0.5});
  for (int step = 1; step <= 3; ++step) {
    NamedTensors gradients = parameters;
    for (NamedTensor& gradient : gradients) gradient.value = flip(a[1], 0) * step;
    gradients[27].value = spread_rows(slice(a[0], 0, 0, 3), asarray({40 + step, 2, 2}), 97);
    optimizer.step(gradients, 4 * step);
  }
  return {parameters[0].value, parameters[27].value, parameters[29].value, optimizer.averages()[27].value};
}

std::vector<Case> with_gradients() {
  return {
      {"broadcasts_of_many_axes",
       {{3, 1, 5, 1, 2, 7}, {4, 1, 3, 1, 7}},
       [](A a) { return Tensors{tanh(a[0] * a[1]) - a[1]}; }},
      {"fused_chains",
       {{37, 19}, {19}},
       [](A a) {
         return compile([](A x) {
           const Tensor y =
               where(less(x[0], x[1]), gelu(x[0]), astype(astype(x[1] * 9, DType::int32), x[0].dtype()) / 9);
           return Tensors{y, softplus(y) * x[1], greater(y, 0.5)};
         })(a);
       }},
      {"reductions",
       {{3, 301, 37}},
       [](A a) {
         return Tensors{mean(a[0]),   mean(a[0], 1), max(a[0], 1), min(a[0], Axes{0, 2}),
                        argmax(a[0]), iamax(a[0], 1)};
       }},
      {"cumsum",
       {{4201, 3}},
       [](A a) { return Tensors{cumsum(a[0], 0) / 64, cumsum(a[0], 0, true) / 64, cumsum(a[0], 1)}; }},
      {"segments",
       {{330, 35}},
       [](A a) {
         const Ragged x(a[0], {0, 300, 1, 29, 0});
         return Tensors{segment_mean(x), segment_max(x), segment_softmax(x).values()};
       }},
      {"gathers_and_scatters",
       {{5, 13, 3}, {5, 77, 3}},
       [](A a) {
         const Tensor indices = to_device(ids(1, {5, 77, 3}, 26) - 13, a[0].device());
         return Tensors{take_along_axis(a[0], indices, 1), scatter_add(a[0], indices, a[1], 1),
                        take(a[1], ids(2, {9, 11}, 77), 1), subscript(a[1], {greater(a[1], 0.9)})};
       }},
      {"sorts",
       {{3, 333}},
       [](A a) {
         return Tensors{sort(a[0]), argsort(floor(a[0] * 4), -1, true), top_k(a[0], 2, 0).values,
                        top_k(a[0], 7).indices};
       }},
      {"products",
       {{2, 3, 17, 9}, {3, 9, 5}, {9, 1}},
       [](A a) {
         const Tensor whole = astype(a[0] * 9, DType::int32);
         return Tensors{matmul(a[0], a[1]),
                        matmul(matrix_transpose(a[0]), a[0]),
                        matmul(flip(a[0], -1), a[2]),
                        matmul(slice(a[0], -1, 0, 9, 2), slice(a[1], 1, 0, 5)),
                        matmul(a[2], transpose(a[2])),
                        matmul(slice(a[0], -1, 0, 0), slice(a[2], 0, 0, 0)),
                        matmul(whole, matrix_transpose(whole))};
       }},
      {"softmax_and_losses",
       {{7, 531}, {7, 531}},
       [](A a) {
         const CrossEntropyOptions masked{.mask = not_equal(arange(7), 3)};
         return Tensors{softmax(a[0] * 9), log_softmax(a[0], 0),
                        softmax_cross_entropy(a[0] * 9, ids(1, {7}, 531), masked),
                        softmax_cross_entropy(a[0], softmax(a[1]), masked)};
       }},
      {"batch_norm",
       {{2113, 35}, {35}, {35}},
       [](A a) {
         const BatchNormResult result = batch_norm(a[0] + 5, a[1], a[2]);
         return Tensors{result.values / 8, result.mean, result.variance,
                        batch_norm(slice(a[0], 0, 0, 0), a[1], a[2]).variance};
       }},
      {"attention",
       {{270, 6}, {270, 6}, {270, 6}},
       [](A a) {
         return Tensors{attention(a[0], a[1], a[2], {259, 0, 11}, 1, true),
                        attention(a[0], a[1], a[2], Layout::uniform(30, 9), 3)};
       }},
      {"attention_with_heads_wider_than_a_tile",
       {{53, 102}, {53, 102}, {53, 102}},
       [](A a) { return Tensors{attention(a[0], a[1], a[2], {35, 1, 17}, 2)}; }},
      {"lstm_of_few_sequences", lstm_shapes(13), [](A a) { return three_passes(a, {3, 0, 9, 1}); }},
      {"lstm_of_many_sequences", lstm_shapes(111), [](A a) { return three_passes(a, many_lengths()); }},
      {"lstm_of_thousands",
       {{6200, 1}, {1, 132}, {33, 132}, {132}},
       [](A a) {
         return Tensors{
             lstm({a[0], Layout::uniform(3100, 2)}, std::array{LstmPass{a[1], a[2] / 4, a[3]}}).values() /
             16};
       }},
      {"lstm_of_nothing", lstm_shapes(0), [](A a) { return three_passes(a, {0, 0}); }},
      {"crf", {{23, 37}, {38, 38}}, [](A a) { return crf_results(a, 3); }},
      {"dropout",
       {{41, 13}},
       [](A a) { return Tensors{random::dropout(random::key(3), {a[0], {7, 0, 34}}, 0.3).values()}; }},
  };
}

std::vector<Case> all_cases() {
  std::vector<Case> cases = with_gradients();
  for (Case& each : cases) {
    each.function = [function = each.function](A a) {
      Tensors results = function(a);
      for (const Tensor& gradient : gradient_of(scalar_of(function))(a)) results.push_back(gradient);
      return results;
    };
  }
  const std::vector<Shape> shapes{{97, 45}, {5, 3}};
  cases.insert(cases.end(), {{"fsadagrad", shapes, stepped<optim::FSAdagrad>},
                             {"adamw", shapes, stepped<optim::AdamW>},
                             {"sgd", shapes, stepped<optim::SGD>}});
  return cases;
}

struct Cuda : ::testing::Test {
  void SetUp() override { PLAIT_SKIP_WITHOUT(Device::cuda); }
  ~Cuda() override { cuda::force_launch_size(0, 0); }
};

struct CudaKernels : Cuda, ::testing::WithParamInterface<Case> {};

TEST_P(CudaKernels, MatchTheOracleAtEveryLaunchSize) {
  Tensors arguments;
  for (const Shape& shape : GetParam().shapes) {
    arguments.push_back(astype(sample(arguments.size(), shape, -1, 1, DType::float32), DType::float64));
  }
  const Tensors expected = GetParam().function(arguments);
  const auto on_device = [&](DType dtype) {
    Tensors moved;
    for (const Tensor& argument : arguments) moved.push_back(on_cuda(astype(argument, dtype)));
    return GetParam().function(moved);
  };
  const Tensors wide = on_device(DType::float64);
  const Tensors narrow = on_device(DType::float32);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(wide[i].device(), Device::cuda) << i;
    EXPECT_TRUE(Near(wide[i], expected[i], 1e-10)) << i;
    EXPECT_TRUE(Near(narrow[i], expected[i], 3e-4)) << i;
  }
  for (const auto& [blocks, threads] : {std::pair(64, 64), {3, 37}}) {
    cuda::force_launch_size(blocks, threads);
    const Tensors again = on_device(DType::float32);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(SameBits(again[i], narrow[i])) << i << " on " << blocks;
  }
}

INSTANTIATE_TEST_SUITE_P(, CudaKernels, ::testing::ValuesIn(all_cases()),
                         ::testing::PrintToStringParamName());

TEST_F(Cuda, FormulasHoldAtTheExtremes) {
  const Tensor x =
      asarray<double>({-INFINITY, -1e30, -200, -2.5, -1, -0.0, 0, 1e-20, 0.5, 3, 89, 710, INFINITY, NAN});
  using Unary = Tensor (*)(const Tensor&);
  for (const Unary f : std::initializer_list<Unary>{abs, sign, floor, ceil, round, exp, expm1, log, log1p,
                                                    sqrt, relu, tanh, sigmoid, softplus, isnan}) {
    EXPECT_TRUE(NearWithNaN(f(on_cuda(x)), f(x), 1e-13));
  }
  for (const Tensor& values : {x, astype(x, DType::int32)}) {
    for (const auto f :
         {add, multiply, divide, floor_divide, remainder, maximum, minimum, xlogy, less, not_equal}) {
      EXPECT_TRUE(NearWithNaN(f(on_cuda(expand_dims(values, 1)), on_cuda(values)),
                              f(expand_dims(values, 1), values), 1e-13));
    }
  }
  EXPECT_TRUE(Near(astype(on_cuda(x), DType::int64), astype(x, DType::int64), 0));
  EXPECT_TRUE(Near(argsort(on_cuda(x), 0, true), argsort(x, 0, true), 0));
}

TEST_F(Cuda, AKeyDrawsTheSameBits) {
  const auto draws = [](const Tensor& key) {
    return Tensors{random::bits(key, {1003}),
                   random::split(key, 5),
                   random::fold_in(key, 77),
                   random::integers(key, {99}, -5, 1000),
                   random::permutation(key, 301),
                   random::uniform(key, {777}, -1, 3),
                   random::uniform(key, {333}, 0.1, 0.7, DType::float64)};
  };
  const Tensor key = random::key(87654321, 1);
  const Tensors found = draws(on_cuda(key));
  for (size_t i = 0; i < found.size(); ++i)
    EXPECT_TRUE(SameBits(to_device(found[i], Device::cpu), draws(key)[i])) << i;
  EXPECT_TRUE(Near(random::normal(on_cuda(key), {501}, 1, 2), random::normal(key, {501}, 1, 2), 1e-5));
}

TEST_F(Cuda, TheCrfHoldsWithScoresFarApartAndFindsTheSameLists) {
  const Tensors arguments{sample(1, {23, 6}), sample(2, {7, 7})};
  const Tensors expected = crf_results(arguments, 1e4);
  const Tensors found = crf_results({on_cuda(arguments[0]), on_cuda(arguments[1])}, 1e4);
  for (size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(Near(found[i], expected[i], 1e-9)) << i;

  const Ragged scores(arguments[0], {5, 0, 18});
  const Ragged moved = scores.with(on_cuda(scores.values()));
  const std::vector<CrfSpan> spans{{0, 0, {1, 2}, {2, 3}}, {0, 4, {5}, {1}}, {2, 7, {0, 0, 4}}};
  EXPECT_TRUE(Near(asarray(crf_span_probabilities(moved, on_cuda(arguments[1]), spans)),
                   crf_span_probabilities(scores, arguments[1], spans)));
  const CrfPath third = crf_best_paths(moved, on_cuda(arguments[1]), 3)[2][2];
  EXPECT_EQ(third.tags, crf_best_paths(scores, arguments[1], 3)[2][2].tags);
  EXPECT_THAT([&] { crf_decode(moved, on_cuda(arguments[1] * NAN)); },
              FailsWith("sequence 0", "no best path"));
}

TEST_F(Cuda, TheCrfTakesFloat64OnlyForSequencesThatNeedIt) {
  // In the last, a tag falls thousands behind and catches up, and no move leads to it from the other.
  const Layout layout{2000, 0, 2};
  const Tensor values = concatenate(Tensors{sample(1, {2000, 2}, -20, 20, DType::float32),
                                            reshape(asarray<float>({3000.1F, 0.3F, 0.7F, 3000.2F}), {2, 2})});
  const Tensor transitions =
      reshape(asarray<float>({0.1F, -INFINITY, 0, 0.2F, 0.3F, 0, 0.4F, 0.5F, 0}), {3, 3});
  const auto check = [&](const Tensor& moves, const std::vector<int64_t>& widened) {
    const Tensor scores = on_cuda(values);
    const kernels::CrfLattice lattice{copy(scores), copy(scores), copy(scores),
                                      zeros({3}, DType::boolean, Device::cuda)};
    kernels::crf_forward_backward({scores, on_cuda(moves), layout}, lattice, {}, {});
    EXPECT_EQ(astype(lattice.needs_logs, DType::int64).to_vector<int64_t>(), widened);
    const Ragged exact(astype(values, DType::float64), layout);
    EXPECT_TRUE(Near(lattice.marginals, crf_marginals(exact, astype(moves, DType::float64)).values(), 3e-5));
  };
  check(maximum(transitions, -1), {0, 0, 1});
  check(transitions, {1, 0, 1});
}

TEST_F(Cuda, JoinedUploadsKeepTheOrderOfWork) {
  const Tensor table = sample(1, {50, 7});
  const Tensor moved = on_cuda(table);
  // Each result's memory is free again at once, so a later upload would overwrite what held work still reads.
  const auto work = [](const Tensor& x, int64_t rows) {
    Tensor total = zeros({rows, 7}, x.dtype(), x.device());
    for (uint32_t seed = 0; seed < 9; ++seed)
      total = total * to_device(sample(seed, {rows, 7}), x.device()) + take_rows(x, ids(seed, {rows}, 50));
    return total;
  };
  // The larger overfills the staging area.
  for (const int64_t rows : {5, 30'000}) {
    const int64_t before = cuda::uploads;
    const cuda::JoinedUploads joined;
    const Tensor total = work(moved, rows);
    EXPECT_TRUE(Near(total, work(table, rows), 1e-12));
    EXPECT_EQ(cuda::uploads - before == 1, rows == 5);
  }
}

TEST_F(Cuda, MistakesAreErrorsThatTheCallerCanCatch) {
  const Tensor x = ones({2, 2}, DType::float32, Device::cuda);
  EXPECT_THAT(([&] { x + ones({2}); }), FailsWith("add", "cuda and cpu"));
  EXPECT_THAT(([&] { astype(x, DType::int64) * arange(2); }), FailsWith("multiply", "cuda and cpu"));
  EXPECT_THAT(([&] { matmul(ones({2, 2}), x); }), FailsWith("matmul", "cpu and cuda"));
  EXPECT_THAT(([&] { compile(concatenate)(Tensors{x, ones({2, 2})}, 0); }),
              FailsWith("concatenate", "cuda and cpu"));
  EXPECT_THAT([&] { take(x, on_cuda(asarray({0, -3, 7}))); }, FailsWith<IndexError>("take", "got -3"));
  EXPECT_THAT([&] { take_rows(x, on_cuda(asarray({0, 2}))); }, FailsWith<IndexError>("take_rows", "got 2"));
  EXPECT_THAT([&] { x.data<float>(); }, FailsWith("cpu", "on cuda"));
  EXPECT_THAT(([] { zeros({1 << 20, 1 << 20}, DType::float32, Device::cuda); }),
              FailsWith<OutOfMemory>("out of memory on cuda"));
  EXPECT_EQ(sum(x).item(), 4);
}

TEST_F(Cuda, CopiesKeepEveryLayoutAndCarryGradients) {
  const Tensor large = reshape(arange(3'000'003), {3, -1});
  EXPECT_TRUE(
      SameBits(to_device(transpose(on_cuda(flip(large, 1))), Device::cpu), copy(transpose(flip(large, 1)))));
  const Tensor gradient = grad([](const Tensor& x) { return sum(square(on_cuda(x))); })(asarray({1.0, 2.0}));
  EXPECT_TRUE(SameBits(gradient, asarray({2.0, 4.0})));
}

}  // namespace
}  // namespace plait
