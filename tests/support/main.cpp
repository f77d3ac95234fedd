#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // The property tests draw the same cases on every run, unless RC_PARAMS names another seed.
  setenv("RC_PARAMS", "seed=1 max_success=150", /*replace=*/0);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
