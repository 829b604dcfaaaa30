// The HTTP server.

#include "python/native/server.h"

#include <cstdio>

#include "plait/io/text.h"
#include "plait/serve/server.h"
#include "python/native/corpus_arguments.h"

namespace plait::python {

using SharedServer = Shared<Server>;
PLAIT_CONVERT_CLASS(SharedServer, "plait._core.server.Server");

template <>
struct Convert<ServeOptions> {
  static Hints hints() { return {"dict[str, object]", ""}; }
  static ServeOptions from(const Argument& given) {
    return {.models = option<std::vector<std::filesystem::path>>(given, "models"),
            .host = option<std::string>(given, "host"),
            .port = option<int64_t>(given, "port"),
            .token = option<std::optional<std::string>>(given, "token"),
            .no_token = option<bool>(given, "no_token"),
            .allowed_hosts = option<std::vector<std::string>>(given, "allowed_hosts"),
            .intent_threshold = option<double>(given, "intent_threshold"),
            .device = option<Device>(given, "device"),
            .max_body_bytes = option<int64_t>(given, "max_body_bytes"),
            .max_connections = option<int64_t>(given, "max_connections"),
            .max_waiting = option<int64_t>(given, "max_waiting"),
            .timeout_seconds = option<int64_t>(given, "timeout_seconds"),
            .log = [](std::string_view line) {
              std::fprintf(stderr, "plait: %s\n", io::printable(line).c_str());
            }};
  }
};

void define_server(const Scope& scope) {
  const Scope server = scope.add_class<SharedServer>("Server", "An HTTP server.");
  server.init("__init__(self, options)", "Load the models, and listen.",
              [](const ServeOptions& options) { return SharedServer{std::make_shared<Server>(options)}; });
  server.def("url(self)", "Its address.", [](const SharedServer& self) { return self.pointer->url(); });
  server.def("models(self)", "Their names.", [](const SharedServer& self) { return self.pointer->models(); });
  server.def("stop(self)", "Finish what is in flight.",
             [](const SharedServer& self) { self.pointer->stop(); });
}

}  // namespace plait::python
