#pragma once

#include <cstdint>

#include <warpwright/cuda/warp/scan.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include "core/ptx/barrier.cuh"
#include "core/ptx/tma.cuh"
#include "core/ptx/wgmma.cuh"

#include "gemm/cuda/sm90/ring_cursor.cuh"
#include "gemm/cuda/sm90/wgmma_plan.cuh"

// The ring of stages between TMA and the tensor cores. A stage holds 128 bytes of k of a tile's
// lines of A and of B. A stage's `full` barrier completes a phase when both operands have landed.
// Its `empty` barrier completes a phase when every multiplying warp of the cluster has read the
// stage.

namespace warpwright::detail::gemm::gpu {

/// The widest tile of an MN-major operand takes this many square boxes.
inline constexpr int max_boxes = 7;

/// Finds the tiles of groups of rows, in rising order. Tiles are numbered through one group after
/// another, so a block needs no table: a warp counts the tiles of 32 groups at a time as it passes.
class group_walk {
 public:
  /// Returns false if the tiles end before `index`. The whole warp calls this.
  __device__ bool find(const wgmma_plan& plan, unsigned index, tile_place& tile) {
    const auto across = static_cast<unsigned>(plan.order.across());
    const int row_shift = plan.tile.rows == wgmma_rows ? 6 : 7;
    const auto tiles_down = [&](int begin, int end) {
      return static_cast<unsigned>(end - begin + plan.tile.rows - 1) >> row_shift;
    };
    int begin = 0;
    int end = 0;
    for (unsigned reaching = 0; reaching == 0;) {
      if (group_ >= plan.job.batches) return false;
      const int group = group_ + lane_index();
      const row_range rows =
          group < plan.job.batches ? group_range(plan.job.groups.offsets, group) : row_range{0, 0};
      begin = static_cast<int>(rows.begin);
      end = static_cast<int>(rows.end);
      const unsigned through = warp_inclusive_scan(tiles_down(begin, end) * across,
                                                   [](unsigned a, unsigned b) { return a + b; });
      reaching = __ballot_sync(all_lanes, static_cast<int>(index - passed_ < through));
      const int skipped = __popc(~reaching);
      if (skipped > 0) passed_ += shuffle(through, skipped - 1);
      group_ += skipped;
      begin = shuffle(begin, skipped);
      end = shuffle(end, skipped);
    }
    const unsigned band_height = band_rows >> row_shift;
    const unsigned top = ((index - passed_) / across) & -band_height;
    const unsigned within = index - passed_ - (top * across);
    const unsigned height = smaller(band_height, tiles_down(begin, end) - top);
    tile = {
        0,      group_,
        group_, static_cast<int>(begin + ((top + (within % height)) << row_shift)),
        end,    static_cast<int>(within / height) * plan.tile.columns * plan.tile.cluster_columns,
        0,      plan.job.k};
    return true;
  }

 private:
  int group_ = 0;
  unsigned passed_ = 0;
};

/// A block's shared memory and its place in its cluster.
struct block_ring {
  const wgmma_plan& plan;
  std::uint32_t address;
  int down;
  int across;

  __device__ explicit block_ring(const wgmma_plan& given) : plan(given) {
    const std::uint32_t start = shared_address(dynamic_shared());
    address = round_up<std::uint32_t>(start, swizzle_alignment) + swizzle_alignment;
    // Clusters have sides of 1, 2 or 4 blocks.
    down = static_cast<int>(blockIdx.x) & (plan.tile.cluster_rows - 1);
    across = static_cast<int>(blockIdx.x) >> (plan.tile.cluster_rows >> 1) &
             (plan.tile.cluster_columns - 1);
  }

  __device__ std::uint32_t full(int stage) const {
    return address - swizzle_alignment + (stage * barrier_bytes);
  }
  __device__ std::uint32_t empty(int stage) const { return full(max_stages + stage); }
  __device__ std::uint32_t inbox_full(int warp) const { return full((2 * max_stages) + warp); }
  __device__ std::uint32_t spare_word(int lane) const { return address - (4 * (lane + 1)); }

  /// Called by every warp before it touches a barrier or global memory.
  __device__ void open() const {
    sync_roles();  // The barriers are set up, here and then in the whole cluster.
    if (plan.cluster() > 1) {
      arrive_in_cluster();
      wait_for_cluster();
    }
    wait_for_prior_grid();
  }

  __device__ int cluster_shift() const {
    return (plan.tile.cluster_rows >> 1) + (plan.tile.cluster_columns >> 1);
  }

  __device__ unsigned first_index() const { return blockIdx.x >> cluster_shift(); }

  template <tiling Tiling>
  __device__ tile_place first_tile() const {
    if constexpr (Tiling != tiling::joined) return plan.order[static_cast<int>(first_index())];
    tile_place tile = plan.order[static_cast<int>(blockIdx.y)];
    tile.first_k = blockIdx.x * tile.depth;
    tile.depth = smaller(tile.depth, plan.job.k - tile.first_k);
    return tile;
  }

  /// This block's share of a cluster's tile.
  __device__ tile_place own_share(tile_place tile) const {
    tile.row += down * plan.tile.rows;
    tile.column += across * plan.tile.columns;
    return tile;
  }

  /// Calls `visit` on each of this block's tiles. `tile` is `first_tile()`.
  template <tiling Tiling, class Visit>
  __device__ __forceinline__ void for_each_tile(tile_place tile, Visit visit) const {
    [[maybe_unused]] group_walk groups;
    for (unsigned index = first_index();; tile = plan.order[static_cast<int>(index)]) {
      if constexpr (Tiling == tiling::row_groups) {
        if (!groups.find(plan, index, tile)) return;
      }
      if (Tiling != tiling::k_groups || narrow_to_group(plan.job, tile)) visit(own_share(tile));
      if (Tiling == tiling::joined) return;
      index += gridDim.x >> cluster_shift();
      if (Tiling != tiling::row_groups && index >= plan.order.count()) return;
    }
  }
};

/// The origin of a box of `box_rows` from `row`, which is clipped at `end`; see
/// `box_source::windowed`.
__device__ inline box_origin windowed_origin(int x, int row, int end, int box_rows) {
  const int kept = smaller(box_rows, end - row);
  return {x, box_rows - kept, row + kept, 0};
}

/// Issues the TMA loads for this block's share of one operand's part of a stage.
class operand_fetcher {
 public:
  /// Among the blocks that need the same lines, this block is number `share`. `first_sharer` is the
  /// cluster rank of the first of those blocks.
  __device__ operand_fetcher(const operand_feed& feed, const CUtensorMap& map,
                             std::uint32_t address, int share, int first_sharer)
      : feed_(feed),
        map_(&map),
        target_(address + (share * feed.share_bytes)),
        share_row_(share * feed.share_rows),
        sharers_(feed.sharers << first_sharer) {}

  __device__ box_origin origin(const tile_place& tile, int line, int k) const {
    return {feed_.across ? line : k, feed_.across ? k : line, tile.batch * feed_.batch_step,
            tile.outer * feed_.outer_step};
  }

  __device__ void fetch(std::uint32_t stage_offset, std::uint32_t full,
                        const box_origin& origin) const {
    const auto each_box = [&](auto... sharers) {
#pragma unroll
      for (int box = 0; box < max_boxes; ++box) {
        if (box > 0 && box >= feed_.boxes) break;
        load_box(target_ + stage_offset + (box * feed_.box_bytes), map_,
                 {origin.x + (box * feed_.box_bytes / (2 * k_block)), origin.y + share_row_,
                  origin.z, origin.w},
                 full, sharers...);
      }
    };
    feed_.sharers == 1 ? each_box() : each_box(sharers_);
  }

 private:
  const operand_feed& feed_;
  const CUtensorMap* map_;
  std::uint32_t target_;
  int share_row_;
  std::uint16_t sharers_;
};

/// A fetching warp's whole work: one lane fills the stages that are its `turn`, for all of the
/// block's tiles.
template <class Method, tiling Tiling>
__device__ void fill_ring(const block_ring& ring, int turn) {
  constexpr int stage_items = Method::stage_items;
  constexpr int parts = parts_of(Method::kind);
  const wgmma_plan& plan = ring.plan;
  const operand_fetcher a(plan.a, plan.maps[0], ring.address, ring.across, ring.down);
  const operand_fetcher b(plan.b, plan.maps[1], ring.address + plan.a.bytes(), ring.down,
                          ring.across * plan.tile.cluster_rows);
  const tile_place first = ring.first_tile<Tiling>();
  ring.open();
  // The other lanes stay only to help find the tiles of groups.
  constexpr bool keeps_lanes = Tiling == tiling::row_groups;
  if (turn >= plan.fetch_turns || (!keeps_lanes && !elect_lane())) return;

  ring_cursor cursor{.stage = turn};
  int next = turn;  // The index, within the tile, of this warp's next stage.
  const auto fetch_tile = [&](const tile_place& tile) {
    const auto stages = static_cast<int>(divide_up<unsigned>(tile.depth, stage_items)) * parts;
#pragma unroll 1
    for (; next < stages; next += plan.fetch_turns, cursor.advance(plan.stages, plan.fetch_turns)) {
      const std::uint32_t full = ring.full(cursor.stage);
      const int k = (static_cast<int>(tile.first_k) * parts) + (next * stage_items);
      wait_for_phase(ring.empty(cursor.stage), cursor.parity ^ 1);
      arrive_and_expect(full, plan.stage_bytes);
      const auto fetch = [&](const operand_fetcher& operand, int line) {
        operand.fetch(
            cursor.stage * plan.stage_bytes, full,
            Tiling == tiling::k_groups
                ? windowed_origin(line, k, static_cast<int>(tile.first_k + tile.depth), k_block)
                : operand.origin(tile, line, k));
      };
      fetch(b, tile.column);
      fetch(a, tile.row);
    }
    next -= stages;
  };
  ring.for_each_tile<Tiling>(first, [&](const tile_place& tile) {
    if (!keeps_lanes || elect_lane()) fetch_tile(tile);
    if constexpr (keeps_lanes) __syncwarp();  // The elected lane rejoins the others.
  });

  // The block must outlive the arrivals that other blocks still owe to its barriers.
  if (plan.cluster() == 1 || (keeps_lanes && !elect_lane())) return;
  for (; next < plan.stages;
       next += plan.fetch_turns, cursor.advance(plan.stages, plan.fetch_turns))
    wait_for_phase(ring.empty(cursor.stage), cursor.parity ^ 1);
}

/// A warpgroup's view of a full stage: the low words of its descriptors, and its barrier.
struct ring_stage {
  std::uint32_t a;
  std::uint32_t b;
  std::uint32_t empty;
};

class ring_reader {
 public:
  /// `first_rank` is that of the first block that shares this one's fetches.
  __device__ ring_reader(const block_ring& ring, int warpgroup, int first_rank)
      : ring_(ring),
        a_(describe(ring.plan.a, ring.address + (warpgroup * wgmma_rows * stage_row_bytes))),
        b_(describe(ring.plan.b, ring.address + ring.plan.a.bytes())),
        step_(ring.plan.stage_bytes >> 4),
        tells_(lane_index() < ring.plan.cluster()),
        rank_(first_rank + (tells_ ? lane_index() : 0)) {}

  __device__ const wgmma_plan& plan() const { return ring_.plan; }

  __device__ ring_stage take() {
    const std::uint32_t offset = cursor_.stage * step_;
    const ring_stage taken{a_ + offset, b_ + offset, ring_.empty(cursor_.stage)};
    wait_for_phase(ring_.full(cursor_.stage), cursor_.parity);
    cursor_.advance(plan().stages);
    return taken;
  }

  /// Lane i arrives at the stage's `empty` barrier in block i of the cluster.
  __device__ void release(const ring_stage& stage, bool wanted = true) const {
    arrive_in_block(stage.empty, rank_, wanted && tells_);
  }

 private:
  __device__ static std::uint32_t describe(const operand_feed& feed, std::uint32_t address) {
    return wgmma_place(address, feed.across ? feed.box_bytes : 16);
  }

  const block_ring& ring_;
  std::uint32_t a_;
  std::uint32_t b_;
  std::uint32_t step_;
  bool tells_;
  int rank_;
  ring_cursor cursor_;
};

}  // namespace warpwright::detail::gemm::gpu
