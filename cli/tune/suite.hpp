#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include <warpwright/buffer.hpp>

namespace warpwright::cli::tune {

/// A call that writes the first `bytes` of the suite's output.
struct probe {
  std::function<void(const context&)> run;
  std::size_t bytes;
};

/// The calls by which a family's settings are judged: small and large, even and skewed.
class suite {
 public:
  suite(const context& ctx, std::string_view family);

  const std::vector<probe>& probes() const { return probes_; }
  const buffer& output() const { return output_; }

 private:
  array_view items(dtype type, const layout& shape);
  void add_reductions();
  void add_segments();
  void add_groups();
  void add_scans();
  void add_sorts();
  void add_products();

  struct random_items {
    dtype type;
    buffer memory;
  };

  context ctx_;
  buffer output_;
  std::vector<random_items> inputs_;
  std::vector<buffer> offsets_;
  std::vector<probe> probes_;
};

}  // namespace warpwright::cli::tune
