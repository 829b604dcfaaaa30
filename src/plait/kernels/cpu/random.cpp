#include <algorithm>
#include <array>
#include <bit>

#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/dropout.h"
#include "plait/kernels/cpu/sequence_loop.h"
#include "plait/kernels/draws.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/random.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

// Key::block for a vector of consecutive blocks. A word sits in the lower half of a lane, and the upper half
// is never read.
HWY_INLINE void philox_blocks(Key key, uint64_t first, uint64_t* pairs) {
  using Words = Vector<uint64_t>;
  constexpr auto kWide = kTag<uint64_t>;
  const auto times = [](Words words, uint32_t factor) PLAIT_VECTOR_LAMBDA {
    return hn::MulEven(hn::BitCast(kTag<uint32_t>, words), hn::Set(kTag<uint32_t>, factor));
  };
  Words a = hn::Add(hn::Iota(kWide, 0), hn::Set(kWide, first));
  Words b = hn::ShiftRight<32>(a);
  Words c = hn::Set(kWide, key.stream);
  Words d = hn::ShiftRight<32>(c);
#pragma GCC unroll 10
  for (uint64_t round = 0; round < 10; ++round) {
    const Words left = times(a, PHILOX_M4x32_0);
    const Words right = times(c, PHILOX_M4x32_1);
    a = hn::Xor3(hn::ShiftRight<32>(right), b, hn::Set(kWide, key.seed + round * PHILOX_W32_0));
    c = hn::Xor3(hn::ShiftRight<32>(left), d, hn::Set(kWide, (key.seed >> 32) + round * PHILOX_W32_1));
    b = right;
    d = left;
  }
  const Words lower = hn::Set(kWide, UINT32_MAX);
  hn::StoreInterleaved2(hn::OrAnd(hn::ShiftLeft<32>(b), a, lower), hn::OrAnd(hn::ShiftLeft<32>(d), c, lower),
                        kWide, pairs);
}

template <class T>
void dropout_of_sequence(Key key, DropoutRule<T> rule, int64_t sequence, int64_t start, int64_t count,
                         T* __restrict scales) {
  static_assert(std::endian::native == std::endian::little);
  constexpr int64_t kBlocks = 32;
  constexpr int64_t kValues = kBlocks * DropoutRule<T>::kPerBlock;
  for (int64_t first = 0; first < count; first += kValues) {
    std::array<uint64_t, 2 * kBlocks> pairs;
    for (int64_t block = 0; block < kBlocks; block += kLanes<uint64_t>)
      philox_blocks(key, rule.block_number(sequence, start + first) + block, &pairs[2 * block]);
    const auto draws = std::bit_cast<std::array<uint16_t, kValues>>(pairs);
    for (int64_t i = 0, end = std::min(kValues, count - first); i < end; ++i)
      scales[first + i] = rule.scale(draws[i]);
  }
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {
namespace {

template <class T>
void fill(Key key, const Distribution& distribution, const Tensor& result) {
  T* values = result.mutable_data<T>();
  parallel_ranges(result.size(), kElementsPerChunk / 4, [&](int64_t first, int64_t last) {
    Words words = words_for<T>(key, distribution, first);
    for (int64_t i = first; i < last; ++i) values[i] = draw<T>(distribution, words);
  });
}

}  // namespace

void cpu::random_values(const Tensor& key, const Distribution& distribution, const Tensor& result) {
  if (!is_floating(result.dtype())) return fill<int64_t>(key_in(key), distribution, result);
  visit_floating(result.dtype(), [&]<class T>() { fill<T>(key_in(key), distribution, result); });
}

void cpu::random_permutation(const Tensor& key, const Tensor& result) {
  shuffle(key_in(key), result.mutable_data<int64_t>(), result.size());
}

template <class T>
DrawScales<T> scale_drawer() {
  static const DrawScales<T> draw_scales = PLAIT_FOR_TARGET(dropout_of_sequence<T>);
  return draw_scales;
}

template DrawScales<float> scale_drawer();
template DrawScales<double> scale_drawer();

void cpu::dropout_scales(const Tensor& key, const Layout& layout, double rate, const Tensor& result) {
  if (result.size() == 0) return;
  const int64_t width = result.size() / layout.rows();
  const Key bits_from = key_in(key);
  visit_floating(result.dtype(), [&]<class T>() {
    T* output = result.mutable_data<T>();
    const auto draw_scales = scale_drawer<T>();
    for_each_sequence(layout, width, [&, rule = DropoutRule<T>(rate)](int64_t sequence) {
      draw_scales(bits_from, rule, sequence, 0, layout.length(sequence) * width,
                  output + layout.start(sequence) * width);
    });
  });
}

}  // namespace plait::kernels
#endif
