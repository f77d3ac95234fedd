#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <optional>

#include <warpwright/array.hpp>
#include <warpwright/context.hpp>

namespace warpwright::python {

struct exchange_api;

inline constexpr std::size_t dtype_count = static_cast<std::size_t>(dtype::boolean) + 1;

/// What a plain call must ask or tell a library that has transforms. Each is the attribute of that
/// name in `_libraries/torch.py`.
struct plain_framework {
  nanobind::handle probes;
  nanobind::handle is_grad_enabled;
  nanobind::handle tie_for;
  nanobind::handle note_write;
};

/// Whether any of a tuple of Python functions, called with no arguments, gives a true value.
bool any_true(nanobind::handle probes);

/// An array library whose arrays the bindings can read and make with no Python code of ours.
struct plain_library {
  /// DLPack's C exchange API. Without it, arrays give their memory as Python buffers, which for
  /// NumPy takes a fifth of the time that a DLPack capsule does.
  const exchange_api* exchange = nullptr;
  /// `numpy.empty` or `Tensor.new_empty`.
  nanobind::handle empty;
  /// The library's own dtypes, in the order of `dtype`.
  std::array<nanobind::handle, dtype_count> dtypes;
  /// Null for NumPy.
  const plain_framework* framework = nullptr;

  /// Null unless `x` is of a registered class itself. A subclass may give its items another
  /// meaning.
  static const plain_library* of(nanobind::handle x);

  /// A new array beside `like`, whose items are of `like_type`.
  nanobind::object make(const layout& shape, dtype type, nanobind::handle like,
                        dtype like_type) const;
  /// Whether a result with no axes is given as a scalar, as it is in NumPy.
  bool has_scalars() const { return exchange == nullptr; }
  nanobind::object scalar(dtype type, const void* item) const;
  /// Tells the library that a caller's array is about to change.
  void note_write(nanobind::handle x) const;

  cuda_stream current_stream(int gpu) const;
  /// Takes scratch from the library's own allocator, for its current stream. It needs no GIL.
  scratch_allocator allocator(int gpu) const;
};

/// The memory of one of a `plain_library`'s arrays, which the caller keeps alive.
class plain_memory {
 public:
  plain_memory(const plain_library& library, nanobind::handle source, bool is_new = false);
  plain_memory(const plain_memory&) = delete;
  plain_memory& operator=(const plain_memory&) = delete;
  ~plain_memory() { PyBuffer_Release(&buffer_); }

  /// Empty unless the array is the library's, is on the CPU or a GPU, and holds the values that it
  /// shows as aligned numbers in the machine's byte order.
  const std::optional<output_view>& view() const { return view_; }
  /// The index of its GPU, or -1.
  int gpu() const { return gpu_; }
  bool is_read_only() const { return buffer_.readonly != 0; }

 private:
  Py_buffer buffer_{};
  std::optional<output_view> view_;
  int gpu_ = -1;
};

void bind_plain_libraries(nanobind::module_& module);

}  // namespace warpwright::python
