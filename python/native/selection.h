#pragma once

#include "plait/core/selection.h"
#include "python/native/convert.h"

namespace plait::python {

template <>
struct Convert<Role> {
  static Hints hints() { return {"plait._types.Role", "plait._types.Role"}; }
  static Role from(const Argument& argument) { return parse_role(from_python<std::string>(argument)); }
  static nb::object to(Role role) { return to_python(std::string(to_string(role))); }
};

template <>
struct Convert<NamedRole> {
  static Hints hints() { return {"tuple[str, plait._types.Role]", ""}; }
  static NamedRole from(const Argument& argument) {
    const auto [name, role] = from_python<std::tuple<std::string, Role>>(argument);
    return {name, role};
  }
};

// A single text stands for a list of one.
template <class T>
std::vector<T> one_or_many(const Argument& argument) {
  if (PyUnicode_Check(argument.value.ptr())) return {from_python<T>(argument)};
  return from_python<std::vector<T>>(argument);
}

inline Selection selection_of(std::string_view function, nb::handle names, nb::handle roles) {
  return {one_or_many<std::string>({names, function, "names"}),
          one_or_many<Role>({roles, function, "roles"})};
}

}  // namespace plait::python
