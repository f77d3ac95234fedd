// Scratch without CUDA's memory pools. `cudaFree` waits for the whole GPU, so a block is kept for
// the next call. The same stream may reuse the block at once; another stream may reuse it once the
// block's last work has finished.

#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "core/cuda/scratch_pool.hpp"

namespace warpwright::detail {
namespace {

class cached_blocks final : public scratch_pool {
 public:
  explicit cached_blocks(int device) : device_(device) {}

  std::shared_ptr<void> borrow(std::string_view operation, std::size_t bytes,
                               cudaStream_t stream) override {
    if (is_capturing(stream)) return borrow_for_graph(operation, bytes, stream);
    free_abandoned();
    // Few sizes, so that blocks are often reused.
    const block taken =
        take(operation, bytes <= kept_scratch_bytes ? std::bit_ceil(bytes) : bytes, id_of(stream));
    return {taken.data, [this, taken, stream](void*) {
              free_on_device(device_, [&] { return give_back(taken, stream); });
            }};
  }

  void release_memory() override {
    free_abandoned();
    const std::scoped_lock lock(mutex_);
    shrink_to(0);
  }

 private:
  struct block {
    void* data;
    std::size_t bytes;
    stream_id last_stream;
    /// Follows the last work that used the block.
    cudaEvent_t done;
  };

  /// The blocks of graphs that have been destroyed. CUDA reports a graph's destruction in a
  /// callback that may not call CUDA, so the blocks are freed later.
  struct abandoned_blocks {
    std::mutex mutex;
    std::vector<void*> blocks;
  };

  struct graph_block {
    std::shared_ptr<abandoned_blocks> list;
    void* data;
  };

  static bool has_finished(cudaEvent_t event) {
    const cudaError_t status = cudaEventQuery(event);
    drop_status(status);
    return status == cudaSuccess;
  }

  block take(std::string_view operation, std::size_t bytes, stream_id stream) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(idle_, [&](const block& each) {
      return each.bytes == bytes && (each.last_stream == stream || has_finished(each.done));
    });
    block taken{nullptr, bytes, stream, nullptr};
    if (found != idle_.end()) {
      taken.data = found->data;
      taken.done = found->done;
      idle_bytes_ -= bytes;
      idle_.erase(found);
      return taken;
    }
    check_cuda(cudaMalloc(&taken.data, bytes), operation);
    check_cuda(cudaEventCreateWithFlags(&taken.done, cudaEventDisableTiming), operation);
    return taken;
  }

  cudaError_t give_back(const block& used, cudaStream_t stream) {
    const cudaError_t status = cudaEventRecord(used.done, stream);
    const std::scoped_lock lock(mutex_);
    // The oldest blocks are freed first. A block that is too large to keep goes to the front, so
    // that it evicts no other block.
    idle_.insert(used.bytes > kept_scratch_bytes ? idle_.begin() : idle_.end(), used);
    idle_bytes_ += used.bytes;
    shrink_to(kept_scratch_bytes);
    return status;
  }

  void shrink_to(std::size_t bytes) {
    for (; idle_bytes_ > bytes; idle_.pop_front()) {
      const block& oldest = idle_.front();
      drop_status(cudaEventSynchronize(oldest.done));
      drop_status(cudaEventDestroy(oldest.done));
      drop_status(cudaFree(oldest.data));
      idle_bytes_ -= oldest.bytes;
    }
  }

  std::shared_ptr<void> borrow_for_graph(std::string_view operation, std::size_t bytes,
                                         cudaStream_t stream) {
    cudaStreamCaptureStatus status{};
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), operation);
    void* data = nullptr;
    check_cuda(cudaMalloc(&data, bytes), operation);
    const auto abandon = [](void* object) {
      const std::unique_ptr<graph_block> owned(static_cast<graph_block*>(object));
      const std::scoped_lock lock(owned->list->mutex);
      owned->list->blocks.push_back(owned->data);
    };
    cudaUserObject_t owner = nullptr;
    check_cuda(cudaUserObjectCreate(&owner, new graph_block{abandoned_, data}, abandon, 1,
                                    cudaUserObjectNoDestructorSync),
               operation);
    check_cuda(cudaGraphRetainUserObject(graph, owner, 1, cudaGraphUserObjectMove), operation);
    return {data, [](void*) {}};
  }

  void free_abandoned() {
    std::unique_lock lock(abandoned_->mutex);
    const std::vector<void*> blocks = std::exchange(abandoned_->blocks, {});
    lock.unlock();
    for (void* data : blocks) drop_status(cudaFree(data));
  }

  int device_;
  std::mutex mutex_;
  std::deque<block> idle_;
  std::size_t idle_bytes_ = 0;
  std::shared_ptr<abandoned_blocks> abandoned_ = std::make_shared<abandoned_blocks>();
};

}  // namespace

std::unique_ptr<scratch_pool> make_cached_blocks(int device) {
  return std::make_unique<cached_blocks>(device);
}

}  // namespace warpwright::detail
