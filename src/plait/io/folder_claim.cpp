#include "plait/io/folder_claim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "plait/core/format.h"

namespace plait::io {

FolderClaim::FolderClaim(const std::filesystem::path& folder) : path_(folder / ".plait-training") {
  folders_.make_folder(folder);
  while (true) {
    descriptor_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor_ < 0)
      fail<FileError>("cannot create a file in {}: {}", folder.string(),
                      std::generic_category().message(errno));
    // Any other failure is of a file system without locks.
    if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      ::close(descriptor_);
      fail<FileError>("another training is writing to {}; wait for it, or choose another folder",
                      folder.string());
    }
    // The last holder may have removed the file since it was opened.
    if (struct stat status{}; ::fstat(descriptor_, &status) != 0 || status.st_nlink > 0) return;
    ::close(descriptor_);
  }
}

FolderClaim::~FolderClaim() {
  ::unlink(path_.c_str());
  ::close(descriptor_);
}

}  // namespace plait::io
