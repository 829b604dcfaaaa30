#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/serve/server.h"

// Connections and their limits, on Boost.Beast. It knows no route.
namespace plait::http {

enum class Status : uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  request_timeout = 408,
  too_large = 413,
  unprocessable = 422,
  too_many_requests = 429,
  header_too_large = 431,
  internal_error = 500,
  unavailable = 503
};

// As in "Not Found".
std::string_view reason_of(Status status);

struct Request {
  std::string method;  // a HEAD is given as a GET
  std::string target;
  std::string host;
  std::string authorization;
  std::string body;

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  // The decoded value of a parameter of the query.
  std::optional<std::string> parameter(std::string_view name) const;
};

struct Response {
  Status status = Status::ok;
  std::string body;
  // All of these are constants, so no user's text can reach a header.
  const char* content_type = "application/json";
  std::vector<std::pair<const char*, const char*>> headers;
};

struct Exchange {
  Request request;
  std::function<void(Response)> respond;  // to be called once, on any thread
};

class Handler {
 public:
  virtual ~Handler() = default;
  // Gets the requests that became complete together. The thread serves other connections too.
  virtual void handle(std::span<Exchange> exchanges) = 0;
  // The reply to what never became a request.
  virtual Response refuse(Status status, std::string_view problem) = 0;
};

struct Address {
  std::string numeric;
  bool is_loopback = false;
};

Address resolve(const std::string& host);
// Whether this is a numeric address, and one of loopback.
bool is_loopback_address(const std::string& text);

class Listener {
 public:
  // Binds the port. `options` must outlive this.
  Listener(const Address& address, const ServeOptions& options);
  ~Listener();

  const std::string& url() const;
  int port() const;
  int64_t connections() const;

  // Each thread serves its own share of the connections.
  void start(Handler& handler, int threads);
  // Returns once every request that has begun to arrive has its reply.
  void stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::http
