#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/core/device.h"

namespace plait {

struct ServeOptions {
  // Each model is named after its folder. The first answers the requests that name none.
  std::vector<std::filesystem::path> models;
  std::string host = "127.0.0.1";
  int64_t port = 5005;  // 0 takes a free one

  // Any address but loopback needs one of these two.
  std::optional<std::string> token;
  bool no_token = false;
  // On loopback, the names that a request's Host may have beside localhost.
  std::vector<std::string> allowed_hosts;

  double intent_threshold = 0;  // for the requests that give none
  Device device = Device::cpu;

  int64_t max_body_bytes = 1 << 20;
  int64_t max_connections = 1000;
  int64_t max_waiting = 1000;    // requests that wait for a model
  int64_t timeout_seconds = 10;  // to send a request, to wait for a model, and to take a reply

  // Gets a line when a model is replaced or a fault is the server's, and never a request's text. Several
  // threads call it.
  std::function<void(std::string_view)> log;
};

// Answers HTTP requests on threads of its own, from its construction until it is stopped.
class Server {
 public:
  // Throws if a model cannot be loaded, or the address cannot be used or would be unprotected.
  explicit Server(const ServeOptions& options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // As in "http://127.0.0.1:5005".
  const std::string& url() const;
  int port() const;
  std::vector<std::string> models() const;

  // Takes no more connections, and returns once the requests in flight are answered.
  void stop();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// The first line of a file, without the blanks around it.
std::string read_token(const std::filesystem::path& file);

}  // namespace plait
