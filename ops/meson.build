sources += files(
  'table.c',
)
subdir('common')
subdir('conv')
subdir('elementwise')
subdir('matmul')
subdir('movement')
subdir('normalization')
subdir('onednn')
subdir('pooling')
subdir('reduction')
subdir('training')
