#include "plait/core/device.h"

#include <atomic>

#include "plait/core/cuda/queue.h"

namespace plait {
namespace {

std::atomic<bool> tf32 = false;

}  // namespace

void require_available(Device device) {
  if (device == Device::cuda) cuda::queue();
}

void synchronize(Device device) {
  if (device == Device::cuda) cuda::queue().synchronize();
}

void allow_tf32(bool allowed) { tf32 = allowed; }

bool tf32_allowed() { return tf32; }

}  // namespace plait
