#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "plait/core/shared_bytes.h"

namespace plait::io {

// An open file or folder. Every failure is a FileError that names it.
class File {
 public:
  static File open(const std::filesystem::path& path);
  // Fails if the path exists. `name` stands for it in errors.
  static File create(const std::filesystem::path& path, std::string name);
  static File create(const std::filesystem::path& path) { return create(path, path.string()); }
  static File standard_input();

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const std::string& name() const { return name_; }
  int64_t size() const;

  void seek(int64_t offset);
  // Waits for at least one byte, and returns the count; 0 at the end.
  size_t read_some(std::span<char> buffer);
  // These read on all cores, and fail if the file ends early.
  void read_at(int64_t offset, std::span<char> buffer) const;
  std::string read_exactly(int64_t size) const;
  // Shows `use` each run of the first `size` bytes, and keeps none of them.
  void scan(int64_t size, const std::function<void(int64_t run, std::string_view)>& use) const;
  static constexpr int64_t kRunBytes = 256 << 10;
  // The first `size` bytes, which outlast the file's removal but must not be rewritten. None unless the file
  // is on a local disk: another host could take it away.
  std::optional<SharedBytes> map(int64_t size) const;
  void write(std::string_view bytes);
  // Returns when the contents are on the disk.
  void sync();

  enum class Lock : uint8_t { shared, exclusive };
  // Waits for an advisory lock, which lasts until the file is closed. Does nothing on a file system that has
  // no locks.
  void lock(Lock kind) const;

 private:
  File(int descriptor, std::string name, std::string_view action);
  [[noreturn]] void fail_to(std::string_view action) const;

  int descriptor_;
  std::string name_;
};

}  // namespace plait::io
