#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "plait/serve/parts/http.h"
#include "plait/serve/parts/model_store.h"

namespace plait::serve {

// What a server has done, in Prometheus's text format.
class Metrics {
 public:
  // `route` is a constant, so that clients cannot add series.
  void count(std::string_view route, http::Status status, double seconds);
  std::string text(ModelStore& models, int64_t connections, int64_t waiting) const;

 private:
  static constexpr std::array kBounds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                         0.05,   0.1,     0.25,   0.5,   1.0,    2.5,   10.0};
  struct Route {
    std::map<http::Status, int64_t> statuses;
    std::array<int64_t, kBounds.size() + 1> buckets{};
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string_view, Route> routes_;
};

}  // namespace plait::serve
