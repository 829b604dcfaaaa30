#include "plait/io/input.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "plait/io/gzip.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

constexpr size_t kReadBytes = size_t{64} << 10;

}  // namespace

Input::Input(File file) : name_(file.name()), file_(std::move(file)), buffer_(2 * kReadBytes, '\0') {}

Input::Input(const std::filesystem::path& path, int64_t position) : Input(File::open(path)) {
  // A pipe can be read from its start.
  if (position == 0) return;
  if (file_->size() < std::ssize(kGzipMagic) || file_->read_exactly(kGzipMagic.size()) != kGzipMagic) {
    file_->seek(position);
    origin_ = position;
    return;
  }
  while (this->position() < position && read_more())
    take(std::min<size_t>(unread().size(), position - this->position()));
}

Input::Input(std::string_view bytes, std::string name)
    : name_(std::move(name)), buffer_(bytes), end_(bytes.size()) {}

Input::Input(Input&& other) noexcept = default;
Input::~Input() = default;

bool Input::read_more() {
  if (!file_) return false;
  if (const size_t spent = holds_.empty() ? start_ : holds_.front() - origin_; spent > 0) {
    std::memmove(buffer_.data(), buffer_.data() + spent, end_ - spent);
    origin_ += static_cast<int64_t>(spent);
    start_ -= spent;
    end_ -= spent;
  }
  if (buffer_.size() - end_ < kReadBytes) buffer_.resize(2 * buffer_.size());
  const std::span<char> room = std::span(buffer_).subspan(end_);
  size_t count = 0;
  if (gunzip_) {
    count = gunzip_->read_some(*file_, room);
  } else {
    count = origin_ == 0 && end_ == 0 ? read_first() : file_->read_some(room);
  }
  end_ += count;
  if (count == 0) file_.reset();
  return count > 0;
}

std::string_view Input::peek(size_t count) {
  while (unread().size() < count && read_more()) {
  }
  return unread().substr(0, count);
}

void Input::rewind() {
  start_ = holds_.back() - origin_;
  release();
}

size_t Input::read_first() {
  size_t count = file_->read_some(buffer_);
  if (count == 1 && buffer_[0] == kGzipMagic[0]) count += file_->read_some(std::span(buffer_).subspan(1));
  const std::string_view first(buffer_.data(), count);
  if (!first.starts_with(kGzipMagic)) return count;
  gunzip_ = std::make_unique<Gunzip>(first);
  return gunzip_->read_some(*file_, buffer_);
}

std::string extension_of(const std::filesystem::path& path) {
  const std::string last = ascii_lower(path.extension().string());
  return last == ".gz" ? ascii_lower(path.stem().extension().string()) : last;
}

}  // namespace plait::io
