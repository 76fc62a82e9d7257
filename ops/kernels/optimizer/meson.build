kernel_sources += files(
  'update.c',
)
