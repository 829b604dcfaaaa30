#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plait/serve/parts/http.h"

namespace plait::serve {

// Who may ask. Both checks throw a Refusal.
class Access {
 public:
  // Throws if the options would leave the address unprotected by mistake.
  Access(const ServeOptions& options, const http::Address& address);

  // A web page can reach loopback through a name of its own, but cannot hide that name.
  void check_host(const http::Request& request) const;
  void check_token(const http::Request& request) const;

 private:
  bool is_loopback_;
  std::vector<std::string> hosts_;
  std::optional<std::string> token_;
};

}  // namespace plait::serve
