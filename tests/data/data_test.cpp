#include <set>

#include "data/batch_loader.h"
#include "data/data_order.h"
#include "tests/support/files.h"
#include "tests/support/io_helpers.h"

namespace topgan::data {
namespace {

using testing::Refuses;

constexpr io::ImageShape kShape{4, 4, 3};
constexpr int64_t kPictures = 10;

at::Tensor tensor_of(io::Image image) {
  return at::from_blob(image.pixels.data(), {image.height, image.width, image.channels}, at::kByte)
      .permute({2, 0, 1})
      .clone();
}

// Picture i is noise of seed i, and the only one of class i.
class Data : public ::testing::Test {
 protected:
  Data() {
    for (int i = 0; i < kPictures; ++i) testing::save(file(i), testing::noise_png(kShape, i));
  }

  std::filesystem::path file(int64_t i) const {
    return scratch / "my set" / std::to_string(i) / "picture.png";
  }
  static at::Tensor picture(int64_t i) { return tensor_of(testing::noise_image(kShape, i)); }

  TrainingSet open(DataOptions options = {}) const {
    options.path = scratch / "my set/";
    options.cache_dir = scratch / "cache";
    return TrainingSet(options);
  }

  testing::ScratchFolder scratch;
};

TEST_F(Data, ASubsetKeepsItsOrderAndIsFollowedByItsMirrorImages) {
  const TrainingSet set = open({.cond = true, .subset = 4, .seed = 1, .mirror = true, .mirrory = true});
  EXPECT_EQ(set.name(), "my set");
  EXPECT_EQ(set.image_spec(), (ImageSpec{4, 3, kPictures}));
  ASSERT_EQ(set.size(), 16);
  const at::Tensor classes = set.labels(at::kCPU).values;
  EXPECT_TRUE(classes.slice(0, 0, 4).diff().gt(0).all().item<bool>());
  const std::array<std::vector<int64_t>, 4> flips{{{}, {2}, {1}, {1, 2}}};
  for (int64_t item = 0; item < set.size(); ++item) {
    EXPECT_TRUE(tensor_of(set.read(item)).equal(picture(classes[item].item<int64_t>()).flip(flips[item / 4])))
        << item;
  }
  EXPECT_TRUE(tensor_of(open({.mirrory = true}).read(kPictures)).equal(picture(0).flip(1)));
  EXPECT_FALSE(
      open({.cond = true, .subset = 4, .seed = 2}).labels(at::kCPU).values.equal(classes.slice(0, 0, 4)));
  EXPECT_THAT([&] { open({.subset = 11}); }, Refuses("--subset", "10"));
  EXPECT_THAT([&] { open({.size = ImageSize{100}}); }, Refuses("--resolution", "96x96"));
}

TEST_F(Data, TheFingerprintFollowsPicturesAndLabelsInUse) {
  const std::string plain = open().fingerprint();
  const std::string labelled = open({.cond = true}).fingerprint();
  std::filesystem::rename(file(1), file(0).replace_filename("second.png"));
  EXPECT_EQ(open().fingerprint(), plain);
  EXPECT_NE(open({.cond = true}).fingerprint(), labelled);
  testing::save(file(5), testing::noise_png(kShape, 99));
  EXPECT_NE(open().fingerprint(), plain);
}

TEST(DataOrder, VisitsEveryItemOnceAPassAndCanBeEnteredAnywhere) {
  constexpr int64_t kSize = 37;
  DataOrder order(kSize, 5);
  std::set<std::vector<int64_t>> passes;
  for (int64_t pass = 0; pass < 5; ++pass) {
    std::vector<int64_t> items;
    for (int64_t i = 0; i < kSize; ++i) items.push_back(order.item_at((pass * kSize) + i));
    EXPECT_EQ(std::set(items.begin(), items.end()).size(), kSize);
    EXPECT_EQ(DataOrder(kSize, 5).item_at((pass * kSize) + 20), items[20]);
    passes.insert(items);
  }
  EXPECT_EQ(passes.size(), 5);
}

TEST_F(Data, BatchesDependOnNeitherProcessesNorWorkersNorRestarts) {
  constexpr int64_t kBatch = 12;  // More than the set holds.
  const TrainingSet set = open({.cond = true});
  BatchLoader whole(set, {.seed = 3, .batch = kBatch, .workers = 4});
  std::vector<RealBatch> batches(20);
  for (RealBatch& batch : batches) batch = whole.next();

  DataOrder order(set.size(), 3);
  for (int64_t position = 0; position < kBatch * 20; ++position) {
    const RealBatch& batch = batches[position / kBatch];
    ASSERT_TRUE(batch.images.is_contiguous(at::MemoryFormat::ChannelsLast));
    ASSERT_TRUE(batch.images[position % kBatch].equal(picture(order.item_at(position))));
    ASSERT_TRUE(batch.labels[position % kBatch].equal(at::eye(kPictures)[order.item_at(position)]));
  }
  for (int64_t rank = 0; rank < 3; ++rank) {
    BatchLoader part(set, {.seed = 3,
                           .images_seen = 7 * kBatch,
                           .batch = kBatch,
                           .rank = rank,
                           .processes = 3,
                           .workers = rank});
    for (size_t i = 7; i < batches.size(); ++i)
      ASSERT_TRUE(part.next().images.equal(batches[i].images.chunk(3)[rank]));
  }
}

TEST_F(Data, APictureThatTurnsUnreadableIsNamedAtItsOwnBatch) {
  const TrainingSet set = open();
  const int64_t item = DataOrder(set.size(), 0).item_at(5);
  std::filesystem::resize_file(file(item), 60);
  BatchLoader loader(set, {.batch = 2});
  EXPECT_FALSE(loader.next().labels.defined());
  loader.next();
  EXPECT_THAT([&] { loader.next(); }, Refuses(fmt::format("{}/picture.png", item), "has changed"));
}

TEST(DemoSet, IsVariedAndItsClassesLookDifferent) {
  const TrainingSet demo({.cond = true});
  EXPECT_EQ(demo.image_spec(), (ImageSpec{32, 3, 3}));
  const RealBatch batch = BatchLoader(demo, {.batch = 200}).next();
  const at::Tensor pixels = batch.images.flatten(1).to(at::kFloat);
  EXPECT_GT(at::pdist(pixels).min().item<float>(), 0);
  const at::Tensor means = batch.labels.t().mm(pixels) / batch.labels.sum(0).unsqueeze(1);
  EXPECT_TRUE(at::cdist(pixels, means).argmin(1).equal(batch.labels.argmax(1)));
  EXPECT_EQ(TrainingSet({.size = ImageSize{64}, .channels = 1}).read(0).shape(), (io::ImageShape{64, 64, 1}));
}

}  // namespace
}  // namespace topgan::data
