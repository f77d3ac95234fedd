#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <warpwright/buffer.hpp>

namespace warpwright::cli::bench {

/// A device's clock, and the plain loops that show what its memory can do.
class meter {
 public:
  meter() = default;
  meter(const meter&) = delete;
  meter& operator=(const meter&) = delete;
  virtual ~meter() = default;

  /// The time of one call; on a GPU, of all that it puts on the stream, starting from a flushed L2.
  virtual double seconds(const std::function<void()>& call) = 0;

  /// Whether contenders must each have a run of samples to themselves, with `settle` before it.
  virtual bool times_in_runs() const { return false; }
  virtual void settle() {}

  /// A buffer size that dwarfs the caches.
  virtual std::size_t probe_bytes() const = 0;
  virtual void fill_randomly(const buffer& memory) = 0;
  virtual void read(const buffer& memory) = 0;
  virtual void copy(const buffer& from, const buffer& to) = 0;
};

std::unique_ptr<meter> make_meter(const context& ctx);
std::unique_ptr<meter> make_cpu_meter(const context& ctx);
std::unique_ptr<meter> make_gpu_meter(const context& ctx);

struct timing {
  double median = 0;  ///< Seconds.
  double spread = 0;  ///< The interquartile range, as a share of the median.
};

/// Warms each call up and then times them in turn, so that heat and noise touch all alike.
/// With `rests`, the device idles after each short call.
std::vector<timing> time_in_turn(meter& clock, std::span<const std::function<void()>> calls,
                                 int trials, bool rests = false);

/// Bytes a second. A copy counts what it reads and what it writes.
struct ceilings {
  double read = 0;
  double copy = 0;
};

ceilings measure_ceilings(const context& ctx, meter& clock);
std::string summary(const ceilings& measured);

}  // namespace warpwright::cli::bench
