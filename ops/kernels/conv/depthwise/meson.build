kernel_sources += files(
  'cost.c',
  'depthwise.c',
  'row_kernel.c',
)
