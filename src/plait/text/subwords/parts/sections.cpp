#include "plait/text/subwords/parts/sections.h"

#include <cstring>

#include "plait/core/format.h"
#include "plait/io/checksum.h"

namespace plait::text::subwords {
namespace {

constexpr std::string_view kSignature = "plaitsub";
constexpr uint64_t kVersion = 1;

void append_number(std::string& bytes, uint64_t number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

uint64_t take_number(std::string_view& bytes) {
  uint64_t number = 0;
  std::memcpy(&number, bytes.data(), sizeof number);
  bytes.remove_prefix(sizeof number);
  return number;
}

size_t padded(size_t size) { return (size + kSectionAlignment - 1) / kSectionAlignment * kSectionAlignment; }

}  // namespace

SectionWriter::SectionWriter() : bytes_(kSignature) { append_number(bytes_, kVersion); }

void SectionWriter::text(std::string_view bytes) {
  append_number(bytes_, bytes.size());
  bytes_ += bytes;
  bytes_.resize(padded(bytes_.size()));
}

std::string SectionWriter::finish() {
  append_number(bytes_, io::crc64(bytes_));
  bytes_.shrink_to_fit();
  return std::move(bytes_);
}

SectionReader::SectionReader(std::string_view bytes, std::string_view name) : rest_(bytes), name_(name) {
  if (!bytes.starts_with(kSignature)) fail<FileError>("{}: expected a stored subword tokenizer", name);
  require(bytes.size() >= kSignature.size() + 2 * sizeof(uint64_t) && bytes.size() == padded(bytes.size()),
          "the size");
  std::string_view checksum = bytes.substr(bytes.size() - sizeof(uint64_t));
  rest_.remove_suffix(checksum.size());
  require(take_number(checksum) == io::crc64(rest_), "the checksum");
  rest_.remove_prefix(kSignature.size());
  if (const uint64_t version = take_number(rest_); version != kVersion) {
    fail<FileError>("{}: the subword tokenizer has format {}, and this release of plait reads only {}", name,
                    version, kVersion);
  }
}

std::string_view SectionReader::text() {
  require(!rest_.empty(), "the number of sections");
  const uint64_t size = take_number(rest_);
  require(size <= rest_.size(), "a section's size");
  const std::string_view bytes = rest_.substr(0, size);
  rest_.remove_prefix(padded(size));
  return bytes;
}

void SectionReader::require(bool right, std::string_view what) const {
  if (!right) fail<FileError>("{}: the subword tokenizer is damaged: {} is wrong", name_, what);
}

}  // namespace plait::text::subwords
