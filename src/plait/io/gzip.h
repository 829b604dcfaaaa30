#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "plait/io/file.h"

struct z_stream_s;

namespace plait::io {

inline constexpr std::string_view kGzipMagic = "\x1F\x8B";

// Unpacks a gzip file, which may be several joined.
class Gunzip {
 public:
  // `first` holds the bytes that were already read from the file.
  explicit Gunzip(std::string_view first);
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip();

  // As File::read_some.
  size_t read_some(File& file, std::span<char> buffer);

 private:
  bool refill(File& file);

  std::unique_ptr<z_stream_s> stream_;
  std::string packed_;
  bool between_members_ = false;
  bool has_more_output_ = false;
  // What may still come out. It is capped, so that a sound start cannot pay for a bomb behind it.
  int64_t allowance_;
};

}  // namespace plait::io
