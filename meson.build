project('weft', 'c', version: '0.4.0', meson_version: '>=1.4',
  default_options: ['c_std=gnu23', 'buildtype=release', 'optimization=2', 'warning_level=2'])

cc = meson.get_compiler('c')
if cc.version().version_compare(cc.get_id() == 'clang' ? '<22' : '<16')
  error('weft needs GCC 16 or Clang 22, and this is', cc.get_id(), cc.version())
endif
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wvla', '-Wno-missing-field-initializers',
  '-ffunction-sections', '-fdata-sections',
  '-DWEFT_VERSION="@0@"'.format(meson.project_version()), language: 'c')
# A subproject takes its parent's build type, and unoptimised kernels are of no use.
if meson.is_subproject() and get_option('optimization') in ['0', 'g']
  add_project_arguments('-O2', language: 'c')
endif
if get_option('b_sanitize').contains('undefined')
  # Its runtime must find the C++ library on our rpath, where oneDNN may have a newer one.
  add_project_link_arguments('-Wl,--disable-new-dtags', language: 'c')
  # Otherwise gcc warns of what would follow a failed check.
  add_project_arguments('-fno-sanitize-recover=undefined', language: 'c')
endif
root = include_directories('.')

openmp = dependency('openmp')
libm = cc.find_library('m')

subdir('ops/kernels')

# The kernels need no library, so they can be cross-built and tested alone.
if not get_option('kernels_only')
  onednn = cc.find_library('dnnl', has_headers: 'oneapi/dnnl/dnnl.h')
  if cc.compute_int('DNNL_VERSION_MAJOR', prefix: '#include <oneapi/dnnl/dnnl_version.h>') != 3
    error('weft needs oneDNN 3.x')
  endif
  if not cc.compiles('''#include <oneapi/dnnl/dnnl_config.h>
      _Static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP, "");''', name: 'oneDNN uses OpenMP')
    error('weft needs the OpenMP build of oneDNN')
  endif
  jansson = dependency('jansson', version: '>=2.11')
  libraries = [onednn, jansson, dependency('yaml-0.1'), dependency('hwloc', version: '>=2.5'),
    dependency('threads'), openmp, libm]

  sources = []
  subdir('runtime')
  subdir('ops')
  subdir('passes')

  # Tests link this to reach what libweft hides.
  internals = static_library('weft_internals', sources, include_directories: root,
    dependencies: libraries, link_whole: kernels, gnu_symbol_visibility: 'hidden', pic: true)
  libweft = shared_library('weft', link_whole: internals, dependencies: libraries,
    link_args: '-Wl,--gc-sections', soversion: 0, install: true)
  weft_dep = declare_dependency(link_with: libweft, include_directories: 'runtime')

  # Hidden names would still clash with a program's own in a static link, so they are made local.
  joined = custom_target(input: internals, output: 'joined.o', command: cc.cmd_array() +
    ['-r', '-nostdlib', '-Wl,--whole-archive', '@INPUT@', '-o', '@OUTPUT@'])
  static_libweft = static_library('weft', custom_target(input: joined, output: 'weft.o',
    command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@']),
    link_language: 'c', dependencies: libraries, install: true)

  # The first override also serves a dependency('weft') that has no `static` argument.
  meson.override_dependency('weft', weft_dep, static: false)
  meson.override_dependency('weft',
    declare_dependency(link_with: static_libweft, include_directories: 'runtime'), static: true)

  public_headers = files('runtime/weft.h', 'runtime/weft_inspect.h', 'runtime/weft_pass.h',
    'runtime/weft_train.h')
  install_headers(public_headers)
  install_data('tools/passes/greedy.c', 'tools/passes/prefer_blocked.py',
    install_dir: get_option('datadir') / 'weft/passes')
  install_man('docs/reference/weft.1')
  install_subdir('graphs', install_dir: get_option('datadir') / 'weft')
  # A program that links libweft.a must find the libraries where this build did.
  search_flags = []
  foreach flag : get_option('c_link_args')
    if (flag.startswith('-L') and flag != '-L') or flag.startswith('-Wl,-rpath,')
      search_flags += flag.replace(' ', '\\ ')
    endif
  endforeach
  # By name, so that a program which links the shared library needs no other package's .pc file.
  # hwloc stays shared, because libhwloc.a has dependencies that vary by distribution.
  import('pkgconfig').generate(name: 'weft', description: 'Runs neural-network graphs on CPUs',
    libraries: ['-L${libdir}', '-lweft'],
    libraries_private: search_flags +
      ['-ldnnl', '-ljansson', '-lyaml', '-l:libhwloc.so', '-fopenmp', '-pthread', '-lm'])
endif

# A parent project needs only the library, and none of what the tools depend on.
if meson.is_subproject()
  subdir_done()
endif

if not get_option('kernels_only')
  executable('hello', 'tools/examples/hello.c', dependencies: weft_dep)
  subdir('tools/service')
  cli_sources = []
  subdir('tools/cli')
  subdir('tools/import')
  mpi = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')
  installed_libraries = '$ORIGIN/..' / get_option('libdir')
  runner = executable('weft', cli_sources + importer_sources, include_directories: root,
    c_args: mpi.found() ? ['-DHAVE_MPI'] : [],
    dependencies: [weft_dep, jansson, libm, mpi, dependency('iconv')] + importer_dependencies,
    # Both, since conda's meson installs a program with the rpath that it was built with.
    build_rpath: installed_libraries, install_rpath: installed_libraries, install: true)
endif

if get_option('tests')
  subdir('tests')
endif
