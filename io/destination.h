#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace topgan::io {

// A new uncompressed zip, or a new or empty folder, that is filled out of sight and appears on commit().
// Without a commit it leaves nothing behind. Every step throws WriteError.
class Destination {
 public:
  virtual ~Destination() = default;
  virtual void add(const std::string& name, std::string_view contents) = 0;
  virtual void commit() = 0;
};

// A zip if the name ends in .zip. Throws UserError rather than replace anything.
std::unique_ptr<Destination> open_destination(const std::filesystem::path& path);

// A zip of any name, which replaces a file that is there.
std::unique_ptr<Destination> open_zip_destination(const std::filesystem::path& path);

}  // namespace topgan::io
