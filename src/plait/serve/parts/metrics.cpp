#include "plait/serve/parts/metrics.h"

#include <algorithm>

#include "plait/core/format.h"

namespace plait::serve {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return formatted("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

// A model's name is printable, so it has no line break.
std::string label_of(const ServedModel& model) {
  std::string label = "model=\"";
  for (const char c : model.name()) label.append(c == '"' || c == '\\' ? 1 : 0, '\\') += c;
  return label + '"';
}

}  // namespace

void Metrics::count(std::string_view route, http::Status status, double seconds) {
  const std::lock_guard lock(mutex_);
  Route& own = routes_[route];
  ++own.statuses[status];
  ++own.buckets[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  own.seconds += seconds;
}

std::string Metrics::text(ModelStore& models, int64_t connections, int64_t waiting) const {
  std::unique_lock lock(mutex_);
  const std::map<std::string_view, Route> routes = routes_;
  lock.unlock();

  std::string text = heading("plait_requests_total", "counter", "Requests that got a reply.");
  for (const auto& [route, own] : routes) {
    for (const auto& [status, count] : own.statuses) {
      text += formatted("plait_requests_total{{route=\"{}\",status=\"{}\"}} {}\n", route,
                        static_cast<int>(status), count);
    }
  }
  text += heading("plait_request_duration_seconds", "histogram", "From a whole request to its reply.");
  for (const auto& [route, own] : routes) {
    int64_t count = 0;
    for (size_t bucket = 0; bucket < own.buckets.size(); ++bucket) {
      count += own.buckets[bucket];
      text += formatted("plait_request_duration_seconds_bucket{{route=\"{}\",le=\"{}\"}} {}\n", route,
                        bucket < kBounds.size() ? formatted("{}", kBounds[bucket]) : "+Inf", count);
    }
    text += formatted("plait_request_duration_seconds_sum{{route=\"{}\"}} {}\n", route, own.seconds);
    text += formatted("plait_request_duration_seconds_count{{route=\"{}\"}} {}\n", route, count);
  }

  text += heading("plait_connections", "gauge", "Open connections.");
  text += formatted("plait_connections {}\n", connections);
  text += heading("plait_waiting_requests", "gauge", "Requests that wait for a model.");
  text += formatted("plait_waiting_requests {}\n", waiting);

  const auto for_models = [&](std::string_view name, std::string_view type, std::string_view help,
                              auto member) {
    text += heading(name, type, help);
    for (const ServedModel& model : models.all())
      text += formatted("{}{{{}}} {}\n", name, label_of(model), int64_t{(model.*member).load()});
  };
  for_models("plait_texts_total", "counter", "Texts that a model has answered.", &ServedModel::texts);
  for_models("plait_batches_total", "counter", "The batches that those texts ran in.", &ServedModel::batches);
  for_models("plait_model_reloads_total", "counter", "New models taken up.", &ServedModel::reloads);
  for_models("plait_model_stale", "gauge", "1 while the folder holds no model that can be served.",
             &ServedModel::is_stale);
  text += heading("plait_model_info", "gauge", "The model that is being served.");
  for (const ServedModel& model : models.all())
    text += formatted("plait_model_info{{{},id=\"{}\"}} 1\n", label_of(model), model.current()->id);
  return text;
}

}  // namespace plait::serve
