#pragma once

#include <stdexcept>
#include <string>

#include "plait/serve/parts/http.h"

namespace plait::serve {

// Why a request gets no answer. The message goes to its client, and never to the log.
struct Refusal : std::runtime_error {
  Refusal(http::Status its_status, const std::string& problem) : runtime_error(problem), status(its_status) {}

  http::Status status;
};

}  // namespace plait::serve
