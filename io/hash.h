// XXH3 with 128 bits: for telling contents apart and noticing damage, not for security.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

struct XXH3_state_s;

namespace topgan::io {

struct Digest {
  std::array<uint8_t, 16> bytes{};

  std::string hex() const;
  bool operator==(const Digest&) const = default;
};

Digest digest_of(std::string_view contents);

// The digest of a sequence of parts. Where one part ends and the next begins counts too.
class Hasher {
 public:
  Hasher();

  Hasher& add(std::span<const std::byte> part);
  Hasher& add(std::string_view part) { return add(std::as_bytes(std::span(part))); }
  Hasher& add(const Digest& part) { return add(std::as_bytes(std::span(part.bytes))); }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Hasher& add(Number part) {
    return add(std::as_bytes(std::span(&part, 1)));
  }

  Digest digest() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace topgan::io
