kernel_sources += files(
  'batch_norm.c',
  'lrn.c',
)
