#include "plait/serve/server.h"

#include <mutex>

#include "plait/core/format.h"
#include "plait/core/threads.h"
#include "plait/io/line_reader.h"
#include "plait/io/text.h"
#include "plait/serve/parts/routes.h"

namespace plait {
namespace {

ServeOptions checked(ServeOptions options) {
  const auto require = [](std::string_view name, int64_t value, int64_t least, int64_t most) {
    if (value < least || value > most) fail("expected {} from {} to {}, got {}", name, least, most, value);
  };
  require("a port", options.port, 0, UINT16_MAX);
  require("max_body_bytes", options.max_body_bytes, 1, INT32_MAX);
  require("max_connections", options.max_connections, 1, INT32_MAX);
  require("max_waiting", options.max_waiting, 1, INT32_MAX);
  require("timeout_seconds", options.timeout_seconds, 1, INT32_MAX);
  if (!(options.intent_threshold >= 0 && options.intent_threshold <= 1))
    fail("expected an intent threshold from 0 to 1, got {}", options.intent_threshold);
  if (!options.log) options.log = [](std::string_view /*line*/) {};
  return options;
}

}  // namespace

struct Server::Parts {
  explicit Parts(const ServeOptions& given)
      : options(checked(given)),
        address(http::resolve(options.host)),
        access(options, address),
        models(options),
        listener(address, options),
        batcher(options),
        routes(options, access, models, batcher, listener) {
    listener.start(routes, available_threads());
  }

  const ServeOptions options;
  const http::Address address;
  const serve::Access access;
  serve::ModelStore models;
  http::Listener listener;  // outlives the batcher, whose jobs hold its connections
  serve::Batcher batcher;
  serve::Routes routes;
  std::once_flag stopped;
};

Server::Server(const ServeOptions& options) : parts_(std::make_unique<Parts>(options)) {}

Server::~Server() { stop(); }

const std::string& Server::url() const { return parts_->listener.url(); }

int Server::port() const { return parts_->listener.port(); }

std::vector<std::string> Server::models() const { return parts_->models.names(); }

void Server::stop() {
  std::call_once(parts_->stopped, [&] {
    parts_->listener.stop();
    parts_->batcher.stop();
    parts_->models.stop();
  });
}

std::string read_token(const std::filesystem::path& file) {
  io::LineReader reader(file);
  std::string_view line;
  return std::string(reader.next(line) ? io::trimmed(line) : "");
}

}  // namespace plait
