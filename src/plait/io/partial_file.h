#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/io/file.h"

// Writing that leaves nothing behind if it fails.
namespace plait::io {

inline constexpr std::string_view kPartialPrefix = ".plait-partial-";

// New files and folders, which are removed again unless they are kept.
class Provisional {
 public:
  Provisional() = default;
  Provisional(const Provisional&) = delete;
  Provisional& operator=(const Provisional&) = delete;
  ~Provisional();

  // With the folders above it, if need be.
  void make_folder(const std::filesystem::path& folder);
  void add(const std::filesystem::path& path) { paths_.push_back(path); }
  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  void keep() { paths_.clear(); }

 private:
  std::vector<std::filesystem::path> paths_;
};

// Fills a file under a passing name, puts it on the disk, and renames it to `path`. Without `permissions` it
// gets those of a file that it replaces.
void publish_file(const std::filesystem::path& path, FunctionRef<void(File&)> fill,
                  std::optional<std::filesystem::perms> permissions = {});

// The same for a file whose name depends on its contents: `fill` returns it. Until then `path` stands for it.
void publish_file_as(const std::filesystem::path& path, FunctionRef<std::filesystem::path(File&)> fill,
                     std::optional<std::filesystem::perms> permissions);

// As `publish_file`, for a path that a user gave. It follows a link.
void replace_file(const std::filesystem::path& path, FunctionRef<void(File&)> fill);

// Throws unless a file can be written and renamed there. Leaves nothing behind.
void require_writable(const std::filesystem::path& folder);

}  // namespace plait::io
