#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plait/core/role.h"

namespace plait {

// As in "table" or "bias".
std::string_view to_string(Role role);
// Throws an Error that lists the roles.
Role parse_role(std::string_view name);

struct NamedRole {
  std::string name;
  Role role = Role::other;
};
using NamedRoles = std::vector<NamedRole>;

// The variables of a model that lie under one of `names` and have one of `roles`. An empty list sets no
// condition.
struct Selection {
  // Whole parts of a path: "encoder" takes "encoder.bias", but not "encoder2.bias".
  std::vector<std::string> names = {};
  std::vector<Role> roles = {};

  bool takes(std::string_view name, Role role) const;
  // Throws an Error, which starts with `caller`, if one of the names leads to none of `variables`.
  void require_names_among(std::string_view caller, const NamedRoles& variables) const;
};

}  // namespace plait
