sources += files(
  'backward_weights.c',
  'candidates.c',
  'conv.c',
)
