kernel_sources = []
subdir('conv')
subdir('elementwise')
subdir('gemm')
subdir('movement')
subdir('normalization')
subdir('optimizer')
subdir('pooling')
subdir('reduction')

instruction_sets = {}
# Expands the table of kernel builds to "name: features: lanes;" for each row.
build_rows = meson.get_compiler('c').get_define('BUILD_ROWS',
  prefix: import('fs').read('../../runtime/support/cpu_features.h') + '''
#define PRINT_ROW(name, features, lanes, ...) name: features: lanes;
#define BUILD_ROWS KERNEL_BUILD_ROWS(PRINT_ROW)''')
# The intrinsics that simd.h uses for each lane count. With -mprfchw, a prefetch for writing takes
# the line from another core's cache before the store.
simd_flags = {
  '4': [],
  '8': ['-DKERNELS_AVX2', '-mprfchw'],
  '16': ['-DKERNELS_AVX512', '-mprfchw'],
}
foreach row : build_rows.replace(' ', '').strip(';').split(';')
  columns = row.split(':')
  flags = ['-DKERNEL_BUILD=' + columns[0]] + simd_flags[columns[2]]
  foreach feature : columns[1] == '0' ? [] : columns[1].split('|')
    flags += feature.replace('CPU_', '-m').to_lower()
  endforeach
  instruction_sets += {columns[0]: flags}
endforeach

kernel_flags = ['-ffp-contract=fast', '-fno-math-errno']
if get_option('b_sanitize') != 'none'
  kernel_flags += '-DKERNELS_SANITIZED'
endif

kernels = []
foreach name, flags : instruction_sets
  kernels += static_library('kernels_' + name, kernel_sources, include_directories: root,
    c_args: flags + kernel_flags, dependencies: openmp,
    gnu_symbol_visibility: 'hidden', pic: true)
endforeach
