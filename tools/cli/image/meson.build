cli_sources += files(
  'decode.c',
  'resize.c',
)
