sources += files(
  'convert.c',
  'fold.c',
  'fuse.c',
  'gradients.c',
  'layout.c',
  'memory.c',
  'pipeline.c',
  'prune.c',
  'schedule.c',
  'shapes.c',
  'solver.c',
  'workspace.c',
)
