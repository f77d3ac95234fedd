#include "tests/support/products.hpp"

#include <cstring>

#include <warpwright/detail/core/arithmetic.hpp>

#include "reference/scalar.hpp"
#include "tests/support/drawing.hpp"

namespace warpwright::testing {
namespace {

using reference::scalar;
using std::int64_t;

scalar item_of(const dense_array& items, int64_t index) {
  return scalar::at(items.type(), &items.bytes()[index * size_of(items.type())]);
}

class placed_matrices {
 public:
  placed_matrices(const context& ctx, const dense_array& items, const layout& shape,
                  const placing& how)
      : type_(items.type()),
        strided_(strides_for(shape, how)),
        first_(how.step < 0 ? -how.step * inner(shape, how) : 0),
        memory_(ctx, spread(items), how.offset * size_of(type_)) {}

  output_view view() const {
    output_view whole = memory_.view(type_, strided_);
    whole.data = static_cast<std::byte*>(whole.data) + (first_ * size_of(type_));
    return whole;
  }

  bool unchanged() const { return memory_.unchanged(); }

  dense_array read() const {
    const std::vector<std::byte> bytes = memory_.contents();
    dense_array items(type_, strided_.size());
    for_each([&](int64_t dense, int64_t placed) {
      std::memcpy(&items.bytes()[dense], &bytes[placed], size_of(type_));
    });
    EXPECT_TRUE(bytes == spread(items)) << "a write between the items";
    return items;
  }

 private:
  static int64_t inner(const layout& shape, const placing& how) {
    return shape.extent(how.column_major ? 1 : 2);
  }

  static layout strides_for(const layout& shape, const placing& how) {
    const int64_t leading = detail::round_up(
        std::max<int64_t>(inner(shape, how) * std::abs(how.step), 1), how.multiple);
    const int64_t outer = std::max<int64_t>(shape.extent(how.column_major ? 2 : 1), 1);
    return layout::strided({shape.extent(0), shape.extent(1), shape.extent(2)},
                           {leading * outer, how.column_major ? how.step : leading,
                            how.column_major ? leading : how.step});
  }

  /// Gives each item's offset in bytes, without gaps and with them.
  template <class Visit>
  void for_each(Visit visit) const {
    const auto bytes = static_cast<int64_t>(size_of(type_));
    int64_t dense = 0;
    for (int64_t batch = 0; batch < strided_.extent(0); ++batch) {
      for (int64_t row = 0; row < strided_.extent(1); ++row) {
        const int64_t start = first_ + (batch * strided_.stride(0)) + (row * strided_.stride(1));
        for (int64_t column = 0; column < strided_.extent(2); ++column)
          visit(dense++ * bytes, (start + (column * strided_.stride(2))) * bytes);
      }
    }
  }

  std::vector<std::byte> spread(const dense_array& items) const {
    // It ends with the last item, so that a read past that meets the guard.
    const int64_t count = first_ + detail::offsets_of(strided_).highest + 1;
    std::vector<std::byte> bytes(count * size_of(type_), std::byte{0xff});
    for_each([&](int64_t dense, int64_t placed) {
      std::memcpy(&bytes[placed], &items.bytes()[dense], size_of(type_));
    });
    return bytes;
  }

  dtype type_;
  layout strided_;
  int64_t first_;
  guarded memory_;
};

std::ostream& operator<<(std::ostream& stream, const placing& how) {
  return stream << (how.column_major ? "{columns " : "{rows ") << how.multiple << ' ' << how.offset
                << ' ' << how.step << '}';
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const product_case& each) {
  const gemm_options& options = each.options;
  return stream << each.batches << " of " << each.m << 'x' << each.n << 'x' << each.k << ' '
                << name(each.input) << " to " << name(each.output_type()) << ", a " << each.a
                << (each.one_a ? " shared" : "") << ", b " << each.b
                << (each.one_b ? " shared" : "") << ", c " << each.c << ", "
                << name(options.precision) << ", alpha " << options.alpha << ", beta "
                << options.beta << (each.bias ? ", a bias" : "")
                << (options.portable ? ", portable" : "") << ", tile " << options.tile.rows << 'x'
                << options.tile.columns << " in " << options.tile.cluster_rows << 'x'
                << options.tile.cluster_columns << ", scratch limit " << options.scratch_limit;
}

reference::matrix_product product_data::product(const product_case& each) const {
  return {{a.view().data, a.type(), each.a_shape(), device_kind::cpu},
          {b.view().data, b.type(), each.b_shape(), device_kind::cpu},
          &c,
          each.options.alpha,
          each.options.beta,
          each.bias ? &bias : nullptr};
}

product_data random_data(const product_case& each, distribution kind, std::uint64_t seed) {
  return {generate(each.input, each.a_shape().size(), kind, 3 * seed),
          generate(each.input, each.b_shape().size(), kind, (3 * seed) + 1),
          generate(each.output_type(), each.c_shape().size(), kind, (3 * seed) + 2),
          generate(each.bias.value_or(dtype::f32), each.bias ? each.n : 0, kind, ~seed)};
}

product_data integer_data(const product_case& each, int most) {
  const auto integers = [&](dtype type, const layout& shape, std::uint64_t seed) {
    dense_array items(type, shape.size());
    for (int64_t i = 0; i < items.count(); ++i)
      set_item(items, i,
               static_cast<double>(reference::random_bits(seed, i) % ((2 * most) + 1)) - most);
    return items;
  };
  return {integers(each.input, each.a_shape(), 1), integers(each.input, each.b_shape(), 2),
          integers(each.output_type(), each.c_shape(), 3),
          integers(each.bias.value_or(dtype::f32), each.bias ? each.n : 0, 4)};
}

void set_item(const dense_array& items, int64_t index, double value) {
  dispatch(items.type(), [&]<class T>() { items.items<T>()[index] = static_cast<T>(value); });
}

void set_all(const dense_array& items, double value) {
  for (int64_t i = 0; i < items.count(); ++i) set_item(items, i, value);
}

dense_array multiply_placed(const context& ctx, const product_case& each, const product_data& data,
                            const multiplier& multiply) {
  const placed_matrices a(ctx, data.a, each.a_shape(), each.a);
  const placed_matrices b(ctx, data.b, each.b_shape(), each.b);
  const placed_matrices c(ctx, data.c, each.c_shape(), each.c);
  const guarded bias(ctx, data.bias.bytes(), each.c.offset * size_of(data.bias.type()));
  gemm_options options = each.options;
  if (each.bias) options.bias = bias.view(*each.bias, each.n);
  multiply ? multiply(a.view(), b.view(), c.view(), options)
           : gemm(ctx, a.view(), b.view(), c.view(), options);
  EXPECT_TRUE(a.unchanged() && b.unchanged()) << each;
  return c.read();
}

dense_array corner_of(const dense_array& matrix, std::int64_t width, std::int64_t first,
                      std::int64_t rows, std::int64_t columns, const layout& shape) {
  dense_array items(matrix.type(), shape.size());
  set_all(items, 0);
  const std::size_t bytes = size_of(matrix.type());
  for (std::int64_t row = 0; columns > 0 && row < rows; ++row) {
    std::memcpy(&items.bytes()[row * shape.extent(1) * bytes],
                &matrix.bytes()[(first + (row * width)) * bytes], columns * bytes);
  }
  return items;
}

placing any_placing() {
  return {between(0, 1) == 1, any_of(std::array{1, 1, 8, 8, 64}), any_of(std::array{0, 0, 0, 1, 4}),
          any_of(std::array{1, 1, 1, 1, 1, 2, -1})};
}

::testing::AssertionResult same_items(const dense_array& got, const dense_array& wanted) {
  if (std::ranges::equal(got.bytes(), wanted.bytes())) return ::testing::AssertionSuccess();
  for (int64_t i = 0; i < std::min(got.count(), wanted.count()); ++i) {
    if (item_of(got, i) != item_of(wanted, i))
      return ::testing::AssertionFailure()
             << "item " << i << " is " << item_of(got, i) << ", not " << item_of(wanted, i);
  }
  return ::testing::AssertionFailure() << "the sizes differ";
}

::testing::AssertionResult multiplies_right(const context& ctx, const product_case& each,
                                            const product_data& data) {
  const dense_array got = multiply_placed(ctx, each, data);
  if (got.count() == 0) return ::testing::AssertionSuccess();
  if (each.options.precision == precision::ieee)
    return same_items(got, fma_chain(data.product(each), got.type())) << " in " << each;
  if (each.input == dtype::f64)
    return same_items(got, fma_slabs(data.product(each), got.type())) << " in " << each;
  const int64_t wrong =
      reference::exact_rows(data.product(each)).compare(got, each.options.precision).wrong;
  if (wrong < 0) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << "item " << wrong << " is " << item_of(got, wrong) << " in " << each;
}

std::vector<gemm_options> every_path(dtype input, device_kind device) {
  if (device == device_kind::cpu) return {gemm_options{}};
  if (input == dtype::f64) return {{}, {.portable = true}};
  std::vector<gemm_options> paths{{}, {.portable = true}, {.precision = precision::ieee}};
  if (input == dtype::f32)
    paths.insert(paths.end(), {{.precision = precision::f16x3}, {.precision = precision::tf32}});
  return paths;
}

}  // namespace warpwright::testing
