harness = declare_dependency(include_directories: root, dependencies: [cmocka, openmp, libm],
  link_with: [static_library('harness', 'harness.c', 'conv/conv_check.c', '../reference/conv.c',
    include_directories: root, dependencies: [cmocka, openmp]), kernels])

kernel_tests = {
  'isa': files('test_isa.c'),
  'lrn': files('test_lrn.c', 'copy_benchmark.c', '../reference/lrn.c'),
  'pooling': files('test_pooling.c', 'copy_benchmark.c', '../reference/pool.c'),
  'vector_math': files('test_vector_math.c'),
}
foreach family : ['batch_norm', 'map', 'optimizer', 'reduce', 'resample', 'transpose']
  kernel_tests += {family: files('test_' + family + '.c', 'check.c')}
endforeach
subdir('conv')

foreach name, test_sources : kernel_tests
  test(name, executable('test_' + name, test_sources, dependencies: harness), suite: 'kernels',
    timeout: 600)
endforeach
