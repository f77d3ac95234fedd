#pragma once

#include <warpwright/detail/core/cuda_requirements.cuh>
#include <warpwright/detail/core/key_order.hpp>

namespace warpwright {

/// Converts between a key and an unsigned integer of the same width that rises in the order of
/// `sort`.
template <number Key>
struct key_codec {
  using code = detail::unsigned_of_size<sizeof(Key)>;
  static constexpr int bits = 8 * sizeof(Key);

  /// The mapping is one to one, so `decode` restores the key's bits.
  __host__ __device__ static code encode(Key key) {
    return order().encode(detail::bit_cast<code>(key));
  }
  __host__ __device__ static Key decode(code encoded) {
    return detail::bit_cast<Key>(order().decode(encoded));
  }

  /// Gives both zeros one code, and all NaNs another, as a stable sort needs.
  __host__ __device__ static code rank_code(Key key) {
    return order().rank_code(detail::bit_cast<code>(key));
  }

  /// `count` bits of `rank_code`, from `first_bit` up.
  __host__ __device__ static unsigned digit(Key key, int first_bit, int count) {
    return static_cast<unsigned>(rank_code(key) >> first_bit) & ((1U << count) - 1);
  }

 private:
  __host__ __device__ static constexpr detail::key_order<code> order() {
    return {dtype_of<Key>, false};
  }
};

}  // namespace warpwright
