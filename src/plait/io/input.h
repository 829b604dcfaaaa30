#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/io/file.h"

namespace plait::io {

class Gunzip;

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The bytes of a file or a pipe, unpacked if they are gzip, in a buffer that lets a reader look ahead.
class Input {
 public:
  explicit Input(File file);
  // `position` counts unpacked bytes, so a gzip file is read up to there.
  Input(const std::filesystem::path& path, int64_t position);
  Input(std::string_view bytes, std::string name);
  Input(Input&& other) noexcept;
  ~Input();

  const std::string& name() const { return name_; }
  // Known after the first read.
  bool is_gzip() const { return gunzip_ != nullptr; }
  int64_t position() const { return origin_ + static_cast<int64_t>(start_); }

  // What has arrived and is not yet taken. It is valid until more is read.
  std::string_view unread() const { return {buffer_.data() + start_, end_ - start_}; }
  void take(size_t count) { start_ += count; }
  // Waits for at least one more byte. False at the end.
  bool read_more();
  // The next `count` bytes, or all that are left.
  std::string_view peek(size_t count);

  // Keeps all bytes from here on until `release`, or until `rewind` comes back here. Holds nest.
  void hold() { holds_.push_back(position()); }
  void release() { holds_.pop_back(); }
  void rewind();

 private:
  size_t read_first();

  std::string name_;
  std::optional<File> file_;  // until its end
  std::unique_ptr<Gunzip> gunzip_;
  std::string buffer_;
  int64_t origin_ = 0;  // the position of the buffer's first byte
  size_t start_ = 0;
  size_t end_ = 0;
  std::vector<int64_t> holds_;
};

// In lower case, with its dot, and without a ".gz" after it.
std::string extension_of(const std::filesystem::path& path);

}  // namespace plait::io
