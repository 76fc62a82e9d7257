kernel_sources += files(
  'resample.c',
  'transpose.c',
)
