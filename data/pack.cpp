#include "data/pack.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "data/survey.h"
#include "io/destination.h"

namespace topgan::data {

std::vector<std::string> pack_dataset(const std::filesystem::path& source,
                                      const std::filesystem::path& destination, const PackOptions& options,
                                      const io::Progress& progress) {
  const std::unique_ptr<const io::FileTree> tree = open_file_tree(source);
  Faults faults;
  Catalogue catalogue =
      make_catalogue(*tree, source, {options.labelled ? Labelling::kRequired : Labelling::kIfGiven}, faults);
  if (options.max_images && *options.max_images < std::ssize(catalogue.files))
    catalogue.files.resize(*options.max_images);
  const std::unique_ptr<io::Destination> output = io::open_destination(destination);

  Survey survey(*tree, catalogue, faults);
  survey.examine(/*decode_prepared=*/false, progress);
  const io::Fit natural = survey.natural_fit();
  const int64_t side = options.side.value_or(natural.width);
  const io::Fit fit{
      side, side, natural.channels, options.frame_height.value_or(side), options.framing, options.filter};

  // The names are our own, so no name in the source can lead outside the destination.
  int64_t written = 0;
  nlohmann::json labels;
  survey.decode_each(
      "Converting pictures", progress, [](const Finding&) { return true; },
      [&](std::string_view contents) {
        return io::encode_png(io::decode_and_fit(contents, fit), io::PngCompression::kStored);
      },
      [&](size_t position, const std::string& png) {
        const std::string name = fmt::format("{:05}/img{:08}.png", written / 1000, written);
        output->add(name, png);
        ++written;
        if (catalogue.label_dim == 0) return;
        std::visit([&](const auto& label) { labels.push_back(nlohmann::json::array({name, label})); },
                   catalogue.labels[position]);
      });

  std::vector<std::string> notes = catalogue.notes;
  if (const auto note = survey.describe(fit)) notes.insert(notes.begin(), *note);
  faults.settle(source.native(), options.skip_bad, written, notes);
  output->add("dataset.json", nlohmann::json{{"labels", std::move(labels)}}.dump());
  output->commit();
  notes.push_back(fmt::format("Wrote {} of {}x{}{}{} labels, to {}.", counted(written, "picture"), side, side,
                              fit.channels == 1 ? " grey, " : " RGB, ",
                              catalogue.label_dim > 0 ? "with" : "without", destination.string()));
  return notes;
}

}  // namespace topgan::data
