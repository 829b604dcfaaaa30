#pragma once

#include <filesystem>

#include "plait/io/partial_file.h"

namespace plait::io {

// Keeps other trainings out of a folder while it lasts. A process that is killed loses its claim.
class FolderClaim {
 public:
  // Makes the folder if need be, and removes it again if it stays empty. Throws if another has claimed it.
  explicit FolderClaim(const std::filesystem::path& folder);
  FolderClaim(const FolderClaim&) = delete;
  FolderClaim& operator=(const FolderClaim&) = delete;
  ~FolderClaim();

 private:
  Provisional folders_;
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace plait::io
