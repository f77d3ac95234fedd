// What `warpwright verify` is built on must itself notice a fault.

#include "cli/verify/trial.hpp"
#include "tests/support/device_test.hpp"

namespace warpwright::testing {
namespace {

using namespace cli::verify;

TEST(verify, notices_a_stray_write_and_a_changed_input) {
  site where(context::cpu());
  draw random(1);
  const placed array(where, random, dtype::u8, {3}, spacing::contiguous);
  auto* items = static_cast<std::uint8_t*>(array.view().data);
  items[2] = 7;
  EXPECT_EQ(array.read().items<std::uint8_t>()[2], 7);
  EXPECT_TRUE(refuses<mismatch>("an input was changed", [&] { array.check_unchanged(); }));
  items[3] = 7;
  EXPECT_TRUE(refuses<mismatch>("outside an output", [&] { array.read(); }));
}

TEST(verify, notices_two_devices_that_differ) {
  std::array sites{site(context::cpu()), site(context::cpu())};
  trial each(1, sites);
  const auto by_site = [&](site& where) {
    dense_array result(dtype::i32, 2);
    result.items<int>()[0] = 0;
    result.items<int>()[1] = static_cast<int>(&where - sites.data());
    return result;
  };
  EXPECT_TRUE(
      refuses<mismatch>("output 1 is 0, and the CPU has 1", [&] { each.run(true, by_site); }));
}

TEST(verify, repeats_a_case_with_its_tuning_file) {
  EXPECT_EQ(repeat_command(context::cpu(), 7, ""),
            "warpwright verify --device cpu --seed 7 --cases 1");
  EXPECT_EQ(repeat_command(context::cpu(), 7, "Al's $HOME.json"),
            R"(warpwright verify --device cpu --seed 7 --cases 1 --tuning 'Al'\''s $HOME.json')");
  EXPECT_TRUE(repeat_command(context::cpu(), 7, "a\tb").ends_with(R"( 'a'$'\x09''b')"));
}

}  // namespace
}  // namespace warpwright::testing
