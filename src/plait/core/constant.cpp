#include "plait/core/constant.h"

#include <utility>

#include "plait/core/cuda/queue.h"
#include "plait/core/storage.h"

namespace plait {
namespace {

struct Constant final : Storage::Source {
  explicit Constant(Tensor value) : number(std::move(value)) {}
  void write_to(std::byte* bytes) const override {
    cuda::queue().upload(bytes, number.bytes(), size_of(number.dtype()));
  }

  Tensor number;
};

}  // namespace

Tensor constant_on(Device device, const Tensor& number) {
  if (device == Device::cpu) return number;
  return {number.spec().with(device), number.strides(),
          std::make_shared<Storage>(size_of(number.dtype()), std::make_unique<Constant>(number), device)};
}

Tensor constant_in(const Tensor& x) {
  const auto* constant = dynamic_cast<const Constant*>(x.storage().source());
  return constant != nullptr ? constant->number : Tensor();
}

}  // namespace plait
