#include <limits>

#include "plait/core/followed.h"
#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/ops/matmul.h"
#include "plait/ops/subscript.h"
#include "plait/ops/views.h"
#include "python/native/arrays.h"
#include "python/native/define.h"

namespace plait::python {
namespace {

// Python clips the bounds of a slice, however large they are.
std::optional<int64_t> slice_part(const Argument& index, const char* name) {
  const nb::object held = nb::getattr(index.value, name);
  PyObject* part = held.ptr();
  if (part == Py_None) return std::nullopt;
  if (PyIndex_Check(part) == 0)
    Argument{part, index.function, "each part of a slice"}.reject("an integer or None");
  const int64_t value = PyNumber_AsSsize_t(part, nullptr);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  constexpr int64_t kFar = std::numeric_limits<int64_t>::max() / 4;
  return std::clamp(value, -kFar, kFar);
}

Index as_index(const Argument& index) {
  PyObject* value = index.value.ptr();
  if (value == Py_None) return NewAxis{};
  if (value == Py_Ellipsis) return Ellipsis{};
  if (PySlice_Check(value)) {
    return Slice{slice_part(index, "start"), slice_part(index, "stop"),
                 slice_part(index, "step").value_or(1)};
  }
  if (PyLong_Check(value) && !PyBool_Check(value)) {
    const int64_t position = PyNumber_AsSsize_t(value, PyExc_IndexError);
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return position;
  }
  if (!is_tensor_like(value)) index.reject("made of integers, slices, None, ... and integer or bool tensors");
  // NumPy's integer scalars, which have no length.
  if (PyIndex_Check(value) != 0 && PySequence_Check(value) == 0 && nb::hasattr(value, "denominator") &&
      !PyBool_Check(value)) {
    return from_python<int64_t>(index);
  }
  const Tensor tensor = as_tensor(index);
  const bool is_empty_list = tensor.size() == 0 && (PyList_Check(value) || PyTuple_Check(value));
  return is_empty_list ? zeros(tensor.shape(), DType::int64) : tensor;
}

Tensor get_item(const Tensor& x, const Argument& index) {
  const Argument named{index.value, "subscript", "the index"};
  std::vector<Index> indices;
  if (PyTuple_Check(index.value.ptr())) {
    for (const nb::handle item : index.items()) indices.push_back(as_index(named.part(item)));
  } else {
    indices.push_back(as_index(named));
  }
  const WithoutGil released;
  return subscript(x, indices);
}

nb::object item(const Tensor& x) {
  return visit(x.dtype(), [&]<class T>() { return nb::cast(x.item<T>()); });
}

// For readings that have no gradient to lose: text, truth and whole numbers.
Tensor untraced(const Tensor& x) { return x.view(x.shape(), x.strides()); }

int64_t length(const Tensor& x) {
  if (x.rank() == 0) fail<TypeError>("a tensor with no axes has no length");
  return x.shape()[0];
}

nb::object describe(const Tensor& x) {
  if (!x.has_values()) {
    return to_python(formatted("Tensor(<traced>, shape={}, dtype={})", nb::repr(to_python(x.shape())).c_str(),
                               to_string(x.dtype())));
  }
  const Level::Scope outside(nullptr);
  return call_python(imported("plait._printing", "describe"), {{to_python(untraced(x))}});
}

// Python tries the other operand's method, or else reports both types.
template <class Value>
void define_operator(const Scope& tensor, std::string_view name, const char* doc,
                     Tensor (*operation)(const Value&, const Value&), bool reflected,
                     std::string_view hints = "plait._types.TensorLike) -> plait._core.Tensor") {
  const auto method = [operation, reflected](const Tensor& self, const Argument& other) -> nb::object {
    if (!is_tensor_like(other.value)) return nb::not_implemented();
    const Value& own = self;
    const Value theirs = from_python<Value>(other);
    return to_python([&] {
      const WithoutGil released;
      return reflected ? operation(theirs, own) : operation(own, theirs);
    }());
  };
  tensor.def(formatted("__{}{}__(self, other: {}", reflected ? "r" : "", name, hints), doc, method);
}

void define_operators(const Scope& tensor) {
  struct Operator {
    const char* name;
    Tensor (*operation)(const Operand&, const Operand&);
  };
  constexpr Operator kArithmetic[] = {{"add", add},        {"sub", subtract},          {"mul", multiply},
                                      {"truediv", divide}, {"floordiv", floor_divide}, {"mod", remainder},
                                      {"pow", power},      {"and", bitwise_and},       {"or", bitwise_or},
                                      {"xor", bitwise_xor}};
  for (const bool reflected : {false, true}) {
    for (const auto& [name, operation] : kArithmetic) define_operator(tensor, name, "", operation, reflected);
    define_operator(tensor, "matmul", "", matmul, reflected);
  }
  constexpr Operator kOrders[] = {{"lt", less}, {"le", less_equal}, {"gt", greater}, {"ge", greater_equal}};
  for (const auto& [name, operation] : kOrders) define_operator(tensor, name, "", operation, false);
  define_operator(tensor, "eq", "", equal, false, "object) -> typing.Any");
  define_operator(tensor, "ne", "", not_equal, false, "object) -> typing.Any");
  tensor.handle().attr("__hash__") = nb::none();
  tensor.def("__neg__(self)", "", negative);
  tensor.def("__pos__(self)", "", [](const Tensor& x) { return copy(x); });
  tensor.def("__abs__(self)", "",
             [](const Tensor& x) { return x.dtype() == DType::boolean ? copy(x) : abs(x); });
  tensor.def("__invert__(self)", "", invert);
}

void define_python_protocols(const Scope& tensor) {
  tensor.def("__getitem__(self, index: plait._types.Index)", "", get_item);
  tensor.def("__setitem__(self, index, value) -> typing.NoReturn", "", [](Argument, Argument, Argument) {
    fail<TypeError>(
        "a tensor cannot be changed in place; make a new one with where, index_add or concatenate");
  });
  tensor.def("__len__(self)", "", length);
  tensor.def("__iter__(self) -> collections.abc.Iterator[plait._core.Tensor]", "", [](const Tensor& x) {
    return imported("builtins", "map")(to_python(x).attr("__getitem__"),
                                       imported("builtins", "range")(length(x)));
  });
  tensor.def("__contains__(self, value)", "",
             [](const Tensor& x, const Operand& value) { return any(equal(x, value)).item<bool>(); });
  tensor.def("__bool__(self)", "", [](const Tensor& x) {
    if (x.size() != 1)
      fail("bool: a tensor of the shape {} is ambiguous; use any or all", to_string(x.shape()));
    return untraced(x).item<bool>();
  });
  tensor.def("__int__(self) -> int", "",
             [](const Tensor& x) -> nb::object { return nb::int_(item(untraced(x))); });
  tensor.def("__float__(self)", "", [](const Tensor& x) {
    require_no_gradient("float", x);
    return x.item<double>();
  });
  tensor.def("__index__(self)", "", [](const Tensor& x) {
    if (x.rank() != 0 || !is_integer(x.dtype())) {
      fail<TypeError>("expected an integer, got a tensor of {}", to_string(x.spec()));
    }
    return x.item<int64_t>();
  });
  tensor.def("__repr__(self) -> str", "", describe);
  tensor.def("__format__(self, style) -> str", "", [](const Tensor& x, const std::string& style) {
    const bool is_number = x.rank() == 0 && x.has_values();
    return imported("builtins", "format")(is_number ? item(untraced(x)) : describe(x), to_python(style));
  });
  tensor.def("__reduce__(self)", "", [](const Tensor& x) {
    require_no_gradient("pickle", x);
    return imported("plait._pickling", "reduce_tensor")(to_python(x));
  });
  tensor.def("__copy__(self)", "", [](const Tensor& x) { return copy(x); });
  tensor.property("_identity(self) -> int", "Equal for handles on one tensor.", [](const Tensor& x) {
    return to_python(uint64_t{reinterpret_cast<uintptr_t>(x.identity())});
  });
}

nb::object exported_from_cpu(const Tensor& x) {
  if (x.device() != Device::cpu)
    fail<TypeError>("expected a tensor on cpu, got {}; move it with .to('cpu')", to_string(x.spec()));
  return exported(x);
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) noexcept {
  view->obj = nullptr;
  try {
    // A memoryview checks the requests for an order, which nanobind does not.
    const nb::object memory = nb::steal(
        PyMemoryView_FromObject(exported_from_cpu(instance<Tensor>({self, "buffer", "self"})).ptr()));
    return memory.is_valid() ? PyObject_GetBuffer(memory.ptr(), view, flags) : -1;
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_BufferError, error.what());
    return -1;
  }
}

void mark_as_copied(nb::handle capsule) {
  // How DLManagedTensorVersioned begins.
  struct Header {
    uint32_t major, minor;
    void* manager;
    void (*deleter)(void*);
    uint64_t flags;
  };
  constexpr uint64_t kIsCopied = 2;
  constexpr const char* kName = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), kName) != 0)
    static_cast<Header*>(PyCapsule_GetPointer(capsule.ptr(), kName))->flags |= kIsCopied;
}

nb::object to_dlpack(const Tensor& x, const nb::object& stream, const nb::object& max_version,
                     const nb::object& dl_device, const std::optional<bool>& wants_copy) {
  const bool versioned =
      !max_version.is_none() && from_python<Dims>({max_version, "__dlpack__", "max_version"})[0] > 0;
  // The first protocol cannot say "read-only", and PyTorch aborts on a negative stride.
  const bool needs_copy = (!versioned && !exports_writable(x)) ||
                          std::ranges::any_of(x.strides(), [](int64_t stride) { return stride < 0; });
  if (needs_copy && wants_copy == false) {
    throw nb::buffer_error(
        "__dlpack__: a reversed tensor, or a read-only one before version 1, needs a copy");
  }
  const bool copied = needs_copy || wants_copy == true;
  const nb::object array = exported(copied ? copy(x) : x);
  // 1 is the stream that plait works on, and -1 asks for no waiting.
  if (!stream.is_none() && !stream.equal(nb::int_(1)) && !stream.equal(nb::int_(-1))) synchronize(x.device());
  nb::object capsule =
      array.attr("__dlpack__")(nb::arg("max_version") = max_version, nb::arg("dl_device") = dl_device);
  if (copied) mark_as_copied(capsule);
  return capsule;
}

void define_exchange(const Scope& tensor) {
  tensor.def("__dlpack__(self, stream=None, max_version=None, dl_device=None, copy=None)", "", to_dlpack);
  tensor.def("__dlpack_device__(self)", "", [](const Tensor& x) {
    return std::tuple(dlpack_device(x.device()), dlpack_device_id(x.device()));
  });
  // NumPy takes the buffer, and comes here only to learn why that failed.
  tensor.def("__array__(self, dtype=None, copy=None)", "",
             [](const Tensor& x, const nb::object& dtype, const std::optional<bool>& wants_copy) {
               return imported("numpy", wants_copy == true ? "array" : "asarray")(exported_from_cpu(x),
                                                                                  dtype);
             });
  // Without this, numpy.sum(x) would call x.sum with keywords that only arrays take.
  tensor.def("__array_function__(self, function, types, arguments, keywords)", "",
             [](const Tensor&, const nb::object& function, const nb::object&, const nb::object& arguments,
                const nb::object& keywords) {
               return call_python(imported("plait._numpy", "call_on_arrays"),
                                  {{function, arguments, keywords}});
             });
  // Makes `array + tensor` a tensor.
  tensor.handle().attr("__array_priority__") = 1000;
}

// For x.reshape(2, 3) beside x.reshape((2, 3)).
void define_variadic(const Scope& tensor, const char* name, const char* doc,
                     Tensor (*operation)(const Tensor&, const Dims&)) {
  const std::string signature =
      formatted("def {}(self, *axes: plait._types.ShapeLike) -> plait._core.Tensor", name);
  const auto method = [name, operation](nb::handle self, const nb::args& values) {
    const nb::handle list = values.size() == 1 ? values[0] : nb::handle(values);
    return to_python(
        operation(as_tensor({self, name, "self"}), from_python<Dims>({list, name, "each argument"})));
  };
  nb::cpp_function_def(method, nb::scope(tensor.handle()), nb::name(name), nb::is_method(),
                       nb::sig(signature.c_str()), doc);
}

}  // namespace

void define_tensor(const Scope& core) {
  static const PyType_Slot kSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {0, nullptr}};
  const Scope tensor =
      core.add_class<Tensor>("Tensor", "An immutable array of numbers, with NumPy's operators and indexing.",
                             nb::type_slots(kSlots), nb::pooled());
  tensor.init(
      "__init__(self, values: plait._types.TensorLike, dtype=None)", "The same as `asarray`.",
      [](const Argument& values, const std::optional<DType>& dtype) { return as_tensor(values, dtype); });
  // These return objects because they are too quick to be worth releasing the GIL.
  tensor.property("shape(self) -> tuple[int, ...]", "The extent of each axis.",
                  [](const Tensor& x) { return to_python(x.shape()); });
  tensor.property("ndim(self) -> int", "The number of axes.",
                  [](const Tensor& x) { return to_python(x.rank()); });
  tensor.property("size(self) -> int", "The number of elements.",
                  [](const Tensor& x) { return to_python(x.size()); });
  tensor.property("dtype(self) -> plait._types.DType", "The type of the elements.",
                  [](const Tensor& x) { return to_python(x.dtype()); });
  tensor.property("device(self) -> str", "Where the values are.",
                  [](const Tensor& x) { return to_python(x.device()); });
  tensor.property("T(self)", "With the axes reversed.", [](const Tensor& x) { return transpose(x); });
  tensor.property("mT(self)", "With the last two axes swapped.", matrix_transpose);
  tensor.def("item(self)", "The only element, as a Python number.", item);
  tensor.def("to(self, device)", "On 'cpu' or 'cuda'. It is copied only if it is elsewhere.", to_device);
  tensor.def("tolist(self)", "The elements, as nested lists of Python numbers.", to_list);
  define_variadic(tensor, "reshape", "The same elements in another shape.",
                  [](const Tensor& x, const Dims& shape) { return reshape(x, shape); });
  define_variadic(
      tensor, "transpose", "With the axes in the given order, or reversed.",
      [](const Tensor& x, const Dims& order) { return order.empty() ? transpose(x) : transpose(x, order); });
  define_operators(tensor);
  define_python_protocols(tensor);
  define_exchange(tensor);
}

}  // namespace plait::python
