cmocka = dependency('cmocka')
subdir('kernels')
if not get_option('kernels_only')
  support_sources = files('support/fixture.c', 'support/graph_builder.c', 'support/runner.c',
    'support/test_case.c', 'reference/graph/elementwise.c', 'reference/graph/graph.c',
    'reference/graph/normalization.c', 'reference/graph/op.c', 'reference/graph/shapes.c',
    'reference/graph/windows.c', 'reference/integer.c')
  test_support = declare_dependency(include_directories: root, dependencies: libraries + cmocka,
    link_with: [static_library('test_support', support_sources,
      c_args: '-DRUNNER_PATH="@0@"'.format(runner.full_path()), include_directories: root,
      dependencies: libraries + cmocka), internals])

  # Each directory adds `name: sources`. The tests run in the top directory of the checkout.
  library_tests = {'includes': files('test_includes.c'), 'manual': files('test_manual.c')}
  foreach directory : ['ops', 'runtime', 'passes', 'training', 'import', 'cli']
    subdir(directory)
  endforeach
  foreach name, test_sources : library_tests
    test(name, executable('test_' + name, test_sources, dependencies: test_support),
      depends: runner, workdir: meson.project_source_root(), timeout: 300)
  endforeach

  # Tests and scripts build these as a user would. This has them checked with the rest.
  static_library('built_elsewhere', 'cli/faulty_passes.c', '../tools/passes/greedy.c',
    '../tools/benchmarks/timed_calls.c', include_directories: '../runtime')

  if cc.get_id() == 'clang'
    subdir('fuzz')
  endif
endif
