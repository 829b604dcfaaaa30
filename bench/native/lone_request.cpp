// Times each sentence once as a call, and once as a request to a server on loopback that has the same model:
// bench_lone_request MODEL FILE PORT PAUSE_MICROSECONDS. Each line of the file is the body of a request.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "bench/native/timing.h"
#include "plait/tasks/tagger.h"

namespace {

using plait::bench::Clock;
using plait::bench::Seconds;

void require(bool holds, const char* failure) {
  if (!holds) throw std::runtime_error(failure);
}

class Connection {
 public:
  explicit Connection(uint16_t port) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    require(connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "cannot connect");
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(socket_); }

  // Returns once the whole reply is there.
  void ask(std::string_view request) {
    require(send(socket_, request.data(), request.size(), 0) == std::ssize(request), "cannot send");
    reply_.clear();
    while (!is_whole()) {
      const ssize_t count = recv(socket_, buffer_.data(), buffer_.size(), 0);
      require(count > 0, "the server closed the connection");
      reply_.append(buffer_.data(), count);
    }
    require(reply_.starts_with("HTTP/1.1 200 "), "a request failed");
  }

 private:
  bool is_whole() const {
    constexpr std::string_view kLength = "Content-Length: ";
    constexpr std::string_view kEndOfHead = "\r\n\r\n";
    const size_t head = reply_.find(kEndOfHead);
    if (head == std::string::npos) return false;
    const size_t length = reply_.find(kLength);
    require(length < head, "a reply has no length");
    const size_t body = std::stoul(reply_.substr(length + kLength.size(), 10));
    return reply_.size() >= head + kEndOfHead.size() + body;
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::array<char, 1 << 16> buffer_{};
  std::string reply_;
};

std::vector<double> seconds_of_each(const std::vector<std::string>& inputs, std::chrono::microseconds pause,
                                    plait::FunctionRef<void(std::string_view)> work) {
  std::vector<double> seconds;
  for (const std::string& input : inputs) {
    std::this_thread::sleep_for(pause);
    const Clock::time_point start = Clock::now();
    work(input);
    seconds.push_back(Seconds(Clock::now() - start).count());
  }
  return seconds;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

int main(int count, char** arguments) try {
  require(count == 5, "usage: bench_lone_request MODEL FILE PORT PAUSE_MICROSECONDS");
  std::vector<std::string> texts;
  std::vector<std::string> requests;
  std::ifstream file(arguments[2]);
  for (std::string body; std::getline(file, body);) {
    texts.push_back(nlohmann::json::parse(body).at("text"));
    requests.push_back("POST /model/parse HTTP/1.1\r\nHost: localhost\r\nContent-Length: " +
                       std::to_string(body.size()) + "\r\n\r\n" + body);
  }
  require(!texts.empty(), "the file has no request");
  const std::chrono::microseconds pause(std::stoi(arguments[4]));

  const plait::Tagger tagger = plait::load(arguments[1]);
  const std::vector<double> calls =
      seconds_of_each(texts, pause, [&](std::string_view text) { tagger.predict(text); });
  plait::bench::wait_until_threads_sleep();
  Connection connection(static_cast<uint16_t>(std::stoi(arguments[3])));
  const std::vector<double> trips =
      seconds_of_each(requests, pause, [&](std::string_view request) { connection.ask(request); });

  std::vector<double> added(calls.size());
  std::ranges::transform(trips, calls, added.begin(), std::minus());
  std::printf("{\"call\": %g, \"request\": %g, \"added\": %g}\n", median(calls), median(trips),
              median(added));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
