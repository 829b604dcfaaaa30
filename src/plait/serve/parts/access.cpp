#include "plait/serve/parts/access.h"

#include <algorithm>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/serve/parts/refusal.h"

namespace plait::serve {
namespace {

// Without its port, and without the brackets of an IPv6 address.
std::string name_in(std::string_view host) {
  return io::ascii_lower(host.starts_with('[') ? host.substr(1, host.find(']') - 1)
                                               : host.substr(0, host.find(':')));
}

// Its time does not tell how much of a guess was right.
bool is_secret(std::string_view guess, std::string_view secret) {
  size_t difference = guess.size() ^ secret.size();
  for (size_t place = 0; place < guess.size(); ++place)
    difference |= static_cast<uint8_t>(guess[place] ^ secret[place % secret.size()]);
  return difference == 0;
}

}  // namespace

Access::Access(const ServeOptions& options, const http::Address& address)
    : is_loopback_(address.is_loopback),
      hosts_{"localhost", io::ascii_lower(options.host)},
      token_(options.token) {
  for (const std::string& host : options.allowed_hosts) hosts_.push_back(name_in(host));
  if (token_ && options.no_token) fail("a token was given together with --no-token; leave out one of them");
  if (token_ && token_->empty()) fail("the token is empty");
  if (token_ && !std::ranges::all_of(*token_, [](char c) { return c > ' ' && c <= '~'; }))
    fail("the token must be visible ASCII characters, with no spaces");
  if (!is_loopback_ && !token_ && !options.no_token) {
    fail(
        "other machines can reach {}, so the server needs a token; set PLAIT_TOKEN or pass --token-file, or "
        "pass --no-token to let anyone ask",
        io::in_quotes(options.host));
  }
}

void Access::check_host(const http::Request& request) const {
  if (!is_loopback_ || request.host.empty()) return;
  const std::string name = name_in(request.host);
  if (std::ranges::count(hosts_, name) > 0 || http::is_loopback_address(name)) return;
  throw Refusal(http::Status::forbidden,
                formatted("the server is on loopback, and does not answer for the host {}; behind a proxy, "
                          "start it with --allow-host",
                          io::in_quotes(name)));
}

void Access::check_token(const http::Request& request) const {
  if (!token_) return;
  std::string_view credentials = request.authorization;
  if (io::ascii_lower(io::take_word(credentials)) == "bearer" && is_secret(io::trimmed(credentials), *token_))
    return;
  std::string in_query = request.parameter("token").value_or("");
  std::ranges::replace(in_query, ' ', '+');  // a token in Base64 is often pasted without escapes
  if (is_secret(in_query, *token_)) return;
  throw Refusal(
      http::Status::unauthorized,
      "the token is missing or wrong; send it as 'Authorization: Bearer TOKEN', or as '?token=TOKEN'");
}

}  // namespace plait::serve
