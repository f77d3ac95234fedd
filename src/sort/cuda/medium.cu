#include <warpwright/detail/core/runtime.cuh>

#include "sort/cuda/columns.cuh"
#include "sort/cuda/rows.cuh"

namespace warpwright::detail::sort::gpu {
namespace {

constexpr int items = 16;

template <class Word>
struct medium_arguments {
  key_order<Word> order;
  column_move keys;
  column_move values;
  sort_segments segments;
  int size;
  int first_shift;
};

template <class Word, int Threads>
struct sorter_storage {
  typename counter_rank<Threads, items, digit_bits>::storage ranks;
  Word varying[Threads / warp_width];
};

/// A block's radix sort of one segment. The codes, and for a stable sort their original positions,
/// end up in order in shared memory.
template <class Word, bool Stable, int Threads, class Row>
class segment_sorter {
  using ranker = counter_rank<Threads, items, digit_bits>;

 public:
  using storage = sorter_storage<Word, Threads>;

  __device__ segment_sorter(const medium_arguments<Word>& call, const Row& row, int count,
                            storage& memory, Word* codes, std::uint16_t* places)
      : call_(call),
        memory_(memory),
        codes_(codes),
        places_(places),
        row_(row),
        count_(count),
        rounds_(divide_up<unsigned>(count_, Threads)),
        first_((block_warp() * rounds_ * warp_width) + lane_index()),
        valid_(smaller(rounds_, items_from(first_, warp_width, count_))) {}

  /// See `count_digits` for `loosely`. Returns false if the keys end up out of order.
  __device__ __forceinline__ bool sort(bool loosely) {
    Word codes[items];
    int places[items];
    load_codes<Stable>(call_.order, call_.keys.from, call_.keys.item_bytes, row_[first_],
                       warp_width * row_.step, rounds_, valid_, codes);
    for_each_round<items>(rounds_, [&](int i) { places[i] = first_ + (i * warp_width); });
    // One pass at least, to fill shared memory.
    const Word varying = varying_bits(codes) | (Word{1} << call_.first_shift);

#pragma unroll 1
    for (int shift = call_.first_shift; shift < 8 * sizeof(Word); shift += digit_bits) {
      if (digit_at(varying, shift) == 0) continue;
      int ranks[items];
      ranker ranking(memory_.ranks);
      ranking.count([&](int i) { return digit_at(codes[i], shift); }, ranks, rounds_, valid_,
                    loosely && !crowded(digit_at(codes[0], shift)));
      for_each_round<items>(
          rounds_, [&](int i) { ranks[i] += ranking.first_rank(digit_at(codes[i], shift)); });
      each_valid([&](int i) {
        codes_[ranks[i]] = codes[i];
        if constexpr (Stable) places_[ranks[i]] = places[i];
      });
      __syncthreads();  // Every key is in its place.
      each_valid([&](int i) {
        codes[i] = codes_[first_ + (i * warp_width)];
        if constexpr (Stable) places[i] = places_[first_ + (i * warp_width)];
      });
    }

    bool wrong = false;
    each_valid([&](int i) {
      const int before = larger(first_ + (i * warp_width) - 1, 0);
      wrong |= codes_[before] > codes[i];
      if constexpr (Stable) wrong |= codes_[before] == codes[i] && places_[before] > places[i];
    });
    return __syncthreads_or(wrong ? 1 : 0) == 0;
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void each_valid(Visit visit) const {
    for_each_round<items>(rounds_, [&](int i) {
      if (i < valid_) visit(i);
    });
  }

  /// The bits in which any two of the segment's codes differ.
  __device__ __forceinline__ Word varying_bits(const Word (&codes)[items]) const {
    const Word head =
        load_code<Stable>(call_.order, call_.keys.from, call_.keys.item_bytes, row_[0]);
    Word bits = 0;
    each_valid([&](int i) { bits |= codes[i] ^ head; });
    bits = warp_or(bits);
    if (lane_index() == 0) memory_.varying[threadIdx.x / warp_width] = bits;
    __syncthreads();  // Every warp's bits are stored, and the last segment has left shared memory.
    return warp_or(memory_.varying[threadIdx.x % (Threads / warp_width)]);
  }

  const medium_arguments<Word>& call_;
  storage& memory_;
  Word* codes_;
  std::uint16_t* places_;
  Row row_;
  int count_;
  /// Every warp takes this many rounds, so that all warps share the work at any segment length.
  int rounds_;
  int first_;
  int valid_;
};

template <class Word, bool Stable, int Threads, class Rows>
__global__ void __launch_bounds__(Threads, (Stable || sizeof(Word) == 8 ? 512 : 1024) / Threads)
    medium_kernel(const __grid_constant__ medium_arguments<Word> call,
                  const __grid_constant__ Rows rows) {
  using sorter = segment_sorter<Word, Stable, Threads, decltype(rows.at(0, 0))>;
  __shared__ typename sorter::storage memory;
  auto* places = reinterpret_cast<std::uint16_t*>(dynamic_shared());
  std::byte* stage = dynamic_shared() + (Stable ? Threads * items * sizeof(*places) : 0);
  auto* codes = reinterpret_cast<Word*>(stage);
  const sort_segments& segments = call.segments;
  wait_for_prior_grid();

  std::int64_t count = segments.rows;
  if (segments.counts != nullptr)
    count = segments.counts->bad != 0 ? 0 : segments.counts->mediums[call.size];
  for (std::int64_t index = blockIdx.x; index < count; index += gridDim.x) {
    const key_span keys =
        segments.counts != nullptr
            ? segments.mediums[call.size][index]
            : key_span{index * segments.row_length, segments.live.of(segments.row_length)};
    if (keys.length == 0) return;
    const auto length = static_cast<int>(keys.length);
    const auto row = [&](bool is_values, bool is_output) {
      return rows.at(array_index(is_values, is_output), keys.begin);
    };
    sorter sorting(call, row(false, false), length, memory, codes, places);
    for (bool loosely = true; !sorting.sort(loosely) && loosely;) loosely = false;

    if constexpr (Stable) {
#pragma unroll 1
      for (int column = 0; column < 2; ++column) {
        if (column > 0) __syncthreads();  // The keys have left the stage.
        const auto from = row(column > 0, false);
        const auto to = row(column > 0, true);
        column_mover<Threads>{from.first, length, stage, from.step}.move(
            column == 0 ? call.keys : call.values, 0,
            [&](int rank) { return item_route{places[rank], to[rank]}; });
      }
    } else {
      with_key<Word>(call.keys.item_bytes, [&]<class Key>(Key) {
        const auto output = row(false, true);
        Key* to = static_cast<Key*>(call.keys.to) + output.first;
#pragma unroll 4
        for (int i = static_cast<int>(threadIdx.x); i < length; i += Threads)
          to[i * output.step] = from_word<Key>(call.order.decode(codes[i]));
      });
    }
  }
}

template <class Word, bool Stable, int Threads, class Rows = dense_rows>
void launch_medium(const sort_launch& call, int size) {
  const auto kernel = medium_kernel<Word, Stable, Threads, Rows>;
  const int device = call.ctx.device();
  const std::size_t item_bytes =
      Stable ? sizeof(std::uint16_t) + larger<std::size_t>(sizeof(Word), call.values.unit)
             : sizeof(Word);
  launch_shape shape{
      .threads = Threads, .shared_bytes = Threads * items * item_bytes, .dependent = true};
  allow_shared_bytes(kernel, device, shape.shared_bytes, sizeof(sorter_storage<Word, Threads>));
  const std::int64_t most =
      call.segments.counts != nullptr ? call.segments.medium_room[size] : call.segments.rows;
  // A dependent launch places its blocks beside those of the kernel before, so some of one wave may
  // have to wait for others to end. With several waves, such a late block has little left to do.
  constexpr int waves = 8;
  shape.blocks = static_cast<int>(
      most == 1 ? 1 : smaller<std::int64_t>(most, waves * resident_blocks(kernel, device, shape)));
  const key_order<Word> order = call.job.order<Word>();
  launch("sort", kernel, shape, call.ctx.stream(),
         medium_arguments<Word>{
             order, call.keys, call.values, call.segments, size,
             smaller<int>(order.spare_bits() + call.job.begin_bit, (8 * sizeof(Word)) - 1)},
         Rows(call.job));
}

}  // namespace

void sort_medium(const sort_launch& call, int size) {
  dispatch_sort(call.job, [&]<class Word, bool Stable>() {
    if (call.job.places != nullptr)
      return launch_medium<Word, Stable, medium_lengths[0] / items, strided_rows>(call, size);
    // Two blocks of half the size can overlap their waits.
    if (size == 1 && !call.job.offsets && call.job.row_length <= medium_lengths[1] / 2)
      return launch_medium<Word, Stable, medium_lengths[1] / 2 / items>(call, size);
    size == 0 ? launch_medium<Word, Stable, medium_lengths[0] / items>(call, size)
              : launch_medium<Word, Stable, medium_lengths[1] / items>(call, size);
  });
}

}  // namespace warpwright::detail::sort::gpu
