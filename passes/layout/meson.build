sources += files(
  'convert.c',
  'layout.c',
  'layout_set.c',
  'offer.c',
  'reasons.c',
  'solver.c',
  'workspace.c',
)
