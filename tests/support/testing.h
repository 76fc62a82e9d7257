// Includes cmocka, after the headers that cmocka requires.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// The library has a `fail` of its own, which cmocka's fail_msg would expand.
#undef fail
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

#define TEST(name) static void name([[maybe_unused]] void **state)
