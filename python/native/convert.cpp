#include "python/native/convert.h"

#include <limits>
#include <stdexcept>

#include "plait/core/followed.h"
#include "plait/core/format.h"
#include "python/native/arrays.h"

namespace plait::python {
namespace {

constexpr int kDTypes = static_cast<int>(DType::float64) + 1;

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::string described(nb::handle value) {
  if (const Tensor* tensor = instance_or_null<Tensor>(value))
    return "a tensor of " + to_string(tensor->spec());
  if (instance_or_null<Ragged>(value) != nullptr) return "a Ragged, whose rows are its `values`";
  const nb::object text = call_python(imported("plait._printing", "brief"), {{nb::borrow(value)}});
  return nb::str(text).c_str();
}

// Replaces Python's own complaint about a type by one that names the argument.
[[noreturn]] void reject_or_rethrow(const Argument& argument, std::string_view expected) {
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  argument.reject(expected);
}

nb::object integer(const Argument& argument) {
  PyObject* index = PyNumber_Index(argument.value.ptr());
  if (index == nullptr) reject_or_rethrow(argument, "an integer");
  return nb::steal(index);
}

template <class T>
[[noreturn]] void reject_range(const Argument& argument) {
  fail<std::overflow_error>("{}: expected {} to lie from {} to {}, got {}", argument.function, argument.name,
                            std::numeric_limits<T>::min(), std::numeric_limits<T>::max(),
                            described(argument.value));
}

template <class T>
T signed_integer(const Argument& argument) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(integer(argument).ptr(), &overflow);
  if (overflow != 0 || !std::in_range<T>(value)) reject_range<T>(argument);
  return static_cast<T>(value);
}

// The members of the enumeration DType, which last as long as the process.
nb::handle dtype_object(int index) {
  static std::array<nb::handle, kDTypes> members;
  if (!members[index].is_valid()) {
    const std::string name(to_string(static_cast<DType>(index)));
    members[index] = nb::getattr(imported("plait._types", "DType"), name.c_str()).release();
  }
  return members[index];
}

}  // namespace

void Argument::reject(std::string_view expected) const {
  fail<TypeError>("{}: expected {} to be {}, got {}", function, name, expected, described(value));
}

nb::tuple Argument::items(std::string_view expected) const {
  if (PyUnicode_Check(value.ptr()) || PyBytes_Check(value.ptr()) || PySequence_Check(value.ptr()) == 0) {
    reject(expected);
  }
  PyObject* tuple = PySequence_Tuple(value.ptr());
  if (tuple == nullptr) reject_or_rethrow(*this, expected);
  return nb::steal<nb::tuple>(tuple);
}

void reject_instance(const Argument& argument, nb::handle type) {
  argument.reject(formatted("a {}", nb::str(nb::getattr(type, "__name__")).c_str()));
}

Hints tuple_hints(std::initializer_list<Hints> parts) {
  Hints all = {"tuple[", "tuple["};
  for (const Hints& part : parts) {
    const char* end = &part + 1 == parts.end() ? "]" : ", ";
    all.taken += part.taken + end;
    all.given += part.given + end;
  }
  return all;
}

nb::tuple items_of_tuple(const Argument& argument, size_t count) {
  nb::tuple items = argument.items("a tuple");
  if (items.size() != count) argument.reject(formatted("a tuple of {} items", count));
  return items;
}

Callback::Callback(const Argument& argument)
    : caller_(argument.function), result_name_(formatted("the result of {}", argument.name)) {
  if (PyCallable_Check(argument.value.ptr()) == 0) argument.reject("a function");
  function_ = hold(nb::borrow(argument.value));
}

bool Convert<bool>::from(const Argument& argument) {
  if (PyNumber_Check(argument.value.ptr()) == 0) argument.reject("True or False");
  const int truth = PyObject_IsTrue(argument.value.ptr());
  if (truth < 0) throw nb::python_error();
  return truth != 0;
}
nb::object Convert<bool>::to(const bool& value) { return nb::bool_(value); }

int Convert<int>::from(const Argument& argument) { return signed_integer<int>(argument); }
nb::object Convert<int>::to(const int& value) { return nb::int_(value); }

int64_t Convert<int64_t>::from(const Argument& argument) { return signed_integer<int64_t>(argument); }
nb::object Convert<int64_t>::to(const int64_t& value) { return nb::int_(value); }

uint64_t Convert<uint64_t>::from(const Argument& argument) {
  const uint64_t value = PyLong_AsUnsignedLongLong(integer(argument).ptr());
  if (PyErr_Occurred() == nullptr) return value;
  PyErr_Clear();
  reject_range<uint64_t>(argument);
}
nb::object Convert<uint64_t>::to(const uint64_t& value) { return nb::int_(value); }

double Convert<double>::from(const Argument& argument) {
  // Reading a traced tensor as a setting would drop its gradient in silence.
  if (const Tensor* tensor = instance_or_null<Tensor>(argument.value); tensor && is_followed(*tensor)) {
    argument.reject("a plain number, which no transform follows");
  }
  const double value = PyFloat_AsDouble(argument.value.ptr());
  if (PyErr_Occurred() != nullptr) reject_or_rethrow(argument, "a number");
  return value;
}
nb::object Convert<double>::to(const double& value) { return nb::float_(value); }

std::string Convert<std::string>::from(const Argument& argument) {
  if (!PyUnicode_Check(argument.value.ptr())) argument.reject("a string");
  const auto bytes = nb::borrow<nb::bytes>(checked(PyUnicode_AsUTF8String(argument.value.ptr())));
  return {bytes.c_str(), bytes.size()};
}
nb::object Convert<std::string>::to(const std::string& value) {
  return checked(PyUnicode_DecodeUTF8(value.data(), std::ssize(value), "backslashreplace"));
}

Path Convert<Path>::from(const Argument& argument) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(argument.value.ptr(), static_cast<void*>(&encoded)) == 0) {
    reject_or_rethrow(argument, "a path");
  }
  return {nb::steal<nb::bytes>(encoded).c_str()};
}

DType Convert<DType>::from(const Argument& argument) {
  const auto find = [](nb::handle value) -> std::optional<DType> {
    for (int index = 0; index < kDTypes; ++index) {
      if (value.is(dtype_object(index))) return static_cast<DType>(index);
    }
    return std::nullopt;
  };
  std::optional<DType> dtype = find(argument.value);
  if (!dtype)
    dtype = find(call_python(imported("plait._types", "find_dtype"), {{nb::borrow(argument.value)}}));
  if (!dtype) argument.reject("bool, int32, int64, float32 or float64");
  return *dtype;
}
nb::object Convert<DType>::to(const DType& value) {
  return nb::borrow(dtype_object(static_cast<int>(value)));
}

Device Convert<Device>::from(const Argument& argument) {
  const auto name = from_python<std::string>(argument);
  for (const Device device : {Device::cpu, Device::cuda}) {
    if (name == to_string(device)) return device;
  }
  fail("{}: expected the device 'cpu' or 'cuda', got {}", argument.function, described(argument.value));
}
nb::object Convert<Device>::to(const Device& value) { return to_python(std::string(to_string(value))); }

Dims Convert<Dims>::from(const Argument& argument) {
  const Py_ssize_t count = PyLong_Check(argument.value.ptr()) ? -1 : PyObject_Length(argument.value.ptr());
  if (count < 0) {
    PyErr_Clear();
    return {from_python<int64_t>(argument)};
  }
  if (count > kMaxRank && !PyUnicode_Check(argument.value.ptr())) {
    fail("{}: expected {} to have at most {} axes, got {}", argument.function, argument.name, kMaxRank,
         count);
  }
  Dims dims;
  for (const nb::handle item : argument.items("an integer or a tuple of integers")) {
    dims.push_back(from_python<int64_t>(argument.part(item)));
  }
  return dims;
}
nb::object Convert<Dims>::to(const Dims& value) {
  nb::object tuple = checked(PyTuple_New(value.size()));
  for (int axis = 0; axis < value.size(); ++axis) {
    PyTuple_SetItem(tuple.ptr(), axis, to_python(value[axis]).release().ptr());
  }
  return tuple;
}

ReducedAxes Convert<ReducedAxes>::from(const Argument& argument) {
  return argument.value.is_none() ? ReducedAxes() : ReducedAxes(from_python<Dims>(argument));
}

Scalar Convert<Scalar>::from(const Argument& argument) {
  PyObject* value = argument.value.ptr();
  if (PyBool_Check(value)) return value == Py_True;
  if (PyFloat_Check(value)) return PyFloat_AsDouble(value);
  if (PyLong_Check(value)) {
    int overflow = 0;
    const long long exact = PyLong_AsLongLongAndOverflow(value, &overflow);
    return overflow == 0 ? Scalar(exact) : Scalar(from_python<double>(argument));
  }
  if (!is_tensor_like(value)) argument.reject("a number");
  const auto tensor = from_python<Tensor>(argument);
  if (tensor.rank() != 0 || is_followed(tensor)) argument.reject("a plain number");
  return visit(tensor.dtype(), [&]<class T>() { return Scalar(tensor.item<T>()); });
}

Operand Convert<Operand>::from(const Argument& argument) {
  if (const Tensor* tensor = instance_or_null<Tensor>(argument.value)) return *tensor;
  if (is_number(argument.value)) return from_python<Scalar>(argument);
  return as_tensor(argument);
}

Tensor Convert<Tensor>::from(const Argument& argument) { return as_tensor(argument); }
nb::object Convert<Tensor>::to(const Tensor& value) {
  if (!value) return nb::none();
  static const nb::handle type = nb::type<Tensor>();
  nb::object object = nb::inst_alloc(type);
  new (nb::inst_ptr<Tensor>(object)) Tensor(value);
  nb::inst_mark_ready(object);
  return object;
}

Layout Convert<Layout>::from(const Argument& argument) {
  if (const Layout* layout = instance_or_null<Layout>(argument.value)) return *layout;
  constexpr std::string_view kExpected = "a Layout or a list of lengths";
  if (!is_tensor_like(argument.value)) argument.reject(kExpected);
  const Tensor lengths = as_tensor(argument);
  if (lengths.rank() != 1 || (lengths.size() > 0 && !is_integer(lengths.dtype()))) argument.reject(kExpected);
  return Layout(lengths.to_vector<int64_t>());
}
nb::object Convert<Layout>::to(const Layout& value) { return nb::cast(value, nb::rv_policy::copy); }

Rows Convert<Rows>::from(const Argument& argument) {
  const Ragged* ragged = instance_or_null<Ragged>(argument.value);
  return ragged != nullptr ? Rows(*ragged) : Rows(as_tensor(argument));
}
nb::object Convert<Rows>::to(const Rows& value) {
  return std::visit([](const auto& rows) { return to_python(rows); }, value);
}

NamedTensors Convert<NamedTensors>::from(const Argument& argument) {
  if (!nb::hasattr(argument.value, "items")) argument.reject("a dict of names and tensors");
  const nb::object items = checked(PyMapping_Items(argument.value.ptr()));
  NamedTensors named;
  for (const nb::handle item : argument.part(items).items()) {
    const nb::tuple pair = items_of_tuple(argument.part(item), 2);
    const auto name = from_python<std::string>({pair[0], argument.function, "each name"});
    named.push_back({name, as_tensor({pair[1], argument.function, name})});
  }
  return named;
}
nb::object Convert<NamedTensors>::to(const NamedTensors& value) {
  nb::dict dict;
  for (const NamedTensor& leaf : value) dict[to_python(leaf.name)] = to_python(leaf.value);
  return dict;
}

Callback Convert<Callback>::from(const Argument& argument) { return Callback(argument); }
Argument Convert<Argument>::from(const Argument& argument) { return argument; }
nb::object Convert<nb::object>::from(const Argument& argument) { return nb::borrow(argument.value); }
nb::object Convert<nb::object>::to(const nb::object& value) { return value; }
Held Convert<Held>::from(const Argument& argument) { return hold(nb::borrow(argument.value)); }
nb::object Convert<Held>::to(const Held& value) { return nb::borrow(value.get()); }

}  // namespace plait::python
