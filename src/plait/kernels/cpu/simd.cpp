#include "plait/kernels/simd.h"

#include <hwy/highway.h>

#include <cstdlib>
#include <string>

#include "plait/core/format.h"

namespace plait {
namespace {

std::string_view name_of(int64_t target) {
  if (target <= HWY_AVX3) return "avx512";
  if (target == HWY_AVX2) return "avx2";
  if (target == HWY_SSE2) return "sse2";
  return (target & HWY_ALL_NEON) != 0 ? "neon" : "portable";
}

std::string_view choose_target() {
  const char* setting = std::getenv("PLAIT_SIMD");
  const std::string_view wanted = setting != nullptr ? setting : "";
  // Only the checksum is compiled for these.
  const int64_t extensions = hwy::SupportedTargets() & (HWY_AVX3_DL | HWY_NEON);
  std::string offered;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (wanted.empty() || wanted == name_of(target)) {
      hwy::GetChosenTarget().Update(target == HWY_AVX3 || target == HWY_NEON_WITHOUT_AES ? target | extensions
                                                                                         : target);
      return name_of(target);
    }
    offered += formatted("{}{}", offered.empty() ? "" : ", ", name_of(target));
  }
  fail("PLAIT_SIMD is \"{}\", but this processor offers {}", wanted, offered);
}

}  // namespace

std::string_view simd_target() {
  static const std::string_view target = choose_target();
  return target;
}

}  // namespace plait
