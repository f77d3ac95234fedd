#pragma once

#include <cstdint>
#include <memory>

#include <warpwright/reduce.hpp>

#include "reduce/cpu/lane_digits.hpp"

// The vector code of the CPU's built-in reductions. It works on a batch of results at a time, each
// of which has a lane in arrays of states, so that merging and rounding are vectorised too.

namespace warpwright::detail::reduce::cpu {

inline constexpr int batch_lanes = 256;
/// A kernel reads whole vectors, and so may read this far past the last item that it is given.
inline constexpr int overread_bytes = 64;
/// The longest run. Longer ones would loosen the error bounds, and an index must fit in 16 bits.
inline constexpr int most_run_items = 8192;
/// The most rows in one call, for the same reasons.
inline constexpr int most_rows = 512;

/// Only the kernels know what the words mean.
struct lane_states {
  /// There is room for a last vector to start at any lane.
  alignas(64) std::int64_t words[8][batch_lanes + 32];

  // Every fold of a batch adds to these two, and merges leave them alone.
  /// Where items can be left out, the number that were not.
  std::int64_t kept[batch_lanes + 32];
  /// For `effort::exact`.
  lane_digits<batch_lanes + 8> digits;
};

/// What leaves items out. The two usual requests get loops that do nothing else.
enum class tests : std::uint8_t { none, mask, nans, any };

struct reduction {
  op operation;
  dtype input;
  dtype output;
  std::int64_t ddof;
  /// A dot product is a `sum` of products.
  bool has_factors;
  tests filter = tests::none;
  /// The kernels scale the items by this before they square or multiply them.
  double boost = 1;
  /// Whether the kernels measure each item from its slice's first.
  bool is_centred = false;
};

/// Makes rows ready a few at a time, just before they are folded, so that copies stay in L1.
class row_supplier {
 public:
  /// May replace the starts of the rows from `top` up to `end`, and spoil the earlier rows.
  virtual void prepare(int top, int end) = 0;

 protected:
  ~row_supplier() = default;
};

/// Fetches memory in step with a loop, since the processor's own prefetcher stops at each page.
struct prefetcher {
  std::intptr_t offset = 4096;
  /// With 1, it moves at half the loop's speed.
  int shift = 0;

  /// Fetches from `target` on, as a loop goes on from `first`.
  static prefetcher at_half_speed(std::intptr_t target, const void* first) {
    return {target - (reinterpret_cast<std::intptr_t>(first) >> 1), 1};
  }

  /// g++ takes a function that only prefetches for one with no effect, and drops any call that it
  /// has not yet inlined.
  [[gnu::always_inline]] void fetch(const void* place) const {
    const std::intptr_t address = (reinterpret_cast<std::intptr_t>(place) >> shift) + offset;
    __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(*-no-int-to-ptr)
  }
};

/// Some items of each of `lanes` consecutive lanes.
struct lane_items {
  int first_lane;
  int lanes;
  /// The index in its slice of each lane's first item here.
  std::int64_t first_index;
  /// For a variance: the item at index 0 of each lane's slice, from which all are measured.
  const void* origins;
  /// The states of the whole batch, which have its `kept` and `digits`.
  lane_states* whole;
  /// A start for each start of the items: of a dot product's factors, or of the mask for kernels
  /// that filter.
  const void* const* partner_starts = nullptr;
  /// For runs.
  prefetcher ahead = {};
  /// For rows, if they are not ready. Until then, their starts are only prefetched.
  row_supplier* supplier = nullptr;
  int supplied_rows = 0;
};

/// They give one result for each slice, so `sum_and_squares` takes two sets of kernels.
/// A fold replaces the states of its lanes, and may spoil those of later lanes. So may a merge.
class lane_kernels {
 public:
  lane_kernels() = default;
  lane_kernels(const lane_kernels&) = delete;
  lane_kernels& operator=(const lane_kernels&) = delete;
  virtual ~lane_kernels() = default;

  /// Whether the folds leave items out themselves. Otherwise they take a filtered copy.
  virtual bool filters() const = 0;
  /// Each lane has a run of contiguous items.
  virtual void fold_runs(const lane_items& items, const void* const* starts,
                         const std::int64_t* counts, lane_states& states) const = 0;
  /// Each row has an item for every lane, side by side.
  virtual void fold_rows(const lane_items& items, const void* const* starts, int rows,
                         lane_states& states) const = 0;
  /// The order of merges changes no result.
  virtual void merge(lane_states& totals, const lane_states& more, int first_lane,
                     int lanes) const = 0;
  /// Whether no later item can change a lane's result, as none can an `argmax` after a NaN.
  virtual bool is_settled(const lane_states& states, int lane) const = 0;
  /// Writes the results of the first lanes, whose slices have `counts` items. Returns how many of
  /// them it has marked `exact::undecided` instead.
  virtual int finish(const lane_states& states, const std::int64_t* counts, int lanes,
                     void* results) const = 0;
};

/// The kinds of kernels that a batch may need.
enum class effort : std::uint8_t {
  usual,    ///< The quickest, which decide most results.
  careful,  ///< They keep a sum in one more f64, or lift small f64 items clear of underflow.
  lifted,   ///< They lift even the least f64, before they square or multiply it.
  lowered,  ///< They scale huge f64 items down likewise.
  exact,    ///< They keep every bit of a sum or a dot product.
};

// These three have float results. They return null if they have no kernels of that effort.
std::unique_ptr<lane_kernels> sum_kernels(const reduction& wanted, effort level);
std::unique_ptr<lane_kernels> product_kernels(const reduction& wanted, effort level);
std::unique_ptr<lane_kernels> square_kernels(const reduction& wanted, effort level);
/// Those of `effort::exact`, or null unless the items are floats.
std::unique_ptr<lane_kernels> level_kernels(const reduction& wanted);

/// Sums of integers and of their squares or products, modulo 2^64.
std::unique_ptr<lane_kernels> wrapping_kernels(const reduction& wanted);
std::unique_ptr<lane_kernels> extremum_kernels(const reduction& wanted);

}  // namespace warpwright::detail::reduce::cpu
