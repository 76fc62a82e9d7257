sources += files(
  'gradients.c',
  'recompute.c',
  'update.c',
)
