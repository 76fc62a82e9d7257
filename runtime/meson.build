sources += files(
  'base/error.c',
  'base/tensor.c',
)
subdir('files')
subdir('pool')
