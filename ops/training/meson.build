sources += files(
  'gradients.c',
  'loss.c',
  'optimizer.c',
)
