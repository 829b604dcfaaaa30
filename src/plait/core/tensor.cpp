#include "plait/core/tensor.h"

#include <algorithm>
#include <utility>

#include "plait/core/followed.h"
#include "plait/core/format.h"
#include "plait/core/storage.h"
#include "plait/core/strided.h"

namespace plait {
namespace {

bool is_c_order(const Shape& shape, const Strides& strides) {
  int64_t expected = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

}  // namespace

std::string to_string(const TensorSpec& spec) {
  return formatted("{} {}{}", to_string(spec.dtype), to_string(spec.shape),
                   spec.device == Device::cuda ? " on cuda" : "");
}

Tensor::Tensor(const TensorSpec& spec, const Strides& strides, std::shared_ptr<Storage> storage,
               int64_t offset) {
  const int64_t size = element_count(spec.shape);
  body_ = std::make_shared<Body>(Body{.spec = spec,
                                      .strides = strides,
                                      .size = size,
                                      .offset = offset,
                                      .contiguous = size == 0 || is_c_order(spec.shape, strides),
                                      .storage = std::move(storage)});
}

Tensor Tensor::empty(const TensorSpec& spec) {
  auto storage = std::make_shared<Storage>(element_count(spec.shape) * size_of(spec.dtype), spec.device);
  return {spec, contiguous_strides(spec.shape), std::move(storage)};
}

Tensor Tensor::placeholder(const TensorSpec& spec) { return {spec, contiguous_strides(spec.shape), nullptr}; }

Storage& Tensor::storage() const {
  if (!has_values()) {
    fail(
        "this {} tensor has no values to read: it stands for any input of a function under compile or vmap. "
        "Return it from that function, or choose with `where` instead of a branch",
        to_string(spec()));
  }
  return *body_->storage;
}

const std::byte* Tensor::address() const { return storage().read() + body().offset * size_of(dtype()); }

std::byte* Tensor::mutable_address() const { return storage().write() + body().offset * size_of(dtype()); }

const std::byte* Tensor::bytes() const {
  require_on_cpu();
  return address();
}

std::byte* Tensor::mutable_bytes() const {
  require_on_cpu();
  return mutable_address();
}

Tensor Tensor::view(const Shape& shape, const Strides& strides, int64_t offset) const {
  return {spec().with(shape), strides, body().storage, body().offset + offset};
}

Tensor Tensor::compact_on(Device device) const {
  if (is_contiguous() && device == this->device()) return *this;
  Tensor copy = empty(spec().with(device));
  copy_values(*this, copy);
  return copy;
}

Tensor Tensor::traced_by(std::shared_ptr<const Tracer> tracer) const {
  auto body = std::make_shared<Body>(this->body());
  body->tracer = std::move(tracer);
  Tensor traced;
  traced.body_ = std::move(body);
  return traced;
}

void Tensor::fail_undefined() { fail("expected a tensor, got an undefined one"); }

void Tensor::require_dtype(DType wanted) const {
  if (dtype() != wanted) fail<TypeError>("expected {} values, got {}", to_string(wanted), to_string(spec()));
}

void Tensor::require_on_cpu() const {
  if (device() != Device::cpu)
    fail("expected a tensor on cpu, got {}; move it with to_device", to_string(spec()));
}

void Tensor::require_one_element() const {
  if (size() != 1) fail("item: expected one element, got the shape {}", to_string(shape()));
  require_no_gradient("item", *this);
}

Tensor copy_from(const void* values, int64_t count, const Shape& shape, DType dtype) {
  if (count != element_count(shape))
    fail("asarray: {} values do not fill the shape {}", count, to_string(shape));
  Tensor tensor = Tensor::empty({shape, dtype});
  std::copy_n(static_cast<const std::byte*>(values), count * size_of(dtype), tensor.mutable_bytes());
  return tensor;
}

}  // namespace plait
