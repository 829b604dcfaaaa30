// For carry-less products of whole AVX-512 vectors, and those of Arm, which come with AES.
#define HWY_WANT_AVX3_DL
#ifdef __aarch64__
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_NEON_BF16 | HWY_ALL_SVE)
#endif

#include "plait/kernels/crc_fold.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/crc_fold.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "plait/kernels/cpu/dispatch.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)
namespace hn = hwy::HWY_NAMESPACE;

void fold(std::span<char, kFoldedBytes> folded, std::array<uint64_t, 2> factors, std::string_view blocks) {
  constexpr hn::CappedTag<uint64_t, HWY_TARGET <= HWY_AVX3_DL ? 8 : 2> kWords;
  constexpr hn::Repartition<uint8_t, decltype(kWords)> kBytes;
  constexpr size_t kStep = hn::MaxLanes(kBytes);
  constexpr size_t kVectors = kFoldedBytes / kStep;
  const auto both = hn::LoadDup128(kWords, factors.data());
  auto* const state = reinterpret_cast<uint8_t*>(folded.data());
  hn::Vec<decltype(kWords)> sums[kVectors];
  for (size_t i = 0; i < kVectors; ++i) sums[i] = hn::BitCast(kWords, hn::LoadU(kBytes, state + i * kStep));
  for (size_t at = 0; at < blocks.size(); at += kFoldedBytes) {
    const auto* block = reinterpret_cast<const uint8_t*>(&blocks[at]);
#pragma GCC unroll 16
    for (size_t i = 0; i < kVectors; ++i) {
      sums[i] = hn::Xor3(hn::CLMulLower(sums[i], both), hn::CLMulUpper(sums[i], both),
                         hn::BitCast(kWords, hn::LoadU(kBytes, block + i * kStep)));
    }
  }
  for (size_t i = 0; i < kVectors; ++i) hn::StoreU(hn::BitCast(kBytes, sums[i]), kBytes, state + i * kStep);
}

CrcFold native_fold() { return fold; }
#else
CrcFold native_fold() { return nullptr; }
#endif

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

CrcFold crc_fold() {
  static const CrcFold fold = PLAIT_FOR_TARGET(native_fold)();
  return fold;
}

}  // namespace plait::kernels
#endif
