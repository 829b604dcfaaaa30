#include "plait/ops/einsum.h"

#include <algorithm>

#include "plait/ops/contraction_order.h"
#include "plait/ops/creation.h"
#include "plait/ops/matmul.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait {
namespace {

using namespace testing;

// Matrix i has the indices i and i + 1.
int64_t cost_of_chain(const std::vector<int64_t>& sizes) {
  IndexExtents extents{};
  std::ranges::copy(sizes, extents.begin());
  std::vector<IndexSet> factors;
  for (size_t i = 0; i + 1 < sizes.size(); ++i) factors.push_back(IndexSet{3} << i);
  int64_t cost = 0;
  for (const auto& [first, second] : contraction_order(factors, 1 | IndexSet{1} << factors.size(), extents)) {
    int64_t volume = 1;
    for (size_t i = 0; i < sizes.size(); ++i)
      volume *= ((factors[first] | factors[second]) >> i & 1) != 0 ? sizes[i] : 1;
    cost += volume;
    factors[first] ^= factors[second];
  }
  return cost;
}

// The worked case of Cormen et al., Introduction to Algorithms.
TEST(ContractionOrder, IsTheBestForTheTextbookChain) {
  EXPECT_EQ(cost_of_chain({30, 35, 15, 5, 10, 20, 25}), 15'125);
}

TEST(ContractionOrder, CarriesAVectorThroughALongChain) {
  std::vector<int64_t> sizes(21, 100);
  sizes.back() = 1;
  EXPECT_EQ(cost_of_chain(sizes), 19 * 100 * 100);
}

// From left to right, the first product would take 4 TB.
TEST(Einsum, FormsNoNeedlessOuterProduct) {
  const Tensor v = ones({1 << 20});
  EXPECT_EQ(einsum("i,j,i,j", {v, v, v, v}).item(), 0x1p40);
}

TEST(Einsum, TakesManyOperands) {
  const Tensor step = sample(1, {3, 3});
  std::string subscripts = "ab";
  Tensor expected = step;
  for (char letter = 'b'; letter < 'o'; ++letter) {
    subscripts += {',', letter, static_cast<char>(letter + 1)};
    expected = matmul(expected, step);
  }
  EXPECT_TRUE(Near(einsum(subscripts, Tensors(14, step)), expected));
}

TEST(Einsum, MistakesAreNamed) {
  const std::pair<const char*, const char*> faults[] = {
      {"ij", "expected 1 operands for 'ij', got 2"},
      {"ij,jk", "'j' stands for axes of the extents 3 and 2"},
      {"ii,jk", "'i' stands for axes of the extents 2 and 3"},
      {"...j,k...", "'...' stands for axes of the extents 2 and 3"},
      {"ijk,ij", "'ijk' does not name the axes of the shape (2, 3)"},
      {"i,ij", "'i' does not name"},
      {"i1,ij", "got '1'"},
      {"i..,ij", "got '..'"},
      {"......,ij", "one '...'"},
      {"ij,ij->k", "the result has 'k'"},
      {"ij,ij->ii", "repeats 'i'"},
      {"ij,ij->i->j", "got '->j'"},
      {"...j,ij->j", "needs '...'"}};
  for (const auto& fault : faults) {
    const auto call = [&] { einsum(fault.first, Tensors(2, ones({2, 3}))); };
    EXPECT_THAT(call, FailsWith("einsum", fault.second));
  }
}

}  // namespace
}  // namespace plait
