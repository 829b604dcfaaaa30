#include "plait/io/partial_file.h"

#include <algorithm>
#include <cstdio>
#include <random>
#include <system_error>

#include "plait/core/format.h"

namespace plait::io {
namespace {

namespace fs = std::filesystem;

// Containers on one volume have the same process ids, so the name is random.
fs::path partial_name(const fs::path& folder) {
  std::random_device entropy;
  return folder / formatted("{}{:08x}{:08x}", kPartialPrefix, entropy(), entropy());
}

File create_partial(const fs::path& folder, std::string name, Provisional& made) {
  const fs::path path = partial_name(folder);
  File file = File::create(path, std::move(name));
  made.add(path);
  return file;
}

}  // namespace

// A folder that holds anything else by now stays.
Provisional::~Provisional() {
  std::for_each(paths_.rbegin(), paths_.rend(), [](const fs::path& path) { std::remove(path.c_str()); });
}

void Provisional::make_folder(const fs::path& folder) {
  if (folder.empty()) fail<FileError>("expected the name of a folder, got an empty one");
  fs::path reached;
  for (const fs::path& step : folder) {
    reached /= step;
    std::error_code error;
    if (fs::create_directory(reached, error)) add(reached);
    if (!error) continue;
    fail<FileError>("cannot make the folder {}: {}", reached.string(),
                    error == std::errc::file_exists ? "a file has that name" : error.message());
  }
}

void publish_file(const fs::path& path, FunctionRef<void(File&)> fill, std::optional<fs::perms> permissions) {
  const auto fill_and_name = [&](File& file) {
    fill(file);
    return path.filename();
  };
  publish_file_as(path, fill_and_name, permissions);
}

void publish_file_as(const fs::path& path, FunctionRef<fs::path(File&)> fill,
                     std::optional<fs::perms> permissions) {
  Provisional made;
  File file = create_partial(path.parent_path(), path.string(), made);
  const fs::path& partial = made.paths()[0];
  std::error_code error;
  if (const fs::file_status old = fs::status(path, error); !permissions && fs::is_regular_file(old))
    permissions = old.permissions();
  if (permissions) fs::permissions(partial, *permissions & fs::perms::all, error);
  const fs::path named = path.parent_path() / fill(file);
  file.sync();
  fs::rename(partial, named, error);
  if (error) fail<FileError>("cannot write {}: {}", named.string(), error.message());
  made.keep();
}

void replace_file(const fs::path& path, FunctionRef<void(File&)> fill) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) fail<FileError>("cannot write {}: {}", path.string(), error.message());
  if (fs::exists(target, error) && !fs::is_regular_file(target, error))
    fail<FileError>("cannot write {}: it is not a plain file", path.string());
  if (target.has_parent_path() && !fs::is_directory(target.parent_path(), error))
    fail<FileError>("cannot write {}: there is no folder {}", path.string(), target.parent_path().string());
  publish_file(target, fill);
}

void require_writable(const fs::path& folder) {
  Provisional made;
  made.make_folder(folder);
  create_partial(folder, "a file in " + folder.string(), made).write(kPartialPrefix);
  // Some mounts of object stores can write but not rename.
  const fs::path written = made.paths().back();
  made.add(partial_name(folder));
  std::error_code error;
  fs::rename(written, made.paths().back(), error);
  if (error)
    fail<FileError>("cannot rename a file in {}, as saving does: {}", folder.string(), error.message());
}

}  // namespace plait::io
