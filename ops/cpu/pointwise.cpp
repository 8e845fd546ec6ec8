#include "ops/backend/backend.h"
#include "ops/cpu/formula_loop.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <class T, class Rule>
void run_chunk(const Pointwise& args, int64_t sample, int64_t chunk) {
  using Loop = FormulaLoop<T, Rule>;
  using Real = RealOf<T>;
  const Loop loop(args, sample, {0, args.channels},
                  static_cast<Real*>(thread_workspace(Loop::room_for(args) * sizeof(Real))));
  const Range pixels = share_of(args.pixels, chunk, args.split.chunks);
  loop.run(pixels, loop.first_output(pixels.begin));
  loop.write_sums(chunk);
}

}  // namespace

// Short chunks also keep the sums' rounding small.
PointwiseSplit pointwise_split(const Pointwise& args) {
  if (args.filter.y != nullptr) return filtered_pointwise_split(args);
  const int64_t elements = args.pixels * args.channels;
  const int64_t parts = parts_per_sample(args.samples, args.samples * elements);
  return {clamp<int64_t>(round_up(max<int64_t>(elements >> 16, 1), parts), 1, max<int64_t>(args.pixels, 1)),
          1};
}

void pointwise(const Pointwise& args, Stream stream) {
  if (args.filter.y != nullptr) return filtered_pointwise(args, stream);
  with_type<Float16, Bfloat16>(args.type, [&]<class T>(T) {
    constexpr bool kTrains = std::is_same_v<T, float> || std::is_same_v<T, Bfloat16>;
    with_formula<kTrains>(args, [&]<class Rule>(Rule) {
      parallel_for(Pointwise::kName, args.samples * args.split.chunks,
                   args.samples * args.pixels * args.channels, [&](Range chunks) {
                     for (int64_t index = chunks.begin; index < chunks.end; ++index)
                       run_chunk<T, Rule>(args, index / args.split.chunks, index % args.split.chunks);
                   });
    });
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
