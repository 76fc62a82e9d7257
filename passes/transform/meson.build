sources += files(
  'fold.c',
  'fuse.c',
  'prune.c',
  'shapes.c',
)
