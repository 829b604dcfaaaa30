#include "plait/nn/selecting.h"

#include "plait/core/level.h"

namespace plait::nn {

NamedRoles roles_of(const Module& model) {
  NamedRoles roles;
  for (const auto& [name, variable] : model.variables()) roles.push_back({name, variable->role});
  return roles;
}

Freeze::Freeze(const Module& model, const Selection& selection) {
  require_no_transform("freeze");
  selection.require_names_among("freeze", roles_of(model));
  for (const auto& [name, variable] : model.variables()) {
    if (variable->learned && selection.takes(name, variable->role)) frozen_.push_back(variable);
  }
  for (const VariablePtr& variable : frozen_) variable->learned = false;
}

Freeze::~Freeze() {
  for (const VariablePtr& variable : frozen_) variable->learned = true;
}

}  // namespace plait::nn
