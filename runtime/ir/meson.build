sources += files(
  'candidates.c',
  'graph.c',
  'layout.c',
  'lifetime.c',
  'pins.c',
  'post_ops.c',
  'shape_inference.c',
  'signature.c',
  'source.c',
  'topological_sort.c',
  'verifier.c',
)
