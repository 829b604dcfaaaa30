#include "plait/core/selection.h"

#include <algorithm>
#include <array>

#include "plait/core/format.h"

namespace plait {
namespace {

constexpr std::array<std::string_view, 5> kRoles{"other", "table", "weight", "bias", "norm"};
constexpr size_t kMostListed = 20;

bool lies_under(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '.');
}

// The names that exist where `name` goes astray.
std::string alternatives(std::string_view name, const NamedRoles& variables) {
  const size_t dot = name.rfind('.');
  const std::string_view parent = dot == std::string_view::npos ? "" : name.substr(0, dot + 1);
  std::vector<std::string_view> found;
  for (const NamedRole& variable : variables) {
    const std::string_view path = variable.name;
    const std::string_view child = path.substr(0, path.find('.', parent.size()));
    if (path.starts_with(parent) && std::ranges::find(found, child) == found.end()) found.push_back(child);
  }
  if (found.empty()) return parent.empty() ? "none" : alternatives(name.substr(0, dot), variables);
  std::string list;
  for (size_t i = 0; i < std::min(found.size(), kMostListed); ++i)
    list += formatted("{}'{}'", i > 0 ? ", " : "", found[i]);
  return found.size() > kMostListed ? list + " and more" : list;
}

}  // namespace

std::string_view to_string(Role role) { return kRoles.at(static_cast<size_t>(role)); }

Role parse_role(std::string_view name) {
  const auto* found = std::ranges::find(kRoles, name);
  if (found == kRoles.end())
    fail("expected the role 'table', 'weight', 'bias', 'norm' or 'other', got '{}'", name);
  return static_cast<Role>(found - kRoles.begin());
}

bool Selection::takes(std::string_view name, Role role) const {
  const auto leads_there = [&](const std::string& prefix) { return lies_under(name, prefix); };
  return (names.empty() || std::ranges::any_of(names, leads_there)) &&
         (roles.empty() || std::ranges::find(roles, role) != roles.end());
}

void Selection::require_names_among(std::string_view caller, const NamedRoles& variables) const {
  for (const std::string& name : names) {
    if (std::ranges::none_of(variables, [&](const NamedRole& each) { return lies_under(each.name, name); }))
      fail("{}: no variable lies under '{}'; there are {}", caller, name, alternatives(name, variables));
  }
}

}  // namespace plait
