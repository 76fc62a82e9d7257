kernel_sources += files(
  'cast.c',
  'integer.c',
  'map.c',
)
