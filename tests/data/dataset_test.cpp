#include <zip.h>

#include <atomic>
#include <fstream>

#include "data/framing.h"
#include "data/pictures.h"
#include "io/file_tree.h"
#include "io/parallel.h"
#include "io/resize.h"
#include "tests/support/files.h"
#include "tests/support/io_helpers.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::noise_image;
using testing::noise_png;
using testing::Refuses;
using testing::save;

using Files = std::vector<std::pair<std::string, std::string>>;
constexpr io::ImageShape kSmall{8, 8, 3};

std::vector<io::Image> read_all(const Pictures& pictures) {
  std::vector<io::Image> images;
  io::map_in_parallel(
      pictures.summary().count, "", {}, [&](int64_t i) { return pictures.read(i); },
      [&](int64_t /*i*/, io::Image image) { images.push_back(std::move(image)); });
  return images;
}

std::vector<std::string> notes_of(const Pictures& pictures) {
  std::vector<std::string> lines;
  for (const Message& message : pictures.summary().notes) lines.push_back(message.shown());
  return lines;
}

class DataSet : public ::testing::Test {
 protected:
  // Dated back, since what is found in very new files is not remembered.
  fs::path folder(const Files& files, const std::string& name = "data") const {
    for (const auto& [file, contents] : files) {
      save(scratch / name / file, contents);
      fs::last_write_time(scratch / name / file, fs::file_time_type::clock::now() - std::chrono::hours(1));
    }
    return scratch / name;
  }

  fs::path zip(const Files& files, int method = ZIP_CM_DEFLATE) const {
    zip_t* archive = zip_open((scratch / "data.zip").c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    for (const auto& [name, contents] : files) {
      const auto index = zip_file_add(archive, name.c_str(),
                                      zip_source_buffer(archive, contents.data(), contents.size(), 0), 0);
      zip_set_file_compression(archive, index, method, 1);
    }
    EXPECT_EQ(zip_close(archive), 0);
    return scratch / "data.zip";
  }

  std::unique_ptr<Pictures> open(const fs::path& path, DataOptions options = {}) {
    if (options.cache_dir.empty()) options.cache_dir = scratch / "cache";
    work.clear();
    options.path = path;
    return open_pictures(
        options, [&](std::string_view task, int64_t, int64_t total) { work[std::string(task)] = total; });
  }

  testing::ScratchFolder scratch;
  std::map<std::string, int64_t> work;  // How many pictures each task of the latest open() went through.
};

TEST_F(DataSet, IsTheSameHoweverItIsPacked) {
  const std::string first = noise_png(kSmall, 1);
  const std::string second = noise_png(kSmall, 2);
  const auto plain = open(folder({{"a.png", first},
                                  {"b/c.png", second},
                                  {"dataset.json", R"({"labels": [["b/c.png", 4], ["a.png", 0]]})"}}),
                          {.cond = true});
  const auto packed = open(zip({{"top\\é\\Z.JPG", second},
                                {"top/no extension", first},
                                {"top/dataset.json",
                                 "\xEF\xBB\xBF"
                                 R"({"labels": {"é\\Z.JPG": 4.0, "./no extension": 0}})"},
                                {"__MACOSX/top/._a.png", "fork"},
                                {"top/.ipynb_checkpoints/a.png", first},
                                {"top/notes.txt", "text"}}),
                           {.cond = true});
  for (const Pictures* pictures : {plain.get(), packed.get()}) {
    EXPECT_THAT(read_all(*pictures), ElementsAre(noise_image(kSmall, 1), noise_image(kSmall, 2)));
    EXPECT_THAT(pictures->summary().labels, ElementsAre(Label(0), Label(4)));
    EXPECT_EQ(pictures->summary().label_dim, 5);
  }
  EXPECT_EQ(plain->summary().contents, packed->summary().contents);
  EXPECT_THAT(notes_of(*plain), ElementsAre());
  EXPECT_THAT(notes_of(*packed), ElementsAre(AllOf(HasSubstr("Ignored 3"), HasSubstr("notes.txt"))));
}

TEST_F(DataSet, FitsMixedPicturesAndSaysSo) {
  const auto pictures = open(folder({{"a.png", noise_png({150, 70, 3}, 1)},
                                     {"b.png", noise_png({20, 20, 1}, 2)},
                                     {"c.png", noise_png({64, 64, 3}, 3)},
                                     {"d.png", noise_png({200, 300, 3}, 4)}}));
  EXPECT_THAT(notes_of(*pictures),
              ElementsAre("Converted 3 of 4 pictures to 64x64 RGB: 2 cropped to the centre, 1 enlarged.",
                          "The set is in colour, but has 1 grey picture: b.png."));
  EXPECT_THAT(read_all(*pictures),
              ElementsAre(io::fit_image(noise_image({150, 70, 3}, 1), {64}),
                          io::fit_image(noise_image({20, 20, 1}, 2), {64}), noise_image({64, 64, 3}, 3),
                          io::fit_image(noise_image({200, 300, 3}, 4), {64})));
  EXPECT_EQ(open(folder({{"a.png", noise_png({4, 4, 1}, 1)}}, "grey"))->summary().shape,
            (io::ImageShape{4, 4, 1}));
}

TEST_F(DataSet, DecodesALargePhotoOnceWhereverItLies) {
  const Files photos{{"a.png", noise_png({90, 60, 3}, 1)}, {"b.png", noise_png({60, 90, 3}, 2)}};
  const fs::path path = folder(photos);
  const std::vector<io::Image> fitted = read_all(*open(path, {.size = ImageSize{8}}));
  EXPECT_EQ(work, (decltype(work){{"Checking pictures", 2}, {"Resizing pictures", 2}}));
  const auto again = open(path, {.size = ImageSize{8}});
  EXPECT_TRUE(work.empty());
  open(zip(photos), {.size = ImageSize{8}});
  EXPECT_EQ(work, (decltype(work){{"Checking pictures", 2}}));

  // Another picture of the same name and size.
  const auto changed = open(folder({{"a.png", noise_png({90, 60, 3}, 3)}}), {.size = ImageSize{8}});
  EXPECT_EQ(work["Resizing pictures"], 1);
  EXPECT_NE(changed->read(0), fitted[0]);
  EXPECT_NE(changed->summary().contents, again->summary().contents);

  fs::remove_all(path);
  EXPECT_EQ(read_all(*again), fitted);
}

TEST_F(DataSet, GivesTheSamePixelsWithADamagedCacheOrNone) {
  const fs::path path = folder({{"a.png", noise_png({90, 60, 3}, 1)}});
  const std::vector<io::Image> fitted = read_all(*open(path, {.size = ImageSize{8}}));
  for (const auto& entry : fs::recursive_directory_iterator(scratch / "cache")) {
    if (entry.is_regular_file()) fs::resize_file(entry, entry.file_size() / 2);
  }
  EXPECT_EQ(read_all(*open(path, {.size = ImageSize{8}})), fitted);

  const auto uncached = open(path, {.size = ImageSize{8}, .cache_dir = path / "a.png/cache"});
  EXPECT_THAT(notes_of(*uncached), Contains(HasSubstr("--cache-dir")));
  EXPECT_EQ(read_all(*uncached), fitted);
}

TEST_F(DataSet, FillsACacheThatWasEmptied) {
  const fs::path path = folder({{"a.png", noise_png({90, 60, 4}, 1)}});
  const auto pictures = open(path, {.size = ImageSize{8, 6}, .channels = 4});
  const io::Image fitted = pictures->read(0);
  fs::remove_all(scratch / "cache");
  EXPECT_EQ(pictures->read(0), fitted);
  fs::remove_all(path);
  EXPECT_EQ(pictures->read(0), fitted);
}

TEST_F(DataSet, FindsDamageWithoutFillingTheCache) {
  const fs::path path =
      folder({{"a.png", noise_png({90, 60, 3}, 1)}, {"cut.png", noise_png({90, 60, 3}, 2).substr(0, 150)}});
  const auto pictures = open(path, {.size = ImageSize{8}, .skip_bad = true, .fills_cache = false});
  EXPECT_THAT(read_all(*pictures), ElementsAre(io::fit_image(noise_image({90, 60, 3}, 1), {8})));
  EXPECT_FALSE(fs::exists(scratch / "cache"));
}

TEST_F(DataSet, MatchesAWindowsZipWithItsLabels) {
  const auto zip_with = [&](const std::string& stored, const std::string& written) {
    return zip({{stored, noise_png(kSmall, 1)},
                {"b.png", noise_png(kSmall, 2)},
                {"metadata.csv", fmt::format("file_name,label\n{},1\nb.png,0\n", written)}});
  };
  EXPECT_THAT(open(zip_with("caf\x82.png", "café.png"), {.cond = true})->summary().labels,
              ElementsAre(Label(0), Label(1)));
  const fs::path japanese = zip_with("\x95\x5C.png", "表.png");
  EXPECT_THAT([&] { open(japanese, {.cond = true}); }, Refuses("表.png", "--zip-encoding"));
  EXPECT_THAT(open(japanese, {.cond = true, .zip_encoding = "CP932"})->summary().labels,
              ElementsAre(Label(0), Label(1)));
}

TEST(Framing, KeepsTheSizeOfAPreparedSet) {
  const auto size_for = [](const std::vector<io::ImageShape>& shapes, bool is_packed = false) {
    return natural_size(shapes, is_packed).text();
  };
  EXPECT_EQ(size_for({{1024, 768, 3}, {1024, 768, 1}}), "1024x768");
  EXPECT_EQ(size_for({{384, 384}}), "384x384");
  EXPECT_EQ(size_for({{2048, 2048}}), "2048x2048");
  EXPECT_EQ(size_for({{1024, 768}, {768, 1024}}), "512x512");
  EXPECT_EQ(size_for({{500, 500}}), "256x256");
  EXPECT_EQ(size_for({{2048, 1536}}), "1024x1024");
  EXPECT_EQ(size_for({{2048, 1536}}, /*is_packed=*/true), "2048x1536");
}

TEST(Framing, HalvesASizeOnlyAsFarAsItsBlocksGo) {
  EXPECT_EQ(halved_to({1024, 768}, 127).text(), "64x48");
  EXPECT_EQ(halved_to(384, 127).text(), "96x96");
  EXPECT_EQ(halved_to(32, 127).text(), "32x32");
  EXPECT_EQ(halved_to({512, 32}, 16).text(), "64x4");
}

TEST(Framing, SuggestsTheSizeThatCropsLeast) {
  const auto suggestion = [](const std::vector<io::ImageShape>& shapes, int64_t side) {
    return suggest_size(shapes, {side}).value_or("");
  };
  EXPECT_EQ(suggestion({{4032, 3024}, {4032, 3024}, {1920, 1080}}, 1024),
            "1024x1024 crops 31% of the average picture. --resolution=1024x768 would crop least, 8%.");
  EXPECT_THAT(suggestion({{1920, 1080}}, 1024), HasSubstr("=1792x1024 "));
  EXPECT_THAT(suggestion({{400, 600}}, 256), HasSubstr("=256x384 "));
  EXPECT_THAT(suggestion({{64, 48}}, 32), HasSubstr("=32x24 "));
  EXPECT_EQ(suggestion({{500, 495}}, 256), "");
  EXPECT_EQ(suggestion({{400, 300}, {300, 400}}, 256), "");
}

TEST_F(DataSet, NamesEveryBadFileOrSkipsThem) {
  const fs::path path = folder({{"good.png", noise_png(kSmall, 1)},
                                {"cut-prepared.png", noise_png(kSmall, 2).substr(0, 150)},
                                {"cut-small.png", noise_png({9, 9, 3}, 2).substr(0, 150)},
                                {"cut-large.png", noise_png({90, 60, 3}, 2).substr(0, 150)},
                                {"empty.jpg", ""},
                                {"phone.HEIC", std::string(4, '\0') + "ftypheic"},
                                {"camera.NEF", "II*"}});
  fs::create_symlink("gone", path / "link.jpg");
  fs::create_directory_symlink(".", path / "loop");
  for (int opening = 0; opening < 2; ++opening) {
    EXPECT_THAT(
        [&] { open(path, {.size = ImageSize{8}}); },
        Refuses("7 files", "cut-prepared.png: it is damaged", "cut-small.png", "cut-large.png", "empty.jpg",
                "phone.HEIC: it is damaged", "camera.NEF: camera raw", "link.jpg", "--skip-bad"));
  }
  const auto rest = open(path, {.size = ImageSize{8}, .skip_bad = true});
  EXPECT_THAT(read_all(*rest), ElementsAre(noise_image(kSmall, 1)));
  EXPECT_THAT(notes_of(*rest), Contains(AllOf(HasSubstr("Skipped 7"), HasSubstr("phone.HEIC"))));
  fs::remove(path / "good.png");
  EXPECT_THAT([&] { open(path, {.skip_bad = true}); }, Refuses("No picture"));
}

TEST_F(DataSet, RefusesWhatHoldsNoPictures) {
  EXPECT_THAT([&] { open(scratch / "absent"); }, Refuses("There is no", "absent"));
  EXPECT_THAT([&] { open(folder({{"a.txt", "text"}})); }, Refuses("no pictures", "a.txt"));
  EXPECT_THAT([&] { open(scratch / "data/a.txt"); }, Refuses("a folder or a zip"));
  const fs::path cut = zip({{"a.png", noise_png(kSmall, 1)}});
  fs::resize_file(cut, 100);
  EXPECT_THAT([&] { open(cut); }, Refuses("cut off"));
}

TEST_F(DataSet, TakesClassesFromSubfolders) {
  const std::string png = noise_png(kSmall, 1);
  const fs::path path =
      folder({{"pets/dog/a.png", png}, {"pets/cat/old/b.png", png}, {"pets/cat big/c.png", png}});
  const auto pictures = open(path, {.cond = true});
  EXPECT_THAT(pictures->summary().labels, ElementsAre(Label(1), Label(0), Label(2)));
  EXPECT_THAT(notes_of(*pictures), ElementsAre(HasSubstr("names of the subfolders")));
  EXPECT_THAT([&] { open(path / "pets/dog", {.cond = true}); }, Refuses("--cond needs labels"));
  EXPECT_THAT([&] { open(folder({{"pets/stray.png", png}}), {.cond = true}); },
              Refuses("stray.png: it is in no class"));
}

TEST_F(DataSet, NeverDropsALabelSilently) {
  const auto with = [&](const std::string& json, bool skip_bad = false) {
    return open(
        folder({{"a.png", noise_png(kSmall, 1)}, {"b.png", noise_png(kSmall, 2)}, {"dataset.json", json}}),
        {.cond = true, .skip_bad = skip_bad});
  };
  const std::string mismatched = R"({"labels": [["a.png", 1], ["c.png", 0]]})";
  EXPECT_THAT([&] { with(mismatched); }, Refuses("b.png: it has no label", "c.png: dataset.json labels it"));
  EXPECT_THAT(with(mismatched, true)->summary().labels, ElementsAre(Label(1)));
  EXPECT_THAT(notes_of(*open(scratch / "data")), ElementsAre(HasSubstr("--cond")));
  EXPECT_THAT([&] { with(R"({"labels": null})"); }, Refuses("--cond needs labels"));
  EXPECT_THAT(notes_of(*open(scratch / "data")), ElementsAre());
  EXPECT_THAT([&] { with("{\"labels\": [\n[\"a.png\" 1]]}"); }, Refuses("dataset.json", "line 2, column 10"));
  EXPECT_THAT([&] { with(R"([["a.png", 1]])"); }, Refuses("no \"labels\""));
  EXPECT_THAT([&] { with(R"({"labels": [["a.png", 1], ["a.png", 2]]})"); },
              Refuses("a.png has two different"));
  EXPECT_THAT([&] { with(R"({"labels": [["a.png", 1], ["b.png", [1]]]})"); }, Refuses("another kind"));
  for (const char* label : {"-1", "0.5", "1e9", "true", "[]", "[1e300]", "null"}) {
    EXPECT_THAT([&] { with(fmt::format("{{\"labels\": [[\"a.png\", {}]]}}", label)); },
                Refuses("a.png has the label"));
  }
  EXPECT_THAT(with(R"({"labels": [["a.png", [0.5, 1]], ["b.png", [2, 3]]]})")->summary().labels,
              ElementsAre(Label(std::vector{0.5F, 1.0F}), Label(std::vector{2.0F, 3.0F})));
}

TEST_F(DataSet, RefusesAZipPastTheLimits) {
  const std::string sound = io::read_file(zip({{"a.png", noise_png(kSmall, 1)}}));
  const auto declaring = [&](uint32_t size) {
    constexpr size_t kSizeOffset = 24;
    save(scratch / "false.zip", std::string(sound).replace(sound.find("PK\1\2") + kSizeOffset, 4,
                                                           io::text_of(std::as_bytes(std::span(&size, 1)))));
    return scratch / "false.zip";
  };
  EXPECT_THAT([&] { open(declaring(1'000'000'000)); }, Refuses("limit of 500 times"));
  EXPECT_THAT([&] { open(declaring(100)); }, Refuses("a.png: its zip entry is damaged"));

  const std::array<uint64_t, 2> counts{io::kMaxFiles + 1, io::kMaxFiles + 1};
  save(scratch / "many.zip", std::string("PK\6\6\x2C")
                                 .append(19, '\0')
                                 .append(io::text_of(std::as_bytes(std::span(counts))))
                                 .append(58, '\0'));
  EXPECT_THAT([&] { open(scratch / "many.zip"); }, Refuses("limit of 10000000 entries"));
}

TEST_F(DataSet, AMutatedZipIsRefusedOrGivesTheTruePixels) {
  const std::string whole = io::read_file(
      zip({{"a.png", noise_png({4, 4, 1}, 1)}, {"dataset.json", R"({"labels": [["a.png", 3]]})"}}));
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 300; ++trial) {
    save(scratch / "mutated.zip", testing::mutated(whole, random));
    try {
      const auto pictures = open(scratch / "mutated.zip", {.cond = true});
      EXPECT_THAT(read_all(*pictures), ElementsAre(noise_image({4, 4, 1}, 1)));
      EXPECT_THAT(pictures->summary().labels, ElementsAre(Label(3)));
      ++accepted;
    } catch (const Error&) {
      continue;
    }
  }
  EXPECT_THAT(accepted, AllOf(::testing::Gt(10), ::testing::Lt(200)));
}

TEST(Prefetcher, KeepsOrderAndItsWindowAndPassesErrorsOn) {
  constexpr int64_t kWindow = 3;
  std::atomic<int64_t> asked = 0;
  io::Prefetcher<int64_t> squares(1000, 4, kWindow, [&](int64_t i) {
    EXPECT_LT(i, asked + kWindow);
    if (i == 500) throw UserError("five hundred");
    return i * i;
  });
  for (int64_t i = 0; i < 900; ++i) {
    ++asked;
    if (i == 500) {
      EXPECT_THAT([&] { squares.next(); }, Refuses("five hundred"));
    } else {
      ASSERT_EQ(squares.next(), i * i);
    }
  }
}

using DataSetConformance = testing::ConformanceTest;

TEST_F(DataSetConformance, TheSixVariantsAreOneSet) {
  const testing::ScratchFolder cache;
  const auto open = [&](const char* name) {
    return open_pictures({.path = testing::shared_path("data/ordinary/dataset-variants") / name,
                          .cond = true,
                          .cache_dir = cache.path()});
  };
  const auto clean = open("clean.zip");
  ASSERT_EQ(clean->summary().count, 24);
  ASSERT_EQ(clean->summary().label_dim, 5);
  for (const char* name : {"deflate.zip", "macos.zip", "windows.zip", "zip64.zip", "folder"}) {
    const auto variant = open(name);
    EXPECT_EQ(read_all(*variant), read_all(*clean)) << name;
    EXPECT_EQ(variant->summary().labels, clean->summary().labels) << name;
    EXPECT_EQ(variant->summary().contents, clean->summary().contents) << name;
  }
}

TEST_F(DataSetConformance, EveryOrdinaryFileIsTakenIn) {
  const testing::ScratchFolder cache;
  const auto pictures =
      open_pictures({.path = testing::shared_path("data/ordinary/images"), .cache_dir = cache.path()});
  EXPECT_EQ(read_all(*pictures).size(), 122);
}

}  // namespace
}  // namespace topgan::data
