#include "plait/core/tensor.h"

#include "plait/core/ragged.h"
#include "plait/core/storage.h"
#include "support/errors.h"

namespace plait {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;

TEST(Tensor, ViewsShareStorageAndReadInCOrder) {
  const Tensor x = asarray<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  const Tensor transposed = x.view({3, 2}, {1, 3});
  EXPECT_FALSE(transposed.is_contiguous());
  EXPECT_THAT(transposed.to_vector<float>(), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(x.view({3}, {-2}, 5).to_vector<int64_t>(), ElementsAre(6, 4, 2));
  x.mutable_data<float>()[3] = 9;
  EXPECT_THAT(transposed.to_vector<float>(), ElementsAre(1, 9, 2, 5, 3, 6));
}

TEST(Tensor, AWriteRaisesTheVersionAndDropsWhatWasDerived) {
  const Tensor x = asarray({1.0, 2.0});
  x.storage().set_derived(std::make_shared<Storage::Derived>());
  const uint64_t before = x.storage().version();
  EXPECT_EQ(x.data<double>()[1], 2);
  EXPECT_EQ(x.storage().version(), before);
  EXPECT_NE(x.storage().derived(), nullptr);
  x.view({1}, {1}, 1).mutable_data<double>()[0] = 3;
  EXPECT_GT(x.storage().version(), before);
  EXPECT_EQ(x.storage().derived(), nullptr);
}

TEST(Tensor, MisuseIsAnErrorThatNamesTheValues) {
  EXPECT_THAT([] { asarray<float>({1, 2, 3}, {2, 2}); }, FailsWith("3 values", "(2, 2)"));
  EXPECT_THAT([] { asarray({1.0F}).data<double>(); }, FailsWith<TypeError>("float64", "float32"));
  EXPECT_THAT([] { asarray({1, 2}).item(); }, FailsWith("one element", "(2)"));
  EXPECT_THAT([] { Tensor().shape(); }, FailsWith("undefined"));
  EXPECT_THAT([] { Tensor::empty({{2, -1}}); }, FailsWith("negative", "(2, -1)"));
  EXPECT_THAT([] { Tensor::empty({{1 << 30, 1 << 30, 1 << 30}}); }, FailsWith("too large"));
  EXPECT_THAT([] { contiguous_strides({int64_t{1} << 62, 3}); }, FailsWith("too large"));
}

TEST(Ragged, LengthsMustAddUpToTheRows) {
  const Layout layout{2, 0, 1};
  EXPECT_THAT(layout.offsets().to_vector<int64_t>(), ElementsAre(0, 2, 2, 3));
  EXPECT_EQ(Layout::from_offsets(layout.offsets()), layout);
  EXPECT_THAT([&] { Ragged(asarray({1, 2}), layout); }, FailsWith("3 rows", "(2)"));
  EXPECT_THAT(([] { Layout({1, -1}); }), FailsWith("sequence 1", "-1"));
  EXPECT_THAT([] { Layout::from_offsets(asarray<int64_t>({0, 2, 1})); }, FailsWith("never fall"));
}

}  // namespace
}  // namespace plait
