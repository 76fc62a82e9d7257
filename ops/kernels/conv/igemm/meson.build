kernel_sources += files(
  'blocking.c',
  'cost.c',
  'indirection_buffer.c',
)
