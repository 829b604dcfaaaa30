#include "plait/serve/server.h"

#include <atomic>
#include <chrono>
#include <latch>
#include <mutex>
#include <random>
#include <thread>

#include "plait/serve/parts/batcher.h"
#include "plait/serve/parts/refusal.h"
#include "plait/tasks/report.h"
#include "plait/tasks/train.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/http_client.h"
#include "support/trips.h"

// The server under many threads. The Python tests try its interface from outside.
namespace plait {
namespace {

using ::testing::AnyOf;
using testing::FailsWith;
using ::testing::HasSubstr;
using testing::HttpClient;
using testing::HttpReply;
using Strings = std::vector<std::string>;

Tagger trained(int64_t seed) {
  const testing::Scratch scratch;
  return train({.train = scratch.write("trips.txt", testing::trip_columns()),
                .config = scratch.write("trips.toml", testing::kTripRecipe),
                .seed = seed,
                .epochs = 3})
      .tagger;
}

std::string random_sentence(std::mt19937& random, size_t words) {
  const Strings known = {"fly", "from", "to", "boston", "denver", "zürich", "fare", "today"};
  std::string text = "word" + std::to_string(random());
  for (size_t word = 1; word < words; ++word) text += ' ' + known[random() % known.size()];
  return text;
}

std::string answer_of(const Tagger& tagger, const std::string& text) {
  return io::to_json(to_value(tagger.predict(text))) + '\n';
}

template <class Condition>
bool eventually(const Condition& holds) {
  for (int turn = 0; turn < 6000 && !holds(); ++turn)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return holds();
}

class Serving : public ::testing::Test {
 protected:
  Serving() {
    first.save(folder);
    options.log = [this](std::string_view line) {
      const std::lock_guard lock(mutex_);
      log_.append(line) += '\n';
    };
  }

  std::string log() {
    const std::lock_guard lock(mutex_);
    return log_;
  }

  // A job whose outcome goes to `finish`.
  static serve::Job job_of(serve::ServedModel& model, std::string text, decltype(serve::Job::finish) finish) {
    return {
        .source = &model, .model = model.current(), .texts = {std::move(text)}, .finish = std::move(finish)};
  }

  // The same model, with the time that it is believed to take for a byte.
  static std::shared_ptr<const serve::LoadedModel> at_cost(const serve::ServedModel& model, double seconds) {
    auto changed = std::make_shared<serve::LoadedModel>(*model.current());
    changed->seconds_per_byte = seconds;
    return changed;
  }

  const Tagger first = trained(1);
  const testing::Scratch scratch;
  const std::filesystem::path folder = scratch / "trips";
  ServeOptions options{.models = {folder}, .port = 0, .timeout_seconds = 120};

 private:
  std::mutex mutex_;
  std::string log_;
};

TEST_F(Serving, EveryAnswerIsThatOfOneWholeModelWhileModelsAreSwapped) {
  const Tagger second = trained(2);
  const Server server(options);
  std::atomic<int> of_second = 0;
  std::vector<std::jthread> clients;
  clients.reserve(6);
  for (uint32_t seed = 0; seed < 6; ++seed) {
    clients.emplace_back([&, seed](const std::stop_token& stop) {
      std::mt19937 random(seed);
      HttpClient client(server.port());
      while (!stop.stop_requested()) {
        // Some are long enough to queue, and some are bad.
        const std::string text = random_sentence(random, random() % 8 == 0 ? 900 : 6);
        if (random() % 8 == 0) {
          ASSERT_EQ(client.post("/v1/predict", {{"text", 7}}).status, 400);
        }
        const HttpReply reply = client.post("/v1/predict", {{"text", text}});
        ASSERT_THAT(reply.body, AnyOf(answer_of(first, text), answer_of(second, text)));
        of_second += reply.body == answer_of(second, text) ? 1 : 0;
        ASSERT_EQ(client.get("/metrics").status, 200);
      }
    });
  }
  HttpClient watcher(server.port());
  for (int swap = 0; swap < 5; ++swap) {
    const Tagger& next = swap % 2 == 0 ? second : first;
    next.save(folder, io::Overwrite::yes);
    ASSERT_TRUE(eventually(
        [&] { return watcher.post("/v1/predict", {{"text", "fare"}}).body == answer_of(next, "fare"); }));
  }
  EXPECT_TRUE(eventually([&] { return of_second > 0; }));
}

TEST_F(Serving, AModelWhoseFilesAreWrittenOverGoesOnAnswering) {
  const Server server(options);
  for (const auto& [name, bytes] : testing::contents_of(folder)) testing::write_file(folder / name, "");
  ASSERT_TRUE(eventually([&] { return !log().empty(); }));
  EXPECT_THAT(log(), HasSubstr("trips: keeping the model"));
  HttpClient client(server.port());
  EXPECT_EQ(client.post("/v1/predict", {{"text", "fare to denver"}}).body,
            answer_of(first, "fare to denver"));
  EXPECT_THAT(client.get("/metrics").body, HasSubstr("plait_model_stale{model=\"trips\"} 1"));
}

TEST_F(Serving, RepliesToPipelinedRequestsComeInTheirOrder) {
  const Server server(options);
  std::mt19937 random(1);
  Strings texts;
  std::string requests;
  for (const size_t words : {2000, 3, 1, 900, 5}) {
    texts.push_back(random_sentence(random, words));
    requests +=
        HttpClient::request("POST", "/v1/predict", io::to_json(io::Value::Table{{"text", texts.back()}}));
  }
  HttpClient client(server.port());
  client.send(requests);
  for (const std::string& text : texts) EXPECT_EQ(client.receive().body, answer_of(first, text));
}

TEST_F(Serving, ARequestIsReadHoweverItsBytesAreCut) {
  const Server server(options);
  const std::string request = HttpClient::request("POST", "/v1/predict", R"({"text": "to zürich"})");
  HttpClient client(server.port());
  for (size_t cut = 1; cut < request.size(); ++cut) {
    client.send(request.substr(0, cut));
    // By the time of this reply, the server has seen the first part alone.
    ASSERT_EQ(HttpClient(server.port()).get("/health").status, 200);
    client.send(request.substr(cut));
    ASSERT_EQ(client.receive().body, answer_of(first, "to zürich")) << cut;
    if (cut > 12) cut += 6;  // each cut waits for a delayed acknowledgement
  }
}

TEST_F(Serving, StoppingFinishesARequestThatHasBegun) {
  Server server(options);
  const std::string request = HttpClient::request("POST", "/v1/predict", R"({"text": "to boston"})");
  std::optional<HttpClient> client(server.port());
  client->send(request.substr(0, request.size() - 3));
  const std::jthread stopper([&] { server.stop(); });
  ASSERT_TRUE(eventually([&] {
    try {
      const HttpClient late(server.port());
      return false;
    } catch (const std::runtime_error&) {
      return true;
    }
  }));
  client->send(request.substr(request.size() - 3));
  EXPECT_EQ(client->receive().body, answer_of(first, "to boston"));
  EXPECT_EQ(client->receive().status, 0);
  client.reset();
}

TEST_F(Serving, JobsThatArriveTogetherShareAPassAndOnlyTheBadOneFails) {
  serve::ServedModel model(folder, options);
  serve::Batcher batcher(options);
  const auto brief = at_cost(model, 0);
  const auto outcomes_of = [&](const Strings& texts) {
    Strings outcomes(texts.size());
    std::vector<serve::Job> jobs;
    for (size_t place = 0; place < texts.size(); ++place) {
      const auto keep = [&, place](std::span<const Prediction> found, const std::exception_ptr& failure) {
        outcomes[place] = failure ? "failed" : found[0].sentence;
      };
      jobs.emplace_back(job_of(model, texts[place], keep)).model = brief;
    }
    batcher.submit(std::move(jobs));
    return outcomes;
  };
  EXPECT_EQ(outcomes_of({"to boston", "fare", "to denver"}), Strings({"to boston", "fare", "to denver"}));
  EXPECT_EQ(model.batches, 1);
  EXPECT_EQ(outcomes_of({"to boston", "not UTF-8: \xff", "fare"}), Strings({"to boston", "failed", "fare"}));
}

TEST_F(Serving, AFullQueueRefusesAtOnceAndHoldsUpNoShorterJob) {
  options.max_waiting = 2;
  serve::ServedModel model(folder, options);
  std::latch has_begun(1);
  std::latch may_end(1);
  std::atomic<int> answered = 0;
  std::atomic<int> refused = 0;
  serve::Batcher batcher(options);
  const auto submit = [&](double seconds_per_byte, decltype(serve::Job::finish) finish) {
    std::vector<serve::Job> jobs;
    jobs.emplace_back(job_of(model, "fare", std::move(finish))).model = at_cost(model, seconds_per_byte);
    batcher.submit(std::move(jobs));
  };
  const auto count = [&](std::span<const Prediction> /*found*/, const std::exception_ptr& failure) {
    try {
      if (failure) std::rethrow_exception(failure);
      ++answered;
    } catch (const serve::Refusal& refusal) {
      refused += refusal.status == http::Status::too_many_requests ? 1 : 0;
    }
  };
  constexpr double kLong = 0.1;
  constexpr double kOrdinary = 0.001;
  submit(kLong, [&](std::span<const Prediction> /*found*/, const std::exception_ptr& /*failure*/) {
    has_begun.count_down();
    may_end.wait();
  });
  has_begun.wait();
  for (int job = 0; job < 5; ++job) submit(kLong, count);
  EXPECT_EQ(refused, 3);
  submit(kOrdinary, count);
  EXPECT_TRUE(eventually([&] { return answered == 1; }));
  may_end.count_down();
  batcher.stop();
  EXPECT_EQ(answered, 3);
}

TEST_F(Serving, WrongOptionsAreRefusedBeforeItListens) {
  const auto start_with = [&](const auto& change) {
    ServeOptions changed = options;
    change(changed);
    return [changed] { const Server server(changed); };
  };
  EXPECT_THAT(start_with([](ServeOptions& o) { o.host = "0.0.0.0"; }), FailsWith("needs a token"));
  EXPECT_THAT(start_with([](ServeOptions& o) { o.token = ""; }), FailsWith("the token is empty"));
  EXPECT_THAT(start_with([](ServeOptions& o) { o.models.clear(); }), FailsWith("at least one model"));
  EXPECT_THAT(start_with([&](ServeOptions& o) { o.models.push_back(folder / ""); }),
              FailsWith("named 'trips'"));
  EXPECT_THAT(start_with([](ServeOptions& o) { o.intent_threshold = 1.5; }), FailsWith("from 0 to 1"));
  const Server server(options);
  EXPECT_THAT(start_with([&](ServeOptions& o) { o.port = server.port(); }), FailsWith("cannot listen on"));
}

}  // namespace
}  // namespace plait
