#include "io/safetensors.h"

#include "tests/fuzz/target.h"

void feed(std::string_view input) {
  for (const auto& [name, array] : topgan::io::parse_safetensors(input, "input").arrays) {
    // Touching the last byte shows the sanitizer a view that reaches too far.
    if (!array.bytes.empty()) [[maybe_unused]]
      const volatile std::byte last = array.bytes.back();
  }
}
