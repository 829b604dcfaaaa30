#include "plait/io/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <new>

#include "plait/core/format.h"
#include "plait/io/limits.h"

namespace plait::io {
namespace {

constexpr size_t kPackedBytes = size_t{64} << 10;
constexpr size_t kMostAtOnce = size_t{1} << 20;
constexpr int kGzipWindow = MAX_WBITS + 16;

}  // namespace

Gunzip::Gunzip(std::string_view first)
    : stream_(std::make_unique<z_stream>()), packed_(first), allowance_(kGzipBytesOfAnyRatio) {
  packed_.resize(std::max(first.size(), kPackedBytes));
  stream_->next_in = reinterpret_cast<Bytef*>(packed_.data());
  stream_->avail_in = static_cast<uInt>(first.size());
  if (inflateInit2(stream_.get(), kGzipWindow) != Z_OK) throw std::bad_alloc();
}

Gunzip::~Gunzip() { inflateEnd(stream_.get()); }

size_t Gunzip::read_some(File& file, std::span<char> buffer) {
  const size_t room = std::min(buffer.size(), kMostAtOnce);
  stream_->next_out = reinterpret_cast<Bytef*>(buffer.data());
  stream_->avail_out = static_cast<uInt>(room);
  while (stream_->avail_out == room) {
    if (stream_->avail_in == 0 && !has_more_output_ && !refill(file)) {
      if (between_members_) return 0;
      fail<FileError>("{}: the gzip data is cut short", file.name());
    }
    // Tools that write whole blocks pad the file with zeros.
    if (between_members_ && *stream_->next_in == 0) {
      ++stream_->next_in;
      --stream_->avail_in;
      continue;
    }
    const uInt given = stream_->avail_in;
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    allowance_ += kMaxGzipRatio * (given - stream_->avail_in);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      fail<FileError>("{}: the gzip data is damaged: {}", file.name(), stream_->msg ? stream_->msg : "");
    between_members_ = status == Z_STREAM_END;
    has_more_output_ = !between_members_ && stream_->avail_out == 0;
    if (between_members_) inflateReset(stream_.get());
  }
  const size_t count = room - stream_->avail_out;
  allowance_ = std::min(allowance_ - static_cast<int64_t>(count), kGzipBytesOfAnyRatio);
  if (allowance_ < 0) {
    fail<FileError>(
        "{}: it unpacks to more than the limit of {} times its size; if it is sound, gunzip it first",
        file.name(), kMaxGzipRatio);
  }
  return count;
}

bool Gunzip::refill(File& file) {
  stream_->next_in = reinterpret_cast<Bytef*>(packed_.data());
  stream_->avail_in = static_cast<uInt>(file.read_some(packed_));
  return stream_->avail_in > 0;
}

}  // namespace plait::io
