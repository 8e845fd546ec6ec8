// What is known of each picture before any is used.
#pragma once

#include <optional>
#include <span>

#include "data/catalogue.h"
#include "io/progress.h"
#include "io/resize.h"

namespace topgan::data {

struct Finding {
  io::Digest contents;
  int32_t width = 0;  // 0 until the file has been examined, and for one that cannot be used.
  int32_t height = 0;
  int32_t channels = 0;
  int32_t decoded = 0;  // Whether its pixels have been seen to be sound, and not only its headers.

  bool usable() const { return width > 0; }
  io::ImageShape shape() const { return {width, height, channels}; }
  bool operator==(const Finding&) const = default;
};

// The file's contents. Throws Error, with the reason alone, unless they are still those of the finding.
std::string read_unchanged(const io::FileTree& tree, size_t file, const Finding& finding);

// The findings on a catalogue's pictures, by their numbers in the tree.
class Survey {
 public:
  // Faults are named in `faults`. All three must outlive the survey.
  Survey(const io::FileTree& tree, const Catalogue& catalogue, Faults& faults)
      : tree_(tree), catalogue_(catalogue), faults_(faults), findings_(tree.files().size()) {}

  // Takes over, or keeps, the findings in a file. They count only while the tree's stamp is the same.
  void recall(const std::filesystem::path& memo);
  void remember(const std::filesystem::path& memo) const;

  // Reads the headers of the pictures that are not yet known. Those that could be trained on as they are can
  // be decoded at the same time, which spares a large, prepared set a second reading.
  void examine(bool decode_prepared, const io::Progress& progress);

  // Decodes the usable pictures that `wanted` picks, on all cores, and hands their contents to `decode`, then
  // what it returns to `take`, in order. A picture on which `decode` throws UserError becomes a fault.
  void decode_each(std::string_view task, const io::Progress& progress,
                   const std::function<bool(const Finding&)>& wanted,
                   const std::function<std::string(std::string_view contents)>& decode,
                   const std::function<void(size_t position, const std::string& result)>& take = {});

  // The positions in the catalogue of the usable pictures.
  std::vector<size_t> usable() const;
  const Finding& finding(size_t position) const { return findings_[catalogue_.files[position]]; }

  // A side and channel count that suit the usable pictures.
  io::Fit natural_fit() const;

  // A line on what `fit` does to the usable pictures, or nothing if it leaves them all as they are.
  std::optional<std::string> describe(const io::Fit& fit) const;

 private:
  void reject(size_t position, std::string_view reason);

  const io::FileTree& tree_;
  const Catalogue& catalogue_;
  Faults& faults_;
  std::vector<Finding> findings_;
  std::vector<Finding> recalled_;
};

}  // namespace topgan::data
