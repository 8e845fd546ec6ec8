// The cases that no fixture of tests/tools/release_* has.
#include "job/migrations/migrations.h"

#include <nlohmann/json.hpp>

#include "data/pictures.h"
#include "io/files.h"
#include "tests/support/files.h"
#include "tests/support/io_helpers.h"

namespace topgan::job {
namespace {

using Names = std::vector<std::string>;
using Kind = DataMatch::Kind;

class EarlierRun : public ::testing::Test {
 protected:
  // A picture in each folder, which come in the order of their paths.
  void add_folders(const Names& folders) const {
    for (size_t i = 0; i < folders.size(); ++i)
      testing::save(scratch / "set" / folders[i] / "a.png", testing::noise_png({8, 8, 3}, i));
  }

  // For a run that stored these settings and class names, and gave its pictures these labels.
  DataMatch match(nlohmann::json settings, const Names& names, const std::vector<data::Label>& labels) const {
    const auto pictures = data::open_pictures(
        scratch / "set",
        {.labelled = true, .classes = {std::ssize(names), names}, .cache_dir = scratch / "cache"});
    settings["data_fingerprint"] = data::fingerprint_of(pictures->summary().contents, labels);
    return match_data(*pictures, migrate_settings(settings)["data_fingerprint"], names);
  }

  testing::ScratchFolder scratch;
};

TEST(Fingerprint, IsTheSameAfterMigration) {
  const std::string migrated = migrate_settings({{"data_fingerprint", "12ab"}})["data_fingerprint"];
  EXPECT_TRUE(is_same_fingerprint(migrated, "12ab"));
  EXPECT_FALSE(is_same_fingerprint(migrated, "12ac"));
}

TEST_F(EarlierRun, WithoutStoredNamesKeepsTheTextOrderOfItsFolders) {
  add_folders({"1", "10", "2"});
  const DataMatch found = match({}, {}, {0, 1, 2});
  EXPECT_EQ(found.kind, Kind::kSameData);
  EXPECT_EQ(found.class_names, (Names{"1", "10", "2"}));
  EXPECT_EQ(match({}, {}, {2, 1, 0}).kind, Kind::kOtherData);
}

TEST_F(EarlierRun, IsRecognisedThoughItSkippedHeifFiles) {
  const auto open = [&] { return data::open_pictures(scratch / "set", {.cache_dir = scratch / "cache"}); };
  const auto fingerprint = [&] {
    const nlohmann::json settings = {
        {"data_version", 2}, {"data_fingerprint", data::fingerprint_of(open()->summary().contents, {})}};
    return migrate_settings(settings)["data_fingerprint"].get<std::string>();
  };
  add_folders({"."});
  const std::string without_libheif = fingerprint();
  std::string photo = io::read_file(testing::source_path("tests/io/heic/plain.heic"));
  testing::save(scratch / "set/b.heic", photo);
  const std::string with_old_libheif = fingerprint();
  // Only the brand of a gain map, so that any libheif can read it.
  testing::save(scratch / "set/c.heic", photo.replace(photo.find("miaf"), 4, "tmap"));

  EXPECT_THAT(match_data(*open(), without_libheif, {}).change, ::testing::HasSubstr("2 more pictures"));
  EXPECT_THAT(match_data(*open(), with_old_libheif, {}).change, ::testing::HasSubstr("1 more picture"));
  testing::save(scratch / "set/d.png", testing::noise_png({8, 8, 3}, 9));
  EXPECT_EQ(match_data(*open(), without_libheif, {}).kind, Kind::kOtherData);
}

TEST_F(EarlierRun, WhoseClassesAreNowMergedHasOtherClasses) {
  const Names folders = {"Cat", "cat", "dog"};
  add_folders(folders);
  EXPECT_EQ(match({}, {}, {0, 1, 2}).kind, Kind::kOtherClasses);
  EXPECT_EQ(match({{"data_version", 2}}, folders, {0, 1, 2}).kind, Kind::kOtherClasses);

  testing::save(scratch / "set/metadata.csv",
                "file_name,label\nCat/a.png,dog\ncat/a.png,Cat\ndog/a.png,cat\n");
  EXPECT_EQ(match({{"data_version", 2}}, folders, {2, 0, 1}).kind, Kind::kOtherClasses);
}

}  // namespace
}  // namespace topgan::job
