#pragma once

#include <exception>
#include <span>
#include <string>
#include <variant>

#include "plait/serve/parts/access.h"
#include "plait/serve/parts/metrics.h"
#include "plait/serve/parts/questions.h"

namespace plait::serve {

// The HTTP interface, which assets/openapi.json describes.
class Routes final : public http::Handler {
 public:
  // All of these must outlive it.
  Routes(const ServeOptions& options, const Access& access, ModelStore& models, Batcher& batcher,
         const http::Listener& listener);

  void handle(std::span<http::Exchange> exchanges) override;
  http::Response refuse(http::Status status, std::string_view problem) override;

 private:
  using Result = std::variant<http::Response, Question>;
  struct Route;
  static const Route* route_to(std::string_view path);

  Result follow(const Route* route, const http::Request& request);
  http::Response explain(const std::exception_ptr& failure) const;

  const ServeOptions& options_;
  const Access& access_;
  ModelStore& models_;
  Batcher& batcher_;
  const http::Listener& listener_;
  Metrics metrics_;
  const std::string openapi_;
};

}  // namespace plait::serve
