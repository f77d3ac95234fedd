#include <cub/device/device_reduce.cuh>
#include <cub/version.cuh>

#include "cli/bench/cases/reducers.hpp"
#include "cli/bench/peers/cub_call.cuh"

namespace warpwright::cli::peers {
namespace {

template <class Total>
struct widened {
  template <class T>
  __device__ Total operator()(T item) const {
    return static_cast<Total>(item);
  }
};

template <class Total>
struct two_sums {
  Total sum;
  Total squares;

  __device__ two_sums operator+(const two_sums& other) const {
    return {sum + other.sum, squares + other.squares};
  }
};

template <class Total>
struct with_square {
  template <class T>
  __device__ two_sums<Total> operator()(T item) const {
    const auto value = static_cast<Total>(item);
    return {value, value * value};
  }
};

template <class Reducer>
struct lifting {
  Reducer reducer;
  __host__ __device__ auto operator()(const typename Reducer::item& item) const {
    return reducer.lift(item);
  }
};

template <class Reducer>
struct combining {
  Reducer reducer;
  template <class State>
  __device__ State operator()(const State& a, const State& b) const {
    return reducer.combine(a, b);
  }
};

template <class Item, class State, class Combine, class Lift>
std::optional<peer> transform_reduce(const context& ctx, const Item* items, std::int64_t count,
                                     State* output, Combine combine, Lift lift, State identity) {
  return cub_peer("CUB", ctx, count,
                  [=](void* scratch, std::size_t& bytes, int n, cudaStream_t stream) {
                    return cub::DeviceReduce::TransformReduce(scratch, bytes, items, output, n,
                                                              combine, lift, identity, stream);
                  });
}

}  // namespace

std::string cub_version() {
  return "CUB " + std::to_string(CUB_MAJOR_VERSION) + "." + std::to_string(CUB_MINOR_VERSION) +
         "." + std::to_string(CUB_SUBMINOR_VERSION);
}

std::optional<peer> cub_reduce(const context& ctx, const array_view& input,
                               const output_view& output, op operation) {
  if (operation == op::min || operation == op::max || operation == op::argmax) {
    return cub_extremum(ctx, input, output, operation);
  }
  return dispatch(input.type, [&]<class T>() -> std::optional<peer> {
    using total = std::conditional_t<std::is_integral_v<T>, std::int64_t,
                                     std::conditional_t<sizeof(T) == 8, double, float>>;
    const auto* items = static_cast<const cuda_type<T>*>(input.data);
    const std::int64_t count = input.layout.size();
    if (operation == op::sum || operation == op::plain_sum) {
      auto* sum = static_cast<total*>(output.data);
      if constexpr (std::is_class_v<T>) {
        return transform_reduce(ctx, items, count, sum, ::cuda::std::plus<>{}, widened<total>{},
                                total{});
      } else {
        return cub_peer("CUB", ctx, count,
                        [=](void* scratch, std::size_t& bytes, int n, cudaStream_t stream) {
                          return cub::DeviceReduce::Sum(scratch, bytes, items, sum, n, stream);
                        });
      }
    }
    if constexpr (!std::is_integral_v<T>) {
      if (operation == op::sum_and_squares) {
        return transform_reduce(ctx, items, count, static_cast<two_sums<total>*>(output.data),
                                ::cuda::std::plus<>{}, with_square<total>{}, two_sums<total>{});
      }
    }
    return std::nullopt;
  });
}

template <class Item, class State, class Reducer>
std::optional<peer> cub_custom(const context& ctx, const typed_view<const Item>& input,
                               State* output, Reducer reducer) {
  return transform_reduce(ctx, input.data, input.layout.size(), output, combining<Reducer>{reducer},
                          lifting<Reducer>{reducer}, reducer.identity());
}

template std::optional<peer> cub_custom(const context&, const typed_view<const bench::point<1>>&,
                                        bench::box<1>*, bench::bounding_box<1>);
template std::optional<peer> cub_custom(const context&, const typed_view<const bench::point<3>>&,
                                        bench::box<3>*, bench::bounding_box<3>);

}  // namespace warpwright::cli::peers
