kernel_sources += files(
  'reduce.c',
)
