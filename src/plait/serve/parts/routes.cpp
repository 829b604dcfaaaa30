#include "plait/serve/parts/routes.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/json.h"
#include "plait/io/text.h"
#include "plait/serve/parts/refusal.h"

namespace plait::serve {
namespace {

using http::Request;
using http::Response;
using http::Status;
using io::Value;

constexpr const char* kOpenApi =
#include "openapi.json.inc"
    ;
constexpr const char* kPage =
#include "page.html.inc"
    ;
constexpr const char* kStyle =
#include "page.css.inc"
    ;
constexpr const char* kScript =
#include "page.js.inc"
    ;

constexpr std::string_view kNoRoute = "other";

Response json(const Value& value) { return {.body = io::to_json(value) + '\n'}; }

Response asset(const char* text, const char* type) {
  return {.body = text,
          .content_type = type,
          .headers = {{"Cache-Control", "no-cache"},
                      {"Referrer-Policy", "no-referrer"},
                      {"Content-Security-Policy",
                       "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src "
                       "data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"}}};
}

// In the shape of Rasa's.
Response error(Status status, std::string_view problem) {
  std::string reason(http::reason_of(status));
  std::erase(reason, ' ');
  Response response =
      json(Value::Table{{"version", PLAIT_VERSION},
                        {"status", "failure"},
                        {"reason", status == Status::unauthorized ? "NotAuthenticated" : reason},
                        {"message", problem},
                        {"details", Value::Table()},
                        {"help", Value()},
                        {"code", static_cast<int>(status)}});
  response.status = status;
  if (status == Status::unauthorized) response.headers = {{"WWW-Authenticate", "Bearer"}};
  if (status == Status::too_many_requests || status == Status::unavailable)
    response.headers = {{"Retry-After", "1"}};
  return response;
}

std::string openapi_for(const ServeOptions& options) {
  Value document = io::parse_json(kOpenApi, "openapi.json");
  document.find("info")->set("version", PLAIT_VERSION);
  if (!options.token) document.erase("security");
  return io::to_json(document, io::JsonStyle::indented) + '\n';
}

Value describe(ModelStore& models) {
  Value::List list;
  for (const ServedModel& served : models.all()) {
    const std::shared_ptr<const LoadedModel> model = served.current();
    list.emplace_back(Value::Table{{"name", served.name()},
                                   {"id", model->id},
                                   {"labels", Value::list_of(model->tagger.labels())},
                                   {"intents", Value::list_of(model->tagger.intents())}});
  }
  return Value::Table{{"models", std::move(list)}};
}

}  // namespace

struct Routes::Route {
  enum class Needs : uint8_t { nothing, token };

  std::string_view method;
  std::string_view path;
  Needs needs;
  Result (*answer)(Routes&, const Request&);
};

const Routes::Route* Routes::route_to(std::string_view path) {
  using enum Route::Needs;
  static constexpr Route kRoutes[] = {
      {"POST", "/v1/predict", token,
       [](Routes& self, const Request& request) -> Result {
         return read_prediction_request(request, self.models_, self.options_.intent_threshold);
       }},
      {"POST", "/model/parse", token,
       [](Routes& self, const Request& request) -> Result {
         return read_rasa_request(request, self.models_, self.options_.intent_threshold);
       }},
      {"GET", "/v1/models", token,
       [](Routes& self, const Request&) -> Result { return json(describe(self.models_)); }},
      {"GET", "/status", token,
       [](Routes& self, const Request& request) -> Result {
         const ServedModel& model = model_named(self.models_, request.parameter("model"));
         return json(Value::Table{{"model_file", model.name()},
                                  {"model_id", model.current()->id},
                                  {"num_active_training_jobs", 0}});
       }},
      {"GET", "/metrics", token,
       [](Routes& self, const Request&) -> Result {
         return Response{
             .body = self.metrics_.text(self.models_, self.listener_.connections(), self.batcher_.waiting()),
             .content_type = "text/plain; version=0.0.4; charset=utf-8"};
       }},
      // Every release opens the models of all earlier ones.
      {"GET", "/version", nothing,
       [](Routes&, const Request&) -> Result {
         return json(Value::Table{{"version", PLAIT_VERSION}, {"minimum_compatible_version", "0.1.0"}});
       }},
      {"GET", "/health", nothing,
       [](Routes&, const Request&) -> Result { return json(Value::Table{{"status", "ok"}}); }},
      {"GET", "/openapi.json", nothing,
       [](Routes& self, const Request&) -> Result { return Response{.body = self.openapi_}; }},
      {"GET", "/", nothing,
       [](Routes&, const Request&) -> Result { return asset(kPage, "text/html; charset=utf-8"); }},
      {"GET", "/page.css", nothing,
       [](Routes&, const Request&) -> Result { return asset(kStyle, "text/css; charset=utf-8"); }},
      {"GET", "/page.js", nothing,
       [](Routes&, const Request&) -> Result { return asset(kScript, "text/javascript; charset=utf-8"); }},
  };
  const Route* found = std::ranges::find(kRoutes, path, &Route::path);
  return found == std::end(kRoutes) ? nullptr : found;
}

Routes::Routes(const ServeOptions& options, const Access& access, ModelStore& models, Batcher& batcher,
               const http::Listener& listener)
    : options_(options),
      access_(access),
      models_(models),
      batcher_(batcher),
      listener_(listener),
      openapi_(openapi_for(options)) {}

void Routes::handle(std::span<http::Exchange> exchanges) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<Job> jobs;
  for (http::Exchange& exchange : exchanges) {
    const Route* route = route_to(exchange.request.path());
    auto respond = [this, route, start, send = std::move(exchange.respond)](Response response) {
      metrics_.count(route == nullptr ? kNoRoute : route->path, response.status,
                     std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      send(std::move(response));
    };
    Result result = follow(route, exchange.request);
    Question* question = std::get_if<Question>(&result);
    if (question == nullptr) {
      respond(std::get<Response>(std::move(result)));
      continue;
    }
    question->job.finish = [this, reply = std::move(question->reply), send = std::move(respond)](
                               std::span<const Prediction> predictions, const std::exception_ptr& failure) {
      Response response;
      try {
        response = failure ? explain(failure) : Response{.body = reply(predictions) + '\n'};
      } catch (const std::exception&) {
        response = explain(std::current_exception());
      }
      send(std::move(response));
    };
    jobs.push_back(std::move(question->job));
  }
  batcher_.submit(std::move(jobs));
}

Response Routes::refuse(Status status, std::string_view problem) {
  metrics_.count(kNoRoute, status, 0);
  return error(status, problem);
}

Routes::Result Routes::follow(const Route* route, const Request& request) {
  try {
    access_.check_host(request);
    if (route == nullptr) {
      return error(Status::not_found, formatted("there is nothing at {}; /openapi.json lists the routes",
                                                io::in_quotes(request.path())));
    }
    if (request.method != route->method) {
      Response response =
          error(Status::method_not_allowed, formatted("{} takes {}", route->path, route->method));
      response.headers = {{"Allow", route->method == "GET" ? "GET, HEAD" : "POST"}};
      return response;
    }
    if (route->needs == Route::Needs::token) access_.check_token(request);
    return route->answer(*this, request);
  } catch (const std::exception&) {
    return explain(std::current_exception());
  }
}

Response Routes::explain(const std::exception_ptr& failure) const {
  try {
    std::rethrow_exception(failure);
  } catch (const Refusal& refusal) {
    return error(refusal.status, refusal.what());
  } catch (const Error& problem) {
    return error(Status::unprocessable, problem.what());
  } catch (const std::bad_alloc&) {
    options_.log("a request has failed: out of memory");
    return error(Status::unavailable, "the server is out of memory; try again later");
  } catch (const std::exception& fault) {
    // Its message might quote the request.
    options_.log("a request has failed by a fault in plait, and its reply has the message");
    return error(Status::internal_error, fault.what());
  }
}

}  // namespace plait::serve
