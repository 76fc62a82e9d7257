library_tests += {
  'graph_files': files('test_graph_files.c'),
  'json_graphs': files('test_json_graphs.c'),
  'onednn_cache': files('test_onednn_cache.c'),
  'overrides': files('test_overrides.c'),
}

fixtures = static_library('runtime_fixtures', 'fixtures.c', dependencies: test_support)

wrap_args = []
foreach function : ['malloc', 'calloc', 'free', 'mmap64', 'munmap', 'pthread_create',
    'arena_allocate']
  wrap_args += '-Wl,--wrap=' + function
endforeach
link_args = {'memory': wrap_args, 'cgroup': ['-Wl,--wrap=cgroup_read_memory_limit']}

foreach name : ['session', 'pools', 'topology', 'host', 'memory', 'cgroup', 'modified_files']
  test('runtime_' + name,
    executable('test_' + name, 'test_@0@.c'.format(name),
      name == 'memory' ? ['allocation_tracker.c'] : [],
      link_with: fixtures, link_args: link_args.get(name, []), dependencies: test_support),
    depends: runner, workdir: meson.project_source_root(), timeout: 300)
endforeach

# ThreadSanitizer builds, which are not default targets. Instrumenting the kernels would take
# minutes, so only these files are instrumented, and their objects override the library's.
instrumented_sources = ['fixtures.c']
foreach file : ['support/arena', 'executor/execution_plan', 'executor/input_bindings',
    'executor/model', 'executor/packed_weights_cache', 'executor/program', 'executor/request',
    'executor/session', 'executor/steps', 'executor/weight_loader', 'threading/event_counter',
    'threading/runtime', 'threading/thread_pool']
  instrumented_sources += '../../runtime/@0@.c'.format(file)
endforeach
thread_sanitizer = declare_dependency(compile_args: ['-fsanitize=thread', '-g'],
  link_args: '-fsanitize=thread', dependencies: test_support)
instrumented = static_library('instrumented', instrumented_sources, dependencies: thread_sanitizer,
  build_by_default: false)
foreach name : ['session', 'pools']
  executable('races_' + name, 'test_@0@.c'.format(name), dependencies: thread_sanitizer,
    objects: instrumented.extract_all_objects(recursive: false), build_by_default: false)
endforeach

test('interface', find_program('interface.sh'), args: [libweft, static_libweft, public_headers])
test('service', find_program('service.sh'), args: service, workdir: meson.project_source_root(),
  timeout: 300)
executable('test_numa', 'test_numa.c', link_with: fixtures, dependencies: test_support)
