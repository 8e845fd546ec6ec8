// The metrics in the real `calc_metrics` and `train`.
#include <csignal>
#include <set>

#include "io/files.h"
#include "io/image.h"
#include "io/npz.h"
#include "io/safetensors.h"
#include "networks/checkpoint/snapshot.h"
#include "records/history.h"
#include "tests/inference/random_model.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/support/io_helpers.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {
namespace {

using nlohmann::ordered_json;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

std::vector<ordered_json> json_lines(const std::string& text) {
  std::vector<ordered_json> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with('{')) lines.push_back(ordered_json::parse(line));
  }
  return lines;
}

ordered_json results_of(const Outcome& outcome) {
  EXPECT_TRUE(ended(outcome, 0));
  ordered_json results;
  for (const ordered_json& line : json_lines(outcome.output)) results.update(line.at("results"));
  return results;
}

class Scoring : public TrainTest {
 protected:
  Scoring() {
    write_tiny_dinov2(scratch / "dinov2");
    write_tiny_detector(scratch / "detector.pt");
    write_tiny_resnet(scratch / "resnet");
  }

  Command calc_metrics(const Words& flags) const {
    Command command = bare_train(flags);
    command.arguments[0] = TOPGAN_CALC_METRICS;
    command.arguments.insert(command.arguments.begin() + 1,
                             {"--dinov2=dinov2", "--detector=detector.pt", "--resnet=resnet"});
    return command;
  }

  // Copies the pictures of write_pictures into a subfolder for each of their three classes.
  void sort_into(const std::string& from, const std::string& to, const Words& names) const {
    for (int i = 0; i < 24; ++i) {
      const std::string file = fmt::format("{}.png", i);
      save(scratch / to / names.at(i % 3) / file, io::read_file(scratch / from / file));
    }
  }

  void run_numpy(const std::string& code) const {
    const Outcome outcome =
        run({.arguments = {"python3", "-c", "import numpy as np\n" + code}, .folder = scratch.path()});
    EXPECT_TRUE(ended(outcome, 0));
  }
};

TEST_F(Scoring, CalcMetricsGivesWhatTrainDoesOnAnyNumberOfProcesses) {
  const std::string names = "--metrics=fd_pixels_100,fid50,kid20_full,pr200,is30,kd_dinov2_30,ppl_zfull_10";
  ASSERT_TRUE(ended(
      run(train({"--kimg=0.016", "--cond", "--mirror", names, "--dinov2=dinov2", "--detector=detector.pt"})),
      0));
  const std::string network = "--network=" + last_snapshot(run_folder()).string();
  const ordered_json anew = results_of(run(calc_metrics({network, names, "--gpus=3", "--cache-dir=empty"})));
  EXPECT_EQ(anew.size(), 9);
  EXPECT_EQ(results_of(run(calc_metrics({network, names, "--gpus=2"}))), anew);

  for (const std::string& file : names_in(run_folder(), "metric-")) {
    const std::vector<ordered_json> lines = json_lines(io::read_file(run_folder() / file));
    ASSERT_THAT(lines, SizeIs(3)) << file;
    EXPECT_EQ(lines[1]["results"], lines[0]["results"]);
    EXPECT_EQ(lines[1]["num_gpus"], 3);
    for (const ordered_json& line : lines) {
      Words keys;
      for (const auto& item : line.items()) keys.push_back(item.key());
      EXPECT_THAT(keys, ElementsAre("results", "metric", "total_time", "total_time_str", "num_gpus",
                                    "snapshot_pkl", "timestamp", "kimg", "standard_error"));
      EXPECT_EQ(line["snapshot_pkl"], "network-snapshot-000000.016.safetensors");
      EXPECT_EQ(line["kimg"], 0.016);
    }
  }
}

TEST_F(Scoring, WrongLabelsScoreWorseByClassAndOnlyThere) {
  write_pictures(scratch / "new", 24, 1);
  sort_into("data", "real", {"ant", "bee", "cat"});
  sort_into("new", "right", {"ant", "bee", "Cat"});  // In another order, since capitals come first.
  sort_into("new", "wrong", {"bee", "cat", "ant"});
  const auto score = [&](const std::string& images) {
    return run(calc_metrics({"--images", images, "--data=real", "--metrics=class_fd_pixels,fd_pixels"}));
  };
  const Outcome outcome = score("right");
  const ordered_json right = results_of(outcome);
  const ordered_json wrong = results_of(score("wrong"));
  EXPECT_NEAR(wrong.at("fd_pixels").get<double>(), right.at("fd_pixels").get<double>(), 1e-5);
  EXPECT_GT(wrong.at("class_fd_pixels").get<double>(), 5 * right.at("class_fd_pixels").get<double>());

  const auto classes = json_lines(outcome.output).at(0).at("classes").get<std::map<std::string, double>>();
  EXPECT_DOUBLE_EQ((classes.at("ant") + classes.at("bee") + classes.at("cat")) / 3,
                   right.at("class_fd_pixels").get<double>());
  const ordered_json bees =
      results_of(run(calc_metrics({"--images=right/bee", "--data=real/bee", "--metrics=fd_pixels"})));
  EXPECT_NEAR(classes.at("bee"), bees.at("fd_pixels").get<double>(), 1e-5);

  // Without the first class, the others have other numbers.
  fs::rename(scratch / "right/Cat", scratch / "cats");
  save(scratch / "right/ant/only.png", io::read_file(scratch / "new/0.png"));
  for (int i = 0; i < 24; i += 3) fs::remove(scratch / fmt::format("right/ant/{}.png", i));
  const Outcome partial = score("right");
  EXPECT_TRUE(ended(partial, 0, {"leaves out 2 of 3 classes"}));
  EXPECT_NEAR(results_of(partial).at("class_fd_pixels").get<double>(), classes.at("bee"), 1e-5);

  fs::rename(scratch / "cats", scratch / "right/dog");
  EXPECT_TRUE(ended(score("right"), 2, {"classes that --data lacks: dog"}));
  EXPECT_TRUE(ended(score("right/dog"), 2, {"A class_ metric reads right/dog", "no subfolder"}));
}

TEST_F(Scoring, AModelsSamplesAreScoredInTheClassesThatTheyWereMadeFor) {
  const std::string names = "--metrics=class_fd_pixels_30,class_kid40_full,dc_pixels_200";
  ASSERT_TRUE(ended(run(train({"--kimg=0.016", "--cond", "--mirror", names, "--detector=detector.pt"})), 0));
  const ordered_json results = results_of(run(calc_metrics({"--network", run_folder(), names, "--gpus=3"})));
  EXPECT_EQ(results.size(), 4);
  for (const std::string& file : names_in(run_folder(), "metric-")) {
    const std::vector<ordered_json> lines = json_lines(io::read_file(run_folder() / file));
    ASSERT_THAT(lines, SizeIs(2)) << file;
    EXPECT_EQ(lines[1]["results"], lines[0]["results"]);
  }
  EXPECT_GT(records::lead_of(0.9, 0.1, "dc_pixels_200_coverage"), 0);

  EXPECT_TRUE(
      ended(run(train({"--metrics=class_fd_pixels"})), 2, {"class_fd_pixels needs classes", "--cond"}));
  write_pictures(scratch / "three", 3);
  EXPECT_TRUE(ended(run(train({"--data=three", "--cond", "--metrics=class_fd_pixels"})), 2,
                    {"a class with at least 2"}));
}

TEST_F(Scoring, AnArrayOfSamplesScoresAsTheirFolder) {
  write_pictures(scratch / "new", 24, 1);
  run_numpy(R"(
from PIL import Image
x = np.stack([np.array(Image.open(f"new/{i}.png")) for i in range(24)])
np.savez_compressed("batch.npz", x, np.arange(24) % 3)
np.save("bare.npy", x)
)");
  const auto score = [&](const std::string& images, const std::string& names) {
    return results_of(run(calc_metrics({"--images", images, "--data=data", "--metrics", names})));
  };
  const std::string names = "fd_pixels,dc_pixels,kd_resnet,class_fd_pixels";
  const ordered_json of_folder = score("new", names);
  const ordered_json of_arrays = score("batch.npz", names);
  ASSERT_EQ(of_folder.size(), 5);
  for (const auto& [key, value] : of_folder.items())
    EXPECT_NEAR(of_arrays.at(key).get<double>(), value.get<double>(), 1e-5) << key;
  EXPECT_EQ(score("bare.npy", "fd_pixels").at("fd_pixels"), of_arrays.at("fd_pixels"));
}

TEST_F(Scoring, ClassNumbersAreNamesOrPositionsWhereOnlyOneFits) {
  sort_into("data", "real", {"1", "2", "3"});
  run_numpy(R"(
from PIL import Image
x = np.stack([np.array(Image.open(f"data/{i}.png")) for i in range(24)])
y = np.arange(24) % 3
np.savez("positions.npz", x, y)
np.savez("names.npz", x, y + 1)
np.savez("either.npz", x[y < 2], y[y < 2] + 1)
np.savez("neither.npz", x, y + 2)
)");
  const auto score = [&](const std::string& images) {
    return run(calc_metrics({"--images", images, "--data=real", "--metrics=class_fd_pixels"}));
  };
  for (const char* images : {"positions.npz", "names.npz"})
    EXPECT_NEAR(results_of(score(images)).at("class_fd_pixels").get<double>(), 0, 1e-3) << images;
  EXPECT_TRUE(ended(score("either.npz"), 2, {"that is named 2", "the one named 3", "subfolders"}));
  EXPECT_TRUE(ended(score("neither.npz"), 2, {"classes that --data lacks: 4."}));
}

TEST_F(Scoring, AlphaThatIsDataIsDroppedFromBothSides) {
  for (int i = 0; i < 24; ++i) {
    const std::string file = fmt::format("{}.png", i);
    const io::Image image = noise_image({8, 8, 4}, i);
    for (const char* set : {"rgba", "marked"}) save(scratch / set / file, io::encode_png(image));
    save(scratch / "rgb" / file, io::encode_png(io::without_alpha(image)));
  }
  save(scratch / "marked/dataset.json", R"({"labels": null, "alpha": "data"})");
  const auto score = [&](Words flags) {
    flags.emplace_back("--metrics=fd_pixels_24");
    return results_of(run(calc_metrics(flags))).at("fd_pixels_24").get<double>();
  };
  EXPECT_NEAR(score({"--images=rgba", "--data=marked", "--channels=3"}), 0, 1e-3);
  EXPECT_NEAR(score({"--images=marked", "--data=rgba", "--channels=3"}), 0, 1e-3);

  ASSERT_TRUE(ended(run(train({"--kimg=0.008"})), 0));
  const double of_colours = score({"--network", run_folder(), "--data=rgb"});
  EXPECT_EQ(score({"--network", run_folder(), "--data=rgba", "--alpha=data"}), of_colours);
  EXPECT_NE(score({"--network", run_folder(), "--data=rgba"}), of_colours);
}

TEST_F(Scoring, ARunThatLeftABandOutContinuesAndIsScoredWithoutIt) {
  run_numpy(R"(
import os
from PIL import Image
os.mkdir("bands")
for i in range(8):
    Image.frombytes("RGBX", (8, 8), np.random.RandomState(i).bytes(256)).save(f"bands/{i}.tif")
)");
  // Before bands were read, --channels=4 made such a run without --alpha, which is taken out of its files
  // here.
  const Words job = {"--data=bands", "--channels=4", "--auto-resume"};
  ASSERT_TRUE(ended(run(train(job, {"--alpha=transparency", "--kimg=0.008"})), 0));
  const auto without_flag = [](const std::string& text) {
    ordered_json settings = ordered_json::parse(text);
    for (const char* key : {"job", "options"}) EXPECT_EQ(settings[key].erase("alpha"), 1) << key;
    return settings.dump();
  };
  const fs::path options = run_folder() / "training_options.json";
  save(options, without_flag(io::read_file(options)));
  const fs::path snapshot = last_snapshot(run_folder());
  networks::Model model = networks::read_snapshot(snapshot);
  model.metadata["training_options"] = without_flag(model.metadata.at("training_options"));
  networks::write_snapshot(snapshot, model);

  ASSERT_TRUE(ended(run(train(job, {"--kimg=0.016"})), 0, {"Continuing from", "all are opaque"}));
  EXPECT_EQ(saved_images(run_folder()).back(), 16);
  const Outcome scored = run(calc_metrics({"--network", run_folder(), "--metrics=fd_pixels_24"}));
  EXPECT_TRUE(ended(scored, 0, {"all are opaque"}));
}

TEST_F(Scoring, ArraysOfSamplesAreReadExactlyOrRefused) {
  run_numpy(R"(
x = np.arange(2 * 5 * 6 * 3, dtype="u1").reshape(2, 5, 6, 3)
np.savez("labelled.npz", x, np.array([300, 1], "i2"))
np.save("grey.npy", x[..., 0])
np.savez("named.npz", samples=x)
np.save("floats.npy", x / 255)
np.save("planes.npy", x.transpose(0, 3, 1, 2))
np.save("single.npy", x[0])
np.save("empty.npy", x[:0])
np.save("fortran.npy", np.asfortranarray(x))
np.save("dict.npy", {"x": x})
np.savez("two.npz", a=x, b=x)
np.savez("short.npz", x, [0])
np.savez("negative.npz", x, [0, -1])
)");
  const auto open = [&](const std::string& name) { return io::open_numpy_pictures(scratch / name); };
  const io::Image colour = io::decode_image(open("named.npz")->read(1));
  ASSERT_EQ(colour.shape(), (io::ImageShape{6, 5, 3}));
  EXPECT_EQ(colour.at(2, 1)[1], 90 + 18 + 6 + 1);
  const io::Image grey = io::decode_image(open("grey.npy")->read(1));
  ASSERT_EQ(grey.shape(), (io::ImageShape{6, 5, 1}));
  EXPECT_EQ(*grey.at(2, 1), 90 + 18 + 6);
  EXPECT_EQ(open("labelled.npz")->read(2), R"({"labels":[["00000000.png",300],["00000001.png",1]]})");

  const std::map<std::string, std::string> refusals = {{"floats.npy", "uint8"},
                                                       {"planes.npy", "transpose(0, 2, 3, 1)"},
                                                       {"single.npy", "[5, 6, 3]"},
                                                       {"empty.npy", "from 1 to"},
                                                       {"fortran.npy", "ascontiguousarray"},
                                                       {"dict.npy", "Python objects"},
                                                       {"two.npz", "no array named arr_0"},
                                                       {"short.npz", "not 2 class numbers"},
                                                       {"negative.npz", "from 0 up"}};
  for (const auto& refusal : refusals)
    EXPECT_THAT([&] { open(refusal.first); }, Refuses(refusal.first, refusal.second));
  EXPECT_THAT([&] { io::read_npz(scratch / "dict.npy", "w"); }, Refuses("Python objects", "numpy.save"));

  std::mt19937 random(1);
  for (const char* name : {"labelled.npz", "grey.npy"}) {
    int refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
      save(scratch / "damaged.npz", mutated(io::read_file(scratch / name), random));
      try {
        const auto tree = open("damaged.npz");
        for (size_t file = 0; file < tree->files().size(); ++file) tree->read(file);
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 50) << name;
  }
}

TEST_F(Scoring, EachRunOfASweepIsScoredThoughOneHasNoSnapshot) {
  for (const char* seed : {"--seed=1", "--seed=2"}) ASSERT_TRUE(ended(run(train({"--kimg=0.016", seed})), 0));
  save(scratch / "runs/0-failed/stats.jsonl", "");
  const Outcome outcome = run(calc_metrics({"--network=runs", "--metrics=fd_pixels_20", "--gpus=2"}));
  EXPECT_TRUE(ended(outcome, 1, {"0-failed is left out"}));
  fs::remove_all(scratch / "runs/0-failed");
  const std::vector<ordered_json> lines = json_lines(outcome.output);
  ASSERT_THAT(lines, SizeIs(2));
  for (const int number : {0, 1}) {
    EXPECT_EQ(lines[number].at("run"), run_folder(number).filename().string());
    EXPECT_THAT(records::read_history(run_folder(number)).scores.at("fd_pixels_20"),
                ElementsAre(::testing::Pair(0.016, lines[number]["results"]["fd_pixels_20"].get<double>())));
  }

  ASSERT_TRUE(ended(run(calc_metrics({"--network=runs", "--metrics=kd_resnet_20", "--all-snapshots"})), 0));
  for (const int number : {0, 1}) {
    EXPECT_THAT(scores_in(run_folder(number), "kd_resnet_20", "kd_resnet_20"), SizeIs(2));
    EXPECT_TRUE(records::read_history(run_folder(number)).best);
  }
}

TEST_F(Scoring, EquivarianceNeedsNoDataAndPicksNoBest) {
  const std::string names = "--metrics=eqt10_int,eqt10_frac,eqr70";
  ASSERT_TRUE(
      ended(run(train({"--kimg=0.016", "--cond", "--generator=stylegan3-r", "--resolution=16", names})), 0));
  EXPECT_THAT(names_in(run_folder(), "best"), IsEmpty());
  EXPECT_THAT(io::read_file(run_folder() / "report.html"), ::testing::HasSubstr("in dB. Higher is better."));
  EXPECT_GT(records::lead_of(40, 10, "eqr70"), 0);

  fs::remove_all(scratch / "data");
  const ordered_json results = results_of(run(calc_metrics({"--network", run_folder(), names, "--gpus=3"})));
  EXPECT_EQ(results.size(), 3);
  for (const auto& [name, value] : results.items())
    EXPECT_THAT(scores_in(run_folder(), name, name), ElementsAre(value.get<double>(), value.get<double>()))
        << name;
}

TEST_F(Scoring, EquivarianceIsRefusedAtOnceWhereThereIsNone) {
  EXPECT_TRUE(
      ended(run(train({"--metrics=fd_pixels,eqt1k_int"})), 2, {"only StyleGAN3 can", "Leave eqt1k_int out"}));
  EXPECT_TRUE(ended(run(train({"--metrics=eqr1k", "--generator=stylegan3-r"})), 2, {"at least 12 pixels"}));
  EXPECT_FALSE(fs::exists(scratch / "runs"));
  networks::write_snapshot(scratch / "model", random_model(narrow_architecture({8})));
  EXPECT_TRUE(ended(run(calc_metrics({"--network=model", "--metrics=eqr1k"})), 2, {"only StyleGAN3 can"}));
}

TEST_F(Scoring, APictureFolderScoresAsTheNetworkThatMadeIt) {
  // For the data alone, 8x8 RGB would be chosen.
  int folder = 0;
  for (const Words& shape : {Words{"--resolution=32"},
                             {"--resolution=4", "--channels=1"},
                             {"--resolution=12x8", "--channels=4"}}) {
    const fs::path made = scratch / fmt::format("made{}", folder);
    ASSERT_TRUE(ended(run(train({"--kimg=0.016", "--metrics=fd_pixels_40_full", "--batch=4"}, shape)), 0));
    ASSERT_TRUE(ended(run({{TOPGAN_GENERATE, "--device=cpu", "--network", run_folder(folder), "--seeds=0-39",
                            "--outdir", made}}),
                      0));
    const Outcome outcome = run(calc_metrics({"--images", made, "--data=data", "--metrics=fd_pixels"}));
    EXPECT_TRUE(ended(outcome, 0, {"fd_pixels is defined on 2000 pictures, and --images has 40"}));
    const double in_training =
        scores_in(run_folder(folder++), "fd_pixels_40_full", "fd_pixels_40_full").at(0);
    EXPECT_NEAR(results_of(outcome).at("fd_pixels").get<double>(), in_training, 1e-4 * in_training)
        << shape[0];
  }
}

// Each 2×2 block averages to half of the one level or the other, so two means differ in all 256 features.
TEST_F(Scoring, PixelFeaturesAreBlockMeansFromZeroToOne) {
  for (const auto& [folder, level] : {std::pair("dim", 102), std::pair("bright", 204)}) {
    io::Image stripes({.width = 32, .height = 32, .channels = 1});
    for (size_t i = 0; i < stripes.pixels.size(); i += 2) stripes.pixels[i] = level;
    io::make_folders(scratch / folder);
    io::write_png(scratch / folder / "0.png", stripes);
  }
  const ordered_json results = results_of(run(calc_metrics({"--images=dim", "--data=bright"})));
  EXPECT_NEAR(results.at("fd_pixels").get<double>(), 256 * 0.2 * 0.2, 1e-9);
}

TEST_F(Scoring, CalcMetricsRefusesWhatItCannotScore) {
  write_pictures(scratch / "three", 3);
  for (const auto& [flags, message] : std::vector<std::pair<Words, std::string>>{
           {{"--data=data"}, "either --network"},
           {{"--images=data"}, "needs real pictures"},
           {{"--images=data", "--metrics=ppl_wend"}, "Give --network"},
           {{"--images=data", "--metrics=eqr1k"}, "eqr1k measures a generator"},
           {{"--images=three", "--data=data", "--metrics=pr50k3"}, "at least 4 pictures"},
           {{"--network=" + source_path("tests/tools/version1/snapshot.safetensors").string()},
            "with --data"}}) {
    EXPECT_TRUE(ended(run(calc_metrics(flags)), 2, {message}));
  }
}

TEST_F(Scoring, ChangesNoBitOfTheTrainingAndAFailingDetectorCostsOnlyItsScore) {
  // Of the six pictures, process 0 gets a batch that is too large for the detector, and process 1 does not.
  write_pictures(scratch / "six", 6);
  write_tiny_detector(scratch / "detector.pt", 0, 2);
  const Words job = {"--data=six", "--gpus=2", "--cond", "--topk=0.9", "--initstrength=0.5", "--kimg=0.12"};
  ASSERT_TRUE(ended(run(train(job)), 0));
  const Outcome outcome = run(train(job, {"--metrics=fid5k,fd_dinov2_20,fd_pixels_100", "--metrics-snap=2",
                                          "--dinov2=dinov2", "--detector=detector.pt"}));
  ASSERT_TRUE(ended(outcome, 0, {"--metrics=kid1k_full is far cheaper"}));
  EXPECT_EQ(occurrences(outcome.output, "fid5k is left out this time"), 3);
  EXPECT_TRUE(have_same_state(last_snapshot(run_folder(0)), last_snapshot(run_folder(1))));
  EXPECT_TRUE(have_same_ticks(run_folder(0), run_folder(1)));

  EXPECT_THAT(names_in(run_folder(1), "metric-"),
              ElementsAre("metric-fd_dinov2_20.jsonl", "metric-fd_pixels_100.jsonl"));
  std::vector<double> kimg;
  for (const ordered_json& line : json_lines(io::read_file(run_folder(1) / "metric-fd_dinov2_20.jsonl"))) {
    kimg.push_back(line["kimg"]);
  }
  EXPECT_THAT(kimg, ElementsAre(0.056, 0.104, 0.12));
}

TEST_F(Scoring, TheBestSnapshotIsMarkedAndNeverPruned) {
  const Words job = {"--auto-resume", "--snap=1", "--keep=1", "--metrics=fd_pixels_100", "--channels=1"};
  const auto best = [&] { return ordered_json::parse(io::read_file(run_folder() / "best-snapshot.json")); };
  const auto scores = [&] { return scores_in(run_folder(), "fd_pixels_100", "fd_pixels_100"); };
  ASSERT_TRUE(ended(run(train(job, {"--kimg=0.08"})), 0, {"Best:"}));
  ASSERT_THAT(scores(), SizeIs(3));
  const ordered_json first = best();
  EXPECT_EQ(first["value"], std::ranges::min(scores()));
  EXPECT_EQ(first["metric"], "fd_pixels_100");
  const int64_t first_images = std::llround(first["kimg"].get<double>() * 1000);
  EXPECT_EQ(run_folder() / first["snapshot"].get<std::string>(), snapshot_at(run_folder(), first_images));

  // No later snapshot can beat this.
  ordered_json unbeaten = first;
  unbeaten["value"] = 0;
  io::write_file(run_folder() / "best-snapshot.json", unbeaten.dump());
  ASSERT_TRUE(ended(run(train(job, {"--kimg=0.128"})), 0));
  EXPECT_EQ(best(), unbeaten);
  EXPECT_THAT(saved_images(run_folder()), ElementsAre(first_images, 128));

  // A run that has to go back logs no score twice.
  const std::vector<double> before = scores();
  fs::resize_file(snapshot_at(run_folder(), 128), 100);
  ASSERT_TRUE(ended(run(train(job, {"--kimg=0.128"})), 0));
  EXPECT_EQ(scores(), before);
}

TEST_F(Scoring, TheBestOutlastsOtherMetricsLostMarksAndNewFolders) {
  const auto best = [&](int folder) {
    return ordered_json::parse(io::read_file(run_folder(folder) / "best-snapshot.json"));
  };
  ASSERT_TRUE(ended(
      run(train({"--auto-resume", "--snap=1", "--kimg=0.08", "--metrics=fd_pixels_50", "--channels=1"})), 0));

  // By the log, the earliest snapshot is now unbeatable. The mark is gone, as after going back.
  const fs::path log = run_folder() / "metric-fd_pixels_50.jsonl";
  const auto write_log = [&](const std::vector<ordered_json>& edited) {
    std::string text;
    for (const ordered_json& line : edited) text += line.dump() + "\n";
    io::write_file(log, text);
  };
  std::vector<ordered_json> lines = json_lines(io::read_file(log));
  lines.at(0)["results"]["fd_pixels_50"] = 0;
  write_log(lines);
  fs::remove(run_folder() / "best-snapshot.json");
  const Words pruning = {"--auto-resume", "--snap=1", "--keep=1", "--channels=1"};
  ASSERT_TRUE(ended(run(train(pruning, {"--kimg=0.104", "--metrics=fd_pixels_50"})), 0));
  EXPECT_EQ(best(0)["kimg"], 0.032);

  ASSERT_TRUE(ended(run(train(pruning, {"--kimg=0.128", "--metrics=fd_pixels_60"})), 0));
  EXPECT_EQ(best(0)["metric"], "fd_pixels_60");
  EXPECT_THAT(saved_images(run_folder()), ElementsAre(32, 128));

  // Scores against other pictures are logged, but don't compete.
  write_pictures(scratch / "other", 5);
  const std::string last = last_snapshot(run_folder());
  ASSERT_TRUE(ended(run(calc_metrics({"--network=" + last, "--data=other", "--metrics=fd_pixels_50"})), 0));
  lines = json_lines(io::read_file(log));
  lines.back()["results"]["fd_pixels_50"] = -1;
  write_log(lines);

  const Outcome onward = run(train({"--resume=" + last, "--kimg=0.136", "--metrics=fd_pixels_50"}));
  ASSERT_TRUE(ended(onward, 0));
  EXPECT_EQ(occurrences(onward.output, "best so far"), 0);
  EXPECT_TRUE(
      equivalent(run_folder(1) / best(1)["snapshot"].get<std::string>(), snapshot_at(run_folder(0), 32)));
}

// Either score would take many minutes.
TEST_F(Scoring, ComesAfterTheSaveAndGivesWayToAStop) {
  Process job(train({"--gpus=2", "--snap=1", "--metrics=ppl_wend_1000k", "--detector=detector.pt"}));
  job.wait_for_line("Scoring the network of 0.032 kimg");
  EXPECT_THAT(saved_images(run_folder()), ElementsAre(8, 32));
  job.signal(SIGTERM);
  EXPECT_TRUE(ended(job.wait(), 128 + SIGTERM, {"Scoring was stopped", "Stopped by SIGTERM at 0.032 kimg"}));

  Process scoring(calc_metrics({"--network=" + last_snapshot(run_folder()).string(),
                                "--metrics=fd_pixels_10,ppl_wend_1000k", "--gpus=2"}));
  scoring.wait_for_line("\"results\"");
  scoring.signal(SIGTERM);
  EXPECT_TRUE(ended(scoring.wait(), 128 + SIGTERM));
  EXPECT_THAT(names_in(run_folder(), "metric-ppl"), IsEmpty());
}

TEST_F(Scoring, OfTheLastSnapshotIsMadeUpForAfterAStop) {
  const auto job = [&](const std::string& metrics) {
    return train({"--kimg=0.04", "--auto-resume", "--detector=detector.pt", "--metrics=" + metrics});
  };
  Process stopped(job("ppl_wend_1000k"));
  stopped.wait_for_line("Scoring the network of 0.04 kimg");
  stopped.signal(SIGTERM);
  ASSERT_THAT(stopped.wait().output, ::testing::HasSubstr("run this command again"));
  const std::string statistics = io::read_file(run_folder() / "stats.jsonl");
  const std::string snapshot = io::read_file(last_snapshot(run_folder()));

  ASSERT_TRUE(ended(run(job("kid20")), 0, {"is not scored yet", "Best:"}));
  EXPECT_TRUE(ended(run(job("kid20")), 0, {"already finished"}));
  const std::vector<double> logged = scores_in(run_folder(), "kid20", "kid20");
  const Outcome again = run(calc_metrics({"--network", run_folder(), "--metrics=kid20"}));
  EXPECT_THAT(logged, ElementsAre(results_of(again).at("kid20").get<double>()));
  EXPECT_EQ(io::read_file(run_folder() / "stats.jsonl"), statistics);
  EXPECT_TRUE(io::read_file(last_snapshot(run_folder())) == snapshot);
}

TEST_F(Scoring, GivesWayToMaxHoursOnceAndForAll) {
  const Outcome outcome =
      run(train({"--snap=1", "--metrics=ppl_wend_1000k", "--detector=detector.pt", "--max-hours=0.0008"}));
  EXPECT_TRUE(ended(outcome, 0, {"Stopped by --max-hours"}));
  EXPECT_LE(occurrences(outcome.output, "Scoring the network"), 1);
}

TEST_F(Scoring, FindsCopiesAndTheirMirrorImagesButNotNewPictures) {
  write_pictures(scratch / "new", 24, 1);
  io::make_folders(scratch / "flipped");
  for (int i = 0; i < 24; ++i) {
    io::Image image = io::read_image(scratch / fmt::format("data/{}.png", i));
    for (int64_t y = 0; y < 4; ++y) std::swap_ranges(image.at(0, y), image.at(0, y) + 24, image.at(0, 7 - y));
    io::write_png(scratch / fmt::format("flipped/{}.png", i), image);
  }
  const auto check = [&](Words flags) {
    flags.insert(flags.end(), {"--data=data", "--metrics=mem_pixels_24"});
    const Outcome outcome = run(calc_metrics(flags));
    const auto share = results_of(outcome).at("mem_pixels_24").get<double>();
    EXPECT_EQ(occurrences(outcome.output, "largely copies"), share > 0.7) << share;
    return share;
  };
  EXPECT_EQ(check({"--images=flipped", "--mirror", "--mirrory", "--nearest=pairs.png", "--gpus=2"}), 1);
  // These flips were not trained on. Their distances are 0.91 to 1.06 times those of held-out pictures.
  EXPECT_DOUBLE_EQ(check({"--images=flipped", "--mirror"}), 19.0 / 24);
  const double of_new = check({"--images=new", "--mirror"});
  EXPECT_TRUE(of_new > 0 && of_new < 0.6) << of_new;

  fs::copy(scratch / "data", scratch / "twins");
  fs::copy(scratch / "data", scratch / "twins/again");
  EXPECT_EQ(results_of(run(calc_metrics({"--images=data", "--data=twins", "--metrics=mem_pixels_24"})))
                .at("mem_pixels_24"),
            1);

  const io::Image pairs = io::read_image(scratch / "pairs.png");
  ASSERT_EQ(pairs.shape(), (io::ImageShape{180, 30, 3}));
  for (int64_t y = 0; y < 8; ++y) EXPECT_TRUE(std::equal(pairs.at(18, y), pairs.at(26, y), pairs.at(26, y)));
}

TEST_F(Scoring, MemorisationHeedsTheSubsetAndReachesTheReport) {
  ASSERT_TRUE(ended(run(train({"--kimg=0.016", "--subset=2", "--metrics=mem_pixels_20"})), 0));
  EXPECT_THAT(names_in(run_folder(), "best"), IsEmpty());
  EXPECT_THAT(io::read_file(run_folder() / "report.html"), ::testing::HasSubstr("nearest000000.016.png"));
  const std::string in_training = io::read_file(run_folder() / "nearest000000.016.png");
  ASSERT_TRUE(ended(
      run(calc_metrics({"--network", run_folder(), "--metrics=mem_pixels_20", "--nearest=again.png"})), 0));
  EXPECT_EQ(io::read_file(scratch / "again.png"), in_training);

  const io::Image pairs = io::decode_image(in_training);
  std::set<std::vector<uint8_t>> neighbours;
  for (int64_t pair = 0; pair < 20; ++pair) {
    const uint8_t* row = pairs.at((pair % 10 * 18) + 8, pair / 10 * 10);
    neighbours.emplace(row, row + 24);
  }
  EXPECT_LE(neighbours.size(), 2);
}

TEST_F(Scoring, SaysWhenAScoreIsBiased) {
  const Outcome colour = run(train({"--kimg=0.016", "--metrics=fd_pixels_100"}));
  EXPECT_TRUE(
      ended(colour, 0, {"biased upwards, because there are few samples: 24 pictures for 192 features"}));
  const Outcome other =
      run(train({"--kimg=0.016", "--metrics=fd_resnet_20,kd_resnet_20", "--resnet=resnet"}));
  EXPECT_EQ(other.status + occurrences(other.output, "biased"), 0) << other.output;
}

TEST_F(Scoring, ByDefaultTheResNetPicksTheBestOfAColourSetAndOfflineNothingDoes) {
  const auto by_default = [&](const Words& flags) {
    Command command = train({"--kimg=0.032"}, flags);
    std::erase(command.arguments, "--metrics=none");
    command.environment["HF_HUB_CACHE"] = scratch / "empty";
    return run(command);
  };
  EXPECT_TRUE(ended(by_default({"--resnet=resnet"}), 0, {"Best:", "with kd_resnet_500"}));

  const Outcome offline = by_default({});
  ASSERT_TRUE(ended(offline, 0, {"Scoring by fd_pixels instead"}));
  const std::vector<double> logged = scores_in(run_folder(1), "fd_pixels", "fd_pixels");
  const Outcome again = run(calc_metrics({"--network", run_folder(1), "--metrics=fd_pixels"}));
  EXPECT_THAT(logged, ElementsAre(results_of(again).at("fd_pixels").get<double>()));
  EXPECT_EQ(occurrences(offline.output, "Best:") + occurrences(offline.output, "best so far"), 0);
  ASSERT_TRUE(
      ended(run(calc_metrics({"--network", run_folder(1), "--all-snapshots", "--metrics=fd_pixels"})), 0));
  EXPECT_THAT(names_in(run_folder(1), "best"), IsEmpty());

  // An earlier release's mark by pixels neither chooses the model nor keeps another metric from choosing.
  const ordered_json mark = {{"snapshot", snapshot_at(run_folder(1), 8).filename()},
                             {"metric", "fd_pixels"},
                             {"value", 0},
                             {"kimg", 0.008}};
  io::write_file(run_folder(1) / "best-snapshot.json", mark.dump());
  EXPECT_TRUE(ended(run(calc_metrics({"--network", run_folder(1), "--all-snapshots"})), 0,
                    {"000000.032.safetensors, the run's newest", "The best is", "with kd_resnet_500"}));
}

TEST_F(Scoring, AllSnapshotsScoresWhatIsLeftOfARun) {
  ASSERT_TRUE(
      ended(run(train({"--kimg=0.08", "--snap=1", "--metrics=fd_pixels_20", "--metrics-snap=2"})), 0));
  fs::remove(run_folder() / "best-snapshot.json");
  const auto score_all = [&] {
    return run(calc_metrics(
        {"--network", run_folder(), "--all-snapshots", "--metrics=fd_pixels_20,kd_resnet_20", "--gpus=2"}));
  };
  const std::string sound = io::read_file(snapshot_at(run_folder(), 32));
  fs::resize_file(snapshot_at(run_folder(), 32), 100);
  const Outcome first = score_all();
  EXPECT_TRUE(ended(first, 1, {"000000.032", "The best is"}));
  EXPECT_THAT(json_lines(first.output), SizeIs(4));

  io::write_file(snapshot_at(run_folder(), 32), sound);
  EXPECT_TRUE(ended(score_all(), 0, {"4 snapshots, of which 3 are scored"}));
  EXPECT_THAT(json_lines(score_all().output), IsEmpty());
  for (const char* name : {"fd_pixels_20", "kd_resnet_20"})
    EXPECT_THAT(scores_in(run_folder(), name, name), SizeIs(4));
  const double mended = scores_in(run_folder(), "fd_pixels_20", "fd_pixels_20").back();
  const Words alone = {"--network", snapshot_at(run_folder(), 32), "--metrics=fd_pixels_20", "--gpus=2"};
  EXPECT_EQ(results_of(run(calc_metrics(alone))).at("fd_pixels_20").get<double>(), mended);
  EXPECT_TRUE(ended(run(calc_metrics({"--network", last_snapshot(run_folder()), "--all-snapshots"})), 2,
                    {"Give its folder"}));
}

}  // namespace
}  // namespace topgan::testing
