library_tests += {
  'checkpoints': files('test_checkpoints.c', 'training.c'),
  'commands': files('test_commands.c'),
  'labels': files('test_labels.c'),
  'limits': files('test_limits.c'),
  'pass_commands': files('test_pass_commands.c'),
  'plan_pages': files('test_plan_pages.c'),
  'scores': files('test_scores.c', '../import/onnx_text.c'),
  'tensor_files': files('test_tensor_files.c'),
  'train': files('test_train.c', 'training.c'),
}
if mpi.found() and find_program('mpirun', required: false).found()
  library_tests += {'ranks': files('test_ranks.c', 'training.c')}
endif

runner_includes = include_directories('../../runtime')
test_plugin = shared_module('test_plugin', '../../tools/passes/greedy.c',
  include_directories: runner_includes)
test('user_files', executable('test_user_files', 'test_user_files.c', '../import/onnx_text.c',
    c_args: '-DPLUGIN_PATH="@0@"'.format(test_plugin.full_path()), dependencies: test_support),
  depends: [runner, test_plugin], workdir: meson.project_source_root(), timeout: 300)
test('file_io', executable('test_file_io', 'test_file_io.c', '../import/onnx_text.c',
  '../../tools/cli/read_file.c', include_directories: runner_includes, link_with: importer,
  link_args: '-Wl,--wrap=fsync,--wrap=fstat64', dependencies: [test_support] + importer_dependencies))
test('without_mpi', executable('test_without_mpi', 'test_without_mpi.c',
  '../../tools/cli/ranks.c', include_directories: [root, runner_includes], dependencies: cmocka))
test('images', executable('test_images', 'test_images.c', '../import/onnx_text.c',
    '../../tools/cli/image/decode.c', '../../tools/cli/image/resize.c',
    include_directories: runner_includes, dependencies: [test_support] + importer_dependencies),
  depends: runner, workdir: meson.project_source_root(), timeout: 300)
