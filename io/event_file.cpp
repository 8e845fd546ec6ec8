#include "io/event_file.h"

#include <isa-l/crc.h>

#include <bit>

#include "io/files.h"

namespace topgan::io {
namespace {

// Field numbers of event.proto and summary.proto, each after the name of its message.
constexpr uint64_t kEventWallTime = 1, kEventStep = 2, kEventFileVersion = 3, kEventSummary = 5,
                   kEventSessionLog = 7;
constexpr uint64_t kEventPosition = 1000;  // Our own. Readers skip the fields that they don't know.
constexpr uint64_t kSessionLogStatus = 1;
constexpr uint64_t kSummaryValue = 1;
constexpr uint64_t kValueTag = 1, kValueSimple = 2, kValueImage = 4;
constexpr uint64_t kImageHeight = 1, kImageWidth = 2, kImageColourspace = 3, kImageEncoded = 4;
constexpr uint64_t kStatusStart = 1;

constexpr size_t kChecksumBytes = sizeof(uint32_t);
constexpr size_t kHeaderBytes = sizeof(uint64_t) + kChecksumBytes;

template <class Number>
std::string little_endian(Number number) {
  static_assert(std::endian::native == std::endian::little);
  return std::string(text_of(std::as_bytes(std::span(&number, 1))));
}

template <class Number>
Number number_at(std::string_view bytes) {
  Number number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

// Protocol Buffers' four wire types take fewer lines than generating code for them would.
enum class Wire : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<char>(number | 0x80));
  return bytes + static_cast<char>(number);
}

std::string field_key(uint64_t field, Wire wire) { return varint(field << 3 | static_cast<uint64_t>(wire)); }

std::string integer_field(uint64_t field, uint64_t value) {
  return field_key(field, Wire::kVarint) + varint(value);
}

template <class Number>
std::string fixed_field(uint64_t field, Number value) {
  return field_key(field, sizeof value == 8 ? Wire::kFixed64 : Wire::kFixed32) + little_endian(value);
}

// A string, or a message within another.
std::string bytes_field(uint64_t field, std::string_view bytes) {
  return field_key(field, Wire::kBytes).append(varint(bytes.size())).append(bytes);
}

// The bytes, followed by their CRC-32C as TFRecord masks it.
std::string with_checksum(std::string bytes) {
  constexpr uint32_t kMaskDelta = 0xA282EAD8;
  const uint32_t crc =
      ~crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size()), ~0U);
  return std::move(bytes) + little_endian<uint32_t>(std::rotr(crc, 15) + kMaskDelta);
}

std::string record_header(uint64_t length) { return with_checksum(little_endian(length)); }

// The position comes first, where events_up_to finds it without touching the pages of a mapped picture.
std::string record_of(EventTime time, const std::string& contents) {
  std::string event = fixed_field(kEventPosition, time.position) +
                      fixed_field(kEventWallTime, time.wall_seconds) + integer_field(kEventStep, time.step) +
                      contents;
  const std::string header = record_header(event.size());
  return header + with_checksum(std::move(event));
}

std::string summary_value(std::string_view tag, const std::string& contents) {
  return bytes_field(kSummaryValue, bytes_field(kValueTag, tag) + contents);
}

}  // namespace

std::string version_event(double wall_seconds) {
  return record_of({.wall_seconds = wall_seconds}, bytes_field(kEventFileVersion, "brain.Event:2"));
}

std::string scalars_event(EventTime time, const std::map<std::string, double>& scalars) {
  std::string summary;
  for (const auto& [tag, scalar] : scalars) {
    summary += summary_value(tag, fixed_field(kValueSimple, static_cast<float>(scalar)));
  }
  return record_of(time, bytes_field(kEventSummary, summary));
}

std::string image_event(EventTime time, std::string_view tag, const Image& image) {
  const std::string picture =
      integer_field(kImageHeight, image.height) + integer_field(kImageWidth, image.width) +
      integer_field(kImageColourspace, image.channels) + bytes_field(kImageEncoded, encode_png(image));
  return record_of(time, bytes_field(kEventSummary, summary_value(tag, bytes_field(kValueImage, picture))));
}

std::string restart_event(EventTime time) {
  return record_of(time, bytes_field(kEventSessionLog, integer_field(kSessionLogStatus, kStatusStart)));
}

std::string_view events_up_to(std::string_view contents, int64_t last_position) {
  constexpr size_t kFrameBytes = kHeaderBytes + kChecksumBytes;
  const std::string position_key = field_key(kEventPosition, Wire::kFixed64);
  std::string_view rest = contents;
  while (rest.size() >= kFrameBytes) {
    const auto length = number_at<uint64_t>(rest);
    if (!rest.starts_with(record_header(length)) || length > rest.size() - kFrameBytes) break;
    const std::string_view event = rest.substr(kHeaderBytes, length);
    if (!event.starts_with(position_key) || length < position_key.size() + sizeof(int64_t)) break;
    if (number_at<int64_t>(event.substr(position_key.size())) > last_position) break;
    rest.remove_prefix(kFrameBytes + length);
  }
  return contents.substr(0, contents.size() - rest.size());
}

}  // namespace topgan::io
