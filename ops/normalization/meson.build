sources += files(
  'batch_norm.c',
  'batch_norm_training.c',
  'lrn.c',
)
