sources += files(
  'conv.c',
  'matmul.c',
  'onednn.c',
)
