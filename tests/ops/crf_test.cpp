#include "plait/ops/crf.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include "plait/kernels/crf.h"
#include "plait/nn/crf.h"
#include "plait/nn/differentiate.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"
#include "plait/transforms/compile.h"
#include "plait/transforms/vmap.h"
#include "support/errors.h"
#include "support/nan.h"
#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;
using Tags = std::vector<int64_t>;

struct Case {
  Ragged scores;
  Tensor transitions;
  Tags gold;

  int64_t tags() const { return scores.values().shape(1); }
  Tensors arguments() const { return {scores.values(), transitions}; }
  Function loss(decltype(&crf_loss) implementation = crf_loss) const {
    return [=, this](const Tensors& a) {
      return Tensors{implementation(scores.with(a[0]), a[1], asarray(gold))};
    };
  }
};

// Scores lie within ±`spread`, and about the share `forbidden` of those off the gold paths are -inf.
Case random_case(uint32_t seed, const Layout& layout, int64_t tags, double spread, double forbidden,
                 DType dtype) {
  std::mt19937 random(seed);
  const auto draw = [&](const Shape& shape) {
    return sample(random(), shape, -spread, spread).to_vector<double>();
  };
  std::vector<double> scores = draw({layout.rows(), tags});
  std::vector<double> moves = draw({tags + 1, tags + 1});
  for (auto* values : {&scores, &moves}) {
    for (double& value : *values) value = std::bernoulli_distribution(forbidden)(random) ? -INFINITY : value;
  }
  const auto allow = [](double& value) { value = std::isinf(value) ? 0 : value; };
  Tags gold;
  for (int64_t sequence = 0; sequence < layout.sequences(); ++sequence) {
    int64_t before = tags;
    for (int64_t i = 0; i < layout.length(sequence); ++i) {
      const auto tag = static_cast<int64_t>(random() % tags);
      allow(scores[gold.size() * tags + tag]);
      allow(moves[before * (tags + 1) + tag]);
      gold.push_back(before = tag);
    }
    if (before != tags) allow(moves[before * (tags + 1) + tags]);
  }
  return {{astype(asarray(scores, {layout.rows(), tags}), dtype), layout},
          astype(asarray(moves, {tags + 1, tags + 1}), dtype),
          gold};
}

struct Listed {
  Tags tags;
  double log_probability;
};

// Every allowed path of one sequence, best first.
std::vector<Listed> every_path(const Case& c, int64_t sequence, double temperature = 1) {
  const std::vector<double> scores = c.scores.values().to_vector<double>();
  const std::vector<double> moves = c.transitions.to_vector<double>();
  const int64_t length = c.scores.layout().length(sequence);
  const int64_t tags = c.tags();
  std::vector<Listed> paths;
  for (int64_t code = 0; code < std::llround(std::pow(tags, length)); ++code) {
    Listed path{{}, 0};
    int64_t before = tags;
    for (int64_t i = 0, rest = code; i < length; ++i, rest /= tags) {
      path.log_probability += moves[before * (tags + 1) + rest % tags] +
                              scores[(c.scores.layout().start(sequence) + i) * tags + rest % tags];
      path.tags.push_back(before = rest % tags);
    }
    if (length > 0) path.log_probability += moves[before * (tags + 1) + tags];
    if (std::isfinite(path.log_probability /= temperature)) paths.push_back(path);
  }
  std::ranges::stable_sort(paths, std::greater(), &Listed::log_probability);
  const double peak = paths[0].log_probability;
  double total = 0;
  for (const Listed& path : paths) total += std::exp(path.log_probability - peak);
  for (Listed& path : paths) path.log_probability = path.log_probability - peak - std::log(total);
  return paths;
}

Tags part_of(const Tags& tags, const Layout& layout, int64_t sequence) {
  return {tags.begin() + layout.start(sequence),
          tags.begin() + layout.start(sequence) + layout.length(sequence)};
}

// From mild scores, through those where some sequences underflow, to those where all do.
void for_small_cases(const std::function<void(const Case&, double tolerance)>& check) {
  uint32_t seed = 0;
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const double spread : {2.0, 15.0, 40.0, 100.0, 500.0, 1e4}) {
      for (int round = 0; round < 6; ++round) {
        SCOPED_TRACE(++seed);
        const Case c = random_case(seed, {2, 0, 5, 1, 4}, round == 0 ? 1 : 3, spread, round % 2 * 0.4, dtype);
        check(c, dtype == DType::float32 ? 3e-5 : 1e-9);
      }
    }
  }
}

TEST(Crf, LossMarginalsAndGradientsMatchBruteForce) {
  for_small_cases([](const Case& c, double tolerance) {
    const Layout& layout = c.scores.layout();
    const int64_t tags = c.tags();
    std::vector<double> losses;
    std::vector<double> marginals(layout.rows() * tags);
    std::vector<double> d_scores(marginals.size());
    std::vector<double> d_moves(c.transitions.size());
    const Tensor weights = sample(1, {layout.sequences()}, -1, 1, c.transitions.dtype());
    for (int64_t sequence = 0; sequence < layout.sequences(); ++sequence) {
      for (const auto& [path, log_probability] : every_path(c, sequence)) {
        const bool gold = path == part_of(c.gold, layout, sequence);
        if (gold) losses.push_back(-log_probability);
        const double slope =
            weights.to_vector<double>()[sequence] * (std::exp(log_probability) - (gold ? 1 : 0));
        int64_t before = tags;
        for (int64_t token = layout.start(sequence); const int64_t tag : path) {
          marginals[token * tags + tag] += std::exp(log_probability);
          d_scores[token++ * tags + tag] += slope;
          d_moves[std::exchange(before, tag) * (tags + 1) + tag] += slope;
        }
        d_moves[before * (tags + 1) + tags] += slope;
      }
    }
    EXPECT_TRUE(Near(crf_marginals(c.scores, c.transitions).values(), marginals, tolerance));
    for (const auto implementation : {crf_loss, crf_loss_twin}) {
      // The twin's logarithms lose too much of large scores in float32.
      if (implementation == crf_loss_twin && c.transitions.dtype() == DType::float32) continue;
      const Function loss = c.loss(implementation);
      EXPECT_TRUE(Near(loss(c.arguments())[0], losses, tolerance));
      const Tensors gradients =
          gradient_of([&](const Tensors& a) { return Tensors{sum(loss(a)[0] * weights)}; })(c.arguments());
      EXPECT_TRUE(Near(gradients[0], d_scores, tolerance));
      EXPECT_TRUE(Near(gradients[1], d_moves, tolerance));
    }
  });
}

TEST(Crf, BestPathsMatchBruteForce) {
  for_small_cases([](const Case& c, double tolerance) {
    const Tags decoded = crf_decode(c.scores, c.transitions).values().to_vector<int64_t>();
    for (const int64_t count : {1, 7, 1000}) {
      const auto lists = crf_best_paths(c.scores, c.transitions, count, 2);
      for (int64_t sequence = 0; sequence < c.scores.layout().sequences(); ++sequence) {
        std::vector<Listed> expected = every_path(c, sequence, 2);
        const std::vector<CrfPath>& paths = lists[sequence];
        ASSERT_EQ(std::ssize(paths), std::min(count, std::ssize(expected)));
        EXPECT_EQ(paths[0].tags, part_of(decoded, c.scores.layout(), sequence));
        for (const auto& [tags, probability] : paths) {
          // Paths that tie may come in either order.
          const auto same = std::ranges::find(expected, tags, &Listed::tags);
          ASSERT_NE(same, expected.end());
          const double best = expected[0].log_probability;
          EXPECT_NEAR(same->log_probability, best, tolerance * (1 - best));
          EXPECT_NEAR(probability, std::exp(same->log_probability), tolerance);
          expected.erase(same);
        }
      }
    }
  });
}

TEST(Crf, SpansMatchBruteForce) {
  for_small_cases([](const Case& c, double tolerance) {
    std::vector<CrfSpan> spans;
    std::vector<double> expected;
    for (const int64_t sequence : {2, 3, 4}) {
      const std::vector<Listed> paths = every_path(c, sequence, 2);
      const Tags& tags = paths[std::min<size_t>(sequence % 2, paths.size() - 1)].tags;
      for (int64_t start = 0; start < std::ssize(tags); ++start) {
        for (int64_t end = start + 1; end <= std::ssize(tags); ++end) {
          const Tags run(tags.begin() + start, tags.begin() + end);
          const Tags not_next = start % 2 == 0 ? Tags{0, 0} : Tags{};
          spans.push_back({sequence, start, run, not_next});
          expected.push_back(0);
          for (const auto& [path, log_probability] : paths) {
            const bool continued = !not_next.empty() && end < std::ssize(path) && path[end] == 0;
            if (std::equal(run.begin(), run.end(), path.begin() + start) && !continued)
              expected.back() += std::exp(log_probability);
          }
        }
      }
    }
    EXPECT_TRUE(
        Near(asarray(crf_span_probabilities(c.scores, c.transitions, spans, 2)), expected, tolerance));
  });
}

TEST(Crf, FirstAndSecondDerivativesMatchFiniteDifferences) {
  const Case c = random_case(1, {3, 0, 1, 4}, 3, 1, 0.2, DType::float64);
  const Function loss = scalar_of(c.loss());
  EXPECT_TRUE(MatchesFiniteDifferences(loss, c.arguments()));
  EXPECT_TRUE(MatchesFiniteDifferences(scalar_of(gradient_of(loss)), c.arguments()));
}

TEST(Crf, WorksUnderVmapAndCompile) {
  const auto results = [](const Ragged& scores, const Tensor& moves, const Tensor& tags) {
    Tensors all = gradient_of([&](const Tensors& a) {
      return Tensors{sum(crf_loss(scores.with(a[0]), a[1], tags))};
    })({scores.values(), moves});
    all.insert(all.end(), {crf_loss(scores, moves, tags), crf_marginals(scores, moves).values(),
                           crf_decode(scores, moves).values()});
    return all;
  };
  const auto compiled = compile(results);
  // The second layout has the shapes of the first, so it replays that recording.
  for (const Layout& layout : {Layout{3, 0, 2}, Layout{1, 3, 1}}) {
    const Case a = random_case(1, layout, 3, 2, 0.2, DType::float64);
    const Case b = random_case(2, layout, 3, 2, 0.2, DType::float64);
    const Tensors expected = results(b.scores, b.transitions, asarray(b.gold));
    const Tensors replayed = compiled(b.scores, b.transitions, asarray(b.gold));
    const Tensors mapped =
        vectorize([&](const Tensors& lane) { return results({lane[0], layout}, lane[1], lane[2]); },
                  {stack({a.scores.values(), b.scores.values()}), stack({a.transitions, b.transitions}),
                   stack({asarray(a.gold), asarray(b.gold)})},
                  {0, 0, 0});
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(Near(replayed[i], expected[i]));
      EXPECT_TRUE(Near(unstack(mapped[i])[1], expected[i]));
    }
  }
}

Tensors all_results(const Case& c, decltype(&crf_loss) implementation = crf_loss) {
  const Function loss = c.loss(implementation);
  Tensors all = gradient_of([&](const Tensors& a) { return Tensors{sum(loss(a)[0])}; })(c.arguments());
  all.insert(all.end(), {loss(c.arguments())[0], crf_decode(c.scores, c.transitions).values()});
  return all;
}

TEST(Crf, ManyTagsMatchTheTwinWithTheSameBitsOnAnyThreads) {
  const Layout layout{9, 30, 2, 0, 17, 11, 1, 5, 21, 13};
  const Case c = random_case(1, layout, 131, 8, 0.3, DType::float32);
  const WithThreads one(1);
  const Tensors fused = all_results(c);
  const Tensors plain = all_results(random_case(1, layout, 131, 8, 0.3, DType::float64), crf_loss_twin);
  for (size_t i = 0; i < fused.size(); ++i) EXPECT_TRUE(Near(fused[i], plain[i], 1e-5));
  for (const int threads : {2, 5}) {
    set_thread_count(threads);
    const Tensors again = all_results(c);
    for (size_t i = 0; i < fused.size(); ++i) EXPECT_TRUE(SameBits(again[i], fused[i]));
  }
  // Near a temperature of 0, all the probability lies on the best path.
  const Tensor cold = crf_marginals(c.scores, c.transitions, 1e-4).values();
  EXPECT_TRUE(SameBits(argmax(cold, 1), fused[3]));
}

TEST(Crf, ManyTagsInLogarithmsMatchTheTwin) {
  for (const double spread : {300, 3000}) {
    const Case c = random_case(7, {9, 1, 4, 7, 2, 5}, 21, spread, 0.3, DType::float64);
    const Tensors fused = all_results(c);
    const Tensors plain = all_results(c, crf_loss_twin);
    for (size_t i = 0; i < fused.size(); ++i) EXPECT_TRUE(Near(fused[i], plain[i], 1e-8));
  }
}

// Viterbi passes over rows of the transitions, and lists the moves into tags that few can lead to.
TEST(Crf, ManyTagsGetAPathWithTheBestScore) {
  constexpr int64_t kTags = 37;
  constexpr int64_t kLength = 12;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    Case c = random_case(seed, {kLength}, kTags, 1, std::array{0.0, 0.1, 0.88}[seed % 3], DType::float64);
    c.scores = c.scores.with(c.scores.values() * Scalar(1 + seed / 3));
    const std::vector<double> scores = c.scores.values().to_vector<double>();
    const std::vector<double> moves = c.transitions.to_vector<double>();
    const auto move = [&](int64_t from, int64_t to) { return moves[from * (kTags + 1) + to]; };
    const Tags path = crf_decode(c.scores, c.transitions).values().to_vector<int64_t>();
    double found = move(kTags, path[0]) + move(path.back(), kTags);
    std::vector<double> best(kTags + 1, -INFINITY);
    best[kTags] = 0;
    for (int64_t token = 0; token <= kLength; ++token) {
      std::vector<double> next(kTags + 1, -INFINITY);
      for (int64_t to = token < kLength ? 0 : kTags; to < (token < kLength ? kTags : kTags + 1); ++to) {
        for (int64_t from = 0; from <= kTags; ++from)
          next[to] = std::max(next[to], best[from] + move(from, to));
        if (token < kLength) next[to] += scores[token * kTags + to];
      }
      best = next;
      if (token < kLength)
        found += scores[token * kTags + path[token]] + (token > 0 ? move(path[token - 1], path[token]) : 0);
    }
    EXPECT_NEAR(found, best[kTags], 1e-9) << "seed " << seed;
  }
}

TEST(Crf, OrdinaryScoresNeedNoLogarithms) {
  const Case c = random_case(1, {3000, 1, 12}, 131, 10, 0.3, DType::float32);
  const auto like_scores = [&] { return Tensor::empty(c.scores.values().spec()); };
  const kernels::CrfLattice lattice{like_scores(), like_scores(), like_scores(), ones({3}, DType::boolean)};
  kernels::crf_forward_backward({c.scores.values(), c.transitions, c.scores.layout()}, lattice, {}, {});
  EXPECT_TRUE(Near(lattice.needs_logs, {0, 0, 0}));
  EXPECT_TRUE(Near(sum(lattice.marginals, 1), std::vector(3013, 1.0), 1e-6));
}

TEST(Crf, FindsAPathThatUnderflowsFromBothEnds) {
  // The two tags never mix. The second falls 200 behind, gains 600, and loses 200.
  std::vector<float> scores;
  for (int i = 0; i < 100; ++i) scores.insert(scores.end(), {0, i < 20 || i >= 80 ? -10.0F : 10.0F});
  const Tensor moves = asarray<float>(std::vector<float>{0, -INFINITY, 0, -INFINITY, 0, 0, 0, 0, 0}, {3, 3});
  const Ragged batch(asarray(scores, {100, 2}), {100});
  EXPECT_TRUE(Near(crf_loss(batch, moves, zeros({100}, DType::int32)), std::vector{200.0}, 1e-6));
  EXPECT_TRUE(Near(sum(crf_marginals(batch, moves).values(), 0), {0, 100}, 1e-6));
}

TEST(Crf, EqualTransitionsCancelAndALossIsNeverNegative) {
  const Tensor moves = full({3, 3}, -5);
  const double ln2 = std::numbers::ln2;
  for (const auto loss : {crf_loss, crf_loss_twin}) {
    EXPECT_TRUE(Near(loss({zeros({4, 2}), {3, 1}}, moves, asarray({0, 1, 1, 0})), {3 * ln2, ln2}, 1e-5));
    EXPECT_TRUE(Near(loss({zeros({0, 2}), {0, 0}}, moves, zeros({0}, DType::int64)), {0, 0}));
    EXPECT_EQ(loss({zeros({0, 2}), Layout()}, moves, zeros({0}, DType::int64)).size(), 0);
    for (const double spread : {30.0, 1e3, 1e30}) {
      const Case c = random_case(1, Layout::uniform(50, 3), 4, spread, 0, DType::float32);
      const Tensor losses = loss(c.scores, c.transitions, crf_decode(c.scores, c.transitions).values());
      EXPECT_EQ(max(-losses).item(), 0);
      EXPECT_TRUE(std::isfinite(max(losses).item()));
    }
  }
}

TEST(Crf, PaddedTagsAreNeverRead) {
  const auto results_with = [](int padding) {
    const Tensor tags = reshape(asarray({2, 1, padding, padding}), {1, 4});
    const Function loss = [&](const Tensors& a) {
      return Tensors{
          sum(crf_loss(from_padded(a[0], Layout{2}), a[1], from_padded(tags, Layout{2}).values()))};
    };
    const Derivatives found = differentiate(loss, {sample(1, {1, 4, 3}), sample(2, {4, 4})});
    return concatenate({reshape(found.results[0], {1}), reshape(found.gradients[0], {-1}),
                        reshape(found.gradients[1], {-1})});
  };
  EXPECT_TRUE(SameBits(results_with(-1), results_with(0)));
  EXPECT_TRUE(SameBits(results_with(999), results_with(0)));
}

TEST(Crf, TheLayerNeverTakesAForbiddenMove) {
  // O, B and I, where I follows neither O nor the start. The scores want I everywhere.
  const Tensor allowed =
      not_equal(reshape(asarray({1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1}), {4, 4}), 0);
  nn::CRF crf(3, allowed);
  const Ragged scores(broadcast_to(asarray<float>({1, 0, 500}), {2, 3}), {2});
  crf.build(random::key(1), scores);
  nn::Context context;
  EXPECT_TRUE(Near(crf(scores, context).values(), {1, 2}));
  EXPECT_EQ(crf_marginals(scores, crf.transitions(context)).values().to_vector<float>()[2], 0);
  EXPECT_EQ(crf_best_paths(scores, crf.transitions(context), 9)[0].size(), 5);
  const auto found = nn::value_and_grad(crf, context, [&](nn::Context& inner) {
    return Tensors{sum(crf.loss(scores, asarray({0, 2}), inner))};
  });
  EXPECT_EQ(found.results[0].item(), INFINITY);
  EXPECT_TRUE(Near(found.gradients[0].value, {0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, -1, 1, 0, 0}, 1e-6));
}

TEST(Crf, NaNAndDeadEndsStayInTheirOwnSequence) {
  const Ragged scores(reshape(asarray<float>({0, NAN, 0, 0, 0, 0, -INFINITY, -INFINITY}), {4, 2}), {2, 1, 1});
  const Tensor moves = zeros({3, 3});
  EXPECT_TRUE(
      NearWithNaN(crf_loss(scores, moves, asarray({0, 0, 0, 0})), {NAN, std::numbers::ln2, INFINITY}, 1e-6));
  EXPECT_TRUE(NearWithNaN(crf_marginals(scores, moves).values(), {NAN, NAN, NAN, NAN, 0.5, 0.5, 0, 0}, 1e-6));
  for (const int64_t start : {0, 2}) {
    const Ragged one(slice(scores.values(), 0, start, start + 2), {2});
    EXPECT_THAT([&] { crf_decode(one, moves); }, FailsWith("sequence 0", "no best path"));
  }
}

TEST(Crf, MisuseIsNamed) {
  const Ragged scores(zeros({2, 3}), {2});
  const Tensor moves = zeros({4, 4});
  EXPECT_THAT([&] { crf_decode(scores, zeros({3, 3})); }, FailsWith("transitions", "(4, 4)", "(3, 3)"));
  EXPECT_THAT([&] { crf_loss(scores, moves, asarray({0, 3})); }, FailsWith<IndexError>("crf_loss", "3"));
  EXPECT_THAT([&] { crf_loss(scores, moves, asarray({0})); }, FailsWith("2 tokens", "(1)"));
  EXPECT_THAT([&] { crf_marginals(scores, moves, 0); }, FailsWith("temperature", "0"));
  EXPECT_THAT([&] { crf_best_paths(scores, moves, 0); }, FailsWith("count", "0"));
  for (const CrfSpan& span : std::vector<CrfSpan>{{1, 0, {0}}, {0, 1, {0, 0}}, {0, 0, {}}, {0, 0, {0}, {3}}})
    EXPECT_THROW(crf_span_probabilities(scores, moves, std::array{span}), IndexError);
}

}  // namespace
}  // namespace plait
