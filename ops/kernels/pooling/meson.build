kernel_sources += files(
  'microkernel.c',
  'pooling.c',
  'scatter.c',
  'sliding_window.c',
  'stage.c',
  'tiling.c',
)
