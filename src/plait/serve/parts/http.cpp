#include "plait/serve/parts/http.h"

#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <unordered_set>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/serve/parts/background.h"

namespace plait::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;

constexpr size_t kMaxHeaderBytes = 16 << 10;
constexpr size_t kReadBytes = 16 << 10;
constexpr int64_t kMostRefusedConnections = 256;  // any more are closed without a reply
// Longer than the minute for which proxies and load balancers keep a connection, so they close it first.
constexpr auto kKeepAlive = 75s;
constexpr auto kLinger = 2s;
// At a stop, a request may already be on its way over an idle connection.
constexpr auto kIdleWhileStopping = 100ms;
constexpr auto kSweepPeriod = 100ms;

std::string copy_of(boost::beast::string_view text) { return {text.data(), text.size()}; }

struct Shared {
  const ServeOptions& options;
  Handler* handler = nullptr;
  std::atomic<int64_t> admitted = 0;
  std::atomic<int64_t> refused = 0;
};

class Connection;

// A thread with its connections, which no other thread touches.
class Loop {
 public:
  explicit Loop(Shared& its_shared) : shared(its_shared) {}

  Executor executor() { return context_.get_executor(); }
  bool is_stopping() const { return !idle_work_.owns_work(); }

  void run();
  void adopt(Socket socket, bool is_admitted);
  void forget(const std::shared_ptr<Connection>& connection);
  void hand_over(Exchange exchange);
  void stop();

  Shared& shared;

 private:
  void sweep_later();

  asio::io_context context_{/*concurrency_hint=*/1};
  asio::executor_work_guard<Executor> idle_work_{executor()};
  Timer sweep_{executor()};
  std::unordered_set<std::shared_ptr<Connection>> connections_;
  std::vector<Exchange> ready_;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Loop& loop, Socket socket, bool is_admitted)
      : loop_(loop), options_(loop.shared.options), socket_(std::move(socket)), is_admitted_(is_admitted) {}

  void start() {
    socket_.set_option(tcp::no_delay(true), ignored_);
    if (is_admitted_) return await_request(timeout());
    refuse(Status::unavailable, formatted("the server has its limit of {}; try again later",
                                          io::counted(options_.max_connections, "connection")));
  }

  void hurry() {
    if (phase_ == Phase::idle) deadline_ = std::min(deadline_, Clock::now() + kIdleWhileStopping);
  }

  void check_deadline(Clock::time_point now) {
    if (now < deadline_ || phase_ == Phase::answering) return;
    // A busy thread may not have seen yet what came in time.
    if (phase_ == Phase::idle && socket_.available(ignored_) > 0) return;
    if (phase_ != Phase::reading) return close();
    is_late_ = true;
    socket_.cancel(ignored_);
  }

 private:
  enum class Phase : uint8_t { idle, reading, answering, writing, lingering };

  std::chrono::seconds timeout() const { return std::chrono::seconds(options_.timeout_seconds); }

  void enter(Phase phase, Clock::duration allowed) {
    phase_ = phase;
    deadline_ = Clock::now() + allowed;
  }

  void await_request(Clock::duration allowed) {
    enter(Phase::idle, loop_.is_stopping() ? kIdleWhileStopping : allowed);
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(options_.max_body_bytes);
    header_bytes_ = 0;
    is_head_ = has_continued_ = is_late_ = false;
    parse();
  }

  void read() {
    socket_.async_read_some(buffer_.prepare(kReadBytes),
                            [this, self = shared_from_this()](const error_code& error, size_t count) {
                              if (error && !(is_late_ && error == asio::error::operation_aborted))
                                return close();
                              if (phase_ == Phase::lingering) return read();
                              buffer_.commit(count);
                              parse();
                            });
  }

  void parse() {
    error_code error;
    while (buffer_.size() > 0 && !parser_->is_done() && !error) {
      if (phase_ == Phase::idle) enter(Phase::reading, timeout());
      const bool in_header = !parser_->is_header_done();
      const size_t used = parser_->put(buffer_.data(), error);
      buffer_.consume(used);
      if (in_header) header_bytes_ += used;
    }
    // The parser's own limit holds neither for a header that comes in parts, nor for those of chunks.
    if (error == beast::error::header_limit || header_bytes_ > kMaxHeaderBytes ||
        (error == beast::error::need_more && buffer_.size() > kMaxHeaderBytes)) {
      return refuse(Status::header_too_large,
                    formatted("the header is larger than the limit of {} bytes", kMaxHeaderBytes));
    }
    if (error == beast::error::body_limit) {
      return refuse(Status::too_large,
                    formatted("the body is larger than the limit of {} bytes", options_.max_body_bytes));
    }
    if (error && error != beast::error::need_more)
      return refuse(Status::bad_request, "the request is not valid HTTP: " + error.message());
    if (parser_->is_done()) return hand_over();
    if (is_late_) {
      return refuse(Status::request_timeout, formatted("the request did not arrive within {}",
                                                       io::counted(options_.timeout_seconds, "second")));
    }
    if (!parser_->is_header_done() || std::exchange(has_continued_, true) ||
        !boost::beast::iequals(parser_->get()[beast::field::expect], "100-continue"))
      return read();
    output_ = "HTTP/1.1 100 Continue\r\n\r\n";
    write();
  }

  void hand_over() {
    beast::request<beast::string_body>& message = parser_->get();
    const size_t hosts = message.count(beast::field::host);
    if (hosts > 1 || (hosts == 0 && message.version() > 10))
      return refuse(Status::bad_request, "the request must have one Host header");
    // A proxy might read such a body otherwise, and the rest would pass for a request.
    if (message.count(beast::field::transfer_encoding) > 0 && !parser_->chunked())
      return refuse(Status::bad_request, "the only transfer encoding is chunked");
    phase_ = Phase::answering;
    is_head_ = message.method() == beast::verb::head;
    loop_.hand_over({.request = {.method = is_head_ ? "GET" : copy_of(message.method_string()),
                                 .target = copy_of(message.target()),
                                 .host = copy_of(message[beast::field::host]),
                                 .authorization = copy_of(message[beast::field::authorization]),
                                 .body = std::move(message.body())},
                     .respond = [self = shared_from_this()](Response response) {
                       asio::dispatch(self->loop_.executor(), [self, sent = std::move(response)] {
                         self->send(sent, self->parser_->keep_alive());
                       });
                     }});
  }

  void refuse(Status status, std::string_view problem) {
    send(loop_.shared.handler->refuse(status, problem), /*keeps_alive=*/false);
  }

  // Beast's serializer would take a tenth of what HTTP adds to a lone request.
  void send(const Response& response, bool keeps_alive) {
    keeps_alive_ = keeps_alive && !loop_.is_stopping();
    output_.append("HTTP/1.1 ").append(std::to_string(static_cast<int>(response.status))) += ' ';
    output_.append(reason_of(response.status)) += "\r\n";
    const auto add = [this](std::string_view name, std::string_view value) {
      output_.append(name).append(": ").append(value) += "\r\n";
    };
    add("Connection", keeps_alive_ ? "keep-alive" : "close");
    add("Content-Type", response.content_type);
    add("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response.headers) add(name, value);
    add("Content-Length", std::to_string(response.body.size()));
    output_ += "\r\n";
    if (!is_head_) output_ += response.body;
    enter(Phase::writing, timeout());
    write();
  }

  void write() {
    asio::async_write(socket_, asio::buffer(output_),
                      [this, self = shared_from_this()](const error_code& error, size_t) {
                        if (error) return close();
                        output_.clear();
                        if (output_.capacity() > kReadBytes) output_.shrink_to_fit();
                        if (phase_ == Phase::reading) return read();
                        if (keeps_alive_) return await_request(kKeepAlive);
                        // To close with input unread would reset the connection, and the client might never
                        // see the reply.
                        socket_.shutdown(Socket::shutdown_send, ignored_);
                        enter(Phase::lingering, kLinger);
                        read();
                      });
  }

  void close() {
    if (!socket_.is_open()) return;
    --(is_admitted_ ? loop_.shared.admitted : loop_.shared.refused);
    socket_.close(ignored_);
    loop_.forget(shared_from_this());
  }

  Loop& loop_;
  const ServeOptions& options_;
  Socket socket_;
  bool is_admitted_;
  Phase phase_ = Phase::idle;
  Clock::time_point deadline_;
  boost::beast::flat_buffer buffer_;
  std::optional<beast::request_parser<beast::string_body>> parser_;
  size_t header_bytes_ = 0;
  bool is_head_ = false;
  bool has_continued_ = false;
  bool is_late_ = false;
  bool keeps_alive_ = false;
  std::string output_;
  error_code ignored_;
};

void Loop::run() {
  while (!context_.stopped()) {
    try {
      context_.run();
    } catch (const std::exception& error) {
      shared.options.log(formatted("a connection has failed: {}", error.what()));
    }
  }
}

void Loop::adopt(Socket socket, bool is_admitted) {
  if (connections_.empty()) sweep_later();
  (*connections_.insert(std::make_shared<Connection>(*this, std::move(socket), is_admitted)).first)->start();
}

void Loop::forget(const std::shared_ptr<Connection>& connection) {
  connections_.erase(connection);
  if (connections_.empty()) sweep_.cancel();
}

// The handler is called after the events that are at hand, so it waits for nothing, and under load gets a
// batch.
void Loop::hand_over(Exchange exchange) {
  if (connections_.size() == 1) return shared.handler->handle({&exchange, 1});
  ready_.push_back(std::move(exchange));
  if (ready_.size() > 1) return;
  asio::post(executor(), [this] {
    std::vector<Exchange> exchanges = std::exchange(ready_, {});
    shared.handler->handle(exchanges);
  });
}

void Loop::stop() {
  idle_work_.reset();
  for (const std::shared_ptr<Connection>& connection : connections_) connection->hurry();
}

// One timer for all connections costs a request less than one of its own.
void Loop::sweep_later() {
  sweep_.expires_after(kSweepPeriod);
  sweep_.async_wait([this](const error_code& cancelled) {
    if (cancelled || connections_.empty()) return;
    sweep_later();
    const Clock::time_point now = Clock::now();
    for (auto next = connections_.begin(); next != connections_.end();)
      std::shared_ptr(*next++)->check_deadline(now);
  });
}

}  // namespace

class Listener::State {
 public:
  State(const Address& address, const ServeOptions& options) : shared{options} {
    tcp::endpoint endpoint(asio::ip::make_address(address.numeric), static_cast<uint16_t>(options.port));
    const std::string host = endpoint.address().is_v6() ? '[' + address.numeric + ']' : address.numeric;
    try {
      acceptor_ = {loops_[0].executor(), endpoint};
    } catch (const boost::system::system_error& error) {
      fail<FileError>("cannot listen on {}:{}: {}; choose another --host or --port", host, options.port,
                      error.code().message());
    }
    acceptor_.non_blocking(true);
    port = acceptor_.local_endpoint().port();
    url = formatted("http://{}:{}", host, port);
  }

  void start(int threads) {
    while (std::ssize(loops_) < threads) loops_.emplace_back(shared);
    accept_later();
    for (Loop& loop : loops_) threads_.push_back(serve::in_background([&loop] { loop.run(); }));
  }

  void stop() {
    asio::post(loops_[0].executor(), [this] {
      accept_waiting();
      acceptor_.close();
      for (Loop& loop : loops_) asio::post(loop.executor(), [&loop] { loop.stop(); });
    });
    threads_.clear();
  }

  Shared shared;
  int port = 0;
  std::string url;

 private:
  void accept_later() {
    acceptor_.async_wait(tcp::acceptor::wait_read, [this](const error_code& /*error*/) {
      if (!acceptor_.is_open()) return;
      if (accept_waiting()) return accept_later();
      pause_.expires_after(kSweepPeriod);
      pause_.async_wait([this](const error_code& /*error*/) { accept_later(); });
    });
  }

  // False if the system has no room for another connection.
  bool accept_waiting() {
    while (true) {
      Loop& loop = loops_[next_loop_ % loops_.size()];
      error_code error;
      Socket socket = acceptor_.accept(loop.executor(), error);
      if (error == asio::error::connection_aborted) continue;
      if (error) return error == asio::error::would_block;
      const bool is_admitted = shared.admitted < shared.options.max_connections;
      if (!is_admitted && shared.refused >= kMostRefusedConnections) continue;
      ++(is_admitted ? shared.admitted : shared.refused);
      ++next_loop_;
      asio::post(loop.executor(), [&loop, is_admitted, accepted = std::move(socket)]() mutable {
        loop.adopt(std::move(accepted), is_admitted);
      });
    }
  }

  std::deque<Loop> loops_;
  asio::basic_socket_acceptor<tcp, Executor> acceptor_{loops_.emplace_back(shared).executor()};
  Timer pause_{loops_[0].executor()};
  size_t next_loop_ = 0;
  std::vector<std::jthread> threads_;
};

std::string_view reason_of(Status status) {
  const boost::beast::string_view reason = beast::obsolete_reason(static_cast<beast::status>(status));
  return {reason.data(), reason.size()};
}

Address resolve(const std::string& host) {
  asio::io_context context;
  error_code error;
  const tcp::resolver::results_type found = tcp::resolver(context).resolve(host, "0", {}, error);
  if (error) fail("cannot find the address of the host {}: {}", io::in_quotes(host), error.message());
  // Many clients try IPv4 alone for a name such as localhost.
  const auto v4 = std::find_if(found.begin(), found.end(),
                               [](const auto& entry) { return entry.endpoint().address().is_v4(); });
  const asio::ip::address address = (v4 == found.end() ? found.begin() : v4)->endpoint().address();
  return {address.to_string(), address.is_loopback()};
}

bool is_loopback_address(const std::string& text) {
  error_code error;
  return asio::ip::make_address(text, error).is_loopback();
}

Listener::Listener(const Address& address, const ServeOptions& options)
    : state_(std::make_unique<State>(address, options)) {}

Listener::~Listener() { state_->stop(); }

const std::string& Listener::url() const { return state_->url; }

int Listener::port() const { return state_->port; }

int64_t Listener::connections() const { return state_->shared.admitted; }

void Listener::start(Handler& handler, int threads) {
  state_->shared.handler = &handler;
  state_->start(threads);
}

void Listener::stop() { state_->stop(); }

}  // namespace plait::http
