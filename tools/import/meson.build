onnx_schema = custom_target(input: 'onnx.proto', output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
  command: [find_program('protoc'), '--plugin=' + find_program('protoc-gen-c').full_path(),
    '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'])

importer_sources = [onnx_schema] + files(
  'arguments.c',
  'arithmetic.c',
  'context.c',
  'inputs.c',
  'map_math.c',
  'map_moves.c',
  'map_norms.c',
  'map_resize.c',
  'map_shapes.c',
  'map_windows.c',
  'model.c',
  'moves.c',
  'names.c',
  'patterns.c',
  'tensors.c',
  'values.c',
  'write_graph.c',
  'write_weights.c',
)
importer_dependencies = [dependency('libprotobuf-c'), dependency('yaml-0.1'), jansson, libm,
  dependency('libpng'), dependency('libjpeg'), dependency('libexif'), dependency('threads'),
  declare_dependency(compile_args: '-fopenmp-simd')]
