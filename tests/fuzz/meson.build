# tools/scripts/fuzz builds and runs these.
foreach name, extra_sources : {'graph': [], 'tensors': [], 'onnx': importer_sources}
  executable('fuzz_' + name, name + '.c', 'plan.c', extra_sources, build_by_default: false,
    include_directories: [root, include_directories('../../runtime')], link_with: internals,
    dependencies: libraries + importer_dependencies, link_args: '-fsanitize=fuzzer')
endforeach
