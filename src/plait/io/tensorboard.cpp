#include "plait/io/tensorboard.h"

#include <unistd.h>

#include <bit>
#include <chrono>
#include <protozero/pbf_writer.hpp>
#include <string>

#include "plait/core/format.h"
#include "plait/io/partial_file.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

static_assert(std::endian::native == std::endian::little);

// The fields of TensorBoard's messages Event, SessionLog, Summary and Summary.Value.
constexpr protozero::pbf_tag_type kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7;
constexpr protozero::pbf_tag_type kStatus = 1;
constexpr protozero::pbf_tag_type kValue = 1;
constexpr protozero::pbf_tag_type kTag = 1, kSimpleValue = 2;
constexpr int32_t kStatusStart = 1;

// CRC-32C, masked as TFRecord files have it. Records are too short to repay a table.
uint32_t masked_crc(std::string_view bytes) {
  uint32_t crc = ~uint32_t{0};
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78);
  }
  return std::rotr(~crc, 15) + 0xA282EAD8;
}

template <class Integer>
std::string little_endian(Integer value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

auto since_1970() { return std::chrono::system_clock::now().time_since_epoch(); }

// `fill` adds the content. One write holds the whole record, so a reader never waits on half of one.
template <class Fill>
void write_event(File& file, int64_t step, const Fill& fill) {
  std::string message;
  protozero::pbf_writer event(message);
  event.add_double(kWallTime, std::chrono::duration<double>(since_1970()).count());
  event.add_int64(kStep, step);
  fill(event);
  const std::string length = little_endian(uint64_t{message.size()});
  file.write(length + little_endian(masked_crc(length)) + message + little_endian(masked_crc(message)));
}

// TensorBoard reads a folder's files in the order of their names.
File start_event_file(const std::filesystem::path& folder, int64_t first_step) {
  Provisional made;
  made.make_folder(folder);
  const int64_t nanoseconds = std::chrono::nanoseconds(since_1970()).count();
  File file = File::create(folder / formatted("events.out.tfevents.{}.{:09}.{}", nanoseconds / std::nano::den,
                                              nanoseconds % std::nano::den, ::getpid()));
  made.add(file.name());
  write_event(file, 0, [](protozero::pbf_writer& event) { event.add_string(kFileVersion, "brain.Event:2"); });
  write_event(file, first_step, [](protozero::pbf_writer& event) {
    protozero::pbf_writer(event, kSessionLog).add_enum(kStatus, kStatusStart);
  });
  made.keep();
  return file;
}

}  // namespace

TensorBoardWriter::TensorBoardWriter(const std::filesystem::path& folder, int64_t first_step)
    : file_(start_event_file(folder, first_step)) {}

void TensorBoardWriter::scalar(std::string_view name, double value, int64_t step) {
  // TensorBoard would stop reading at such a name.
  if (find_invalid_utf8(name) != std::string_view::npos)
    fail("TensorBoardWriter: expected a name in UTF-8, got {}", in_quotes(name));
  write_event(file_, step, [&](protozero::pbf_writer& event) {
    protozero::pbf_writer summary(event, kSummary);
    protozero::pbf_writer point(summary, kValue);
    point.add_string(kTag, name.data(), name.size());
    point.add_float(kSimpleValue, static_cast<float>(value));
  });
}

}  // namespace plait::io
