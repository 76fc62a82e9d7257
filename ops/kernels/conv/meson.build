kernel_sources += files(
  'direct.c',
)
subdir('backward_weights')
subdir('depthwise')
subdir('fused')
subdir('igemm')
subdir('winograd')
