#include "plait/serve/parts/questions.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/json_writer.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"
#include "plait/serve/parts/rasa_reply.h"
#include "plait/serve/parts/refusal.h"
#include "plait/tasks/report.h"

namespace plait::serve {
namespace {

using http::Status;
using io::Value;

constexpr int64_t kMostTexts = 1000;
constexpr int64_t kMostJsonValues = 20'000;
constexpr const char* kBody = "the body";
constexpr const char* kNoObject = R"(expected a JSON object, as in {"text": "hello"})";

// What the readers of JSON find wrong is the client's fault.
template <class Read>
Question from_body(const http::Request& request, const Read& read) {
  try {
    if (request.body.find('{') == std::string::npos) fail<FileError>("{}: {}", kBody, kNoObject);
    Value body = io::parse_json(request.body, kBody, kMostJsonValues);
    if (body.as<Value::Table>() == nullptr) fail<FileError>("{}: {}", kBody, kNoObject);
    return read(body);
  } catch (const FileError& error) {
    throw Refusal(Status::bad_request, error.what());
  }
}

std::string take_text(Value* value, std::string_view what) {
  std::string* text = value == nullptr ? nullptr : value->as<std::string>();
  if (text == nullptr) fail<FileError>("{}: expected {} to be a string", kBody, what);
  return std::move(*text);
}

std::vector<std::string> take_texts(Value& list) {
  Value::List* items = list.as<Value::List>();
  if (items == nullptr) fail<FileError>("{}: expected 'texts' to be a list of strings", kBody);
  if (std::ssize(*items) > kMostTexts)
    fail<FileError>("{}: 'texts' has more than the limit of {}", kBody, io::counted(kMostTexts, "text"));
  std::vector<std::string> texts;
  for (Value& item : *items) texts.push_back(take_text(&item, "each item of 'texts'"));
  return texts;
}

// JSON has one kind of number, and some clients write 3 as 3.0.
void make_whole_numbers_integers(Value& body) {
  for (Value::Member& member : *body.as<Value::Table>()) {
    const double* number = member.value.as<double>();
    if (number != nullptr && std::abs(*number) <= INT32_MAX && std::trunc(*number) == *number)
      member.value = static_cast<int64_t>(*number);
  }
}

// Bytes stand in for tokens, which only the model's thread has time to count.
void require_modest_reply(const Job& job) {
  const int64_t ranked =
      job.options.top > 0 ? std::min(job.options.top, job.model->intents) : job.model->intents;
  int64_t entries = 0;
  for (const std::string& text : job.texts) entries += ranked + std::ssize(text) * job.entries_per_token();
  if (entries <= PredictOptions::kMostEntries) return;
  throw Refusal(
      Status::too_large,
      formatted("the reply could hold more than the limit of {} probabilities; send less text, or ask "
                "for less with 'top', 'n_best' and 'probabilities'",
                io::with_commas(PredictOptions::kMostEntries)));
}

}  // namespace

Question read_prediction_request(const http::Request& request, ModelStore& models, double threshold) {
  return from_body(request, [&](Value& body) {
    Value* const text = body.find("text");
    Value* const texts = body.find("texts");
    if ((text == nullptr) == (texts == nullptr))
      fail<FileError>("{}: expected either 'text' or 'texts'", kBody);
    Job job;
    job.texts = text == nullptr ? take_texts(*texts) : std::vector{take_text(text, "'text'")};
    make_whole_numbers_integers(body);
    io::Settings keys(body, kBody, kBody);
    job.options = {.n_best = keys.integer("n_best", {0, PredictOptions::kMostBest}, 0),
                   .probabilities = keys.flag("probabilities", false),
                   .intent_threshold = keys.number("intent_threshold", {0, 1}, threshold),
                   .tokenized = keys.flag("tokenized", false),
                   .top = keys.integer("top", {0, INT32_MAX}, 0)};
    job.source = &model_named(models, keys.has("model") ? keys.text("model") : request.parameter("model"));
    job.model = job.source->current();
    require_modest_reply(job);
    return Question{std::move(job), [is_list = text == nullptr](std::span<const Prediction> predictions) {
                      io::JsonWriter json;
                      if (!is_list) return json.value(to_value(predictions[0])).take();
                      json.open_list();
                      for (const Prediction& prediction : predictions) json.value(to_value(prediction));
                      return json.close_list().take();
                    }};
  });
}

Question read_rasa_request(const http::Request& request, ModelStore& models, double threshold) {
  // To ignore it would answer in a format that the client does not expect.
  if (request.parameter("emulation_mode"))
    throw Refusal(Status::bad_request, "plait has no emulation_mode, and replies only in Rasa's own format");
  return from_body(request, [&](Value& body) {
    Job job{.options = {.intent_threshold = threshold, .top = kRasaRankingLength}};
    std::string text = take_text(body.find("text"), "'text'");
    job.source = &model_named(models, request.parameter("model"));
    job.model = job.source->current();
    if (std::optional<std::string> ready = rasa_payload_reply(text, kMostJsonValues))
      return Question{std::move(job),
                      [reply = std::move(*ready)](std::span<const Prediction>) { return reply; }};
    job.texts.push_back(std::move(text));
    return Question{std::move(job), [threshold](std::span<const Prediction> predictions) {
                      return rasa_reply(predictions[0], threshold);
                    }};
  });
}

ServedModel& model_named(ModelStore& models, const std::optional<std::string>& name) {
  if (!name) return models.all().front();
  const auto found = std::ranges::find(models.all(), *name, &ServedModel::name);
  if (found == models.all().end())
    throw Refusal(Status::not_found, io::unknown_name("model", *name, models.names()));
  return *found;
}

}  // namespace plait::serve
