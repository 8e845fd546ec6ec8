#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/batch.h"
#include "data/pictures.h"

namespace topgan::data {

// The items that training draws from: a subset of the pictures, then their mirror images.
class TrainingSet {
 public:
  // Checks every picture and label, and throws UserError with all that is wrong. What it learns is cached,
  // so opening the same data again, as each worker does, is quick.
  explicit TrainingSet(const DataOptions& options, const io::Progress& progress = {});

  const std::string& name() const { return name_; }  // For the run folder's name.
  const ImageSpec& image_spec() const { return image_spec_; }
  int64_t size() const;  // With the mirror images.
  int64_t size_without_mirrors() const { return std::ssize(chosen_); }

  // Tells data apart by the contents of its files, whatever their path and packing, and by the labels in use.
  std::string fingerprint() const { return fingerprint_of(summary().contents, summary().labels); }

  // All of them, without the subset and the mirror images.
  const Pictures& pictures() const { return *pictures_; }
  const std::optional<io::Window>& window() const { return summary().window; }  // If any picture is deep.

  // Lines for the user on what was converted, enlarged or ignored. Usually none for a prepared set.
  const Messages& notes() const { return summary().notes; }
  // A line on the size that would crop least, if there is a clearly better one.
  const std::optional<std::string>& size_suggestion() const { return summary().size_suggestion; }

  LabelTable labels(at::Device device) const;
  const std::vector<std::string>& class_names() const { return summary().class_names; }
  // The pictures of each class that has any, without mirror images. Empty unless the labels are classes.
  std::map<int64_t, int64_t> class_counts() const;

  // The same data without its subset, and without its mirror images unless they are asked for.
  TrainingSet whole(bool mirrored) const;

  // Thread-safe. Throws Error, naming the file, if it can no longer be read.
  io::Image read(int64_t item) const;

 private:
  const Pictures::Summary& summary() const { return pictures_->summary(); }

  std::shared_ptr<const Pictures> pictures_;
  std::vector<int64_t> chosen_;  // The pictures of the subset, in their order.
  std::string name_;
  ImageSpec image_spec_;
  bool mirror_;
  bool mirrory_;
};

}  // namespace topgan::data
