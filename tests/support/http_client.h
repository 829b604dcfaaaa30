#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

#include "plait/io/json.h"

namespace plait::testing {

struct HttpReply {
  int status = 0;  // 0 if the connection was closed instead
  std::string body;

  io::Value json() const { return io::parse_json(body, "the reply"); }
};

// One connection to a port of loopback.
class HttpClient {
 public:
  explicit HttpClient(int port) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const timeval patience{.tv_sec = 120, .tv_usec = 0};
    ::setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0) return;
    ::close(socket_);
    throw std::runtime_error("cannot connect");
  }
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient() { ::close(socket_); }

  static std::string request(std::string_view method, std::string_view target, std::string_view body = "") {
    return std::string(method) + ' ' + std::string(target) +
           " HTTP/1.1\r\nHost: localhost\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
           std::string(body);
  }

  void send(std::string_view bytes) const { ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  HttpReply receive() {
    constexpr std::string_view kEnd = "\r\n\r\n";
    constexpr std::string_view kLength = "Content-Length: ";
    while (unread_.find(kEnd) == std::string::npos) {
      if (!read_more()) return {};
    }
    const size_t start = unread_.find(kEnd) + kEnd.size();
    const size_t length = std::stoul(unread_.substr(unread_.find(kLength) + kLength.size(), 20));
    while (unread_.size() < start + length) {
      if (!read_more()) return {};
    }
    HttpReply reply{std::stoi(unread_.substr(unread_.find(' '), 4)), unread_.substr(start, length)};
    unread_.erase(0, start + length);
    return reply;
  }

  HttpReply get(std::string_view target) {
    send(request("GET", target));
    return receive();
  }

  HttpReply post(std::string_view target, const io::Value::Table& body) {
    send(request("POST", target, io::to_json(body)));
    return receive();
  }

 private:
  bool read_more() {
    std::array<char, 4096> bytes{};
    const ssize_t count = ::recv(socket_, bytes.data(), bytes.size(), 0);
    if (count > 0) unread_.append(bytes.data(), static_cast<size_t>(count));
    return count > 0;
  }

  int socket_;
  std::string unread_;
};

}  // namespace plait::testing
