// TensorBoard's event files: a row of records, each an Event of TensorFlow's event.proto between checksums.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "io/image.h"

namespace topgan::io {

struct EventTime {
  int64_t step = 0;
  int64_t position = 0;     // A count that may be finer than the step. Only events_up_to reads it.
  double wall_seconds = 0;  // Since 1970.
};

// Each of these gives one record. A file starts with the first.
std::string version_event(double wall_seconds);
std::string scalars_event(EventTime time, const std::map<std::string, double>& scalars);  // As float32.
std::string image_event(EventTime time, std::string_view tag, const Image& image);

// Makes a reader forget what it has read from this step on.
std::string restart_event(EventTime time);

// The records before the first one that is past `last_position`, cut off or not a record at all.
std::string_view events_up_to(std::string_view contents, int64_t last_position);

}  // namespace topgan::io
