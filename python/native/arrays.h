#pragma once

#include <optional>

#include "python/native/convert.h"

// Tensors from and to Python's lists and other libraries' arrays.
namespace plait::python {

int dlpack_device(Device device);
int dlpack_device_id(Device device);

// False for NumPy's scalars, which derive from Python's but have a type of their own.
bool is_number(nb::handle value);
// Whether `as_tensor` takes objects of this type.
bool is_tensor_like(nb::handle value);

// From a tensor, a number, nested lists of either, a buffer or a DLPack array. It shares an array's memory,
// unless that is misaligned, byte-swapped or of another type than `dtype`.
Tensor as_tensor(const Argument& argument, std::optional<DType> dtype = {});

// An object with the buffer protocol and `__dlpack__`, over x's own memory.
nb::object exported(const Tensor& x);
// False for borrowed read-only memory, and for a broadcast, whose elements overlap.
bool exports_writable(const Tensor& x);

// Nested lists of Python's numbers.
nb::object to_list(const Tensor& x);

}  // namespace plait::python
