#include "plait/io/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/huge_pages.h"
#include "plait/core/threads.h"

namespace plait::io {
namespace {

template <class Call>
auto uninterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

bool is_local(int descriptor) {
  // Older system headers lack these two.
  constexpr uint32_t kXfs = 0x58465342;
  constexpr uint32_t kZfs = 0x2FC12FC1;
  constexpr std::array<uint32_t, 8> kLocal = {EXT4_SUPER_MAGIC,      kXfs,          BTRFS_SUPER_MAGIC,
                                              F2FS_SUPER_MAGIC,      kZfs,          TMPFS_MAGIC,
                                              OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC};
  struct statfs status{};
  return ::fstatfs(descriptor, &status) == 0 &&
         std::ranges::count(kLocal, static_cast<uint32_t>(status.f_type)) > 0;
}

}  // namespace

File::File(int descriptor, std::string name, std::string_view action)
    : descriptor_(descriptor), name_(std::move(name)) {
  if (descriptor_ < 0) fail_to(action);
}

File File::open(const std::filesystem::path& path) {
  return {::open(path.c_str(), O_RDONLY | O_CLOEXEC), path.string(), "open"};
}

File File::create(const std::filesystem::path& path, std::string name) {
  return {::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), std::move(name), "create"};
}

File File::standard_input() { return {::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "standard input", "open"}; }

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

int64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail_to("read");
  return status.st_size;
}

void File::seek(int64_t offset) {
  if (::lseek(descriptor_, offset, SEEK_SET) < 0) fail_to("read");
}

size_t File::read_some(std::span<char> buffer) {
  const ssize_t count = uninterrupted([&] { return ::read(descriptor_, buffer.data(), buffer.size()); });
  if (count < 0) fail_to("read");
  return count;
}

void File::read_at(int64_t offset, std::span<char> buffer) const {
  parallel_ranges(std::ssize(buffer), kRunBytes, [&](int64_t first, int64_t last) {
    for (int64_t at = first; at < last;) {
      const ssize_t count =
          uninterrupted([&] { return ::pread(descriptor_, &buffer[at], last - at, offset + at); });
      if (count < 0) fail_to("read");
      if (count == 0)
        fail<FileError>("{}: expected {} bytes, but the file ends early", name_, offset + std::ssize(buffer));
      at += count;
    }
  });
}

std::string File::read_exactly(int64_t size) const {
  std::string bytes;
  bytes.reserve(size);
  prefer_huge_pages(bytes.data(), size);
  bytes.resize(size);
  read_at(0, bytes);
  return bytes;
}

void File::scan(int64_t size, const std::function<void(int64_t, std::string_view)>& use) const {
  parallel_ranges(size, kRunBytes, [&](int64_t first, int64_t last) {
    const Buffer<char> run(kRunBytes);
    read_at(first, std::span(run.data(), last - first));
    use(first / kRunBytes, std::string_view(run.data(), last - first));
  });
}

std::optional<SharedBytes> File::map(int64_t size) const {
  if (!is_local(descriptor_)) return {};
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (address == MAP_FAILED) return {};
  return SharedBytes::of_mapping(address, size);
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = uninterrupted([&] { return ::write(descriptor_, bytes.data(), bytes.size()); });
    if (count < 0) fail_to("write");
    bytes.remove_prefix(count);
  }
}

void File::sync() {
  // EINVAL: the file system has nothing to sync for this kind of file.
  if (uninterrupted([&] { return ::fsync(descriptor_); }) != 0 && errno != EINVAL) fail_to("write");
}

void File::lock(Lock kind) const {
  uninterrupted([&] { return ::flock(descriptor_, kind == Lock::shared ? LOCK_SH : LOCK_EX); });
}

void File::fail_to(std::string_view action) const {
  fail<FileError>("cannot {} {}: {}", action, name_, std::generic_category().message(errno));
}

}  // namespace plait::io
