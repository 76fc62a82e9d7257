// Run-time dispatch by instruction set. Every kernel source is compiled once per row of
// KERNEL_BUILD_ROWS. A kernel family exports one function table from each build, and the caller
// selects a table.
#pragma once

#include "runtime/support/machine.h"

// Declares every build's table `name`, in the family's header. `name`_type is their type.
#define ISA_DECLARE(type, name) \
  KERNEL_BUILD_ROWS(ISA_DECLARE_ROW, type, name) typedef type name##_type
#define ISA_DECLARE_ROW(build, features, lanes, type, name) extern const type name##_##build;

// Returns a pointer to the table `name` of the build that the cpu_features `isa` select.
#define ISA_SELECT(name, isa) \
  ((const name##_type *[]){KERNEL_BUILD_ROWS(ISA_ADDRESS_ROW, name)}[find_build_index(isa)])
#define ISA_ADDRESS_ROW(build, features, lanes, name) &name##_##build,

// The name of the build that is being compiled.
#ifndef KERNEL_BUILD
#define KERNEL_BUILD generic
#endif

// Appends this build's suffix to `name`. Required for every symbol with external linkage.
#define ISA_NAME(name) ISA_EXPAND_AND_JOIN(name##_, KERNEL_BUILD)
#define ISA_EXPAND_AND_JOIN(prefix, build) ISA_JOIN(prefix, build)
#define ISA_JOIN(prefix, build) prefix##build
