importer = static_library('importer', importer_sources, include_directories: [root, '../../runtime'],
  dependencies: importer_dependencies)
foreach name : ['inputs', 'mappings', 'numerics', 'rejections']
  test('import_' + name, executable('test_' + name, 'test_' + name + '.c', 'onnx_text.c',
      include_directories: '../../runtime', link_with: importer,
      dependencies: [test_support] + importer_dependencies),
    depends: runner, workdir: meson.project_source_root(), timeout: 300)
endforeach
