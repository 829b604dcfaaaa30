#include "support/nan.h"

#include <cmath>

namespace plait::testing {
namespace {

TEST(Near, MatchesNaNOnlyOnRequest) {
  const Tensor x = asarray<double>({1, NAN});
  EXPECT_FALSE(Near(x, x));
  EXPECT_FALSE(Near(x, {1, NAN}));
  EXPECT_TRUE(NearWithNaN(x, x));
  EXPECT_FALSE(NearWithNaN(x, {1, 2}));
  EXPECT_FALSE(NearWithNaN(x, {NAN, NAN}));
}

}  // namespace
}  // namespace plait::testing
