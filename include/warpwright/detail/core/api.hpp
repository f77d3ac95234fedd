#pragma once

#include <warpwright/detail/core/requirements.hpp>

/// Marks what the shared library exports: the functions that installed headers declare without a
/// body, and the exceptions. All else in it is hidden.
#define WARPWRIGHT_API __attribute__((visibility("default")))
