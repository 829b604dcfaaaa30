// The C++ runtime inside the wheel refers to this function, which glibc has only from 2.36 on. With its own,
// the wheel also loads on older systems.

#include <unistd.h>

#include <cstdint>

extern "C" uint32_t arc4random() noexcept {
  uint32_t bits = 0;
  if (::getentropy(&bits, sizeof bits) != 0) __builtin_trap();  // as glibc's, it has no way to fail
  return bits;
}
