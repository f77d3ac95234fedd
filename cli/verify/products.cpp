#include <warpwright/gemm.hpp>

#include "cli/verify/trial.hpp"
#include "reference/matrix_product.hpp"

namespace warpwright::cli::verify {

void try_gemm(trial& each) {
  draw& random = each.random;
  const dtype input = random.any_of({dtype::f16, dtype::bf16, dtype::f32, dtype::f32, dtype::f64});
  const dtype output = size_of(input) == 2 && random.one_in(2) ? dtype::f32 : input;
  gemm_options options{
      .alpha = random.any_of({1.0, 1.0, -0.5, 0.0}),
      .beta = random.any_of({0.0, 0.0, 1.0, 0.25}),
      .precision = random.any_of(std::span(all_precisions).first(input == dtype::f32 ? 4 : 2)),
      .portable = random.one_in(5)};

  // The reference takes a few nanoseconds for each term.
  const std::int64_t terms = random.one_in(10) ? 1 << 24 : 1 << 20;
  // Hopper's tiled kernel is chosen for f32 only where N and K are about this large.
  const bool wide_and_deep = random.one_in(4);
  const std::int64_t n = wide_and_deep ? random.between(129, 300) : random.size(1000);
  const std::int64_t k =
      wide_and_deep ? random.between(384, 1100) : random.size(terms / 16 / (n + 1));
  const std::int64_t batches = random.any_of({1, 1, 1, 2, 5});
  const std::int64_t m =
      random.size(std::min<std::int64_t>(1000, 1 + (terms / batches / (n + 1) / (k + 1))));
  const extents a_shape{batches, m, k};
  const extents b_shape{random.one_in(2) ? 1 : batches, k, n};
  const extents c_shape{batches, m, n};
  const bool has_bias = random.one_in(3);
  each.note("{} gemm of {} by {}, alpha {}, beta {}{}{}", name(options.precision),
            fmt::join(a_shape, "x"), fmt::join(b_shape, "x"), options.alpha, options.beta,
            has_bias ? ", with a bias" : "", options.portable ? ", portable" : "");
  const dense_array a = each.items(input, layout(a_shape).size(), /*tame=*/true);
  const dense_array b = each.items(input, layout(b_shape).size(), /*tame=*/true);
  const dense_array c = each.items(output, layout(c_shape).size(), /*tame=*/true);
  const dense_array bias = each.items(output, n, /*tame=*/true);

  const bool one_chain = options.precision == precision::ieee;
  const dense_array result = each.run(one_chain || input == dtype::f64, [&](site& where) {
    const placed added(where, random, bias, extents{n}, spacing::any);
    if (has_bias) options.bias = added.view();
    const placed left(where, random, a, a_shape, spacing::any);
    const placed right(where, random, b, b_shape, spacing::any);
    const placed sums = options.beta == 0 ? placed(where, random, output, c_shape, spacing::any)
                                          : placed(where, random, c, c_shape, spacing::any);
    gemm(where.ctx(), left.view(), right.view(), sums.view(), options);
    left.check_unchanged();
    right.check_unchanged();
    return sums.read();
  });

  const reference::matrix_product product{{a.view().data, input, layout(a_shape), device_kind::cpu},
                                          {b.view().data, input, layout(b_shape), device_kind::cpu},
                                          &c,
                                          options.alpha,
                                          options.beta,
                                          has_bias ? &bias : nullptr};
  if (one_chain) return check_same(result, fma_chain(product, output), "the reference");
  if (input == dtype::f64) return check_same(result, fma_slabs(product, output), "the reference");
  check(reference::exact_rows(product).compare(result, options.precision));
}

}  // namespace warpwright::cli::verify
