#include "python/native/arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "plait/core/cuda/queue.h"
#include "plait/core/followed.h"
#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/core/storage.h"
#include "plait/core/strided.h"
#include "plait/ops/views.h"

namespace plait::python {
namespace {

static_assert(std::endian::native == std::endian::little);

using Code = nb::dlpack::dtype_code;

// Another library's array, as either protocol describes it.
struct Foreign {
  std::byte* first = nullptr;
  Shape shape;
  Strides byte_strides;
  DType dtype = DType::float32;
  Device device = Device::cpu;
  bool writable = false;
  bool byte_swapped = false;
  nb::object owner;
};

nb::dlpack::dtype dlpack_type(DType dtype) {
  return visit(dtype, []<class T>() { return nb::dtype<T>(); });
}

DType supported_type(const Argument& argument, const nb::dlpack::dtype& type) {
  for (const DType dtype : {DType::boolean, DType::int32, DType::int64, DType::float32, DType::float64}) {
    if (dlpack_type(dtype) == type) return dtype;
  }
  const nb::object name = nb::getattr(argument.value, "dtype", argument.value.type());
  fail<TypeError>("{}: expected {} to hold bool, int32, int64, float32 or float64, got {}; convert it first",
                  argument.function, argument.name, nb::str(name).c_str());
}

void require_rank(const Argument& argument, int64_t rank) {
  if (rank > kMaxRank) {
    fail("{}: expected {} to have at most {} axes, got more", argument.function, argument.name, kMaxRank);
  }
}

Foreign from_buffer(const Argument& argument) {
  Foreign array{.owner = nb::steal(PyMemoryView_FromObject(argument.value.ptr()))};
  if (!array.owner.is_valid()) {
    // NumPy has types, such as dates, that no buffer can describe.
    if (PyErr_ExceptionMatches(PyExc_ValueError) == 0) throw nb::python_error();
    PyErr_Clear();
    supported_type(argument, {});
  }
  Py_buffer view;
  if (PyObject_GetBuffer(array.owner.ptr(), &view, PyBUF_FULL_RO) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> released(&view, PyBuffer_Release);
  std::string_view format = view.format;
  array.byte_swapped = format.starts_with('>') || format.starts_with('!');
  if (format.find_first_of("@=<>!") == 0) format.remove_prefix(1);
  const Code code = format == "?"                                     ? Code::Bool
                    : format == "f" || format == "d"                  ? Code::Float
                    : format == "i" || format == "l" || format == "q" ? Code::Int
                                                                      : Code::UInt;
  array.dtype =
      supported_type(argument, {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * view.itemsize), 1});
  if (view.suboffsets != nullptr) argument.reject("an array in one block of memory");
  require_rank(argument, view.ndim);
  for (int axis = 0; axis < view.ndim; ++axis) {
    array.shape.push_back(view.shape[axis]);
    array.byte_strides.push_back(view.strides[axis]);
  }
  array.first = static_cast<std::byte*>(view.buf);
  array.writable = view.readonly == 0;
  return array;
}

nb::object dlpack_capsule(nb::handle value) {
  // A producer on CUDA is told plait's stream, the legacy default, which then waits for its work.
  nb::dict options;
  const nb::object device = nb::getattr(value, "__dlpack_device__", nb::none());
  if (!device.is_none() && device()[nb::int_(0)].equal(nb::int_(dlpack_device(Device::cuda))))
    options["stream"] = 1;
  try {
    return value.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0), **options);
  } catch (const nb::python_error& error) {
    // The protocol's way to tell a producer from before version 1.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return value.attr("__dlpack__")(**options);
}

Foreign from_dlpack(const Argument& argument) {
  using Array = nb::ndarray<nb::ro>;
  const nb::object capsule = dlpack_capsule(argument.value);
  if (!PyCapsule_CheckExact(capsule.ptr())) argument.reject("an array whose __dlpack__ gives a capsule");
  auto source = std::make_unique<Array>();
  nb::ndarray<> writable;
  if (nb::try_cast(capsule, writable, /*convert=*/false)) {
    *source = Array(writable);
  } else if (!nb::try_cast(capsule, *source, /*convert=*/false)) {
    argument.reject("an array whose __dlpack__ gives an unused capsule");
  }
  const bool on_cuda = source->device_type() == dlpack_device(Device::cuda);
  if (!on_cuda && source->device_type() != dlpack_device(Device::cpu)) {
    fail("{}: expected {} to be on the CPU or a CUDA device, got DLPack's device ({}, {})", argument.function,
         argument.name, source->device_type(), source->device_id());
  }
  if (on_cuda && source->device_id() != dlpack_device_id(Device::cuda)) {
    fail("{}: expected {} to be on CUDA device {}, where plait works, got device {}", argument.function,
         argument.name, dlpack_device_id(Device::cuda), source->device_id());
  }
  require_rank(argument, static_cast<int64_t>(source->ndim()));
  Foreign array{.first = static_cast<std::byte*>(const_cast<void*>(source->data())),
                .shape = Shape(std::span(source->shape_ptr(), source->ndim())),
                .dtype = supported_type(argument, source->dtype()),
                .device = on_cuda ? Device::cuda : Device::cpu,
                .writable = writable.is_valid()};
  for (size_t axis = 0; axis < source->ndim(); ++axis) {
    array.byte_strides.push_back(source->stride(axis) * size_of(array.dtype));
  }
  array.owner = nb::capsule(source.release(), [](void* held) noexcept { delete static_cast<Array*>(held); });
  return array;
}

// Copies element by element, and gives the end of what it wrote.
std::byte* pack(const Foreign& array, int axis, const std::byte* source, std::byte* destination) {
  if (axis == array.shape.size()) {
    if (array.dtype == DType::boolean) return std::fill_n(destination, 1, std::min(*source, std::byte{1}));
    const std::byte* end = source + size_of(array.dtype);
    return array.byte_swapped ? std::reverse_copy(source, end, destination)
                              : std::copy(source, end, destination);
  }
  for (int64_t i = 0; i < array.shape[axis]; ++i) {
    destination = pack(array, axis + 1, source + i * array.byte_strides[axis], destination);
  }
  return destination;
}

// NumPy reads any byte but 0 as true, where C++ allows only 1.
bool has_wild_bool(const Foreign& array, int axis, const std::byte* source) {
  if (axis == array.shape.size()) return *source > std::byte{1};
  const int64_t stride = array.byte_strides[axis];
  const int64_t count = stride == 0 ? 1 : array.shape[axis];
  const bool innermost = axis + 1 == array.shape.size();
  for (int64_t i = 0; i < count; ++i) {
    const std::byte* next = source + i * stride;
    if (innermost ? *next > std::byte{1} : has_wild_bool(array, axis + 1, next)) return true;
  }
  return false;
}

Tensor adopt(Foreign array) {
  const TensorSpec spec{array.shape, array.dtype, array.device};
  require_available(spec.device);
  if (element_count(spec.shape) == 0) return Tensor::empty(spec);
  const int64_t size = size_of(spec.dtype);
  bool aligned = reinterpret_cast<uintptr_t>(array.first) % size == 0;
  Strides strides;
  for (const int64_t stride : array.byte_strides) {
    aligned = aligned && stride % size == 0;
    strides.push_back(stride / size);
  }
  const bool wild =
      spec.dtype == DType::boolean && spec.device == Device::cpu && has_wild_bool(array, 0, array.first);
  if (aligned && !array.byte_swapped && !wild) {
    return {spec, strides,
            std::make_shared<Storage>(array.first, hold(std::move(array.owner)), array.writable)};
  }
  const Tensor packed = Tensor::empty(spec);
  pack(array, 0, array.first, packed.mutable_bytes());
  return packed;
}

bool is_list(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

// These run no Python code, whatever a subclass defines.
int64_t size_of_list(nb::handle list) {
  return PyList_Check(list.ptr()) ? PyList_Size(list.ptr()) : PyTuple_Size(list.ptr());
}
nb::handle item_of_list(nb::handle list, int64_t index) {
  return PyList_Check(list.ptr()) ? PyList_GetItem(list.ptr(), index) : PyTuple_GetItem(list.ptr(), index);
}

bool is_array(nb::handle value) {
  return PyObject_CheckBuffer(value.ptr()) != 0 || nb::hasattr(value.type(), "__dlpack__");
}

// Reads nested lists of plain numbers in one pass, as int64 until it meets a float.
class NumberReader {
 public:
  NumberReader(const Argument& argument, const Shape& shape, std::optional<DType> dtype)
      : argument_(argument),
        dtype_(dtype),
        values_(Tensor::empty({shape, DType::int64})),
        words_(values_.mutable_data<int64_t>()),
        kind_(values_.size() == 0 || (dtype && is_floating(*dtype)) ? DType::float64 : DType::boolean) {}

  // Undefined if the lists hold anything else.
  Tensor read() {
    if (!read_part(argument_.value, 0)) return {};
    const Tensor stored =
        kind_ == DType::float64 ? copy_from(words_, count_, values_.shape(), kind_) : values_;
    // These are constants, whatever transform is running.
    const Level::Scope outside(nullptr);
    return astype(stored, dtype_.value_or(kind_));
  }

 private:
  bool read_part(nb::handle part, int axis) {
    if (++visited_ % (1 << 20) == 0) check_signals();
    const bool is_leaf = axis == values_.rank();
    if (!is_list(part) && !is_number(part)) return false;
    if (is_leaf == is_list(part)) fail_uneven(axis);
    if (is_leaf) {
      add(part);
      return true;
    }
    const int64_t extent = values_.shape()[axis];
    // The size is read anew each time, since a signal handler may change the list.
    for (int64_t i = 0; size_of_list(part) == extent; ++i) {
      if (i == extent) return true;
      if (!read_part(nb::borrow(item_of_list(part, i)), axis + 1)) return false;
    }
    fail_uneven(axis);
  }

  void add(nb::handle number) {
    if (kind_ != DType::float64 && PyFloat_Check(number.ptr())) {
      for (int64_t i = 0; i < count_; ++i) words_[i] = std::bit_cast<int64_t>(static_cast<double>(words_[i]));
      kind_ = DType::float64;
    }
    if (kind_ == DType::float64) {
      words_[count_++] = std::bit_cast<int64_t>(from_python<double>(argument_.part(number)));
      return;
    }
    if (!PyBool_Check(number.ptr())) kind_ = DType::int64;
    const Argument element = argument_.part(number);
    words_[count_++] = dtype_ == DType::int32 ? from_python<int>(element) : from_python<int64_t>(element);
  }

  [[noreturn]] void fail_uneven(int axis) const {
    fail(
        "{}: the lists of {} start with the shape {}, but differ along axis {}; plait.ragged takes sequences "
        "of different lengths",
        argument_.function, argument_.name, to_string(values_.shape()), axis);
  }

  const Argument& argument_;
  std::optional<DType> dtype_;
  Tensor values_;
  int64_t* words_;
  DType kind_;
  int64_t count_ = 0;
  int64_t visited_ = 0;
};

Tensor read_tensor(const Argument& argument, std::optional<DType> dtype, int depth);

Tensor from_lists(const Argument& argument, std::optional<DType> dtype, int depth) {
  Shape shape;
  for (nb::handle part = argument.value; is_list(part); part = item_of_list(part, 0)) {
    // This also ends a list that holds itself.
    require_rank(argument, depth + shape.size() + 1);
    shape.push_back(size_of_list(part));
    if (shape.back() == 0) break;
  }
  if (Tensor numbers = NumberReader(argument, shape, dtype).read()) return numbers;
  Tensors parts;
  for (const nb::handle item : argument.items()) {
    check_signals();
    parts.push_back(read_tensor(argument.part(item), dtype, depth + 1));
  }
  return stack(parts);
}

Tensor read_tensor(const Argument& argument, std::optional<DType> dtype, int depth) {
  const nb::handle value = argument.value;
  if (const Tensor* tensor = instance_or_null<Tensor>(value)) return *tensor;
  if (is_number(value) || is_list(value)) return from_lists(argument, dtype, depth);
  if (PyRange_Check(value.ptr())) return from_lists(argument.part(argument.items()), dtype, depth);
  if (!is_tensor_like(value)) argument.reject("a tensor, an array, a number or a list");
  return adopt(PyObject_CheckBuffer(value.ptr()) != 0 ? from_buffer(argument) : from_dlpack(argument));
}

template <class T>
nb::object listed(const T* first, const Tensor& x, int axis) {
  if (axis == x.rank()) return nb::cast(*first);
  check_signals();
  nb::object list = nb::steal(PyList_New(x.shape()[axis]));
  if (!list.is_valid()) throw nb::python_error();
  // A signal handler could meet the list through the collector, so it must never hold a gap.
  for (int64_t i = 0; i < x.shape()[axis]; ++i) PyList_SetItem(list.ptr(), i, Py_NewRef(Py_None));
  for (int64_t i = 0; i < x.shape()[axis]; ++i) list[i] = listed(first + i * x.strides()[axis], x, axis + 1);
  return list;
}

}  // namespace

int dlpack_device(Device device) {
  return device == Device::cpu ? nb::device::cpu::value : nb::device::cuda::value;
}

int dlpack_device_id(Device device) { return device == Device::cpu ? 0 : cuda::queue().card(); }

bool is_number(nb::handle value) {
  return (PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr())) && PyObject_CheckBuffer(value.ptr()) == 0;
}

bool is_tensor_like(nb::handle value) {
  if (instance_or_null<Tensor>(value) != nullptr || is_number(value)) return true;
  if (value.type().is(nb::type<Tensor>())) return false;  // never initialized
  if (PyBytes_Check(value.ptr()) || PyUnicode_Check(value.ptr())) return false;
  return is_list(value) || PyRange_Check(value.ptr()) || is_array(value);
}

Tensor as_tensor(const Argument& argument, std::optional<DType> dtype) {
  Tensor tensor = read_tensor(argument, dtype, 0);
  if (!dtype || *dtype == tensor.dtype()) return tensor;
  const WithoutGil released;
  return astype(tensor, *dtype);
}

bool exports_writable(const Tensor& x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.strides()[axis] == 0 && x.shape()[axis] > 1 && x.size() > 0) return false;
  }
  return x.storage().writable();
}

nb::object exported(const Tensor& x) {
  Storage& storage = x.storage();
  if (is_followed(x)) {
    fail(
        "cannot hand this {} tensor to another library inside a transform, which would not see that work. "
        "Use plait's operations, or stop_gradient",
        to_string(x.spec()));
  }
  storage.share();
  auto* first = const_cast<std::byte*>(x.address());
  const std::vector<size_t> shape(x.shape().begin(), x.shape().end());
  const nb::object owner = to_python(x);
  const auto as = [&]<class... Traits>() {
    return nb::cast(nb::ndarray<nb::array_api, Traits...>(
        first, shape.size(), shape.data(), owner, x.strides().begin(), dlpack_type(x.dtype()),
        dlpack_device(x.device()), dlpack_device_id(x.device())));
  };
  return exports_writable(x) ? as.operator()<>() : as.operator()<nb::ro>();
}

nb::object to_list(const Tensor& x) {
  require_no_gradient("tolist", x);
  const Tensor packed = x.compact_on(Device::cpu);
  return visit(x.dtype(), [&]<class T>() { return listed(packed.data<T>(), packed, 0); });
}

}  // namespace plait::python
