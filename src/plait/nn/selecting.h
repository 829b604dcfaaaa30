#pragma once

#include <vector>

#include "plait/core/selection.h"
#include "plait/nn/layer.h"

namespace plait::nn {

// Of all its variables, for an optimizer's groups.
NamedRoles roles_of(const Module& model);

// Until the end of the scope, the selected parameters count only as the model's state. No gradient is
// computed for them, nor passed back through layers that have no other parameter below them, and an optimizer
// that is made meanwhile never sees them. No other thread may use the model as the scope begins or ends.
class Freeze {
 public:
  Freeze(const Module& model, const Selection& selection);
  Freeze(const Freeze&) = delete;
  Freeze& operator=(const Freeze&) = delete;
  ~Freeze();

 private:
  std::vector<VariablePtr> frozen_;
};

}  // namespace plait::nn
