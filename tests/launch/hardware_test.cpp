#include "launch/hardware.h"

#include <gmock/gmock.h>

namespace topgan::launch {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// As torch 2.11.0 for CUDA 13 describes itself.
constexpr const char* kLibtorch =
    "  - CUDA Runtime 13.0\n  - NVCC architecture flags: -gencode;arch=compute_75,code=sm_75;"
    "-gencode;arch=compute_80,code=sm_80;-gencode;arch=compute_86,code=sm_86;"
    "-gencode;arch=compute_90,code=sm_90;-gencode;arch=compute_100,code=sm_100;"
    "-gencode;arch=compute_120,code=sm_120\n  - Magma 2.6.1\n";

TEST(MissingCode, ACardThatIsTooOldIsNotToldToBuildAgain) {
  EXPECT_THAT(describe_missing_code("P100", 60, "-gencode;arch=compute_60,code=sm_60", "75"),
              AllOf(HasSubstr("P100 is sm_60, and topgan needs sm_70"), Not(HasSubstr("Build"))));
}

TEST(MissingCode, LibtorchIsBlamedBeforeTheKernels) {
  for (const char* kernels : {"70", "75"}) {
    EXPECT_THAT(describe_missing_code("V100", 70, kLibtorch, kernels),
                AllOf(HasSubstr("V100 needs code for sm_70, and this LibTorch has 75-real 80-real"),
                      HasSubstr("torch 2.10.0"), Not(HasSubstr("CUDAARCHS"))));
  }
  EXPECT_THAT(describe_missing_code("T4", 75, kLibtorch, "80-real 90"), HasSubstr("Build with CUDAARCHS=75"));
}

TEST(MissingCode, MachineCodeServesItsMajorVersionAndPtxAllLaterCards) {
  for (const int capability : {75, 80, 86, 89, 90, 100, 103, 120}) {
    EXPECT_EQ(describe_missing_code("card", capability, kLibtorch, "75-real 80-real 90"), "") << capability;
  }
  EXPECT_THAT(describe_missing_code("card", 130, kLibtorch, "90"), HasSubstr("this LibTorch has"));
  EXPECT_EQ(describe_missing_code("card", 130, "-gencode;arch=compute_120,code=compute_120", "90"), "");
  EXPECT_THAT(describe_missing_code("card", 90, kLibtorch, "80-real"), HasSubstr("this build has"));
}

TEST(MissingCode, CodeWithALetterServesFewerCards) {
  EXPECT_EQ(describe_missing_code("card", 100, "code=sm_100a", "100a"), "");
  EXPECT_THAT(describe_missing_code("card", 103, "code=sm_100a", "100"), HasSubstr("this LibTorch has"));
  EXPECT_EQ(describe_missing_code("card", 103, "code=sm_100f", "100f"), "");
  EXPECT_THAT(describe_missing_code("card", 120, kLibtorch, "100f"), HasSubstr("this build has"));
}

TEST(MissingCode, ABuildThatNamesNoArchitecturesIsTrusted) {
  EXPECT_EQ(describe_missing_code("card", 86, "  - CUDA Runtime 13.0\n", "native"), "");
}

}  // namespace
}  // namespace topgan::launch
